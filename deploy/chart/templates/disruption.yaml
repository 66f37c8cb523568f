apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "hubkeeper.name" . }}
  labels: {{- include "hubkeeper.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  # While PostgreSQL is down no supervisor is ready, and that must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "hubkeeper.supervisors" . | nindent 6 }}
