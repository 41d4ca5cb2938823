# docs/deployment.md has the steps, and the Secrets to create first.
image:
  repository: "" # required: the image that you built and pushed
  tag: "" # defaults to the chart's appVersion
  pullSecrets: [] # names of Secrets

# small requests resources for about 25 cameras. large requests 0.7 of a core for each worker, and 5.5 GiB for Redis.
size: small

# none runs one replica of each service. keda needs KEDA in the namespace keda, and hpa needs metrics-server.
autoscaling: none

redis:
  external: false # true takes both URLs from the Secret sammi-redis, and starts no server

evidence:
  # node is a ReadWriteOnce volume, shared a ReadWriteMany volume, and bucket takes its URL from the Secret sammi-bucket.
  storage: node
  volumeSize: "" # defaults to 12Gi, which is SAMMI_EVIDENCE_SIZE plus headroom
  storageClassName: ""

workloadIdentity:
  enabled: false # runs the pods that use the bucket as the ServiceAccount sammi
  annotations: {} # of that ServiceAccount, such as eks.amazonaws.com/role-arn

gateway:
  enabled: false
  host: ""
  parentRefs: [] # such as [{name: public, namespace: gateways, sectionName: https}]

ingress: # for a cluster without the Gateway API; the certificate is in the Secret sammi-tls
  enabled: false
  host: ""
  className: ""
  annotations: {}

settings: {} # any SAMMI_* variable that is not a secret, such as SAMMI_EVIDENCE_DAYS: 30

# By service: ingest, detector, events, api or jobs. Each takes resources, nodeSelector, tolerations, and either
# replicas or, with autoscaling, minReplicas and maxReplicas.
services: {}
