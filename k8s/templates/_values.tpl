{{/* Prints a YAML patch for each target that the values change. A target is a regular expression for "Kind/name". */}}
{{- define "sammi.valuePatches" -}}
{{- $values := .Values -}}
{{- $repository := required "set image.repository to the image that you pushed" $values.image.repository -}}
Deployment/.*:
  spec:
    template:
      spec:
        containers:
          - name: sammi
            image: {{ printf "%s:%s" $repository ($values.image.tag | default .Chart.AppVersion) | toJson }}
        {{- with $values.image.pullSecrets }}
        imagePullSecrets:
          {{- range . }}
          - name: {{ toJson . }}
          {{- end }}
        {{- end }}

PersistentVolumeClaim/evidence:
  metadata:
    annotations: {helm.sh/resource-policy: keep} # Uninstalling must not delete evidence.
  {{- if or $values.evidence.volumeSize $values.evidence.storageClassName }}
  spec:
    {{- with $values.evidence.volumeSize }}
    resources: {requests: {storage: {{ toJson . }}}}
    {{- end }}
    {{- with $values.evidence.storageClassName }}
    storageClassName: {{ toJson . }}
    {{- end }}
  {{- end }}

{{- with $values.workloadIdentity.annotations }}
ServiceAccount/sammi:
  metadata:
    annotations: {{ toJson . }}
{{- end }}

HTTPRoute/sammi:
  spec:
    hostnames: [{{ toJson $values.gateway.host }}]
    parentRefs: {{ toJson $values.gateway.parentRefs }}

Ingress/sammi:
  metadata:
    annotations: {{ toJson $values.ingress.annotations }}
  {{- with $values.ingress.className }}
  spec:
    ingressClassName: {{ toJson . }}
  {{- end }}

{{- range $name, $service := $values.services }}
{{- $isScaled := ne $values.autoscaling "none" }}
{{- if ternary (pick $service "replicas") (pick $service "minReplicas" "maxReplicas") $isScaled }}
{{- fail (printf "services.%s takes replicas without autoscaling, and minReplicas and maxReplicas with it" $name) }}
{{- end }}
Deployment/{{ $name }}:
  spec:
    {{- with $service.replicas }}
    replicas: {{ . }}
    {{- end }}
    template:
      spec:
        containers:
          - name: sammi
            resources: {{ $service.resources | default dict | toJson }}
        {{- range $key, $value := pick $service "nodeSelector" "tolerations" }}
        {{ $key }}: {{ toJson $value }}
        {{- end }}
{{- with pick $service "minReplicas" "maxReplicas" }}
HorizontalPodAutoscaler/{{ $name }}:
  spec: {{ toJson . }}
ScaledObject/{{ $name }}:
  spec: {{ toJson . | replace "Replicas" "ReplicaCount" }}
{{- end }}
{{- end }}
{{- end -}}
