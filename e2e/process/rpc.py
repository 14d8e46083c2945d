"""gRPC on one long-lived connection, streams included. Messages are dicts, and bytes stay bytes.

with Connection(member) as connection: connection.call("KV/Put", {"key": b"a", "value": b"1"},
token)
"""

import functools
import queue
import threading
from typing import Any

import grpc
from google.protobuf import json_format

from e2e.process.clients import TIMEOUT, Refused, class_of, open_channel, protocols, refusal_of
from e2e.process.members import ROOT, Member

# As in JSON, a field that has its default value is left out of a reply. Enums are numbers.
Message = dict[str, Any]


def _name_of(service: Any) -> str:
    return ("v1alpha." if service.file.package.endswith(".v1alpha") else "") + str(service.name)


@functools.cache
def methods() -> dict[str, Any]:
    """The descriptor of every RPC in member/common/api, under a name such as "KV/Put"."""
    paths = [str(path.relative_to(ROOT)) for path in ROOT.glob("member/common/api/*.proto")]
    return {
        f"{_name_of(service)}/{method.name}": method
        for path in paths
        for service in protocols().FindFileByName(path).services_by_name.values()
        for method in service.methods
    }


def _to_dict(message: Any) -> Message:
    fields = {}
    for field, value in message.ListFields():
        if field.message_type and field.message_type.GetOptions().map_entry:
            fields[field.name] = dict(value)
            continue
        convert = _to_dict if field.message_type else lambda scalar: scalar
        repeated = field.label == field.LABEL_REPEATED
        fields[field.name] = [convert(each) for each in value] if repeated else convert(value)
    return fields


def encode_request(name: str, request: Message) -> bytes:
    return bytes(class_of(methods()[name].input_type)(**request).SerializeToString())


def as_json(name: str, request: Message) -> str:
    """The message as JSON for the gateway."""
    return str(json_format.MessageToJson(class_of(methods()[name].input_type)(**request)))


def _decode(name: str, reply: bytes) -> Message:
    message = class_of(methods()[name].output_type).FromString(reply)
    size = len(message.SerializeToString())
    message.DiscardUnknownFields()
    assert len(message.SerializeToString()) == size, (
        f"member/common/api lacks a field of {name}'s reply"
    )
    return _to_dict(message)


def encode_reply(name: str, reply: Message) -> bytes:
    return bytes(class_of(methods()[name].output_type)(**reply).SerializeToString())


def path_of(name: str) -> str:
    method = methods()[name]
    return f"/{method.containing_service.full_name}/{method.name}"


def _metadata(token: str) -> list[tuple[str, str]]:
    return [("token", token)] if token else []


def merged(chunks: list[Message]) -> Message:
    """The response of a Range, from the chunks of a RangeStream."""
    keys = [each for chunk in chunks for each in chunk.get("kvs", [])]
    return chunks[-1] | ({"kvs": keys} if keys else {})


class Stream:
    """A call that stays open until its `with` block ends."""

    def __init__(self, channel: Any, name: str, token: str) -> None:
        self._name = name
        self._requests: queue.Queue[bytes | None] = queue.Queue()
        self._replies: queue.Queue[bytes | Refused] = queue.Queue()
        method = channel.stream_stream(path_of(name))
        self._call = method(iter(self._requests.get, None), metadata=_metadata(token))
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def _read(self) -> None:
        try:
            for reply in self._call:
                self._replies.put(reply)
            self._replies.put(Refused("the stream has ended", 0))
        except grpc.RpcError as error:
            self._replies.put(refusal_of(error))

    def send(self, request: Message) -> None:
        self._requests.put(encode_request(self._name, request))

    def half_close(self) -> None:
        self._requests.put(None)

    def receive(self, timeout: float = TIMEOUT) -> Message:
        """The next reply. Raises Refused at the stream's end, and TimeoutError if none comes."""
        try:
            reply = self._replies.get(timeout=timeout)
        except queue.Empty:
            raise TimeoutError(f"{self._name} was silent for {timeout:g} s") from None
        if isinstance(reply, Refused):
            raise reply
        return _decode(self._name, reply)

    def receive_all(self) -> list[Message]:
        """The replies up to the stream's end. Raises Refused if it ends with an error."""
        replies = []
        try:
            while True:
                replies.append(self.receive())
        except Refused as end:
            if end.code != 0:
                raise
        return replies

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *_: object) -> None:
        self.half_close()
        self._call.cancel()
        self._reader.join()


class Connection:
    """By default to a member's client port, without TLS. It reconnects after a restart."""

    def __init__(
        self,
        member: Member,
        port: int = 0,
        credentials: Any = None,
        call_timeout: float | None = None,
    ) -> None:
        """With `timeout`, a call lasts at most that many seconds, and waits for a connection."""
        self._limits = {
            "timeout": call_timeout or TIMEOUT,
            "wait_for_ready": call_timeout is not None,
        }
        settings = [("grpc.max_reconnect_backoff_ms", 200), ("grpc.max_receive_message_length", -1)]
        if call_timeout:
            # With gRPC's retries, a stream that is cancelled while members fail may never end.
            settings.append(("grpc.enable_retries", 0))
        self._channel = open_channel(member.host, port or member.client_port, credentials, settings)

    def call(self, name: str, request: Message | None = None, token: str = "") -> Message:
        """Sends one request, and returns the first reply."""
        if methods()[name].server_streaming:
            with self.open(name, token) as stream:
                stream.send(request or {})
                stream.half_close()
                return stream.receive()
        method = self._channel.unary_unary(path_of(name))
        try:
            reply = method(
                encode_request(name, request or {}), metadata=_metadata(token), **self._limits
            )
        except grpc.RpcError as error:
            raise refusal_of(error) from None
        return _decode(name, reply)

    def range_chunks(self, request: Message, token: str = "") -> list[Message]:
        """The parts of a RangeStream's response."""
        with self.open("KV/RangeStream", token) as stream:
            stream.send(request)
            stream.half_close()
            return [reply["range_response"] for reply in stream.receive_all()]

    def open(self, name: str, token: str = "") -> Stream:
        return Stream(self._channel, name, token)

    def login(self, name: str, password: str) -> str:
        return str(self.call("Auth/Authenticate", {"name": name, "password": password})["token"])

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_: object) -> None:
        self._channel.close()
