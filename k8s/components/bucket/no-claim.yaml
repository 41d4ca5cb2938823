$patch: delete
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: evidence, namespace: sammi}
