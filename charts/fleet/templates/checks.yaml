{{- /* Refuses the values that would have no effect. It renders nothing. */}}
{{- include "fleet.refuse" . }}
{{- range list "image" "builderImage" "agentImage" }}
  {{- if regexMatch "(^|/)rancher/fleet(-agent)?$" (get $.Values .).repository }}
    {{- fail (printf "%s.repository is Rancher Fleet's image, which this chart cannot run: remove it, with its tag" .) }}
  {{- end }}
{{- end }}
{{- with .Values.registry }}
  {{- if and .url (not (regexMatch "^[^/ ]+(/[^/ ]+)*/?$" .url)) }}
    {{- fail "registry.url is not HOST[/PREFIX]: write it with no scheme" }}
  {{- end }}
  {{- range list "secretName" "ca" "plainHTTP" }}
    {{- if and (get $.Values.registry .) (not $.Values.registry.url) }}
      {{- fail (printf "registry.%s is for an outside registry: set registry.url too, or remove it" .) }}
    {{- end }}
  {{- end }}
  {{- if and .ca .plainHTTP }}
    {{- fail "registry.ca has no use with registry.plainHTTP: keep one" }}
  {{- end }}
  {{- range $name, $set := dict "address" .builtIn.address "tlsSecretName" .builtIn.tlsSecretName "service.type" (ne .builtIn.service.type "ClusterIP")
    "persistence.storageClass" .builtIn.persistence.storageClass "persistence.existingClaim" .builtIn.persistence.existingClaim
    "persistence.enabled" (eq (toString .builtIn.persistence.enabled) "true") "service.annotations" .builtIn.service.annotations
    "resources" .builtIn.resources "podLabels" .builtIn.podLabels "podAnnotations" .builtIn.podAnnotations }}
    {{- if and $set (not (include "fleet.builtInRegistry" $)) }}
      {{- fail (printf "registry.builtIn.%s is set, but the built-in registry does not run: remove it" $name) }}
    {{- end }}
  {{- end }}
  {{- if and .builtIn.tlsSecretName (not .builtIn.address) }}
    {{- fail "registry.builtIn.tlsSecretName needs registry.builtIn.address, which the certificate is for" }}
  {{- end }}
  {{- if and .builtIn.service.nodePort (eq .builtIn.service.type "ClusterIP") }}
    {{- fail "registry.builtIn.service.nodePort needs the type NodePort or LoadBalancer" }}
  {{- end }}
  {{- with .builtIn.persistence }}
    {{- if and (eq (toString .enabled) "false") (or .storageClass .existingClaim) }}
      {{- fail "registry.builtIn.persistence.enabled is false: remove storageClass and existingClaim" }}
    {{- end }}
    {{- if and .storageClass .existingClaim }}
      {{- fail "registry.builtIn.persistence.storageClass has no use with existingClaim: keep one" }}
    {{- end }}
  {{- end }}
{{- end }}
{{- with .Values.bootstrap }}
  {{- if and .repo (not .enabled) }}
    {{- fail "bootstrap.repo needs bootstrap.enabled" }}
  {{- end }}
  {{- /* Rancher sets agentNamespace with no agent, so that passes. */}}
  {{- if and .clusterLabels (not (include "fleet.agentNamespace" $)) }}
    {{- fail "bootstrap.clusterLabels needs the hub's own agent: remove it, and label the Cluster" }}
  {{- end }}
  {{- range list "branch" "paths" "secret" }}
    {{- /* Rancher Fleet's default branch may be in a copied values file. */}}
    {{- $value := get $.Values.bootstrap . }}
    {{- if and $value (not $.Values.bootstrap.repo) (not (and (eq . "branch") (eq $value "master"))) }}
      {{- fail (printf "bootstrap.%s needs bootstrap.repo" .) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if has .Values.systemRegistrationNamespace (list .Release.Namespace .Values.bootstrap.namespace .Values.bootstrap.agentNamespace) }}
  {{- fail "systemRegistrationNamespace must be used for nothing else, since every registration token can read its Secrets" }}
{{- end }}
{{- $seen := dict }}
{{- range .Values.shards }}
  {{- if hasKey $seen (toString .id) }}
    {{- fail (printf "shards has the id %v twice: give each its own" .id) }}
  {{- end }}
  {{- $_ := set $seen (toString .id) true }}
{{- end }}
