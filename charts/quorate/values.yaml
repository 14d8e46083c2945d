# An empty tag means the chart's appVersion.
image:
  repository: localhost/quorate-operator
  tag: ""
  pullPolicy: IfNotPresent

# For clusters that name no image. A cluster keeps the one that it was created with.
memberImage:
  repository: localhost/quorate
  tag: ""

# Replaces the registry of both images, such as registry.example.com/mirror.
imageRegistry: ""

# For both images, as [{name: NAME}]. The Secret must be in this release's namespace, and in each
# namespace that has a cluster.
imagePullSecrets: []

# The only namespace to serve. If it is empty, all are.
watchNamespace: ""

crds:
  # Helm only installs CRDs. With this, a Job updates them when they differ from the chart's.
  update: true

admissionPolicy:
  # Demands of a resource's author the rights that the operator would use for them. Without it,
  # whoever may write these resources can read the namespace's Secrets and run pods there.
  enabled: true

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

monitoring:
  # These two need the Prometheus operator.
  podMonitor: false
  alerts: false
  # Of both, for your Prometheus to select them by.
  labels: {}
  # A ConfigMap for Grafana's sidecar.
  dashboard: false

# For the operator's pods.
networkPolicy:
  enabled: false
  # Who may reach the metrics port, as the peers of a NetworkPolicy. If it is empty, anyone may.
  metricsFrom: []
  apiServerPorts: [443, 6443]

nodeSelector: {}
tolerations: []
priorityClassName: ""
podAnnotations: {}
