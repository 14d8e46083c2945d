# Limits who may connect to the pods of the cluster "demo". The kubelet's probes are always allowed.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: demo
spec:
  podSelector: &own
    matchLabels: {quorate.io/cluster: demo}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: *own
    - ports: [{port: 2379}]
      from:
        - podSelector:
            matchLabels: {demo-client: "true"}
    - ports: [{port: 2382}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: quorate-system}
          podSelector:
            matchLabels: {app.kubernetes.io/name: quorate-operator}
    - ports: [{port: metrics}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
