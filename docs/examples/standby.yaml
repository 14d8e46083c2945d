# A standby of a running etcd or Quorate. The Secret old-root holds the credentials of the source's
# root user: any of username, password, ca.crt, tls.crt and tls.key.
apiVersion: quorate.io/v1alpha1
kind: QuorateCluster
metadata:
  name: standby
spec:
  follow:
    endpoints: ["https://etcd-0.etcd.old.svc:2379", "https://etcd-1.etcd.old.svc:2379"]
    secretName: old-root
