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
  # A backend block for new states whose Configuration names no backend, so that they outlive the
  # cluster. It must use ${namespace} and ${name}, or ${id}. Empty means Secrets.
  default: ""
  # The same, from the key `backend` of this Secret in the release's namespace.
  defaultSecret: ""

# For Configurations that set none of their own.
requireApproval: Never
checkInterval: 0s
drift: Report

# A floor under every Configuration's requireApproval: Never, Destructive or Always.
minimumApproval: Never

# How many runs go at once.
queue:
  maxRuns: 20
  maxRunsPerNamespace: 10

# Where runs get providers. With either of these set, they ask no registry.
providers:
  # The https URL of a provider network mirror.
  networkMirror: ""
  # The source of a volume with a filesystem mirror, such as {nfs: {server: …, path: …}}. It is
  # mounted read-only.
  mirrorVolume: {}

# For runs. Anyone who can read a Job can read these.
proxy:
  http: ""
  https: ""
  noProxy: ""

# Certificates that runs trust besides the image's, as PEM.
caBundle: ""

# The ids of the controller's pods and of runs. Any will do. On OpenShift, set both to null.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532

# Where Jobs run. Empty means each Configuration's own namespace.
controllerNamespace: ""

# Of the container that runs the engine. The controller's own are under `controller`.
resources:
  requests:
    cpu: 250m
    memory: 256Mi
    # For the module and its providers. Some clusters allow a pod only what it requests. It is 2Gi
    # unless a request, a limit or a LimitRange says otherwise; 0 requests none.
    ephemeral-storage: ""
  limits:
    memory: 1Gi

# Defaults for runner pods. A Configuration's spec.runner overrides those that it also has.
runner:
  # How long a run may take before it is stopped gracefully.
  timeout: 3h
  # How long a stopped or evicted engine may take to wind down and save its state. It asks its
  # providers to cancel at once, so this is no time in which to finish a creation.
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
  # They check an author's rights to what a Configuration or Provider refers to, enforce
  # deletionProtection, and keep a run from changing more of a Secret than its data.
  enabled: true
  # Let an author who lacks a right through, with a warning.
  warnOnly: false

# Anyone may use the Providers in these, unless their allowedNamespaces says otherwise.
sharedProviderNamespaces: [default]

rbac:
  # Add the roles terraform-controller-view and -edit to the built-in view, edit and admin.
  aggregate: true

networkPolicy:
  # Admits nothing to runs, and only scrapes to the controller.
  enabled: false
  # The peers that may scrape. Empty means any.
  metricsFrom: []
  # Namespaces where Jobs run, besides the release's and controllerNamespace.
  runnerNamespaces: []
  # If set, the only egress that runs have. It must include the API server.
  runnerEgress: []

metrics:
  # These two need the Prometheus Operator, which selects them by `labels`.
  serviceMonitor: false
  alerts: false
  labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false

controller:
  # error, warn, info or debug
  logLevel: info
  # text or json
  logFormat: text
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

# As in kubevela/terraform-controller.
# The image for runs with Terraform, unless runner.image or the Configuration names one.
terraformImage: ""
# Fetch repositories from their copies on Gitee instead of GitHub.
githubBlocked: false
# How often a failed run is retried. Empty means for ever.
jobBackoffLimit: ""
# As runner.nodeSelector, which wins, but as JSON text.
jobNodeSelector: ""
