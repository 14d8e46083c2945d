"""Certificate chains, each with its own CAs, and the roles in which etcd accepts each."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from e2e.compat.x509 import (
    PRINTABLE,
    Certificate,
    alt_names,
    basic_constraints,
    der,
    extended_usage,
    extension,
    integer,
    key_usage,
    name,
    name_constraints,
    new_key,
    oid,
    policies,
    sequence,
)
from e2e.process.members import HOST

BOTH, CLIENT, SERVER, NEITHER = "client server", "client", "server", ""
CA = basic_constraints()
UNKNOWN = "1.3.6.1.4.1.32473.1"
EXPIRED, EARLY = (-2, -1), (1, 2)


@dataclass
class Chain:
    title: str
    roles: str
    # The leaf comes first.
    sent: list[Certificate]
    trusted: list[Certificate]
    # An intended difference: etcd accepts it, and Quorate does not.
    weak: bool = False


def ca(issuer: Certificate | None = None, *extensions: bytes, **options: Any) -> Certificate:
    return Certificate(issuer, [CA, *extensions], **options)


def leaf(
    issuer: Certificate | None, *extensions: bytes, names: str = "", **options: Any
) -> Certificate:
    return Certificate(issuer, [alt_names(f"IP:{HOST}", *names.split()), *extensions], **options)


def under(root: Certificate, title: str, roles: str, *extensions: bytes, **options: Any) -> Chain:
    return Chain(title, roles, [leaf(root, *extensions, **options)], [root])


def at_each_level(title: str, roles: str, *extensions: bytes, **options: Any) -> Iterator[Chain]:
    yield under(ca(), f"leaf: {title}", roles, *extensions, **options)
    yield under(ca(None, *extensions, **options), f"root: {title}", roles)
    root = ca()
    middle = ca(root, *extensions, **options)
    yield Chain(f"intermediate: {title}", roles, [leaf(middle), middle], [root])


def usages() -> Iterator[Chain]:
    for listed, roles in [
        ("server", SERVER),
        ("client", CLIENT),
        ("any", BOTH),
        (f"client server {UNKNOWN}", BOTH),
        ("", BOTH),
        ("2.16.840.1.113730.4.1", NEITHER),
    ]:
        yield from at_each_level(f"usage [{listed}]", roles, extended_usage(*listed.split()))
    yield under(
        ca(None, extended_usage("client")), "any under client", CLIENT, extended_usage("any")
    )
    for kind, bits in [("rsa2048", "encipher data"), ("rsa2048", "certs"), ("p256", "sign")]:
        usage = key_usage(*bits.split())
        yield under(ca(), f"{kind} for {bits}", BOTH, usage, key=new_key(kind))
    yield under(ca(), "ECDSA not for signing", BOTH, key_usage("encipher"))
    for flags in [0x40, 0x80, 0x10]:
        netscape = extension("2.16.840.1.113730.1.1", der(3, bytes([0, flags])))
        yield under(ca(None, netscape), f"nsCertType {flags}", BOTH, netscape)


def authorities() -> Iterator[Chain]:
    extensions: Any
    for title, extensions, version, as_root, as_intermediate in [
        ("version 1", [], 1, BOTH, NEITHER),
        ("no constraints", [key_usage("certs")], 3, NEITHER, NEITHER),
        ("CA:FALSE", [basic_constraints(False)], 3, NEITHER, NEITHER),
        ("not for certificates", [CA, key_usage("sign", "crls")], 3, NEITHER, NEITHER),
        ("empty key usage", [CA, key_usage()], 3, BOTH, BOTH),
    ]:
        yield under(Certificate(None, extensions, version=version), f"root: {title}", as_root)
        root = ca()
        middle = Certificate(root, extensions, version=version)
        yield Chain(f"intermediate: {title}", as_intermediate, [leaf(middle), middle], [root])
    for length, self_issued in itertools.product([0, 1], [False, True]):
        root = Certificate(None, [basic_constraints(length=length)])
        middle = ca(root, subject=root.subject * self_issued)
        title = f"path length {length}, self-issued {self_issued}"
        yield Chain(title, BOTH * length, [leaf(middle), middle], [root])
    yield under(ca(), "a CA as the leaf", BOTH, CA)
    yield from at_each_level("expired", NEITHER, days=EXPIRED)
    yield from at_each_level("not yet valid", NEITHER, days=EARLY)


def constraints() -> Iterator[Chain]:
    for permit, exclude, names, roles in [
        ("DNS:a.test", "", "DNS:x.A.test DNS:a.test DNS:*.a.test", BOTH),
        ("DNS:a.test", "", "DNS:a.test DNS:xa.test", NEITHER),
        ("DNS:.a.test", "", "DNS:a.test", NEITHER),
        ("DNS:a.test", "", "", BOTH),
        ("", "DNS:x.a.test", "DNS:*.a.test", NEITHER),
        ("", "DNS:x.a.test", "DNS:y.a.test", BOTH),
        ("", "DNS:", "DNS:a.test", NEITHER),
        ("IP:127.0.0.0/8", "", "", BOTH),
        ("IP:127.0.0.0/8", "", "IP:::1", NEITHER),
        ("", "IP:127.0.0.0/8", "", NEITHER),
        ("EMAIL:a.test", "", "EMAIL:me@x.a.test", BOTH),
        ("EMAIL:me@a.test", "", "EMAIL:you@a.test", NEITHER),
        ("URI:a.test", "", "URI:spiffe://x.a.test:1/me", BOTH),
        ("URI:a.test", "", "URI:spiffe://b.test/a.test", NEITHER),
        ("DNS:a.test", "", "URI:urn:me", NEITHER),
        ("DNS:a.test", "", "DNS:a.test.", NEITHER),
        ("DIR:other", "", "", NEITHER),
    ]:
        root = ca(None, name_constraints(permit, exclude))
        title = f"[{names}] in [{permit}] but not [{exclude}]"
        yield under(root, title, roles, names=names, subject=name("b.test"))
    root = ca(None, name_constraints("DIR:other", critical=False))
    yield under(root, "optional directory constraint", BOTH)
    root = ca(None, name_constraints("DNS:a.test"))
    middle = ca(root, alt_names("DNS:b.test"))
    yield Chain("constrained intermediate", NEITHER, [leaf(middle), middle], [root])

    required = extension("2.5.29.36", sequence(integer(0, 0x80)), True)
    mapping = extension("2.5.29.33", sequence(sequence(oid("1.2.3"), oid("1.2.4"))), True)
    no_any = extension("2.5.29.54", integer(0), True)
    for title, above, own, roles in [
        ("the same", [policies("1.2.3")], "1.2.3", BOTH),
        ("another", [policies("1.2.3")], "1.2.4", NEITHER),
        ("mapped", [policies("1.2.3"), mapping], "1.2.4", BOTH),
        ("mapped away", [policies("1.2.3"), mapping], "1.2.3", NEITHER),
        ("any", [policies("1.2.3")], "2.5.29.32.0", BOTH),
        ("any, inhibited", [policies("1.2.3"), no_any], "2.5.29.32.0", NEITHER),
    ]:
        root = ca()
        middle = ca(root, required, *above)
        yield Chain(f"policy: {title}", roles, [leaf(middle, policies(own)), middle], [root])


def encodings() -> Iterator[Chain]:
    extensions: Any
    yield from at_each_level("unknown extension", BOTH, extension(UNKNOWN, der(5)))
    yield from at_each_level("critical extension", NEITHER, extension(UNKNOWN, der(5), True))
    for title, roles, extensions in [
        (
            "critical nsCertType",
            NEITHER,
            [extension("2.16.840.1.113730.1.1", der(3, b"\0\xc0"), True)],
        ),
        ("critical key id", NEITHER, [extension("2.5.29.14", der(4, b"id"), True)]),
        ("an extension twice", NEITHER, [extension(UNKNOWN, der(5))] * 2),
        ("critical policy", BOTH, [policies("1.2.3")]),
    ]:
        yield under(ca(), title, roles, *extensions)
    root = ca(None, extension("2.5.29.14", der(4, b"one")))
    yield under(root, "wrong key id", BOTH, extension("2.5.29.35", sequence(der(0x80, b"two"))))
    root = ca(subject=name("Spelling"))
    yield under(root, "issuer in lower case", NEITHER, issuer_name=name("spelling"))
    yield under(root, "issuer of another type", NEITHER, issuer_name=name("Spelling", PRINTABLE))
    yield under(root, "unprintable", NEITHER, subject=name("a_b", PRINTABLE))
    yield under(root, "empty subject", BOTH, subject=sequence())
    yield under(root, "the subject of its CA", BOTH, subject=root.subject)
    yield under(root, "odd names", BOTH, names="DNS:a..b DNS: EMAIL:nobody URI:urn:me")
    yield under(root, "name not in ASCII", NEITHER, names="DNS:zoë.test")
    yield under(root, "serial zero", BOTH, serial=0)
    yield under(root, "negative serial", BOTH, serial=-5)
    for title, roles, extensions, version in [
        ("host only as common name", CLIENT, [], 1),
        ("address as DNS name", CLIENT, [alt_names(f"DNS:{HOST}")], 3),
        ("mapped address", BOTH, [alt_names(f"IP:::ffff:{HOST}")], 3),
        ("critical names", BOTH, [alt_names(f"IP:{HOST}", critical=True)], 3),
        ("critical directory name", NEITHER, [alt_names("DIR:me", critical=True)], 3),
    ]:
        own = Certificate(root, extensions, subject=name(HOST), version=version)
        yield Chain(title, roles, [own], [root])


def keys() -> Iterator[Chain]:
    for kind in ["rsa2048", "p384", "p521", "ed25519"]:
        yield from at_each_level(kind, BOTH, key=new_key(kind))
    yield from at_each_level("ed448", NEITHER, key=new_key("ed448"))
    for chain in at_each_level("rsa1024", BOTH, key=new_key("rsa1024")):
        chain.weak = True
        yield chain
    for kind, roles in [("p224", BOTH), ("secp256k1", NEITHER)]:
        root = ca()
        middle = ca(root, key=new_key(kind))
        yield Chain(f"intermediate: {kind}", roles, [leaf(middle), middle], [root])
    for kind, digest in itertools.product(
        ["rsa2048", "p256"], ["SHA1", "SHA224", "SHA384", "SHA512"]
    ):
        roles = BOTH if digest in ("SHA384", "SHA512") else NEITHER
        yield under(ca(key=new_key(kind)), f"{kind} with {digest}", roles, digest=digest)
    yield under(ca(digest="SHA1"), "root: SHA1", BOTH)
    for salt, roles in [(32, BOTH), (64, NEITHER)]:
        yield under(ca(key=new_key("rsa2048")), f"PSS with salt {salt}", roles, salt=salt)


def bundles() -> Iterator[Chain]:
    root, stranger = ca(), ca()
    upper = ca(root)
    lower = ca(upper)
    own = leaf(lower)
    for number, order in enumerate(itertools.permutations([lower, upper, root])):
        yield Chain(f"order {number}", BOTH, [own, *order], [root])
    yield Chain("missing link", NEITHER, [own, lower], [root])
    yield Chain("untrusted root", NEITHER, [leaf(stranger), stranger], [])
    yield Chain("forged", NEITHER, [leaf(ca(subject=root.subject))], [root])
    extras = [stranger, ca(days=EXPIRED), ca(stranger, key=new_key("rsa1024"), digest="SHA1")]
    yield Chain("extras", BOTH, [own, *extras, upper, lower, lower], [root])
    yield Chain("unparsable extra", NEITHER, [own, lower, upper, ca(None, CA)], [root])
    same: dict[str, Any] = {"subject": lower.subject, "key": lower.key}
    for title, twin in [
        ("expired", ca(upper, days=EXPIRED, **same)),
        ("cross-signed", ca(stranger, **same)),
        ("self-signed", ca(None, **same)),
        ("restricted", ca(upper, extended_usage(UNKNOWN), **same)),
        ("constrained", ca(upper, name_constraints("IP:10.0.0.0/8"), **same)),
        ("other key", ca(upper, subject=lower.subject)),
    ]:
        yield Chain(f"twin first: {title}", BOTH, [own, twin, stranger, lower, upper], [root])
    first = ca()
    second = ca(first)
    loop = ca(second, subject=first.subject, key=first.key)
    yield Chain("loop", NEITHER, [leaf(second), second, loop], [])

    old = ca(days=EXPIRED)
    twins = [old, ca(subject=old.subject), ca(subject=old.subject, key=old.key)]
    yield Chain("renewed root", BOTH, [leaf(old), old], twins)
    middle = ca(stranger)
    yield Chain("trusted intermediate", BOTH, [leaf(middle)], [middle])
    for title, roles, pinned in [
        ("self-signed", BOTH, leaf(None, basic_constraints(False), key_usage("sign"))),
        ("issued", BOTH, leaf(stranger, digest="SHA1")),
        ("expired", NEITHER, leaf(None, days=EXPIRED)),
        ("for servers", SERVER, leaf(None, extended_usage("server"))),
    ]:
        yield Chain(f"trusted leaf: {title}", roles, [pinned], [pinned])
    pinned = leaf(None)
    yield Chain("twin of a trusted leaf", NEITHER, [leaf(None, subject=pinned.subject)], [pinned])


def all_chains() -> list[Chain]:
    return [*usages(), *authorities(), *constraints(), *encodings(), *keys(), *bundles()]
