# Each change reassigns cameras, so the stabilisation windows are 30 s for scale-up and 5 minutes for scale-down.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: every
spec:
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp:
          stabilizationWindowSeconds: 30
          policies:
            - {type: Percent, value: 100, periodSeconds: 30}
            - {type: Pods, value: 4, periodSeconds: 30}
        scaleDown:
          stabilizationWindowSeconds: 300
          policies:
            - {type: Percent, value: 25, periodSeconds: 60}
