# Per-service settings. common-deployment-patch.yaml has the shared ones.
#
# `replicas` is omitted, so that `kubectl apply` does not reset an autoscaler's count. A worker is scaled to use
# SAMMI_TARGET_LOAD cores, so that is its request. CPU has no limit: a throttled worker would miss its lease.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ingest
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: sammi, app.kubernetes.io/component: ingest}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sammi, app.kubernetes.io/component: ingest}
    spec:
      containers:
        - name: sammi
          args: [ingest]
          resources:
            requests: {cpu: 700m, memory: 256Mi}
            limits: {memory: 2Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: detector
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: sammi, app.kubernetes.io/component: detector}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sammi, app.kubernetes.io/component: detector}
    spec:
      containers:
        - name: sammi
          args: [detector]
          resources:
            requests: {cpu: 700m, memory: 640Mi}
            limits: {memory: 4Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: events
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: sammi, app.kubernetes.io/component: events}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sammi, app.kubernetes.io/component: events}
    spec:
      containers:
        - name: sammi
          args: [events]
          resources:
            requests: {cpu: 700m, memory: 512Mi}
            limits: {memory: 2Gi}
          env:
            - name: SAMMI_ADMIN_TOKEN
              valueFrom: {secretKeyRef: {name: sammi, key: SAMMI_ADMIN_TOKEN}}
            - name: SAMMI_VIEWER_TOKEN
              valueFrom: {secretKeyRef: {name: sammi, key: SAMMI_VIEWER_TOKEN}}
          volumeMounts:
            - {name: evidence, mountPath: /data}
      volumes:
        - name: evidence
          persistentVolumeClaim: {claimName: evidence}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: jobs
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: sammi, app.kubernetes.io/component: jobs}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sammi, app.kubernetes.io/component: jobs}
    spec:
      containers:
        - name: sammi
          args: [jobs]
          resources:
            requests: {cpu: 250m, memory: 384Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: evidence, mountPath: /data}
      volumes:
        - name: evidence
          persistentVolumeClaim: {claimName: evidence}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: sammi, app.kubernetes.io/component: api}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sammi, app.kubernetes.io/component: api}
    spec:
      containers:
        - name: sammi
          args: [api]
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 2Gi}
          env:
            - name: SAMMI_ADMIN_TOKEN
              valueFrom: {secretKeyRef: {name: sammi, key: SAMMI_ADMIN_TOKEN}}
            - name: SAMMI_VIEWER_TOKEN
              valueFrom: {secretKeyRef: {name: sammi, key: SAMMI_VIEWER_TOKEN}}
          lifecycle:
            preStop: # keeps serving until the pod is removed from the Service's endpoints
              exec: {command: [sleep, "5"]}
          volumeMounts:
            - {name: evidence, mountPath: /data}
      volumes:
        - name: evidence
          persistentVolumeClaim: {claimName: evidence}
