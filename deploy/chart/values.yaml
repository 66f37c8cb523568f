# docs/kubernetes.md explains these. No image is published: build both, and push them where your nodes can pull.

# The supervisor's image, from deploy/supervisor.Dockerfile.
image:
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent

# For both images, as [{name: SECRET}].
imagePullSecrets: []

agents:
  # The default agent's image, with its tag.
  image: ""
  # What every agent's pod gets: labels, annotations, nodeSelector, tolerations, affinity, runtimeClassName,
  # priorityClassName, imagePullSecrets, imagePullPolicy and resources.
  pod: {}

# A Secret whose keys become settings. It needs DATABASE_URL and a model key, such as ANTHROPIC_API_KEY.
existingSecret: hubkeeper

storage:
  # A ReadWriteMany claim. With none, the chart makes one, which `helm uninstall` keeps.
  existingClaim: ""
  size: 50Gi
  # Empty is the cluster's default class.
  storageClass: ""

replicas: 2

# In place of the supervisors, one pod that has their settings and only waits, for `restore` and `recover`.
maintenance: false

# Any further setting from docs/configuration.md. Secret ones belong in the Secret.
env:
  # Agents' pods for each supervisor.
  HUBKEEPER_MAX_CONTAINERS: 16

service:
  type: ClusterIP
  port: 8420
  annotations: {}

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  # For the ServiceMonitor and the PrometheusRule, so that your Prometheus selects them.
  labels: {}
  rules: true
  # Where you publish docs/runbook.md, for the alerts' links.
  runbookURL: ""

# The rest is for the supervisors' pods.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
# For files that settings name, such as a database's CA.
extraVolumes: []
extraVolumeMounts: []
