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

# Engine versions besides the image's, for spec.engineVersion and for modules that ask for one. Each is
#   {engine: terraform, version: 1.9.8, image: hashicorp/terraform:1.9.8}, or
#   {engine: opentofu, version: 1.9.1, url: https://…/tofu_1.9.1_linux_amd64.zip, sha256: …, arch: amd64}.
# With a url, the engine may also be terragrunt.
engines: []

# If neither the image nor `engines` has a version that fits, the run downloads one from the engine's own releases,
# and checks it against the published SHA-256 sums.
engineDownloads:
  # With false, such a run fails instead.
  enabled: true
  # The URLs of mirrors, with no credentials. Empty means the engine's own releases.
  mirrors:
    # Laid out as https://releases.hashicorp.com/terraform is.
    terraform: ""
    # Laid out as https://github.com/opentofu/opentofu/releases/download is, with get.opentofu.org's api.json at its root.
    opentofu: ""
    # Laid out as https://github.com/gruntwork-io/terragrunt/releases/download is. For ranges of versions, tags.json at
    # its root must list the tags as GitHub's API does.
    terragrunt: ""

backend:
  # Where new states are stored. Empty means the release's namespace. Existing states stay put.
  namespace: ""
  # How many copies of each state are kept for restoring.
  historyLimit: 5
  # How much of etcd the states of one namespace may take, with their copies. Past that, its applies wait.
  maxMiBPerNamespace: 256
  # A backend block for new states whose Configuration names no backend, so that they outlive the
  # cluster. It must use ${namespace} and ${name}, or ${id}. Empty means Secrets.
  default: ""
  # The same, from the key `backend` of this Secret in the release's namespace.
  defaultSecret: ""

# For Configurations that set none of their own.
requireApproval: Never
checkInterval: 0s
drift: Report
onUnrecordedResources: Wait

# A floor under every Configuration's requireApproval: Never, Destructive or Always.
minimumApproval: Never

# How many past runs of each Configuration are kept, with their plans and logs.
runHistoryLimit: 10

notifications:
  # The hosts that Notifiers may post to, such as hooks.slack.com, "*.environment.api.powerplatform.com" for Teams, or audit.internal:8443.
  allowedHosts: []
  # Notifiers for every namespace, by name. Each is a Notifier's spec, whose Secret is in the release's namespace.
  notifiers: {}

git:
  # The hosts that the controller may poll for spec.git.pollInterval and pullRequests, in the form of notifications.allowedHosts.
  allowedHosts: [github.com, api.github.com, "ssh.github.com:443", gitlab.com, "altssh.gitlab.com:443", bitbucket.org]
  webhook:
    # A Secret in the release's namespace, whose key `token` forges sign their news of a push with. With it
    # there is a Service, terraform-controller-webhook, for you to expose.
    secretName: ""

flux:
  # Let Configurations use Flux's GitRepositories, OCIRepositories and Buckets.
  enabled: false
  # The hosts that the controller may download their artifacts from.
  artifactHosts: [source-controller.flux-system.svc.cluster.local]

# The web console. `kubectl tf ui` needs none of this.
console:
  enabled: false
  # Where people reach it, with no path. Notifications and comments link there.
  url: ""
  replicaCount: 1
  # Where it looks for the Configurations of someone who may not list them everywhere.
  namespaces: []
  oidc:
    issuer: ""
    clientID: ""
    # A Secret in the release's namespace, with the keys `clientSecret` and `sessionKey`. The latter is 32 or more random characters.
    secretName: ""
    # What it asks for besides openid. Empty means email and profile, and groups if the provider lists that scope.
    scopes: []
    usernameClaim: email
    groupsClaim: groups
    # Goes before each user's and group's name. Bind roles to the names with it.
    prefix: "oidc:"
    # The only groups that count, and that the console may impersonate. Empty means all.
    groups: []
    sessionDuration: 8h
  ingress:
    enabled: false
    className: ""
    annotations: {}
    # The Secret with the certificate for the host of `url`.
    tlsSecret: ""
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 256Mi}

# How many runs go at once.
queue:
  maxRuns: 20
  maxRunsPerNamespace: 10

# Where runs get providers.
providers:
  # Runs install providers from mirrorVolume or the cache themselves, and give the engine only the
  # part of each provider's schema that the module uses. With false, the engine does all of that itself.
  fastPath: true
  # The https URL of a provider network mirror. With this or mirrorVolume, runs ask no registry.
  networkMirror: ""
  # The source of a volume with a filesystem mirror, such as {nfs: {server: …, path: …}}. It is
  # mounted read-only.
  mirrorVolume: {}
  # A pull-through mirror in the release's namespace, instead of those two.
  cache:
    enabled: false
    # Whose providers it keeps. It has no credentials.
    registries: [registry.terraform.io, registry.opentofu.org]
    # Beyond this, the providers that were used longest ago are removed.
    maxSizeMiB: 5120
    # The source of its volume, such as {persistentVolumeClaim: {claimName: …}}. Empty means an emptyDir.
    volume: {}
    # A Secret with tls.crt, tls.key and ca.crt for terraform-controller-provider-cache.NAMESPACE.svc.
    # Empty means one that Helm makes, and keeps across upgrades.
    tlsSecret: ""
    resources:
      requests:
        cpu: 50m
        memory: 64Mi
      limits:
        memory: 256Mi

# For runs, the provider cache, and notifications and polls by https. Anyone who can read a Job can read these.
proxy:
  http: ""
  https: ""
  noProxy: ""

# Certificates that runs, the provider cache, notifications and polls trust besides the image's, as PEM.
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
  # The most that a Configuration's own timeout can allow.
  maxTimeout: 12h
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
  # They check an author's rights to what an object refers to, keep approving to those who may, enforce deletionProtection,
  # keep a run from changing more of a Secret than its data, and keep the namespaces with the states from being deleted.
  enabled: true
  # Let an author who lacks a right through, with a warning.
  warnOnly: false

# A Provider in one of these serves the namespaces that its allowedNamespaces selects, whose authors need no right to it.
sharedProviderNamespaces: [default]

rbac:
  # Add the roles terraform-controller-view, -edit and -approve to the built-in view, edit and admin, in that order.
  aggregate: true
  # Keep a Role, terraform-controller-review, in each namespace that has runs. It can read their plans and logs.
  reviewerRoles: false

networkPolicy:
  # Admits nothing to runs, and only scrapes and webhooks to the controller.
  enabled: false
  # The peers that may scrape. Empty means any.
  metricsFrom: []
  # Namespaces where Jobs run, besides the release's and controllerNamespace.
  runnerNamespaces: []
  # If set, the only egress that runs have. It must include the API server, and the hosts for engineDownloads.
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
