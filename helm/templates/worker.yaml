{{- $worker := .Values.worker }}
{{- if $worker.enabled }}
{{- /* Nothing of the server's is here: no database, master key, connector secret or identity. */}}
{{- $name := print (include "remit.name" .) "-worker" }}
{{- $url := trimSuffix "/" .Values.publicUrl }}
{{- $selector := merge (dict "app.kubernetes.io/component" "worker") (include "remit.release" . | fromYaml) }}
{{- $pod := include "remit.pod" . | fromYaml }}
{{- $container := include "remit.container" . | fromYaml }}
{{- with $worker.image }}{{ $_ := set $container "image" . }}{{ end }}
{{- if $worker.agentUser }}
{{- /* Root only in order to start commands as a user who cannot read the worker's token. */}}
{{- $_ := set $pod "securityContext" (dict "runAsUser" 0 "runAsGroup" 0 "seccompProfile" $pod.securityContext.seccompProfile) }}
{{- $_ := set $container.securityContext.capabilities "add" (list "CHOWN" "DAC_OVERRIDE" "FOWNER" "KILL" "SETGID" "SETUID") }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
{{ include "remit.metadata" (dict "root" . "name" $name) }}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
{{ include "remit.metadata" (dict "root" . "name" $name) }}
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
            {{- with $worker.agentUser }}
            - {{ print "--user=" . | quote }}
            {{- end }}
          env:
            - {name: REMIT_URL, value: {{ quote $url }}}
            - {name: REMIT_WORKLOAD_TOKEN_FILE, value: /var/run/remit/token}
            {{- with $worker.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          resources: {{- toYaml $worker.resources | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: identity, mountPath: /var/run/remit, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: {{ .Values.scratchSize }}}}
        - name: identity
          projected:
            defaultMode: 256 # 0400
            sources:
              - serviceAccountToken: {path: token, audience: {{ quote $url }}, expirationSeconds: 600}
{{- end }}
