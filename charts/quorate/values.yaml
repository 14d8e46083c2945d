# An empty tag means the chart's appVersion.
image:
  repository: localhost/quorate-operator
  tag: ""
  pullPolicy: IfNotPresent

# For clusters without spec.image. A cluster keeps the image that it was created with.
memberImage:
  repository: localhost/quorate
  tag: ""

# Replaces the registry of both images, such as registry.example.com/mirror.
imageRegistry: ""

# For both images, as [{name: NAME}]. The Secret must be in this release's namespace, and in each
# namespace that has a cluster.
imagePullSecrets: []

# The only namespace to watch. If it is empty, the operator watches all namespaces.
watchNamespace: ""

crds:
  # Helm only installs CRDs. With this, a Job updates them when they differ from the chart's.
  update: true

admissionPolicy:
  # Requires a resource's author to have the permissions that the operator would use on their
  # behalf. Without it, anyone who may write these resources can read the namespace's Secrets and
  # run pods there.
  enabled: true

# One replica is active, and the other is a standby on another node.
replicas: 2

# Kubernetes' DNS domain. If it is empty, the operator reads it from its pod's /etc/resolv.conf.
clusterDomain: ""

# These must satisfy retry < renewDeadline < lease.
leaderElection:
  # How long the standby waits after the leader has stopped renewing its Lease.
  leaseSeconds: 15
  # How long a leader keeps working after its last renewal.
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
  # Labels of the PodMonitor and the PrometheusRule, by which your Prometheus selects them.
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
