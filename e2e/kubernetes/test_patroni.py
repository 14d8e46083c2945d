"""Software that was written for etcd, on a cluster and a Secret that the operator made."""

from e2e.compat.patroni import Database, mount_secret, new_home, primary_with_standby
from e2e.compat.programs import Program
from e2e.process.members import new_port


def test_patroni_fails_over_with_nothing_but_the_root_secret(lab, cluster, tmp_path):
    cluster.create()
    port = new_port()
    forward = ["kubectl", f"--kubeconfig={lab.dir}/kubeconfig", f"--cache-dir={tmp_path}"]
    forward += ["port-forward", "-n", cluster.namespace, f"service/{cluster.name}", f"{port}:2379"]
    with lab.network(), new_home() as home, Program(forward, tmp_path / "forward.log") as tunnel:
        tunnel.wait_for_output("Forwarding from")
        store = mount_secret(cluster.root_secret(), home)
        store |= {"hosts": [f"localhost:{port}"], "use_proxies": True}
        first, second = Database("first", home, store), Database("second", home, store)
        with primary_with_standby(first, second) as primary:
            primary.close()
            second.wait_until("SELECT pg_is_in_recovery()", [False])
            second.query("INSERT INTO notes VALUES ('after')")
            assert second.query("SELECT note FROM notes") == ["before", "after"]
