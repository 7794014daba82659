# Holds the controller, the runner and both engines. None is published: build it with `make image`.
image:
  repository: localhost/terraform-controller
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# One replica leads; the others stand by.
replicaCount: 1

# For Configurations that name none: terraform or opentofu. Changing it runs each of those again.
engine: terraform

backend:
  # Where new states are stored. Empty means the release's namespace. Existing states stay put.
  namespace: ""
  # How many copies of each state are kept for restoring.
  historyLimit: 5

# Where Jobs run. Empty means each Configuration's own namespace.
controllerNamespace: ""

# Of the container that runs the engine. The controller's own are under `controller`.
resources:
  requests:
    cpu: 250m
    memory: 256Mi
  limits:
    memory: 1Gi

# Defaults for runner pods. A Configuration's spec.runner overrides those that it also has.
runner:
  # How long a run may take before it is stopped gracefully.
  timeout: 3h
  # How long a stopped or evicted engine may take to finish and save its state.
  gracePeriod: 30m
  # How long a pod may take to start before the attempt counts as failed.
  startTimeout: 10m
  # How long finished Jobs are kept.
  jobTTL: 1h
  image: ""
  serviceAccountName: ""
  priorityClassName: ""
  # These must exist in every namespace where Jobs run.
  imagePullSecrets: []
  nodeSelector: {}
  tolerations: []
  affinity: {}
  labels: {}
  annotations: {}
  env: []
  volumes: []
  volumeMounts: []

# The delay after a failed run doubles from `initial` up to `max`.
retry:
  initial: 10s
  max: 15m

crds:
  # Helm installs CRDs but never upgrades them, so the controller does. If false, it only checks
  # them, and stays unready until they are current.
  manage: true

admissionPolicies:
  # They enforce deletionProtection, and keep a run from changing more of a Secret than its data.
  enabled: true

controller:
  # error, warn, info or debug
  logLevel: info
  resources:
    requests:
      cpu: 50m
      memory: 64Mi
    limits:
      memory: 512Mi
  priorityClassName: ""
  imagePullSecrets: []
  nodeSelector: {}
  tolerations: []
  affinity: {}
  podLabels: {}
  podAnnotations: {}
