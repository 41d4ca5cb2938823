# Resource requests and memory limits for about 25 cameras, with Redis in the cluster.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: settings
    behavior: merge
    literals:
      - SAMMI_FRAMES_MEMORY=512MiB
      - SAMMI_EVENTS_MEMORY=256MiB
patches:
  - path: requests.yaml
