apiVersion: apps/v1
kind: Deployment
{{ include "remit.metadata" (dict "root" .) }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  minReadySeconds: 5
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "remit.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "remit.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "remit.pod" . | nindent 6 }}
      serviceAccountName: {{ include "remit.serviceAccount" . | quote }}
      {{- /* Remit gives a call its connector's timeout and 15 s more. It may wait that long twice:
      for requests, and then for an approved call that began meanwhile. */}}
      {{- $call := add .Values.shutdown.slowestConnectorSeconds 15 }}
      terminationGracePeriodSeconds: {{ add .Values.shutdown.drainSeconds $call $call 10 }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "remit.selector" $ | nindent 14 }}
        {{- end }}
        {{- end }}
      containers:
        - name: remit
          {{- include "remit.container" . | nindent 10 }}
          args:
            - serve
            - {{ print "--repo=" .Values.governance.repo | quote }}
            {{- with .Values.governance.branch }}
            - {{ print "--branch=" . | quote }}
            {{- end }}
            - {{ print "--host=" .Values.listen.host | quote }}
            - --port={{ .Values.listen.port }}
            - --workers={{ .Values.processes }}
            - --drain={{ .Values.shutdown.drainSeconds }}
          env:
            {{- include "remit.serverEnv" . | nindent 12 }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ .Values.listen.port }}}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 4
            failureThreshold: 3
          {{- /* Not /readyz: a restart does not bring a database back. */}}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts: {{- include "remit.serverMounts" . | nindent 12 }}
      volumes: {{- include "remit.serverVolumes" . | nindent 8 }}
