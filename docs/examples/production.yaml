# A cluster for production: five members, each on its own node and spread over the zones, with
# mutual TLS, continuous encrypted backup and monitoring. docs/sizing.md helps to choose the sizes.
#
# Before you apply it, you need:
# 1. Five nodes with the label pool=storage, in three zones or more, and a spare one for
#    replacements. They may have the taint dedicated=storage:NoSchedule.
# 2. A StorageClass named fast-ssd.
# 3. An S3 bucket, with nothing under the prefix. docs/storage.md lists the permissions. The cluster
#    is not created until the bucket is reachable.
# 4. The Prometheus operator, or else the cluster does not become Ready. The alerts and the dashboard
#    come from the Helm chart: see docs/monitoring.md.
# 5. Three Secrets. Keep a copy of backup.key outside Kubernetes: no restore works without it.
#      kubectl create secret generic production-password --from-literal=password="$(openssl rand -base64 24)"
#      kubectl create secret generic s3 --from-literal=AWS_ACCESS_KEY_ID=... --from-literal=AWS_SECRET_ACCESS_KEY=...
#      openssl rand -base64 32 > backup.key && kubectl create secret generic backup-key --from-file=key=backup.key
apiVersion: quorate.io/v1alpha1
kind: QuorateCluster
metadata:
  name: production
spec:
  replicas: 5
  storage:
    size: 50Gi
    storageClassName: fast-ssd
  resources:
    requests: {cpu: "2", memory: 4Gi}
    limits: {memory: 4Gi}
  placement:
    spread: Required
  podTemplate:
    nodeSelector: {pool: storage}
    tolerations:
      - {key: dedicated, value: storage, effect: NoSchedule}
  auth:
    rootPasswordSecretRef: {name: production-password, key: password}
  tls:
    clientCertificates: Required
  recovery:
    memberReplacement: {unreachableFor: 2m}
  backup:
    s3:
      endpoint: https://s3.example.com # For AWS, set region instead.
      bucket: backups
      prefix: production
      credentialsSecretName: s3
    encryptionSecretName: backup-key
    retention: 7d # How far back a point-in-time restore can go.
  monitoring:
    podMonitor: true
    labels: {release: kube-prometheus-stack} # The labels by which your Prometheus selects PodMonitors.
