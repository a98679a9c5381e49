{{/*
A pod's labels or annotations, as JSON. It takes name (podLabels or podAnnotations), from (the maps of values that may
hold it, of which the last wins) and own (those of the chart, by which Fleet finds its pods).
*/}}
{{- define "fleet.podMetadata" -}}
{{- $all := dict }}
{{- range .from }}
  {{- range $key, $value := get . $.name | default dict }}
    {{- if or (hasPrefix "fleet.cattle.io/" $key) (hasKey $.own $key) }}
      {{- fail (printf "%s has the key %s, which is the chart's own: remove it" $.name $key) }}
    {{- end }}
    {{- $_ := set $all $key (ternary $value (toJson $value) (kindIs "string" $value)) }}
  {{- end }}
{{- end }}
{{- merge $all .own | toJson }}
{{- end }}
