# /v1/scaling returns the required replica count, so targetValue is 1. Nothing is scaled while it is unreachable.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: ingest
spec:
  scaleTargetRef: {name: ingest}
  minReplicaCount: 2
  maxReplicaCount: 50
  triggers:
    - type: metrics-api
      metricType: AverageValue
      authenticationRef: {name: viewer}
      metadata:
        url: http://events.$(EVENTS_NAMESPACE).svc:8080/v1/scaling
        valueLocation: ingest.replicas
        targetValue: "1"
        authMode: bearer
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: detector
spec:
  scaleTargetRef: {name: detector}
  minReplicaCount: 2
  maxReplicaCount: 100
  triggers:
    - type: metrics-api
      metricType: AverageValue
      authenticationRef: {name: viewer}
      metadata:
        url: http://events.$(EVENTS_NAMESPACE).svc:8080/v1/scaling
        valueLocation: detector.replicas
        targetValue: "1"
        authMode: bearer
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: events
spec:
  scaleTargetRef: {name: events}
  minReplicaCount: 2
  maxReplicaCount: 50
  triggers:
    - type: metrics-api
      metricType: AverageValue
      authenticationRef: {name: viewer}
      metadata:
        url: http://events.$(EVENTS_NAMESPACE).svc:8080/v1/scaling
        valueLocation: events.replicas
        targetValue: "1"
        authMode: bearer
---
# One replica per 20 queued jobs or alarms with pending evidence, since only one evidence job is queued at a time.
# It never scales to zero: the jobs service also enqueues its own work.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: jobs
spec:
  scaleTargetRef: {name: jobs}
  minReplicaCount: 1
  maxReplicaCount: 10
  triggers:
    - type: metrics-api
      metricType: AverageValue
      authenticationRef: {name: viewer}
      metadata:
        url: http://events.$(EVENTS_NAMESPACE).svc:8080/v1/jobs
        valueLocation: queued
        targetValue: "20"
        authMode: bearer
    - type: metrics-api
      metricType: AverageValue
      authenticationRef: {name: viewer}
      metadata:
        url: http://events.$(EVENTS_NAMESPACE).svc:8080/v1/evidence
        valueLocation: pending
        targetValue: "20"
        authMode: bearer
---
# The API's load follows its clients, so it scales on CPU. Without metrics-server it stays at its minimum.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: api
spec:
  scaleTargetRef: {name: api}
  minReplicaCount: 2
  maxReplicaCount: 20
  triggers:
    - type: cpu
      metricType: AverageValue
      metadata:
        value: 700m
