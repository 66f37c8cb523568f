apiVersion: v1
kind: Service
metadata:
  name: {{ include "hubkeeper.name" . }}
  labels: {{- include "hubkeeper.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "hubkeeper.supervisors" . | nindent 4 }}
  ports:
    - {name: api, port: {{ .Values.service.port }}, targetPort: api}
