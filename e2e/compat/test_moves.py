"""Real programs move from etcd to members on loopback."""

import pytest

from e2e.compat.accounts import mount_secret
from e2e.compat.moves import move_api_server, move_patroni
from e2e.process.members import HOST
from e2e.process.standbys import follow_flags, promote, wait_until_proven


class OnLoopback:
    def __init__(self, cluster):
        self._cluster = cluster

    def follow(self, source, secret):
        standby, folder = self._cluster, self._cluster.folder / "credentials"
        standby.flags += follow_flags(source, folder)
        mount_secret(secret, folder)
        if source[0].cluster.tls:
            standby.tls, standby.client_ca = True, source[0].cluster.client_ca
            own = standby.client_ca.issue("standby", [f"IP:{HOST}", "IP:127.0.0.1"])
            for use in ("", "peer-"):
                standby.flags += [f"--{use}cert-file={own.cert}", f"--{use}key-file={own.key}"]
                standby.flags += [f"--{use}trusted-ca-file={standby.client_ca.cert}"]
            standby.flags.append("--client-cert-optional")
        wait_until_proven(standby.start(3))
        return [each.client_url for each in standby.members]

    def promote(self):
        promote(self._cluster.members)


@pytest.mark.parametrize("move", [move_api_server, move_patroni])
def test_it_does_not_notice_the_promotion(move, cluster, tmp_path):
    move(tmp_path / "etcd", OnLoopback(cluster))
