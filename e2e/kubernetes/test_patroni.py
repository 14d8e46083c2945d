"""Software that was written for etcd, on a cluster and a Secret that the operator made."""

from e2e.compat.patroni import RECIPE, USER, Database, new_home, primary_with_standby, settings_from
from e2e.compat.programs import Program
from e2e.harness.cluster import WAIT_TIMEOUT
from e2e.process.members import new_port


def test_patroni_fails_over_from_outside_as_the_manual_sets_it_up(lab, cluster, tmp_path):
    for kind in ["QuorateRole", "QuorateUser"]:
        spec = RECIPE.spec(kind, USER)
        assert spec.pop("cluster") == cluster.name
        cluster.submit(kind, USER, **spec)
    cluster.create()
    ready = ["--for=condition=Ready", f"--timeout={WAIT_TIMEOUT}s"]
    cluster.kubectl("wait", *ready, f"quoraterole/{USER}", f"quorateuser/{USER}")
    secret = cluster.secret(f"demo-user-{USER}")
    port = new_port()
    forward = ["kubectl", f"--kubeconfig={lab.dir}/kubeconfig", f"--cache-dir={tmp_path}"]
    forward += ["port-forward", "-n", cluster.namespace, f"service/{cluster.name}", f"{port}:2379"]
    with lab.network(), new_home() as home, Program(forward, tmp_path / "forward.log") as tunnel:
        tunnel.wait_for_output("Forwarding from")
        settings = settings_from("yaml patroni outside", secret, home, [f"localhost:{port}"])
        first, second = Database("first", home, settings), Database("second", home, settings)
        with primary_with_standby(first, second) as primary:
            primary.close()
            second.wait_until("SELECT pg_is_in_recovery()", [False])
            second.query("INSERT INTO notes VALUES ('after')")
            assert second.query("SELECT note FROM notes") == ["before", "after"]
