# A Redis outside these manifests. The Secret sammi-redis holds SAMMI_REDIS_URL and SAMMI_FRAMES_URL.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: settings
    behavior: merge
    literals:
      - SAMMI_FRAMES_MEMORY= # unset, it follows the volatile Redis's maxmemory
patches:
  - path: urls.yaml
    target: {kind: Deployment}
  - path: outbound.yaml
