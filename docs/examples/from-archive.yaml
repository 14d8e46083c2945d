# A new cluster, restored from a backup. It only reads the bucket, so it is safe for a restore drill.
# Add spec.backup only if this cluster replaces the old cluster, or if you use another prefix.
apiVersion: quorate.io/v1alpha1
kind: QuorateCluster
metadata:
  name: rebuilt
spec:
  bootstrap:
    fromArchive:
      s3:
        endpoint: https://s3.example.com
        bucket: backups
        prefix: demo
        credentialsSecretName: s3
      encryptionSecretName: backup-key
      # Without a time or a revision, the newest point is restored.
      # time: "2027-01-04T09:58:00Z"
      # Needed only if the archive has a fork. The condition Ready then lists the timelines.
      # timeline: 20270104T100000.000Z-5f1c0e7a9b3d2c41-7d01c3aa
