# Publishes the API and the dashboard through the Gateway API. Patch in your own Gateway and host.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - route.yaml
