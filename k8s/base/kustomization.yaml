# The services. An overlay adds Redis, or points them at one. Create the Secret `sammi` separately.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sammi
resources:
  - namespace.yaml
  - deployments.yaml
  - service.yaml
  - evidence.yaml
  - disruption-budgets.yaml
  - network-policies.yaml
patches:
  - path: common-deployment-patch.yaml
    target: {kind: Deployment}
configMapGenerator:
  # Its name has a content hash, so changing a setting triggers a rolling update.
  - name: settings
    literals:
      - SAMMI_HOST=0.0.0.0
      - SAMMI_PORT=8080
      - SAMMI_TARGET_LOAD=0.7
      - SAMMI_FRAMES_MEMORY=2GiB
      - SAMMI_EVIDENCE_URL=/data/evidence
      - SAMMI_EVIDENCE_SIZE=10GiB
