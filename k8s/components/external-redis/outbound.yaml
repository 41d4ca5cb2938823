apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: outbound, namespace: sammi}
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [ingest, events, jobs, api, detector]}
