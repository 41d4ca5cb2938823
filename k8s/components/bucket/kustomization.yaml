# Stores evidence in an S3 bucket, with no volume. The Secret sammi-bucket holds SAMMI_EVIDENCE_URL and any AWS_* keys.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: no-volume.yaml
    target: {kind: Deployment, name: api|events|jobs}
  - path: no-claim.yaml
