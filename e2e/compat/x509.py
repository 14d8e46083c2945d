"""Certificates built from DER, because libraries refuse to make the odd ones."""

import functools
import ipaddress
import itertools
import ssl
import time
from collections.abc import Sequence
from typing import Any

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, padding, rsa

UTF8, PRINTABLE = 0x0C, 0x13
CURVES = {"p224": ec.SECP224R1, "p256": ec.SECP256R1, "p384": ec.SECP384R1, "p521": ec.SECP521R1}
# For each hash: its OID, and the last arcs of RSA's and ECDSA's signatures with it.
HASHES = {
    "SHA1": ("1.3.14.3.2.26", "5", "1"),
    "SHA224": ("2.16.840.1.101.3.4.2.4", "14", "3.1"),
    "SHA256": ("2.16.840.1.101.3.4.2.1", "11", "3.2"),
    "SHA384": ("2.16.840.1.101.3.4.2.2", "12", "3.3"),
    "SHA512": ("2.16.840.1.101.3.4.2.3", "13", "3.4"),
}
_serials = itertools.count(1)


def der(tag: int, *parts: bytes) -> bytes:
    body = b"".join(parts)
    if len(body) < 128:
        return bytes([tag, len(body)]) + body
    size = len(body).to_bytes((len(body).bit_length() + 7) // 8, "big")
    return bytes([tag, 0x80 | len(size)]) + size + body


def sequence(*parts: bytes) -> bytes:
    return der(0x30, *parts)


def integer(value: int, tag: int = 2) -> bytes:
    return der(tag, value.to_bytes(value.bit_length() // 8 + 1, "big", signed=True))


def oid(dotted: str) -> bytes:
    first, second, *rest = map(int, dotted.split("."))
    body = bytearray()
    for arc in [40 * first + second, *rest]:
        body += bytes(0x80 | arc >> shift & 0x7F for shift in (21, 14, 7) if arc >> shift)
        body.append(arc & 0x7F)
    return der(6, bytes(body))


def name(common_name: str, tag: int = UTF8) -> bytes:
    return sequence(der(0x31, sequence(oid("2.5.4.3"), der(tag, common_name.encode()))))


def extension(dotted: str, value: bytes, critical: bool = False) -> bytes:
    return sequence(oid(dotted), der(1, b"\xff") if critical else b"", der(4, value))


def general_name(text: str) -> bytes:
    """Such as DNS:a.test or IP:10.0.0.0/8."""
    kind, _, value = text.partition(":")
    if kind == "DIR":
        return der(0xA4, name(value))
    if kind != "IP":
        return der({"EMAIL": 0x81, "DNS": 0x82, "URI": 0x86}[kind], value.encode())
    network = ipaddress.ip_network(value)
    return der(0x87, network.network_address.packed, network.netmask.packed * ("/" in value))


def alt_names(*names: str, critical: bool = False) -> bytes:
    return extension("2.5.29.17", sequence(*map(general_name, names)), critical)


def name_constraints(permit: str = "", exclude: str = "", critical: bool = True) -> bytes:
    sides = [
        der(tag, *(sequence(general_name(each)) for each in names.split()))
        for tag, names in [(0xA0, permit), (0xA1, exclude)]
        if names
    ]
    return extension("2.5.29.30", sequence(*sides), critical)


def basic_constraints(ca: bool = True, length: int | None = None) -> bytes:
    limit = b"" if length is None else integer(length)
    return extension("2.5.29.19", sequence(der(1, b"\xff") * ca, limit), True)


def key_usage(*usages: str) -> bytes:
    bits = {"sign": 0x80, "encipher": 0x20, "data": 0x10, "agree": 0x08, "certs": 0x04, "crls": 2}
    return extension("2.5.29.15", der(3, bytes([0, sum(bits[each] for each in usages)])), True)


def extended_usage(*usages: str) -> bytes:
    oids = {"server": "1.3.6.1.5.5.7.3.1", "client": "1.3.6.1.5.5.7.3.2", "any": "2.5.29.37.0"}
    return extension("2.5.29.37", sequence(*(oid(oids.get(each, each)) for each in usages)))


def policies(*dotted: str) -> bytes:
    return extension("2.5.29.32", sequence(*(sequence(oid(each)) for each in dotted)), True)


@functools.cache
def _rsa_key(bits: int) -> Any:
    """Shared, because they are slow to make."""
    return rsa.generate_private_key(65537, bits)


def new_key(kind: str = "p256") -> Any:
    if kind.startswith("rsa"):
        return _rsa_key(int(kind.removeprefix("rsa")))
    if kind == "ed448":
        return ed448.Ed448PrivateKey.generate()
    if kind == "ed25519":
        return ed25519.Ed25519PrivateKey.generate()
    curve: Any = CURVES.get(kind, ec.SECP256K1)
    return ec.generate_private_key(curve())


def _signing(key: Any, digest: str, salt: int | None) -> tuple[bytes, tuple[Any, ...]]:
    """The AlgorithmIdentifier, and the arguments of key.sign. A salt means RSA-PSS."""
    hash_oid, rsa_arc, ecdsa_arcs = HASHES[digest]
    hasher = getattr(hashes, digest)()
    if isinstance(key, ec.EllipticCurvePrivateKey):
        return sequence(oid(f"1.2.840.10045.4.{ecdsa_arcs}")), (ec.ECDSA(hasher),)
    if not isinstance(key, rsa.RSAPrivateKey):
        return sequence(oid(f"1.3.101.{112 + isinstance(key, ed448.Ed448PrivateKey)}")), ()
    if salt is None:
        return sequence(oid(f"1.2.840.113549.1.1.{rsa_arc}"), der(5)), (padding.PKCS1v15(), hasher)
    hashed = sequence(oid(hash_oid), der(5))
    mask = sequence(oid("1.2.840.113549.1.1.8"), hashed)
    settings = sequence(der(0xA0, hashed), der(0xA1, mask), der(0xA2, integer(salt)))
    arguments = (padding.PSS(padding.MGF1(hasher), salt), hasher)
    return sequence(oid("1.2.840.113549.1.1.10"), settings), arguments


def _in_days(days: int) -> bytes:
    return der(
        0x17, time.strftime("%y%m%d%H%M%SZ", time.gmtime(time.time() + days * 86400)).encode()
    )


class Certificate:
    """Self-signed without an `issuer`. `days` is its validity, counted from now."""

    def __init__(
        self,
        issuer: "Certificate | None",
        extensions: Sequence[bytes],
        key: Any = None,
        subject: bytes = b"",
        issuer_name: bytes = b"",
        days: tuple[int, int] = (-1, 1),
        digest: str = "SHA256",
        salt: int | None = None,
        version: int = 3,
        serial: int | None = None,
    ) -> None:
        number = next(_serials)
        self.key: Any = key or new_key()
        self.subject: bytes = subject or name(f"certificate {number}")
        signer = issuer or self
        algorithm, arguments = _signing(signer.key, digest, salt)
        body = sequence(
            der(0xA0, integer(version - 1)) * (version > 1),
            integer(number if serial is None else serial),
            algorithm,
            issuer_name or signer.subject,
            sequence(*map(_in_days, days)),
            self.subject,
            self.key.public_key().public_bytes(
                serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
            ),
            der(0xA3, sequence(*extensions)) * bool(extensions),
        )
        signature = der(3, b"\0", signer.key.sign(body, *arguments))
        self.pem = ssl.DER_cert_to_PEM_cert(sequence(body, algorithm, signature))

    def key_pem(self) -> str:
        pem: bytes = self.key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        return pem.decode()
