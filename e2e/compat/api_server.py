"""How a kube-apiserver is started on loopback."""

from e2e.process.members import HOST, CertificateAuthority, KeyPair


def api_server_command(
    port: int, ca: CertificateAuthority, own: KeyPair, more: dict[str, object]
) -> list[str]:
    """`own` also signs service account tokens. `more` must have the flags that point to etcd."""
    flags = {
        "bind-address": HOST,
        "advertise-address": HOST,
        "secure-port": port,
        "endpoint-reconciler-type": "none",
        "tls-cert-file": own.cert,
        "tls-private-key-file": own.key,
        "client-ca-file": ca.cert,
        "service-account-issuer": "https://kubernetes.default.svc",
        "service-account-key-file": own.cert,
        "service-account-signing-key-file": own.key,
        "enable-priority-and-fairness": "false",
    }
    return ["kube-apiserver", *(f"--{name}={value}" for name, value in (flags | more).items())]
