# Lets the pods that use the bucket get credentials from the cloud's workload identity, with no stored key.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - access.yaml
patches:
  - path: service-account.yaml
    target: {kind: Deployment, name: api|events|jobs}
