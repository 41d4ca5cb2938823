# A template for a site. Copy this directory within overlays/, and edit the commented values.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sammi
resources:
  - ../small # or keda, hpa or managed-redis
components:
  - ../../components/gateway # without it, and the patch below, reach SAMMI by port-forward
images:
  - name: sammi
    newName: your-registry/sammi
    newTag: 0.3.0
configMapGenerator:
  - name: settings
    behavior: merge
    literals: # any SAMMI_* setting that is not a secret
      - SAMMI_EVIDENCE_DAYS=30
patches:
  - target: {kind: HTTPRoute}
    patch: | # your host, and your Gateway with its HTTPS listener
      - {op: replace, path: /spec/hostnames, value: [cameras.example.com]}
      - {op: replace, path: /spec/parentRefs, value: [{name: public, namespace: gateways, sectionName: https}]}
