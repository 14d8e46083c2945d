# Five members, each on a node of its own and spread over the zones. Clients need a certificate.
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
