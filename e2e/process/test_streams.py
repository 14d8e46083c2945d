"""Long-lived calls: watches, keep-alives, locks, elections, health and reflection."""

import base64
import http
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool

from e2e.process.clients import Gateway, Grpc, Refused, b64
from e2e.process.runbooks import add_member, enable_auth
from e2e.process.streams import GatewayStream, GrpcStream
from e2e.usage import memory_bytes
from e2e.waiting import wait_for

WATCH = "etcdserverpb.Watch/Watch"
KEEP_ALIVE = "etcdserverpb.Lease/LeaseKeepAlive"
LOCK = "v3lockpb.Lock/Lock"
GATEWAY_PATHS = {WATCH: "watch", KEEP_ALIVE: "lease/keepalive"}
UNKNOWN, INVALID, NOT_FOUND, EXHAUSTED, UNAVAILABLE = 2, 3, 5, 8, 14


@pytest.fixture(params=["grpc", "gateway"])
def open_stream(request):
    def over_gateway(member, name, **metadata):
        headers = {f"Grpc-Metadata-{key}": value for key, value in metadata.items()}
        return GatewayStream(member, GATEWAY_PATHS[name], headers)

    return GrpcStream if request.param == "grpc" else over_gateway


def watch(stream, key, **options):
    created = stream.send(create_request={"key": b64(key), **options}).read()
    assert created["created"] and "canceled" not in created
    return stream


def refusal(action):
    with pytest.raises(Refused) as caught:
        action()
    return caught.value.code, caught.value.message


def grant(gateway, *leases):
    for lease in leases:
        gateway.post("lease/grant", ID=lease, TTL=600)


def await_keys(gateway, *keys):
    wait_for(f"the keys {keys}", lambda: gateway.keys() == set(keys), interval=0.02)


def test_a_watch_goes_on_after_its_requests_end(cluster, open_stream):
    first, second, _ = cluster.start(3)
    values = ["small", "large" * 100_000, "small again"]
    with open_stream(second, WATCH) as stream:
        watch(stream, "other")
        assert stream.send(cancel_request={}).read()["canceled"]
        watch(stream, "key").half_close()
        for value in values:
            Gateway(first).put("key", value)
        events = []
        while len(events) < len(values):
            response = stream.read()
            assert response["watch_id"] == "1"
            assert int(response["header"]["member_id"]) == Gateway(second).id()
            events += response["events"]
    assert [event["kv"]["value"] for event in events] == [b64(value) for value in values]
    assert all("type" not in event for event in events)


def test_keep_alives_are_answered_in_order_and_then_the_stream_ends(cluster, open_stream):
    members = cluster.start(3)
    grant(Gateway(members[0]), *range(1, 10, 2))
    asked = [1 + i % 10 for i in range(1500)]
    for member in members[:2]:
        with open_stream(member, KEEP_ALIVE) as stream:
            for lease in asked:
                stream.send(ID=lease)
            answers = list(iter(stream.half_close().read, None))
        assert [(int(each["ID"]), each.get("TTL")) for each in answers] == [
            (lease, "600" if lease % 2 else None) for lease in asked
        ]


def test_the_gateway_takes_objects_however_they_are_cut_and_names_bad_ones(cluster):
    (member,) = cluster.start(1)
    with GatewayStream(member, "lease/keepalive") as stream:
        assert stream.send_text('\ufeff{"ID":1}\r\n{"ID":2}{"x":"}","I').read()["ID"] == "1"
        assert stream.read()["ID"] == "2"
        assert stream.send_text('D":3}\n').read()["ID"] == "3"
        assert refusal(stream.send_text(",").read)[0] == INVALID
        assert (stream.status, stream.read()) == (200, None)

    for body, status, code, words in [
        ('{"create_request":', 400, INVALID, "ends inside"),
        ('{"create_request":7}', 400, INVALID, "not a etcdserverpb.WatchRequest"),
        (json.dumps({"create_request": {"key": b64("k" * 40_000)}}), 429, EXHAUSTED, "use gRPC"),
    ]:
        with GatewayStream(member, "watch") as stream:
            error = stream.send_text(body).half_close().read_chunk()["error"]
            assert (stream.status, error["code"]) == (status, code)
            assert error["http_status"] == http.HTTPStatus(status).phrase
            assert words in error["message"]


def test_a_member_that_stops_ends_its_streams_so_that_clients_go_elsewhere(cluster, open_stream):
    (member,) = cluster.start(1)
    gateway = Gateway(member)
    grant(gateway, 1, 2)
    gateway.post("lock/lock", name=b64("lock"), lease=1)
    with ExitStack() as stack:
        streams = [stack.enter_context(open_stream(member, name)) for name in (WATCH, KEEP_ALIVE)]
        watch(streams[0], "key")
        assert streams[1].send(ID=1).read()["TTL"] == "600"
        streams.append(stack.enter_context(GrpcStream(member, LOCK)))
        streams[2].send(name=b64("lock"), lease=2).half_close()
        await_keys(gateway, "lock/1", "lock/2")
        assert member.stop() == 0
        for stream in streams:
            assert refusal(stream.read) == (UNAVAILABLE, "etcdserver: server stopped")


def test_a_member_that_is_removed_ends_its_streams(cluster):
    first, _, third = cluster.start(3)
    with GrpcStream(third, WATCH) as stream:
        watch(stream, "key")
        Gateway(first).post("cluster/member/remove", ID=Gateway(third).id())
        assert refusal(stream.read) == (UNAVAILABLE, "etcdserver: server stopped")


def test_a_learner_refuses_streams(cluster, open_stream):
    (voter,) = cluster.start(1)
    learner, _ = add_member(voter)
    learner.start()
    learner.wait_healthy()
    for name in (WATCH, KEEP_ALIVE):
        with open_stream(learner, name) as stream:
            assert refusal(stream.read)[1] == "etcdserver: rpc not supported for learner"


def test_only_streams_that_require_a_leader_end_without_one(cluster, open_stream):
    cluster.flags += ["--election-timeout=500", "--heartbeat-interval=50"]
    member, *others = cluster.start(3)
    no_leader = (UNAVAILABLE, "etcdserver: no leader")
    with (
        open_stream(member, WATCH, hasleader="true") as strict,
        open_stream(member, WATCH) as patient,
    ):
        watch(strict, "key")
        watch(patient, "key")
        for other in others:
            other.kill()
        assert refusal(strict.read) == no_leader
        with open_stream(member, WATCH, hasleader="true") as late:
            assert refusal(late.read) == no_leader
        others[0].start()
        others[0].wait_healthy()
        Gateway(others[0]).put("key", "value")
        assert patient.read()["events"][0]["kv"]["value"] == b64("value")


def anonymous_mebibytes(member):
    return memory_bytes(member.pid, "RssAnon") >> 20


def test_a_reader_that_stalls_costs_little_memory_and_misses_nothing(cluster, open_stream):
    (member,) = cluster.start(1)
    gateway = Gateway(member)
    watchers, writes = 100, 50
    with open_stream(member, WATCH) as stream:
        for _ in range(watchers):
            watch(stream, "key")
        before = anonymous_mebibytes(member)
        # Half a gigabyte is due, of which only the first watcher's share is read in the end.
        for _ in range(writes):
            gateway.put("key", "v" * 100_000)
        assert anonymous_mebibytes(member) - before < 100
        for watcher in range(1, watchers):
            stream.send(cancel_request={"watch_id": watcher})
        versions = []
        while len(versions) < writes:
            response = stream.read()
            if "watch_id" not in response:
                versions += [int(event["kv"]["version"]) for event in response["events"]]
    assert versions == list(range(1, writes + 1))


def test_a_lock_goes_to_its_waiters_in_order_and_not_to_those_who_left(cluster):
    first, second, third = cluster.start(3)
    gateway = Gateway(first)
    grant(gateway, -255, 2, 3, 4, 5)
    name = b64("lock")
    held = gateway.post("lock/lock", name=name, lease=-255)["key"]
    assert held == b64("lock/-ff") == gateway.post("lock/lock", name=name, lease=-255)["key"]

    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        with GrpcStream(second, LOCK) as cancelled, GatewayStream(third, "lock/lock") as gone:
            cancelled.send(name=name, lease=2).half_close()
            gone.send(name=name, lease=3).half_close()
            await_keys(gateway, "lock/-ff", "lock/2", "lock/3")
            earlier = pool.submit(Gateway(third).post, "lock/lock", name=name, lease=5)
            await_keys(gateway, "lock/-ff", "lock/2", "lock/3", "lock/5")
        later = stack.enter_context(GrpcStream(second, LOCK)).send(name=name, lease=4).half_close()
        await_keys(gateway, "lock/-ff", "lock/5", "lock/4")
        unlocked = gateway.post("lock/unlock", key=held)["header"]["revision"]
        assert earlier.result()["key"] == b64("lock/5")
        assert int(earlier.result()["header"]["revision"]) >= int(unlocked)
        gateway.post("lease/revoke", ID=4)
        assert refusal(later.read) == (UNKNOWN, "mutex: session is expired")

    missing = refusal(lambda: gateway.post("lock/lock", name=name, lease=9))
    assert missing == (UNKNOWN, "etcdserver: requested lease not found")
    own = base64.b64decode(gateway.post("lock/lock", name=b64("other"))["key"])
    lease = int(own.removeprefix(b"other/"), 16)
    assert gateway.post("kv/lease/timetolive", ID=lease)["grantedTTL"] == "60"


def test_locks_and_watches_are_made_as_the_caller(cluster):
    (member,) = cluster.start(1)
    enable_auth(member)
    token = Gateway(member).login("alice", "wonder")
    alice = Gateway(member, token)
    grant(alice, 1)
    assert alice.post("lock/lock", name=b64("a"), lease=1)["key"] == b64("a/1")
    for path in ["lock/lock", "election/campaign", "election/leader"]:
        with pytest.raises(Refused, match="permission denied"):
            alice.post(path, name=b64("b"), lease=1)
    with pytest.raises(Refused, match="user name is empty"):
        Gateway(member).post("lock/unlock", key=b64("a/1"))
    with GatewayStream(member, "election/observe", {"Authorization": token}) as stream:
        assert "permission denied" in refusal(stream.send(name=b64("b")).half_close().read)[1]
    with GrpcStream(member, WATCH, token=token) as stream:
        refused = watch(stream, "a").send(create_request={"key": b64("b")}).read()
        assert "permission denied" in refused["cancel_reason"]


def test_an_observer_follows_each_leader_and_its_values(cluster):
    (member,) = cluster.start(1)
    gateway = Gateway(member)
    grant(gateway, 1, 2)
    name = b64("chair")
    assert refusal(lambda: gateway.post("election/leader", name=name))[1] == "election: no leader"
    with (
        GatewayStream(member, "election/observe").send(name=name).half_close() as observer,
        GrpcStream(member, "v3electionpb.Election/Campaign") as rival,
    ):
        leader = gateway.post("election/campaign", name=name, lease=1, value=b64("one"))["leader"]
        assert leader == {"name": name, "key": b64("chair/1"), "rev": "2", "lease": "1"}
        assert observer.read()["kv"]["value"] == b64("one")
        rival.send(name=name, lease=2, value=b64("two")).half_close()
        await_keys(gateway, "chair/1", "chair/2")
        gateway.post("election/proclaim", leader=leader, value=b64("uno"))
        again = gateway.post("election/campaign", name=name, lease=1, value=b64("eins"))
        assert again["leader"] == leader
        gateway.post("election/resign", leader=leader)
        assert rival.read()["leader"]["key"] == b64("chair/2")
        seen = [observer.read()["kv"]["value"] for _ in range(3)]
        assert seen == [b64("uno"), b64("eins"), b64("two")]
    assert gateway.post("election/leader", name=name)["kv"]["value"] == b64("two")
    stale = refusal(lambda: gateway.post("election/proclaim", leader=leader))
    assert stale == (UNKNOWN, "election: not leader")


def test_health_knows_the_whole_server_and_no_other_name(cluster):
    (member,) = cluster.start(1)
    check = "grpc.health.v1.Health/Check"
    assert Grpc(member).call(check) == {"status": "SERVING"}
    listed = Grpc(member).call("grpc.health.v1.Health/List")
    assert listed == {"statuses": {"": {"status": "SERVING"}}}
    assert refusal(lambda: Grpc(member).call(check, service="other"))[0] == NOT_FOUND
    for service, status in [("", "SERVING"), ("other", "SERVICE_UNKNOWN")]:
        with GrpcStream(member, "grpc.health.v1.Health/Watch") as stream:
            assert stream.send(service=service).half_close().read() == {"status": status}


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_reflection_describes_every_service_and_nothing_else(cluster, version):
    (member,) = cluster.start(1)
    method = f"grpc.reflection.{version}.ServerReflection/ServerReflectionInfo"
    with GrpcStream(member, method) as stream:
        listed = stream.send(list_services="").read()["list_services_response"]["service"]
        services = [each["name"] for each in listed]
        assert {"etcdserverpb.Watch", "v3lockpb.Lock", method.partition("/")[0]} <= set(services)
        for service in services:
            files = stream.send(file_containing_symbol=service).read()["file_descriptor_response"]
            pool = descriptor_pool.DescriptorPool()
            protos = [
                descriptor_pb2.FileDescriptorProto.FromString(base64.b64decode(each))
                for each in files["file_descriptor_proto"]
            ]
            while protos:
                names = {proto.name for proto in protos}
                ready = next(proto for proto in protos if not names & set(proto.dependency))
                pool.Add(ready)
                protos.remove(ready)
            assert pool.FindServiceByName(service).methods

        for symbol in ["etcdserverpb.KV.Range", "mvccpb.KeyValue"]:
            assert "file_descriptor_response" in stream.send(file_containing_symbol=symbol).read()
        for symbol in ["nothing", "quorate.api.PeerMessage"]:
            error = stream.send(file_containing_symbol=symbol).read()["error_response"]
            assert error["error_code"] == NOT_FOUND
        assert stream.half_close().read() is None
