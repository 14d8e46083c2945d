# shellcheck shell=bash disable=SC2034  # the scripts that source this use the variables
# What the lab's scripts share. All that belongs to one lab carries its name, and its addresses
# exist only in its own network namespaces, so several labs can run side by side.

ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=tools/env
source "$ROOT/tools/env"
# A kubectl of the machine's own may be too old for the lab's Kubernetes.
PATH=${QUORATE_KUBERNETES:+$QUORATE_KUBERNETES:}$QUORATE_CACHE/tools/bin:$PATH

export QUORATE_LAB=${QUORATE_LAB:-demo}
LABS=/var/lib/quorate-lab
LAB=$LABS/$QUORATE_LAB

# Node N is 10.77.0.1N and its pods are 10.78.N.0/24.
CONTROL_IP=10.77.0.1
POD_RANGE=10.78.0.0/16
SERVICE_RANGE=10.79.0.0/16
API_SERVICE_IP=10.79.0.1

# Kubernetes keeps its own state in this program.
QUORATE=${QUORATE_BINARY:-$ROOT/build/bin/quorate}

CLIENT_IMAGE=localhost/quorate-client:lab
CLIENT_ARCHIVE=$ROOT/build/lab/client.tar

export KUBECONFIG=$LAB/kubeconfig KUBECACHEDIR=$LAB/kube-cache
# The user's HTTP proxy cannot be reached from inside the lab.
unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY

fail() {
  echo "lab: $*" >&2
  exit 1
}

await() {
  local deadline=$((SECONDS + 180))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || fail "gave up waiting for: $* (logs are in $LAB)"
    sleep 0.25
  done
}

# containerd_on NODE ARG...: runs ctr against that node.
containerd_on() { ctr --address "$LAB/$1/containerd.sock" --namespace k8s.io "${@:2}"; }
