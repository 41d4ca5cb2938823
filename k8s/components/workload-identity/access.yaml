# It has no permission in the cluster. The cloud's admission webhook mounts its own token.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sammi
automountServiceAccountToken: false
---
# The EKS Pod Identity agent. The node's instance metadata stays unreachable.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: identity-agent
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [api, events, jobs]}
  policyTypes: [Egress]
  egress:
    - to:
        - ipBlock: {cidr: 169.254.170.23/32}
      ports:
        - port: 80
