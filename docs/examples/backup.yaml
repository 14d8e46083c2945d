# Continuous, encrypted backup, with automatic recovery once there is proof that quorum is lost.
# The same manifest also rebuilds the cluster from the bucket. For a restore drill, use
# from-archive.yaml instead, which only reads the bucket. A second cluster created from this manifest
# would fork the archive, and a later rebuild would then stop until you name a timeline.
# This manifest needs two Secrets:
#   kubectl create secret generic s3 --from-literal=AWS_ACCESS_KEY_ID=... --from-literal=AWS_SECRET_ACCESS_KEY=...
#   openssl rand -base64 32 > backup.key && kubectl create secret generic backup-key --from-file=key=backup.key
apiVersion: quorate.io/v1alpha1
kind: QuorateCluster
metadata:
  name: orders
spec:
  backup:
    s3: &archive
      endpoint: https://s3.example.com
      bucket: backups
      prefix: orders
      credentialsSecretName: s3
    encryptionSecretName: backup-key
  bootstrap:
    fromArchive:
      s3: *archive
      encryptionSecretName: backup-key
      ifEmpty: Create
  recovery:
    quorumLoss: {policy: FromSurvivorThenBackup}
---
# Takes a full snapshot now, in addition to the scheduled snapshots.
apiVersion: quorate.io/v1alpha1
kind: QuorateBackup
metadata:
  name: orders-first
spec:
  cluster: orders
