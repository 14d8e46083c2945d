# Exports the data on the kept PVC demo-2 to a file. The member's image has no shell, so a second
# container keeps the file available until you have copied it. See disaster-recovery.md.
apiVersion: v1
kind: Pod
metadata:
  name: export
spec:
  restartPolicy: Never
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532 # The UID that the members ran as.
    seccompProfile: {type: RuntimeDefault}
  initContainers:
    - name: save
      image: example.com/quorate:0.2.0 # The members' image, or a newer one.
      args: [snapshot, save, --data-dir, /var/lib/quorate/data, /out/demo-2.db]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumeMounts:
        - {name: data, mountPath: /var/lib/quorate, readOnly: true}
        - {name: out, mountPath: /out}
  containers:
    - name: hold
      image: busybox
      command: [sleep, "3600"]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumeMounts:
        - {name: out, mountPath: /out}
  volumes:
    - {name: data, persistentVolumeClaim: {claimName: demo-2, readOnly: true}}
    - {name: out, emptyDir: {}}
