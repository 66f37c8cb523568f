apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "hubkeeper.name" . }}-agents
  labels: {{- include "hubkeeper.labels" . | nindent 4 }}
  annotations:
    # After `helm uninstall`, agents go on until their supervisors have drained.
    helm.sh/resource-policy: keep
spec:
  podSelector:
    matchLabels: {{- include "hubkeeper.agents" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {{- include "hubkeeper.supervisors" . | nindent 14 }}
      ports:
        - {protocol: TCP, port: 8421}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "hubkeeper.name" . }}-supervisors
  labels: {{- include "hubkeeper.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "hubkeeper.supervisors" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  # An agent starts once it cannot reach 8422. That proves its own policy only if nothing at this end closes the port.
  ingress:
    - ports:
        - {protocol: TCP, port: 8420}
        - {protocol: TCP, port: 8421}
        - {protocol: TCP, port: 8422}
  egress:
    - {}
