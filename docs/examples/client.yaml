# An application that logs in as the user from users.yaml, with a client certificate (mTLS).
# etcdctl reads these four variables. Give any other client the same four settings.
apiVersion: v1
kind: Pod
metadata:
  name: shop
spec:
  containers:
    - name: shop
      image: example.com/shop
      env:
        - name: ETCDCTL_ENDPOINTS
          valueFrom:
            secretKeyRef: {name: demo-user-shop, key: endpoints}
        - {name: ETCDCTL_CACERT, value: /etc/quorate/ca.crt}
        - {name: ETCDCTL_CERT, value: /etc/quorate/tls.crt}
        - {name: ETCDCTL_KEY, value: /etc/quorate/tls.key}
      volumeMounts:
        - {name: quorate, mountPath: /etc/quorate, readOnly: true}
  volumes:
    - name: quorate
      secret: {secretName: demo-user-shop}
