# Continuous, encrypted backup, and recovery without a person once there is proof of loss. The same
# manifest rebuilds the cluster from the bucket. To rehearse that, use from-archive.yaml, which only
# reads: a second cluster made from this manifest forks the archive, and a later rebuild then stops
# until you name a timeline. It needs two Secrets:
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
# A full snapshot now, besides the scheduled ones.
apiVersion: quorate.io/v1alpha1
kind: QuorateBackup
metadata:
  name: orders-first
spec:
  cluster: orders
