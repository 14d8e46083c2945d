from e2e.process.conftest import cluster, tls_cluster

__all__ = ["cluster", "tls_cluster"]
