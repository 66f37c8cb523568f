apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "hubkeeper.name" . }}
  labels: {{- include "hubkeeper.labels" . | nindent 4 }}
spec:
  replicas: {{ if .Values.maintenance }}1{{ else }}{{ .Values.replicas }}{{ end }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "hubkeeper.supervisors" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "hubkeeper.supervisors" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations: {{- merge (dict) (.Values.podAnnotations | default dict) (dict "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" "tmp") | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "hubkeeper.name" . }}
      # A Service named hubkeeper would add variables such as HUBKEEPER_PORT, which look like settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ if .Values.maintenance }}1{{ else }}{{ include "hubkeeper.graceSeconds" . }}{{ end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        # Otherwise every start would walk every workspace, and change its files' modes.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "hubkeeper.supervisors" . | nindent 14 }}
          matchLabelKeys: [pod-template-hash]
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with $value }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
        - name: hubkeeper
          image: {{ printf "%s:%s" (required "set image.repository to where you pushed the supervisor's image" .Values.image.repository | toString) (required "set image.tag to the tag of the supervisor's image" .Values.image.tag | toString) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          # `kubectl describe` then shows the line with which a start was refused.
          terminationMessagePolicy: FallbackToLogsOnError
          envFrom:
            - secretRef: {name: {{ .Values.existingSecret | quote }}}
          env:
            # Named, so that the kubelet says when it is missing.
            - name: DATABASE_URL
              valueFrom: {secretKeyRef: {name: {{ .Values.existingSecret | quote }}, key: DATABASE_URL}}
            - {name: HUBKEEPER_RUNNER, value: kubernetes}
            - {name: HUBKEEPER_LISTEN, value: "0.0.0.0:8420"}
            - {name: HUBKEEPER_DATA_DIR, value: /var/lib/hubkeeper/data}
            - {name: HUBKEEPER_RUN_DIR, value: /tmp/run}
            - {name: HUBKEEPER_HOST_ID, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: HUBKEEPER_KUBE_POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: HUBKEEPER_KUBE_POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
            - {name: HUBKEEPER_KUBE_POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: HUBKEEPER_KUBE_CLAIM, value: {{ include "hubkeeper.claim" . | quote }}}
            - {name: HUBKEEPER_KUBE_VOLUME, value: /var/lib/hubkeeper}
            - name: HUBKEEPER_KUBE_TEMPLATE
              value: {{ include "hubkeeper.agentPod" . | include "hubkeeper.literal" }}
            - name: HUBKEEPER_IMAGE
              value: {{ required "set agents.image to the agents' image that you pushed, with its tag" .Values.agents.image | quote }}
            {{- range $name, $value := .Values.env }}
            - name: {{ $name | quote }}
              value: {{ include "hubkeeper.literal" $value }}
            {{- end }}
          ports:
            - {name: api, containerPort: 8420}
            - {name: link, containerPort: 8421}
            - {name: canary, containerPort: 8422}
          {{- if .Values.maintenance }}
          command: [sleep, infinity]
          {{- else }}
          # /healthz asks nothing of PostgreSQL or the API server, so their outages restart nothing. It answers once migrations are done.
          startupProbe:
            httpGet: {path: /healthz, port: api}
            periodSeconds: 1
            failureThreshold: 900
          livenessProbe:
            httpGet: {path: /healthz, port: api}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: api}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # An idle supervisor exits at once, before every node has taken it out of the Service.
            preStop:
              sleep: {seconds: 3}
          {{- end }}
          resources: {{ .Values.resources | default dict | toJson }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: shared, mountPath: /var/lib/hubkeeper}
            - {name: tmp, mountPath: /tmp}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: shared
          persistentVolumeClaim: {claimName: {{ include "hubkeeper.claim" . | quote }}}
        - {name: tmp, emptyDir: {}}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
