# A managed Redis or Redis Cluster, evidence in a bucket, and autoscaling by KEDA.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sammi
resources:
  - ../../base
components:
  - ../../components/external-redis
  - ../../components/bucket
  - ../../components/keda
