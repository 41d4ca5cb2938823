# Scales up more slowly than with KEDA: replay raises a worker's CPU usage after it takes over cameras.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: every
spec:
  behavior:
    scaleUp:
      stabilizationWindowSeconds: 60
      policies:
        - {type: Percent, value: 100, periodSeconds: 60}
    scaleDown:
      stabilizationWindowSeconds: 300
      policies:
        - {type: Percent, value: 25, periodSeconds: 60}
