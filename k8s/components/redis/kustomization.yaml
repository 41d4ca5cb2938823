# One server for each Redis role, in the cluster. Neither has a replica.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - durable.yaml
  - frames.yaml
  - network-policies.yaml
patches:
  - path: common-server-patch.yaml
    target: {kind: StatefulSet}
  - path: urls.yaml
    target: {kind: Deployment}
