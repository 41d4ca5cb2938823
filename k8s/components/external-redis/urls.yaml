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
            - name: SAMMI_REDIS_URL
              valueFrom: {secretKeyRef: {name: sammi-redis, key: SAMMI_REDIS_URL}}
            - name: SAMMI_FRAMES_URL
              valueFrom: {secretKeyRef: {name: sammi-redis, key: SAMMI_FRAMES_URL}}
          volumeMounts:
            - {name: redis-ca, mountPath: /etc/redis-ca, readOnly: true}
      volumes:
        - name: redis-ca # for a private CA: end the URLs with ?ssl_ca_certs=/etc/redis-ca/ca.crt
          configMap: {name: redis-ca, optional: true}
