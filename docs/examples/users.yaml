# A user of the cluster "demo" that may read and write the keys under one prefix.
# The user logs in with the Secret demo-user-shop.
apiVersion: quorate.io/v1alpha1
kind: QuorateRole
metadata:
  name: orders
spec:
  cluster: demo
  permissions:
    - {prefix: /orders/, access: ReadWrite}
---
apiVersion: quorate.io/v1alpha1
kind: QuorateUser
metadata:
  name: shop
spec:
  cluster: demo
  roles: [orders]
