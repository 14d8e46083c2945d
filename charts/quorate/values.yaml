# An empty tag means the chart's appVersion.
image:
  repository: localhost/quorate-operator
  tag: ""
  pullPolicy: IfNotPresent

# For clusters that name no image. A cluster keeps the one that it was created with.
memberImage:
  repository: localhost/quorate
  tag: ""

imagePullSecrets: []

# One replica acts and the other stands by, on another node.
replicas: 2

# Kubernetes' DNS domain. If it is empty, the operator reads it from its pod's /etc/resolv.conf.
clusterDomain: ""

# They must satisfy retry < renewDeadline < lease.
leaderElection:
  # How long the standby waits for a leader that has fallen silent.
  leaseSeconds: 15
  # How long a leader goes on acting after its last renewal.
  renewDeadlineSeconds: 10
  retrySeconds: 2

# How long a replica stays on a node that is unreachable or not ready.
evictAfterSeconds: 10

resources:
  requests: {cpu: 50m, memory: 64Mi}

nodeSelector: {}
tolerations: []
priorityClassName: ""
podAnnotations: {}
