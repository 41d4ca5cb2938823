# Scales on the cameras' offered load. Needs KEDA, in the namespace keda.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - scaled-objects.yaml
  - access.yaml
patches:
  - path: stabilization.yaml
    target: {kind: ScaledObject}
# KEDA calls from its own namespace, so each trigger's URL must name SAMMI's. Kustomize warns that `vars` is deprecated,
# but only `vars` is resolved after the outermost overlay has set `namespace:`; `replacements` would run before it.
configurations:
  - var-references.yaml
vars:
  - name: EVENTS_NAMESPACE
    objref: {apiVersion: v1, kind: Service, name: events}
    fieldref: {fieldPath: metadata.namespace}
