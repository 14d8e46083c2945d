"""The values on /metrics follow what happens. The probes report alarms."""

import json
import re
import shutil
import subprocess
import urllib.request

import pytest

from e2e.compat.programs import Program
from e2e.process.clients import Gateway, Grpc, Refused, b64, etcdctl, leader_of
from e2e.process.members import initial_cluster
from e2e.process.scrapes import Scrape
from e2e.usage import memory_bytes
from e2e.waiting import holds_for, wait_for


def test_calls_are_counted(cluster):
    cluster.flags += ["--metrics=extensive", "--quota-backend-bytes=5000000"]
    (member,) = cluster.start(1)
    before = Scrape(member)
    Grpc(member).call("etcdserverpb.KV/Put", key=b64("a"), value=b64("x" * 10000))
    Gateway(member).put("b", "x")
    with pytest.raises(Refused):
        Gateway(member).put("", "x")
    Gateway(member).get("a")
    Gateway(member).post("kv/deleterange", key=b64("b"))
    member.probe("/health")
    after = Scrape(member)

    def rise(name, **labels):
        return after(name, **labels) - before(name, **labels)

    put = {"grpc_type": "unary", "grpc_service": "etcdserverpb.KV", "grpc_method": "Put"}
    assert rise("grpc_server_started_total", **put) == 3
    assert rise("grpc_server_handled_total", grpc_code="OK", **put) == 2
    assert after("grpc_server_handled_total", grpc_code="InvalidArgument", **put) == 1
    assert rise("grpc_server_handling_seconds_count", **put) == 3
    assert rise("grpc_server_msg_received_total", **put) == 3
    assert rise("grpc_server_msg_sent_total", **put) == 2
    assert after("etcd_server_client_requests_total", type="unary") == 5
    assert 10000 < rise("etcd_network_client_grpc_received_bytes_total") < 10100
    assert 10000 < rise("etcd_network_client_grpc_sent_bytes_total") < 10300
    assert [rise(f"etcd_mvcc_{kind}_total") for kind in ["put", "range", "delete"]] == [2, 1, 1]
    assert rise("etcd_server_proposals_applied_total") >= 3
    assert rise("etcd_disk_wal_fsync_duration_seconds_bucket", le="+Inf") >= 3
    assert rise("etcd_disk_backend_commit_duration_seconds_count") >= 3
    assert rise("etcd_mvcc_db_total_size_in_use_in_bytes") > 10000
    assert rise("etcd_server_health_success") == 1
    assert after("etcd_server_quota_backend_bytes") == 5000000
    assert after("etcd_server_id", server_id=f"{Gateway(member).id():x}") == 1
    resident = memory_bytes(member.pid, "VmRSS")
    assert after("process_resident_memory_bytes") == pytest.approx(resident, rel=0.5)


def test_a_stream_is_counted_until_its_client_goes(cluster):
    (member,) = cluster.start(1)
    watch = {"grpc_type": "bidi_stream", "grpc_service": "etcdserverpb.Watch"}

    def count(name):
        return Scrape(member)(f"grpc_server_{name}_total", **watch)

    command = ["etcdctl", f"--endpoints={member.client_url}", "watch", "k"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as watcher:
        try:
            wait_for("the watch", lambda: count("msg_sent") == 1)
            Gateway(member).put("k", "v")
            wait_for("the event", lambda: count("msg_sent") == 2)
            assert [count("started"), count("msg_received"), count("handled")] == [1, 1, 0]
        finally:
            watcher.kill()
    wait_for("the end", lambda: count("handled") == 1)
    assert Scrape(member)("grpc_server_handled_total", grpc_code="Canceled", **watch) == 1
    timed = re.findall(r'handling_seconds_count{grpc_method="(\w+)"', member.probe("/metrics")[1])
    assert {"Put", "Range", "Txn", "LeaseGrant", "Authenticate"} <= set(timed)
    assert not {"Watch", "Status"} & set(timed)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{member.client_url}/metrics") as page:
        assert b"\netcd_server_has_leader 1\n" in page.read()


def test_the_loss_of_members_shows(cluster):
    members = cluster.start(3)
    leader = leader_of(members)
    first, second = [member for member in members if member is not leader]
    lost = f"{Gateway(first).id():x}"
    assert [Scrape(each)("etcd_server_is_leader") for each in [leader, first]] == [1, 0]
    before = Scrape(leader)
    Gateway(leader).put("k", "x" * 100000)
    sent = "etcd_network_peer_sent_bytes_total"
    wait_for("the copy", lambda: Scrape(leader)(sent, To=lost) > before(sent, To=lost) + 100000)
    wait_for(
        "a round trip",
        lambda: Scrape(leader)("etcd_network_peer_round_trip_time_seconds_sum", To=lost),
    )

    first.kill()
    failures = "etcd_network_peer_sent_failures_total"
    wait_for("failures", lambda: Scrape(leader)(failures, To=lost) > before(failures, To=lost) + 3)
    assert Scrape(leader)("etcd_network_active_peers", Remote=lost) == 0
    lost_before = before("etcd_network_disconnected_peers_total", Remote=lost)
    assert Scrape(leader)("etcd_network_disconnected_peers_total", Remote=lost) > lost_before
    second.kill()
    wait_for("no leader", lambda: Scrape(leader)("etcd_server_has_leader") == 0)
    second.start()
    leader.wait_healthy()
    changes = "etcd_server_leader_changes_seen_total"
    assert Scrape(leader)(changes) > before(changes)


def test_values_after_a_restart_and_after_a_removal(cluster):
    cluster.flags.append("--snapshot-count=10")
    (member,) = cluster.start(1)
    gateway = Gateway(member)
    for number in range(30):
        gateway.put(f"key{number % 7}", "value")
    gateway.post("kv/deleterange", key=b64("key0"))
    member.stop()
    member.start()
    member.wait_healthy()
    restarted = Scrape(member)
    assert restarted("etcd_debugging_mvcc_keys_total") == 6
    assert restarted("etcd_mvcc_put_total") == 0

    learner = cluster.new_member()
    added = gateway.post("cluster/member/add", peerURLs=[learner.peer_url], isLearner=True)
    label = f"{int(added['member']['ID']):x}"
    learner.flags += [initial_cluster([member, learner]), "--initial-cluster-state=existing"]
    learner.start()
    sent = "etcd_network_snapshot_send_success"
    wait_for("a snapshot", lambda: Scrape(member)(sent, To=label), ignoring=(AssertionError,))
    gateway.post("cluster/member/remove", ID=added["member"]["ID"])
    wait_for("its series to go", lambda: label not in member.probe("/metrics")[1])


def test_a_malformed_message_in_a_stream_is_counted(cluster):
    (member,) = cluster.start(1)
    with pytest.raises(Refused):
        Grpc(member).send("etcdserverpb.Watch/Watch", [b"\xff"])
    failures = "etcd_network_server_stream_failures_total"
    assert Scrape(member)(failures, API="watch", Type="receive") == Scrape(member)(failures) == 1


def test_a_leader_that_was_stalled_says_so(cluster):
    (member,) = cluster.start(1)
    late = "etcd_server_heartbeat_send_failures_total"
    before = Scrape(member)(late)
    with member.paused():
        holds_for("it lives", lambda: member.running, 0.5)
    wait_for("the count", lambda: Scrape(member)(late) > before)


def test_the_volume_is_that_of_the_data_directory(cluster):
    (member,) = cluster.start(1)
    scrape = Scrape(member)
    size = scrape("quorate_volume_size_bytes")
    assert size == shutil.disk_usage(member.data_dir).total
    assert 0 < scrape("quorate_volume_available_bytes") < size


def test_a_member_under_a_flood_of_writes_is_alive(cluster):
    (member,) = cluster.start(1)
    body = cluster.folder / "put.json"
    body.write_text(json.dumps({"key": b64("key"), "value": b64("value")}))
    flood = ["h2load", "--duration=60", "--clients=4", "--max-concurrent-streams=1000"]
    command = [*flood, f"--data={body}", f"{member.client_url}/v3/kv/put"]
    with Program(command, cluster.folder / "h2load.log") as load:

        def flooded():
            load.require_running()
            assert member.probe("/livez") == (200, "ok\n")
            return Scrape(member)("etcd_mvcc_put_total") > 20000

        wait_for("the writes", flooded)


@pytest.mark.parametrize("alarm, ready", [("NOSPACE", 200), ("CORRUPT", 503)])
def test_the_probes_report_an_alarm(cluster, alarm, ready):
    (member,) = cluster.start(1)
    gateway = Gateway(member)
    gateway.post("maintenance/alarm", action="ACTIVATE", memberID=gateway.id(), alarm=alarm)
    status, body = member.probe("/health?serializable=true")
    assert (status, json.loads(body)) == (503, {"health": "false", "reason": f"ALARM {alarm}"})
    assert member.probe(f"/health?exclude=OTHER&exclude={alarm}")[0] == 200
    assert Scrape(member)("quorate_alarm", type=alarm) == Scrape(member)("quorate_alarm") == 1
    assert member.probe("/livez")[0] == 200
    status, body = member.probe("/readyz")
    assert status == ready
    assert ("[-]data_corruption failed: alarm activated: CORRUPT\n" in body) == (ready == 503)
    etcdctl(member, "alarm", "disarm")
    assert member.probe("/health")[0] == 200


def test_sizes_that_are_compared_with_the_quota_ignore_compression(cluster):
    (member,) = cluster.start(1)
    client = Gateway(member)
    for number in range(10):
        client.put(f"key{number}", "x" * 100_000)
    client.post("maintenance/defragment")
    scrape, status = Scrape(member), client.status()
    assert 1_000_000 < int(status["dbSizeInUse"]) <= int(status["dbSize"])
    assert scrape("etcd_mvcc_db_total_size_in_bytes") > 1_000_000
    assert 0 < scrape("quorate_db_disk_bytes") < 100_000
