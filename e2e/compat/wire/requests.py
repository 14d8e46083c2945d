"""HTTP/1 requests, as load balancers and sloppy clients write them. None of them writes a key."""

import itertools
import random
from collections.abc import Iterator, Sequence

# The store holds these, and they decide what a JSON request returns.
KEYS = {b"a": b"1", b"ab": b"3", b"b": b"2", b"\xfb\xff": b"4"}
RANGE = b'{"key":"YQ=="}'

METHODS = ["GET", "HEAD", "OPTIONS", "POST", "PUT", "get", "PROPFIND"]
PAGES = ["/", "/health", "/livez", "/readyz/non_learner", "/readyz/none", "/metrics", "/version"]
GATEWAY_PATHS = ["/v3/kv/range", "/v3beta/kv/range", "/v3/none", "/v3/", "/v3", "*"]
ODD_TARGETS = [
    *("//health", "/./health", "/x/../health?a=1&b='2'", "/..", "/health/", "/health/.", "/Health"),
    *("/%68ealth", "/health%", "/health%zz", "/health%20", "/health#x", "/health;x", "/health?"),
    *("/health?%zz", "/health?serializable=true", "/health?exclude=NOSPACE&exclude=", "//"),
    *("/readyz/", "/readyz//non_learner", "/livez?verbose", "/livez/."),
    *("/livez?%76erbose=0", "/livez?exclude=serializable_read&verbose", "/metrics/", "/\xe9"),
    *("http://other/health", "HTTPS://u:p@other:1/health?a", "http://other", "http://other?a"),
    *("http://[::1]:1/livez", "http:/health", "other:2379", "health", "?a", "", "/a b", "/a\tb"),
    *("/v3//kv/range", "/v3beta//kv/range", "//v3/kv/range", "/v3/kv/range/", "/v3/kv/%72ange"),
    *("/v3/kv%2Frange", "/v3/kv%252Frange", "/v3/kv/range?a=1", "/v3/KV/range"),
    *("/v3beta", "/v3beta/", "/v3alpha/kv/range", "/v3?a", "//v3", "/v3/kv/./range", "/%76%33/"),
    *("http://other/v3/kv/range", "/v3/../health", "/v3/lease/keepalive/"),
]
VERSIONS = ["HTTP/1.1", "HTTP/1.0"]
ODD_VERSIONS = ["HTTP/1.2", "HTTP/2.0", "HTTP/0.9", "http/1.1", "HTTP/1", "HTTP/1.1 ", "HTTP/1.10"]
HEADERS = [
    *("Connection: close", "Connection: keep-alive", "Connection: Keep-Alive, TE", "Connection:"),
    *("Connection: a, CLOSE", "Connection: a\nConnection: close", "Keep-Alive: 5"),
    *("X:", "X:y", "X:\t y \t", "X: a\n b", "X: a\n\tb\n c", "X:\n b", "X: a\n ", "X: \xe9\xff"),
    *("X: a\nX: b", "x_y.z!: 1", "X : y", "X y: z", ": y", "X", "X\xe9: y", "X(: y", "X: a\0b"),
    *("X: a\x7fb", "X: a\rb", "X: " + "y" * 20_000, "Host: second", "TE: trailers", "Trailer: X"),
    *("Expect: 100-Continue", "Expect: other", "Expect:", "Origin: http://page.test"),
    "Connection: Upgrade, HTTP2-Settings\nUpgrade: h2c\nHTTP2-Settings: AAMAAABkAAQCAAAAAAIAAAAA",
    *("Upgrade: websocket", "Connection: upgrade\nUpgrade: other", "Range: bytes=0-1"),
    *("Content-Type: application/x-www-form-urlencoded", "Content-Type: application/grpc"),
    *("Content-Type: text/plain; charset=latin1", "Content-Type: ;", "Content-Encoding: gzip"),
    *("Accept: application/xml", "Accept-Encoding: gzip", "If-None-Match: *", "Cookie: token=x"),
    *("Grpc-Timeout: 100S", "Grpc-Timeout: 0S", "Grpc-Timeout: soon", "Grpc-Timeout: 5"),
    *("Grpc-Timeout: 9999999999m", "Grpc-Metadata-X: y", "X-Forwarded-For: 192.0.2.1"),
]
HOSTS = ["", "Host:", "host:H", "Host: h:1", "Host: [::1]:1", "Host: a b", "Host: a/b", " Host: h"]
ENCODINGS = ["gzip", "br, gzip;q=0.5", "gzip;q=0", "identity", "deflate", "*", "gzip ; q=1.0"]


def request(
    line: str, *headers: str, body: bytes = b"", host: str = "Host: h", end: str = "\r\n"
) -> bytes:
    """A header may hold several lines."""
    head = "\n".join([line, *filter(None, [host, *headers]), "", ""])
    return head.replace("\n", end).encode("latin-1") + body


def post(target: str, body: bytes, *headers: str, version: str = "HTTP/1.1") -> bytes:
    return request(f"POST {target} {version}", f"Content-Length: {len(body)}", *headers, body=body)


def health_checks() -> Iterator[bytes]:
    for method, target in itertools.product(METHODS, PAGES + GATEWAY_PATHS):
        yield request(f"{method} {target} HTTP/1.1")
        if method in METHODS[:3]:
            yield request(f"{method} {target} HTTP/1.0", host="")
    for target in ODD_TARGETS:
        yield request(f"GET {target} HTTP/1.1")
    for version in ODD_VERSIONS:
        yield request(f"GET /health {version}")
    for version, host in itertools.product(VERSIONS, HOSTS):
        yield request(f"GET /health {version}", host=host)
    for version, header in itertools.product(VERSIONS, HEADERS):
        yield request(f"GET /health {version}", header)
    for encoding in ENCODINGS:
        yield request("GET /metrics HTTP/1.1", f"Accept-Encoding: {encoding}")
    for line in ["GET /health", "GET  /health HTTP/1.1", " GET / HTTP/1.1", "G(T / HTTP/1.1"]:
        yield request(line)
    yield request("GET /health HTTP/1.1", "X: a\n b", end="\n")
    yield request("GET /health HTTP/1.1", "Content-Length: 2", body=b"{}")
    yield b"\r\n" + request("GET /health HTTP/1.1")
    yield request("GET /health HTTP/1.1") + request("HEADER /livez HTTP/1.1")


def bodies() -> Iterator[bytes]:
    line, chunked = "POST /v3/kv/range HTTP/1.1", "Transfer-Encoding: chunked"
    for target in ODD_TARGETS:
        if "v3" in target:
            yield post(target, RANGE)
    for header in HEADERS:
        yield post("/v3/kv/range", RANGE, header)
    yield post("/v3/kv/range", RANGE, "Connection: keep-alive", version="HTTP/1.0")
    yield request(line, "Content-Length: 14", body=RANGE, end="\n")
    for length in ["014", " 14\t", "14\nContent-Length: 14", "14\ncontent-length: 014", "14, 14"]:
        yield request(line, f"Content-Length:{length}", body=RANGE)
    for length in ["14\nContent-Length: 15", "+14", "-1", "0xe", "1 4", "9" * 19, "9" * 30]:
        yield request(line, f"Content-Length: {length}", body=RANGE)
    for coding in ["CHUNKED", "gzip, chunked", "identity", "", f"chunked\n{chunked}", "chunked;a"]:
        yield request(line, f"Transfer-Encoding: {coding}", body=b"e\r\n%b\r\n0\r\n\r\n" % RANGE)
    for size in [b"E", b"000e", b"e;a", b'e;a="b;c";d', b"e \t", b"e; a = b"]:
        yield request(line, chunked, body=b"%b\r\n%b\r\n00;z\r\n\r\n" % (size, RANGE))
    for trailers in [b"X: y\r\n", b"X: y\r\n z\r\nZ:\r\n", b"Content-Length: 3\r\n"]:
        yield request(line, chunked, body=b"e\r\n%b\r\n0\r\n%b\r\n" % (RANGE, trailers))
    yield request(line, chunked, body=b"".join(b"1\r\n%c\r\n" % c for c in RANGE) + b"0\r\n\r\n")
    yield request(line, chunked, body=b"0\r\n\r\n")
    for stray in [b"", b"\r\n", b"\n", b"\r\n\r\n"]:
        yield post("/v3/kv/range", RANGE) + stray + post("/v3/kv/range", b'{"key":"Yg=="}')
    yield post("/v3/lease/keepalive", b'{"ID":7}\n {"ID":"8"}{}')
    yield post("/v3/lease/keepalive", b"")


NUMBERS = [
    *("1", '"1"', "1.0", '"1.0"', "1e0", '"10e-1"', "0.2E+1", "-0", "-1", "0e99", "1.5", '"1.5"'),
    *("01", '"01"', "+1", '"+1"', '" 1"', '"1 "', '""', '"0x1"', "1.", ".5", "1e", "true", "null"),
    *("9223372036854775807", "9223372036854775808", '"-9223372036854775808"', "1e18", "1e19"),
    *("9223372036854775807.0", "18446744073709551616", '"NaN"', "[1]", "{}", '"\\u0031"'),
]
BYTES = [
    *('"YQ=="', '"YQ"', '"YQ="', '"YQ==="', '"YR=="', '"Y"', '"YWI"', '"+/8="', '"-_8="', '"-_8"'),
    *('"+/8"', '"+_8="', '"+\\/8="', '"Y Q=="', '"YQ.."', '"YQ==YQ=="', '"!"', '""', "null", "1"),
    *('["YQ=="]', "[97]", "'YQ=='", '"\\u0059Q=="', "true"),
]
ENUMS = ['"DESCEND"', "2", "2.0", '"2"', '"descend"', '"OTHER"', '""', "null", "true", "4294967298"]
BOOLEANS = ["true", "false", '"true"', "1", "0", "null", "True"]
UNKNOWN = ["1", "null", '{"key":[1,{"key":2}]}', "[[],{}]", '"\\ud83d\\ude00"', '"\\ud83d"', "[1,]"]
DOCUMENTS = [
    *("", " \r\n", "{}", "null", "[]", "7", '"a"', "{", '{"key"', '{"key":"YQ=="', "key=YQ=="),
    *('\n\t {"key" : "YQ==" }\r\n', '{"key":"YQ=="} junk', '{"key":"YQ=="}{"key":"Yg=="}'),
    *('{"key":"YQ==",}', '{key:"YQ=="}', '{"key":"YQ==","key":"Yg=="}', '{"Key":"YQ=="}'),
    *('{"key":"YQ==","rangeEnd":"Yg=="}', '{"key":"YQ==","rangeEnd":"Yg==","range_end":null}'),
    *('{"key":"YQ==","x":1,"x":2}', '{"key":"YQ=="/**/}', '{"\\u006bey":"YQ=="}', '{"x":"\xff"}'),
]
_GET = '{"requestRange":{"key":"YQ=="}}'
TXNS = [
    *(f'{{"success":[{_GET},{_GET}]}}', f'{{"success":{_GET}}}', f'{{"success":[[{_GET}]]}}'),
    *('{"success":null,"compare":[]}', '{"success":[null]}', '{"success":[1]}'),
    '{"success":[{"request_put":null,"request_range":{"key":"Yg=="}}]}',
    '{"success":[{"request_txn":{},"request_range":{"key":"Yg=="}}]}',
    '{"success":[{"request_range":[]}]}',
    '{"compare":[{"key":"YQ==","target":"VALUE","result":0,"value":"MQ"}]}',
    '{"compare":[{"key":"YQ==","target":1,"result":"GREATER","createRevision":0}]}',
    '{"compare":[{"key":"YQ==","version":1,"mod_revision":1}]}',
]


def json_bodies() -> Iterator[bytes]:
    fields: list[tuple[str, Sequence[str]]] = [
        ("limit", NUMBERS),
        ("sortOrder", ENUMS),
        ("keys_only", BOOLEANS),
        ("other", UNKNOWN),
    ]
    texts = [*DOCUMENTS, *(f'{{"key":{value}}}' for value in BYTES)]
    for name, values in fields:
        texts += [f'{{"key":"YQ==","{name}":{value},"range_end":"AA=="}}' for value in values]
    yield from (post("/v3/kv/range", text.encode("latin-1")) for text in texts)
    yield from (post("/v3/kv/txn", text.encode()) for text in TXNS)


def combinations(seed: int, count: int) -> Iterator[bytes]:
    """Requests that have several of the above oddities at once."""
    choose = random.Random(seed)
    for _ in range(count):
        target = choose.choice(choose.choice([PAGES, GATEWAY_PATHS, ODD_TARGETS]))
        line = f"{choose.choice(METHODS)} {target} {choose.choice(VERSIONS)}"
        # After these, Go closes the connection or not, depending on the size of the response and on
        # whether it has read the body.
        headers = [h for h in choose.sample(HEADERS, 2) if "100-" not in h and "live" not in h]
        body = choose.choice([b"", RANGE])
        yield request(
            line,
            f"Content-Length: {len(body)}",
            *headers,
            body=body,
            host=choose.choice(["Host: h", choose.choice(HOSTS)]),
            end=choose.choice(["\r\n", "\n"]),
        )


def ambiguous(hidden: bytes) -> Iterator[bytes]:
    """Requests after which a proxy and a server could disagree on whether `hidden` is a request."""
    line, chunked = "POST /v3/kv/range HTTP/1.1", "Transfer-Encoding: chunked"
    end = b"0\r\n\r\n" + hidden
    for headers in [
        [chunked, f"Content-Length: {len(end)}"],
        ["Content-Length: 5", chunked],
        ["Content-Length: 5", f"Content-Length: {len(end)}"],
        ["Transfer-Encoding : chunked", "Content-Length: 5"],
        ["Transfer-Encoding:\n chunked"],
        ["Transfer-Encoding: \x0bchunked"],
        ["Transfer-Encoding: chunked, identity"],
        ["X: y\n Transfer-Encoding: chunked", "Content-Length: 5"],
        ["X: y\rTransfer-Encoding: chunked", "Content-Length: 5"],
        ["Content-Length:\n 5"],
        ["Content-Length:"],
    ]:
        yield request(line, *headers, body=end)
    yield request("POST /v3/kv/range HTTP/1.0", "Connection: keep-alive", chunked, body=end)
    for body in [
        *(
            b"0\n\n",
            b"0\r\n\n",
            b"0;a\nb\r\n\r\n",
            b"0;a\rb\r\n\r\n",
            b"0x0\r\n\r\n",
            b" 0\r\n\r\n",
        ),
        *(b"-0\r\n\r\n", b"\r\n0\r\n\r\n", b"1%016d\r\n\r\n" % 0, b"2\r\n{}XX0\r\n\r\n"),
        *(b"2\r\n{}\n0\r\n\r\n", b"0\r\n \r\n\r\n", b"0\r\nGET / HTTP/1.1\r\n\r\n"),
        b"0;%b\r\n\r\n" % (b"a" * 5000),
        b"1;%b\r\n \r\n" % (b"a" * 4000) * 5 + b"0\r\n\r\n",
    ]:
        yield request(line, chunked, body=body + hidden)
    upgrade = "Connection: Upgrade\nUpgrade: websocket\nSec-WebSocket-Version: 13"
    key = "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA=="
    yield request("GET /v3/watch HTTP/1.1", upgrade, key, chunked, body=end)
