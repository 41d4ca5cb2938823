# Scales on CPU, for a cluster without KEDA. Needs metrics-server.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - autoscalers.yaml
patches:
  - path: stabilization.yaml
    target: {kind: HorizontalPodAutoscaler}
