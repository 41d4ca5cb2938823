# Frames and results, never written to disk. maxmemory equals the memory request.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: redis-frames
spec:
  serviceName: redis-frames
  selector:
    matchLabels: {app.kubernetes.io/name: redis, app.kubernetes.io/component: redis-frames}
  template:
    metadata:
      labels: {app.kubernetes.io/name: redis, app.kubernetes.io/component: redis-frames}
    spec:
      containers:
        - name: redis
          args:
            - redis-server
            - --requirepass
            - $(REDISCLI_AUTH)
            - --maxmemory-policy
            - noeviction
            - --save
            - ""
            - --appendonly
            - "no"
            - --maxmemory
            - $(MEMORY)
          env:
            - name: MEMORY
              valueFrom: {resourceFieldRef: {resource: requests.memory}}
          resources: # ingest fills at most 60% of it, so this is SAMMI_FRAMES_MEMORY / 0.6, rounded up
            requests: {cpu: 250m, memory: 3584Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: redis-frames
spec:
  selector: {app.kubernetes.io/name: redis, app.kubernetes.io/component: redis-frames}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
