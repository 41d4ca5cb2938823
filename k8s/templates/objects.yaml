{{- $values := .Values -}}
{{- $components := list (ternary "external-redis" "redis" $values.redis.external) -}}
{{- range $component, $isEnabled := dict
    "single-node" (eq $values.evidence.storage "node")
    "bucket" (eq $values.evidence.storage "bucket")
    "keda" (eq $values.autoscaling "keda")
    "hpa" (eq $values.autoscaling "hpa")
    "workload-identity" $values.workloadIdentity.enabled
    "gateway" $values.gateway.enabled
    "ingress" $values.ingress.enabled -}}
  {{- if $isEnabled }}{{ $components = append $components $component }}{{ end -}}
{{- end -}}
{{- if eq $values.size "small" -}}
  {{- /* It patches the Redis servers in the cluster, and the memory setting of an external Redis must override it. */ -}}
  {{- if $values.redis.external -}}
    {{- $components = prepend $components "small-site" -}}
  {{- else -}}
    {{- $components = append $components "small-site" -}}
  {{- end -}}
{{- end -}}

{{- $settings := dict -}}
{{- $configMap := dict "apiVersion" "v1" "kind" "ConfigMap" "metadata" (dict "name" "settings") "data" $settings -}}
{{- $objects := dict "ConfigMap/settings" $configMap -}}
{{- include "sammi.applyDirectory" (dict "files" .Files "objects" $objects "directory" "base") -}}
{{- range $components -}}
  {{- include "sammi.applyDirectory" (dict "files" $.Files "objects" $objects "directory" (print "components/" .)) -}}
{{- end -}}
{{- $_ := unset $objects "Namespace/sammi" -}}

{{- $patches := include "sammi.valuePatches" . | fromYaml -}}
{{- with $patches.Error }}{{ fail . }}{{ end -}}
{{- range $target, $patch := $patches -}}
  {{- include "sammi.patchObjects" (dict "objects" $objects "target" $target "patch" $patch) -}}
{{- end -}}
{{- range $name, $value := $values.settings -}}
  {{- /* toString would print a large number with an exponent. */ -}}
  {{- $_ := set $settings $name (ternary $value (toJson $value) (kindIs "string" $value)) -}}
{{- end -}}
{{- with get $objects "Ingress/sammi" -}}
  {{- $_ := set (first .spec.rules) "host" $values.ingress.host -}}
  {{- $_ := set (first .spec.tls) "hosts" (list $values.ingress.host) -}}
{{- end -}}

{{- /* The network policies select only this release's pods, since the namespace may have other workloads. */ -}}
{{- $labels := dict "app.kubernetes.io/instance" .Release.Name -}}
{{- $podLabels := dict "template" (dict "metadata" (dict "labels" $labels)) -}}
{{- /* A changed setting changes this annotation, which starts a rolling update. */ -}}
{{- $podAnnotations := dict "annotations" (dict "checksum/settings" (toJson $settings | sha256sum)) -}}
{{- range $target, $spec := dict
    "(Deployment|StatefulSet)/.*" $podLabels
    "Deployment/.*" (dict "template" (dict "metadata" $podAnnotations))
    "NetworkPolicy/.*" (dict "podSelector" (dict "matchLabels" $labels)) -}}
  {{- include "sammi.patchObjects" (dict "objects" $objects "target" $target "patch" (dict "spec" $spec)) -}}
{{- end -}}

{{- range $objects }}
{{- $_ := set .metadata "namespace" $.Release.Namespace }}
---
{{ toYaml . | replace "$(EVENTS_NAMESPACE)" $.Release.Namespace }}
{{- end }}
