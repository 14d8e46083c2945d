"""A pod's name enters DNS some time after its member has started. This needs root, but no lab."""

from e2e.process.members import HOST, QUORATE, Cluster, initial_cluster
from e2e.waiting import wait_for

# The member knows only the names in a hosts file of the test's own.
WITH_OWN_NAMES = """#!/bin/sh
exec unshare --mount sh -c '
  mount --bind "$0/hosts" /etc/hosts && mount --bind "$0/nsswitch.conf" /etc/nsswitch.conf &&
  exec "$@"' "{folder}" "{quorate}" "$@"
"""


def test_members_survive_names_that_come_late(tmp_path):
    hosts, script = tmp_path / "hosts", tmp_path / "member"
    hosts.touch()
    (tmp_path / "nsswitch.conf").write_text("hosts: files\n")
    script.write_text(WITH_OWN_NAMES.format(folder=tmp_path, quorate=QUORATE))
    script.chmod(0o755)
    with Cluster(tmp_path, binary=script) as cluster:
        members = [cluster.new_member(), cluster.new_member()]
        for member in members:
            member.flags.append(f"--listen-peer-urls={member.peer_url}")
            member.peer_url = member.peer_url.replace(HOST, f"{member.name}.test")
        cluster.flags.append(initial_cluster(members))
        for member in members:
            member.start()
        for member in members:
            wait_for("a failed lookup", lambda member=member: "cannot resolve" in member.log())
            assert (member.probe("/livez")[0], member.probe("/readyz")[0]) == (200, 503)

        hosts.write_text(f"{HOST} m1.test m2.test\n")
        for member in members:
            member.wait_healthy()
