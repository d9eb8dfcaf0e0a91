{{- $worker := .Values.worker }}
{{- if $worker.enabled }}
{{- /* Nothing of the server's is here: no database, master key, connector secret or identity. */}}
{{- $name := print (include "remit.name" .) "-worker" }}
{{- $url := trimSuffix "/" .Values.publicUrl }}
{{- $selector := merge (dict "app.kubernetes.io/component" "worker") (include "remit.release" . | fromYaml) }}
{{- $pod := include "remit.pod" . | fromYaml }}
{{- $container := include "remit.container" . | fromYaml }}
{{- with $worker.image }}{{ $_ := set $container "image" . }}{{ end }}
{{- $isRoot := eq $worker.commands "asAgentUser" }}
{{- if $isRoot }}
{{- /* Root only in order to start commands as a user who cannot read the worker's token. */}}
{{- $_ := set $pod "securityContext" (dict "runAsUser" 0 "runAsGroup" 0 "seccompProfile" $pod.securityContext.seccompProfile) }}
{{- $_ := set $container.securityContext.capabilities "add" (list "CHOWN" "DAC_OVERRIDE" "FOWNER" "KILL" "SETGID" "SETUID") }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
{{ include "remit.metadata" (dict "root" . "name" $name "namespace" $worker.namespace) }}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
{{ include "remit.metadata" (dict "root" . "name" $name "namespace" $worker.namespace) }}
spec:
  replicas: {{ $worker.replicas }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- toYaml $selector | nindent 8 }}
    spec:
      {{- toYaml $pod | nindent 6 }}
      serviceAccountName: {{ quote $name }}
      {{- /* After the drain, agents get 5 s to exit, and their tasks are handed back. */}}
      terminationGracePeriodSeconds: {{ add $worker.drainSeconds 20 }}
      containers:
        - name: worker
          {{- toYaml $container | nindent 10 }}
          args:
            - worker
            - {{ print "--job=" $worker.job | quote }}
            - --at-once={{ $worker.atOnce }}
            - --drain={{ int64 $worker.drainSeconds }}
            {{- if $isRoot }}
            - {{ print "--user=" $worker.agentUser | quote }}
            {{- else if eq $worker.commands "refused" }}
            - --no-commands
            {{- end }}
          env:
            - {name: REMIT_URL, value: {{ quote $url }}}
            - {name: REMIT_WORKLOAD_TOKEN_FILE, value: /var/run/remit/token}
            {{- if .Values.caBundle.configMap }}
            - {name: SSL_CERT_FILE, value: /etc/remit/trust/ca-bundle}
            {{- end }}
            {{- with $worker.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          resources: {{- toYaml $worker.resources | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: identity, mountPath: /var/run/remit, readOnly: true}
            {{- if .Values.caBundle.configMap }}
            - {name: trust, mountPath: /etc/remit/trust, readOnly: true}
            {{- end }}
      volumes:
        {{- with .Values.caBundle.configMap }}
        - name: trust
          projected:
            sources:
              - configMap: {name: {{ quote . }}, items: [{key: {{ quote $.Values.caBundle.key }}, path: ca-bundle}]}
        {{- end }}
        - {name: tmp, emptyDir: {sizeLimit: {{ .Values.scratchSize }}}}
        - name: identity
          projected:
            defaultMode: 256 # 0400
            sources:
              - serviceAccountToken: {path: token, audience: {{ quote $url }}, expirationSeconds: 600}
{{- end }}
