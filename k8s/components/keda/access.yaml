apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: viewer
spec:
  secretTargetRef:
    - {parameter: token, name: sammi, key: SAMMI_VIEWER_TOKEN}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: keda
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: api}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: keda}
      ports:
        - port: http
