# shellcheck shell=bash
# The lab's machines, `control` and `nodeN`, and the network between them. Each is a set of
# namespaces and a cgroup. A bridge in `control` joins them, and has no route out.

netns() { echo "quorate-$QUORATE_LAB-$1"; }
on() { ip netns exec "$(netns "$1")" "${@:2}"; }
ip_on() { ip -n "$(netns "$1")" "${@:2}"; }
nodes() { seq -f 'node%g' "$(<"$LAB/node-count")"; }
cgroup() { echo "$(<"$LAB/cgroup")/$1"; }
is_on() { [[ -e $LAB/cgroup ]] && grep -qs 'populated 1' "$(cgroup "$1")/cgroup.events"; }

# Below the caller's cgroup, so that whatever limits or ends the caller covers the lab too.
choose_cgroup() {
  local mount
  mount=$(findmnt --noheadings --first-only --types cgroup2 --output TARGET) ||
    fail "no cgroup2 file system is mounted; the lab needs one, and Linux 5.14 or later"
  echo "$mount$(sed -n 's/^0:://p' /proc/self/cgroup)/quorate-$QUORATE_LAB" >"$LAB/cgroup"
}

# boot HOST SCRIPT ARG...: runs the script as the host's PID 1.
boot() {
  local host=$1 cgroup
  cgroup=$(cgroup "$host")/init
  mkdir -p "$cgroup" "$LAB/$host"
  (
    echo $BASHPID >"$cgroup/cgroup.procs"
    # Memory is plentiful and processors are not, so Go collects garbage less often.
    GOGC=300 exec setsid ip netns exec "$(netns "$host")" \
      unshare --mount --pid --uts --ipc --cgroup --kill-child --mount-proc "${@:2}"
  ) </dev/null >>"$LAB/$host/boot.log" 2>&1 &
  await is_on "$host"
}

# Ends every process of the host at once. Its mounts go with the last of them.
halt() {
  local cgroup
  cgroup=$(cgroup "$1")
  if [[ -d $cgroup ]]; then
    echo 1 >"$cgroup/cgroup.kill"
    await grep -q 'populated 0' "$cgroup/cgroup.events"
    find "$cgroup" -depth -type d -delete
  fi
  if [[ -e /run/netns/$(netns "$1") ]]; then ip netns delete "$(netns "$1")"; fi
}

plug_in_control() {
  ip netns add "$(netns control)"
  ip_on control link set lo up
  ip_on control link add bridge0 address 02:00:00:00:01:00 type bridge
  ip_on control address add "$CONTROL_IP/24" dev bridge0
  ip_on control link set bridge0 up
}

plug_in_node() {
  local node=$1 n=${1#node} other
  ip netns add "$(netns "$node")"
  # The hardware address is fixed, so that what others remember of it holds after a restart.
  ip_on control link add "$node" type veth \
    peer name eth0 netns "$(netns "$node")" address "02:00:00:00:00:0$n"
  ip_on control link set "$node" master bridge0 up
  ip_on control route replace "10.78.$n.0/24" via "10.77.0.1$n"
  ip_on "$node" address add "10.77.0.1$n/24" dev eth0
  ip_on "$node" link set lo up
  ip_on "$node" link set eth0 up
  ip_on "$node" route add default via "$CONTROL_IP"
  on "$node" sysctl -qw net.ipv4.ip_forward=1
  for other in $(nodes); do
    [[ $other == "$node" ]] ||
      ip_on "$node" route add "10.78.${other#node}.0/24" via "10.77.0.1${other#node}"
  done
}

unplug_node() {
  if ip_on control link show "$1" &>/dev/null; then ip_on control link delete "$1"; fi
}

# All traffic between pods is routed by their nodes. The rules live in a table that kube-proxy
# leaves alone, and see addresses after it has translated those of Services.
filter_on_every_node() {
  local node
  for node in $(nodes); do
    if is_on "$node"; then on "$node" iptables --table mangle "$@"; fi
  done
}
