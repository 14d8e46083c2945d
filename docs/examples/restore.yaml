# Point-in-time restore of the cluster "demo" from its backup. All later writes are lost.
apiVersion: quorate.io/v1alpha1
kind: QuorateOperation
metadata:
  name: restore
spec:
  cluster: demo
  type: Restore
  # From `kubectl get qc demo -o jsonpath='{.status.clusterID}'`.
  clusterID: "5f1c0e7a9b3d2c41"
  # Instead of a time, you can give a revision.
  time: "2027-01-04T09:58:00Z"
