# One member for development, without TLS or auth: anyone who can reach it has full access.
# Deleting the resource deletes the data.
apiVersion: quorate.io/v1alpha1
kind: QuorateCluster
metadata:
  name: throwaway
spec:
  replicas: 1
  storage: {size: 1Gi, whenDeleted: Delete}
  auth: {enabled: false}
  tls: {enabled: false}
