# Cameras, checkpoints, events and jobs, fsynced before a write is acknowledged.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: redis
spec:
  serviceName: redis
  selector:
    matchLabels: {app.kubernetes.io/name: redis, app.kubernetes.io/component: redis}
  template:
    metadata:
      labels: {app.kubernetes.io/name: redis, app.kubernetes.io/component: redis}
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
            - "yes"
            - --appendfsync
            - always
            - --auto-aof-rewrite-min-size
            - 256mb
          resources: # no memory limit: after an OOM kill, Redis could never load its dataset again
            requests: {cpu: 250m, memory: 2Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: redis
spec:
  selector: {app.kubernetes.io/name: redis, app.kubernetes.io/component: redis}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
