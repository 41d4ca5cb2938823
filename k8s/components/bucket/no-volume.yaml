apiVersion: apps/v1
kind: Deployment
metadata:
  name: every
spec:
  template:
    spec:
      containers:
        - name: sammi
          envFrom: # A patch replaces this list as a whole.
            - configMapRef: {name: settings}
            - secretRef: {name: sammi-settings, optional: true}
            - secretRef: {name: sammi-bucket}
          env:
            - name: SAMMI_EVIDENCE_URL # an explicit reference, so that a pod does not start without the key
              valueFrom: {secretKeyRef: {name: sammi-bucket, key: SAMMI_EVIDENCE_URL}}
          volumeMounts:
            - {mountPath: /data, $patch: delete}
      volumes:
        - {name: evidence, $patch: delete}
