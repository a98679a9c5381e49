{{/*
A program's Deployment. It takes root, name, app, image, settings (the program's own values), requests and args, and
optionally namespace, command (the words before the flags), selector, nodeSelector, annotations, ports, volumes, mounts,
and alone for a program of which only one may run.
*/}}
{{- define "fleet.deployment" -}}
{{- $values := .root.Values }}
{{- $namespace := .namespace | default .root.Release.Namespace }}
{{- $selector := merge (dict "app" .app) (.selector | default dict) }}
{{- $args := concat (.command | default list) (list (print "--namespace=" $namespace) "--health-addr=:8081") }}
{{- $ports := append (.ports | default list) (dict "name" "health" "containerPort" 8081) }}
{{- if $values.metrics.enabled }}
  {{- $args = append $args "--metrics-addr=:9090" }}
  {{- $ports = append $ports (dict "name" "metrics" "containerPort" 9090) }}
{{- end }}
{{- if or $values.debug (gt (int $values.debugLevel) 0) }}
  {{- $args = append $args "--debug" }}
{{- end }}
{{- $args = append $args (print "--log-format=" $values.logFormat) }}
{{- if not .alone }}
  {{- range $key, $value := pick $values.leaderElection "leaseDuration" "renewDeadline" "retryPeriod" }}
    {{- with $value }}
      {{- $args = append $args (printf "--leader-elect-%s=%s" (kebabcase $key) .) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $env := list }}
{{- with $values.proxy }}
  {{- $env = list (dict "name" "HTTP_PROXY" "value" .) (dict "name" "HTTPS_PROXY" "value" .) (dict "name" "NO_PROXY" "value" $values.noProxy) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .name }}
  namespace: {{ quote $namespace }}
  labels: {{ toJson $selector }}
spec:
  {{- if .alone }}
  replicas: 1
  strategy: {type: Recreate}
  {{- else }}
  replicas: {{ int .settings.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  {{- end }}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      {{- $from := list $values .settings }}
      labels: {{ include "fleet.podMetadata" (dict "name" "podLabels" "from" $from "own" $selector) }}
      {{- with include "fleet.podMetadata" (dict "name" "podAnnotations" "from" $from "own" (.annotations | default dict)) | fromJson }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ .app }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        {{- with int $values.runAsUser }}
        runAsUser: {{ . }}
        runAsGroup: {{ . }}
        fsGroup: {{ . }}
        fsGroupChangePolicy: OnRootMismatch
        {{- end }}
      containers:
        - name: {{ .app }}
          image: {{ include "fleet.image" . | quote }}
          {{- with .image.imagePullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args:
            {{- range concat $args .args (.settings.extraArgs | default list) }}
            - {{ quote . }}
            {{- end }}
          {{- with concat $env ($values.extraEnv | default list) }}
          env: {{ toJson . }}
          {{- end }}
          ports: {{ toJson $ports }}
          resources: {{ .settings.resources | default $values.resources | default (dict "requests" .requests) | toJson }}
          readinessProbe: {httpGet: {path: /readyz, port: health}, periodSeconds: 5, timeoutSeconds: 10, failureThreshold: 6}
          livenessProbe: {httpGet: {path: /healthz, port: health}, timeoutSeconds: 10, failureThreshold: 6}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          {{- with concat (.mounts | default list) (.settings.extraVolumeMounts | default list) }}
          volumeMounts: {{ toJson . }}
          {{- end }}
      {{- with concat (.volumes | default list) (.settings.extraVolumes | default list) }}
      volumes: {{ toJson . }}
      {{- end }}
      nodeSelector: {{ mergeOverwrite (dict "kubernetes.io/os" "linux") ($values.nodeSelector | default dict) (.nodeSelector | default dict) | toJson }}
      tolerations:
        - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule}
        - {key: cattle.io/os, operator: Equal, value: linux, effect: NoSchedule}
        {{- range $values.tolerations }}
        - {{ toJson . }}
        {{- end }}
      {{- if not .alone }}
      topologySpreadConstraints:
        - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {{ toJson $selector }}}}
      {{- end }}
      {{- range $key := list "affinity" "hostAliases" "imagePullSecrets" "priorityClassName" }}
      {{- with get $values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
{{- end }}

{{/* The NetworkPolicy of .app. It takes root, and optionally namespace, open (ports for all) and ingress (more rules). */}}
{{- define "fleet.networkPolicy" -}}
{{- with .root.Values.networkPolicy }}
{{- if .enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $.app }}
  namespace: {{ $.namespace | default $.root.Release.Namespace | quote }}
spec:
  podSelector:
    matchLabels: {app: {{ $.app }}}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  ingress:
    - ports:
        {{- range concat ($.open | default list) (list 8081) (ternary (list 9090) list $.root.Values.metrics.enabled) }}
        - {port: {{ . }}, protocol: TCP}
        {{- end }}
    {{- range $.ingress }}
    - {{ toJson . }}
    {{- end }}
  {{- with .egress }}
  egress: {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
