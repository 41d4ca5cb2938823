apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: every
spec:
  template:
    metadata:
      annotations: # evicting a Redis pod interrupts every camera
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    spec:
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:7
          env:
            - name: REDISCLI_AUTH
              valueFrom: {secretKeyRef: {name: sammi, key: REDIS_PASSWORD}}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe: # fails while Redis loads its dataset
            exec: {command: [sh, -c, redis-cli ping | grep -q PONG]}
            periodSeconds: 3
            timeoutSeconds: 3
          livenessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 20
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
