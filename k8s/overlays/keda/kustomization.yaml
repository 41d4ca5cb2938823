# Redis in the cluster, and autoscaling by KEDA.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sammi
resources:
  - ../../base
components:
  - ../../components/redis
  - ../../components/keda
