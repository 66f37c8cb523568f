{{- if .Values.serviceMonitor.enabled -}}
{{- $labels := merge (include "hubkeeper.labels" . | fromYaml) (.Values.serviceMonitor.labels | default dict) -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "hubkeeper.name" . }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  # The rules expect the job to be named hubkeeper, which is this label's value.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "hubkeeper.release" . | nindent 6 }}
  endpoints:
    - {port: api, path: /metrics, interval: {{ .Values.serviceMonitor.interval }}}
{{- if .Values.serviceMonitor.rules }}
{{- $runbook := "../docs/runbook.md" }}
{{- $rules := .Files.Get "rules.yml" | replace $runbook (.Values.serviceMonitor.runbookURL | default $runbook) | fromYaml }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "hubkeeper.name" . }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  groups: {{- required "the chart's rules.yml is not a link to, or a copy of, deploy/alerts.yml" $rules.groups | toYaml | nindent 4 }}
{{- end }}
{{- end }}
