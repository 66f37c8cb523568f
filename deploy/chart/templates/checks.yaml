{{- range $name, $_ := .Values.env -}}
  {{- if regexMatch "^(DATABASE_URL(_FILE)?|HUBKEEPER_(RUNNER|LISTEN|DATA_DIR|RUN_DIR|HOST_ID|IMAGE|KUBE_.*))$" $name -}}
    {{- fail (printf "env.%s is set by the chart: remove it" $name) -}}
  {{- end -}}
{{- end -}}

{{- /* A pod that lacks its Secret or claim only hangs, so say it here. With no cluster, as in `helm template`, even a list is empty. */ -}}
{{- $namespace := .Release.Namespace -}}
{{- $name := .Values.existingSecret -}}
{{- $secret := lookup "v1" "Secret" $namespace $name -}}
{{- if or $secret (lookup "v1" "Secret" $namespace "") -}}
  {{- if not $secret -}}
    {{- fail (printf "the Secret %s is not in the namespace %s: create it with DATABASE_URL and a model key, or set existingSecret" $name $namespace) -}}
  {{- end -}}
  {{- if not (get ($secret.data | default dict) "DATABASE_URL") -}}
    {{- fail (printf "the Secret %s has no DATABASE_URL: add one, since supervisors on a cluster share a PostgreSQL of yours" $name) -}}
  {{- end -}}
  {{- with .Values.storage.existingClaim -}}
    {{- if not (lookup "v1" "PersistentVolumeClaim" $namespace .) -}}
      {{- fail (printf "the claim %s is not in the namespace %s: create it as ReadWriteMany, or unset storage.existingClaim" . $namespace) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
