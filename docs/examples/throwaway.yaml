# One member for development, open to anything that reaches it. Its data goes with the resource.
apiVersion: quorate.io/v1alpha1
kind: QuorateCluster
metadata:
  name: throwaway
spec:
  replicas: 1
  storage: {size: 1Gi, whenDeleted: Delete}
  auth: {enabled: false}
  tls: {enabled: false}
