# Every api, events and jobs replica mounts it. Without a storage class that allows that, use the bucket component.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: evidence
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 12Gi} # SAMMI_EVIDENCE_SIZE, plus headroom
