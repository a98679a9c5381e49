{{- include "fleet-agent.check" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fleet-agent
  namespace: {{ .Release.Namespace | quote }}
spec:
  replicas: {{ int .Values.agent.replicas }}
  selector:
    matchLabels: {app: fleet-agent}
  # The old agent stops only once the new one has been ready for a while.
  minReadySeconds: 15
  progressDeadlineSeconds: 600
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {{ include "fleet.podMetadata" (dict "name" "podLabels" "from" (list .Values) "own" (dict "app" "fleet-agent")) }}
      {{- /* New values for reaching the hub or the mirrors restart the agent. */}}
      {{- $installation := list (include (print .Template.BasePath "/bootstrap.yaml") .) .Values.mirrors .Values.registry.ca | toJson | sha256sum | trunc 24 }}
      annotations: {{ include "fleet.podMetadata" (dict "name" "podAnnotations" "from" (list .Values) "own" (dict "fleet.cattle.io/installation" $installation)) }}
    spec:
      serviceAccountName: fleet-agent
      securityContext:
        runAsNonRoot: true
        {{- with int .Values.runAsUser }}
        runAsUser: {{ . }}
        runAsGroup: {{ . }}
        {{- end }}
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: fleet-agent
          image: {{ include "fleet-agent.image" . | quote }}
          {{- with .Values.image.imagePullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args:
            - --namespace={{ .Release.Namespace }}
            - --cache-dir=/tmp/artifacts
            - --lock-default-account
            {{- if .Values.strict }}
            - --strict
            {{- else if .Values.acceptUpgrades }}
            - --accept-upgrades
            {{- end }}
            {{- if .Values.trust }}
            - --trust-file=/etc/fleet/trust/trust.yaml
            {{- end }}
            {{- if .Values.mirrors }}
            - --mirrors-file=/etc/fleet/mirrors/mirrors.yaml
            {{- end }}
            {{- if .Values.registry.config }}
            - --registry-config=/etc/fleet/registry/config.json
            {{- end }}
            {{- if .Values.registry.ca }}
            - --registry-ca-file=/etc/fleet/registry/ca.crt
            {{- end }}
            {{- if .Values.mirrorsOnly }}
            - --mirrors-only
            {{- end }}
            {{- with .Values.images.registry }}
            - {{ printf "--image-registry=%s" . | quote }}
            {{- end }}
            {{- range .Values.images.except }}
            - {{ printf "--except-image=%s" . | quote }}
            {{- end }}
            {{- if or .Values.debug (gt (int .Values.debugLevel) 0) }}
            - --debug
            {{- end }}
            {{- range $key, $value := pick .Values.leaderElection "leaseDuration" "renewDeadline" "retryPeriod" }}
            {{- with $value }}
            - --leader-elect-{{ kebabcase $key }}={{ . }}
            {{- end }}
            {{- end }}
            {{- if not .Values.fleetAgent.hostNetwork }}
            - --health-addr=:8081
            {{- end }}
            {{- if .Values.metrics.enabled }}
            - --metrics-addr=:9090
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- if .Values.metrics.enabled }}
          ports: [{name: metrics, containerPort: 9090}]
          {{- end }}
          {{- $env := list }}
          {{- with .Values.proxy }}
            {{- $env = list (dict "name" "HTTP_PROXY" "value" .) (dict "name" "HTTPS_PROXY" "value" .) (dict "name" "NO_PROXY" "value" $.Values.noProxy) }}
          {{- end }}
          {{- with concat $env .Values.extraEnv }}
          env: {{ toJson . }}
          {{- end }}
          resources: {{ .Values.resources | default (dict "requests" (dict "cpu" "20m" "memory" "128Mi")) | toJson }}
          {{- /* On the host's network, the new pod could not have the port while the old one runs. */}}
          {{- if not .Values.fleetAgent.hostNetwork }}
          readinessProbe: {httpGet: {path: /readyz, port: 8081}, timeoutSeconds: 10, failureThreshold: 6}
          livenessProbe: {httpGet: {path: /healthz, port: 8081}, timeoutSeconds: 10, failureThreshold: 6}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.trust }}
            - {name: trust, mountPath: /etc/fleet/trust, readOnly: true}
            {{- end }}
            {{- if .Values.mirrors }}
            - {name: mirrors, mountPath: /etc/fleet/mirrors, readOnly: true}
            {{- end }}
            {{- if or .Values.registry.config .Values.registry.ca }}
            - {name: registry, mountPath: /etc/fleet/registry, readOnly: true}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if .Values.trust }}
        - {name: trust, configMap: {name: fleet-agent-trust}}
        {{- end }}
        {{- if .Values.mirrors }}
        - {name: mirrors, secret: {secretName: fleet-agent-mirrors}}
        {{- end }}
        {{- if or .Values.registry.config .Values.registry.ca }}
        - {name: registry, secret: {secretName: fleet-agent-registry}}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
      nodeSelector: {{ mergeOverwrite (dict "kubernetes.io/os" "linux") .Values.fleetAgent.nodeSelector | toJson }}
      tolerations:
        - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule}
        - {key: cattle.io/os, operator: Equal, value: linux, effect: NoSchedule}
        {{- range .Values.fleetAgent.tolerations }}
        - {{ toJson . }}
        {{- end }}
      {{- if .Values.fleetAgent.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- if .Values.priorityClass }}
      priorityClassName: fleet-agent-{{ .Release.Namespace }}
      {{- else if .Values.priorityClassName }}
      priorityClassName: {{ quote .Values.priorityClassName }}
      {{- end }}
