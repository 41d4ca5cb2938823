{{/*
The chart has no manifests of its own: it applies base/ and components/, as Kustomize does. These templates implement
the part of Kustomize that those directories use. Each one changes its argument in place, and prints nothing.
*/}}

{{/* Adds the resources, settings and patches of `.directory` to `.objects`, a dict by "Kind/name". */}}
{{- define "sammi.applyDirectory" -}}
  {{- $kustomization := .files.Get (printf "%s/kustomization.yaml" .directory) | fromYaml -}}
  {{- range $path := $kustomization.resources -}}
    {{- range $.files.Get (printf "%s/%s" $.directory $path) | splitList "\n---\n" -}}
      {{- $object := fromYaml . -}}
      {{- $_ := set $.objects (printf "%s/%s" $object.kind $object.metadata.name) $object -}}
    {{- end -}}
  {{- end -}}
  {{- range $kustomization.configMapGenerator -}}
    {{- range .literals -}}
      {{- $parts := splitn "=" 2 . -}}
      {{- $_ := set (get $.objects "ConfigMap/settings").data $parts._0 $parts._1 -}}
    {{- end -}}
  {{- end -}}
  {{- range $entry := $kustomization.patches -}}
    {{- range $.files.Get (printf "%s/%s" $.directory $entry.path) | splitList "\n---\n" -}}
      {{- $patch := fromYaml . -}}
      {{- $name := ternary (dig "target" "name" ".*" $entry) $patch.metadata.name (hasKey $entry "target") -}}
      {{- $target := printf "%s/(%s)" $patch.kind $name -}}
      {{- include "sammi.patchObjects" (dict "objects" $.objects "target" $target "patch" (omit $patch "metadata")) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{/* Applies `.patch` to each of `.objects` whose key matches the regular expression `.target`. */}}
{{- define "sammi.patchObjects" -}}
  {{- range $key := keys .objects -}}
    {{- if regexMatch (printf "^(%s)$" $.target) $key -}}
      {{- if hasKey $.patch "$patch" -}}
        {{- $_ := unset $.objects $key -}}
      {{- else -}}
        {{- include "sammi.mergePatch" (dict "base" (get $.objects $key) "patch" $.patch) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{/* Applies the strategic merge patch `.patch` to `.base`. */}}
{{- define "sammi.mergePatch" -}}
  {{- $mergeKeys := dict "containers" "name" "env" "name" "volumes" "name" "volumeMounts" "mountPath" -}}
  {{- range $key, $value := .patch -}}
    {{- $current := get $.base $key -}}
    {{- if and (kindIs "map" $value) (kindIs "map" $current) -}}
      {{- include "sammi.mergePatch" (dict "base" $current "patch" $value) -}}
    {{- else if and (hasKey $mergeKeys $key) (kindIs "slice" $current) -}}
      {{- $mergeKey := get $mergeKeys $key -}}
      {{- $items := list -}}
      {{- range $itemPatch := $value -}}
        {{- $item := dict -}}
        {{- range $current -}}
          {{- if eq (get . $mergeKey) (get $itemPatch $mergeKey) -}}
            {{- $item = . -}}
            {{- $current = without $current . -}}
          {{- end -}}
        {{- end -}}
        {{- if not (hasKey $itemPatch "$patch") -}}
          {{- include "sammi.mergePatch" (dict "base" $item "patch" $itemPatch) -}}
          {{- $items = append $items $item -}}
        {{- end -}}
      {{- end -}}
      {{- $_ := set $.base $key (concat $items $current) -}}
    {{- else -}}
      {{- $_ := set $.base $key (deepCopy $value) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
