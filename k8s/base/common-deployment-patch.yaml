apiVersion: apps/v1
kind: Deployment
metadata:
  name: every
spec:
  # A new replica is ready, and has been assigned cameras, before an old one is terminated.
  minReadySeconds: 10
  strategy:
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      terminationGracePeriodSeconds: 30 # the handover timeout is 10 s, and the jobs shutdown timeout 12 s
      automountServiceAccountToken: false
      enableServiceLinks: false # a Service named sammi would set SAMMI_PORT
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: sammi}
          matchLabelKeys: [app.kubernetes.io/component, pod-template-hash]
      containers:
        - name: sammi
          image: sammi # a placeholder: set your own with `images` in your kustomization
          envFrom:
            - configMapRef: {name: settings}
            - secretRef: {name: sammi-settings, optional: true}
          env:
            - name: SAMMI_ENCRYPTION_KEY
              valueFrom: {secretKeyRef: {name: sammi, key: SAMMI_ENCRYPTION_KEY, optional: true}}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe: # succeeds while Redis is unavailable
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp} # Numba's cache, and clips being encoded
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
