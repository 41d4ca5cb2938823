apiVersion: apps/v1
kind: Deployment
metadata:
  name: every
spec:
  template:
    spec:
      containers:
        - name: sammi
          env:
            - name: REDIS_PASSWORD
              valueFrom: {secretKeyRef: {name: sammi, key: REDIS_PASSWORD}}
            - name: SAMMI_REDIS_URL
              value: redis://:$(REDIS_PASSWORD)@redis:6379
            - name: SAMMI_FRAMES_URL
              value: redis://:$(REDIS_PASSWORD)@redis-frames:6379
