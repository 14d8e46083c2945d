# A new cluster, restored from a file that `etcdctl snapshot save` wrote.
apiVersion: quorate.io/v1alpha1
kind: QuorateCluster
metadata:
  name: from-snapshot
spec:
  bootstrap:
    fromSnapshot:
      s3: {region: eu-west-1, bucket: backups, credentialsSecretName: s3}
      key: etcd/snapshot.db
      # For a file on a PVC, use these two fields instead of s3 and key:
      # claimName: etcd-snapshots
      # path: snapshot.db
