apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: evidence, namespace: sammi}
spec:
  accessModes: [ReadWriteOnce]
