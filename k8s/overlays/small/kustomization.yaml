# About 25 cameras on any cluster, including a single node: one replica of each service, and ReadWriteOnce volumes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sammi
resources:
  - ../../base
components:
  - ../../components/redis
  - ../../components/single-node
  - ../../components/small-site
