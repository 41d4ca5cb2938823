# Stores evidence on a ReadWriteOnce volume, and schedules the pods that mount it on one node.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: affinity.yaml
    target: {kind: Deployment, name: api|events|jobs}
  - path: claim.yaml
