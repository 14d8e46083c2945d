# Three members with TLS and auth. The Secret demo-root holds everything that a client needs.
apiVersion: quorate.io/v1alpha1
kind: QuorateCluster
metadata:
  name: demo
spec: {}
