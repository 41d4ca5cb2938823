apiVersion: apps/v1
kind: Deployment
metadata: {name: ingest, namespace: sammi}
spec:
  template:
    spec:
      containers:
        - name: sammi
          resources: {requests: {cpu: 100m, memory: 128Mi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: detector, namespace: sammi}
spec:
  template:
    spec:
      containers:
        - name: sammi
          resources: {requests: {cpu: 200m, memory: 384Mi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: events, namespace: sammi}
spec:
  template:
    spec:
      containers:
        - name: sammi
          resources: {requests: {cpu: 100m, memory: 256Mi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: jobs, namespace: sammi}
spec:
  template:
    spec:
      containers:
        - name: sammi
          resources: {requests: {cpu: 50m, memory: 256Mi}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: redis}
spec:
  template:
    spec:
      containers:
        - name: redis
          resources: {requests: {cpu: 50m, memory: 512Mi}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: redis-frames}
spec:
  template:
    spec:
      containers:
        - name: redis
          resources: {requests: {cpu: 50m, memory: 896Mi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: sammi}
spec:
  template:
    spec:
      containers:
        - name: sammi
          resources: {requests: {cpu: 50m, memory: 192Mi}}
