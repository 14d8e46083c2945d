# A new cluster with a copy of the data of a running etcd. The Secret old-root holds the credentials
# that this etcd requires: any of username, password, ca.crt, tls.crt and tls.key.
apiVersion: quorate.io/v1alpha1
kind: QuorateCluster
metadata:
  name: imported
spec:
  bootstrap:
    fromEtcd:
      endpoints: ["https://etcd.old.svc:2379"]
      secretName: old-root
