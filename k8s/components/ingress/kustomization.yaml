# Publishes the API and the dashboard through an Ingress, for a cluster without the Gateway API. Patch in your own host.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ingress.yaml
