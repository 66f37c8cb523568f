{{/* The name leaves room for a suffix, and for the 17 characters that a Deployment adds to its pods. */}}
{{- define "hubkeeper.name" -}}
{{- $name := contains "hubkeeper" .Release.Name | ternary .Release.Name (print .Release.Name "-hubkeeper") | replace "." "-" -}}
{{- gt (len $name) 46 | ternary (print (trunc 37 $name) "-" (sha256sum $name | trunc 8)) $name -}}
{{- end -}}

{{- define "hubkeeper.claim" -}}
{{- .Values.storage.existingClaim | default (include "hubkeeper.name" .) -}}
{{- end -}}

{{- define "hubkeeper.release" -}}
app.kubernetes.io/name: hubkeeper
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "hubkeeper.supervisors" -}}
{{ include "hubkeeper.release" . }}
app.kubernetes.io/component: supervisor
{{- end -}}

{{- define "hubkeeper.agents" -}}
{{ include "hubkeeper.release" . }}
app.kubernetes.io/component: agent
{{- end -}}

{{- define "hubkeeper.labels" -}}
{{ include "hubkeeper.release" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ print .Chart.Name "-" .Chart.Version | replace "+" "_" | quote }}
{{- end -}}

{{/* No value can take away the labels by which the agents' policy finds their pods. */}}
{{- define "hubkeeper.agentPod" -}}
{{- $pod := deepCopy (.Values.agents.pod | default dict) -}}
{{- $_ := set $pod "labels" (merge (include "hubkeeper.agents" . | fromYaml) ($pod.labels | default dict)) -}}
{{- with $pod.imagePullSecrets | default .Values.imagePullSecrets }}{{ $_ = set $pod "imagePullSecrets" . }}{{ end -}}
{{- toJson $pod -}}
{{- end -}}

{{/* A variable's value. toJson keeps a large number out of exponent form, and Kubernetes would expand $(NAME). */}}
{{- define "hubkeeper.literal" -}}
{{- kindIs "string" . | ternary . (toJson .) | replace "$" "$$" | toJson -}}
{{- end -}}

{{/* A minute above the drain timeout. Templates can parse a duration only by adding it to a date. */}}
{{- define "hubkeeper.graceSeconds" -}}
{{- $drain := (.Values.env | default dict).HUBKEEPER_DRAIN_TIMEOUT | default "60s" -}}
{{- toDate "2006-01-02T15:04:05Z07:00" "1970-01-01T00:01:00Z" | mustDateModify $drain | unixEpoch -}}
{{- end -}}
