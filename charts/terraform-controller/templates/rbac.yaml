{{- include "terraform-controller.check" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tf-controller-service-account
  namespace: {{ .Release.Namespace }}
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
---
# No `update`: the controller only patches. No `escalate` or `bind`: it grants only what it has.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tf-controller-clusterrole
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
rules:
  # It changes only the finalizer, but for the members of a set.
  - apiGroups: [terraform.core.oam.dev]
    resources: [configurations]
    verbs: [get, list, watch, create, patch, delete]
  # `patch` is for the finalizer.
  - apiGroups: [terraform.core.oam.dev]
    resources: [configurationsets]
    verbs: [get, list, watch, patch]
  - apiGroups: [terraform.core.oam.dev]
    resources: [providers, notifiers, configurationpolicies]
    verbs: [get, list, watch]
  # Only to grant it, for a shared Provider with allowedNamespaces.
  - apiGroups: [terraform.core.oam.dev]
    resources: [providers]
    verbs: [use]
  # They are removed once they are spent.
  - apiGroups: [terraform.core.oam.dev]
    resources: [approvals, previews]
    verbs: [get, list, watch, delete]
  # Whether the identity in an Approval was checked.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [terraform-controller-approvals]
    verbs: [get]
  - apiGroups: [terraform.core.oam.dev]
    resources: [configurations/status, configurationsets/status, providers/status, previews/status, notifiers/status, configurationpolicies/status]
    verbs: [patch]
  # Credentials, states and connection Secrets may be in any namespace.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch, delete]
  # Variables and files that Configurations refer to. `delete` is for those of kubevela/terraform-controller.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, delete]
  {{- if dig "enabled" false (.Values.flux | default dict) }}
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories, ocirepositories, buckets]
    verbs: [get, list, watch]
  {{- end }}
  # The states' locks, and leader election.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, patch, delete]
  # Runs, and an identity for each Configuration's.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, delete, deletecollection]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, delete]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, create, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, create, patch, delete]
  # A namespace's own rule for disk wins over the default request.
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list]
  # Only an Event tells why a Job's pod was refused.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch, create]
  # Whether a namespace is being deleted, and whether a lock's holder may still be running.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      {{- range list "configurations" "configurationsets" "providers" "approvals" "previews" "notifiers" "configurationpolicies" }}
      - {{ . }}.terraform.core.oam.dev
      {{- end }}
    # Creating by server-side apply is what lets `create` be limited by name.
    verbs: [get, list, watch{{ if .Values.crds.manage }}, create, patch{{ end }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tf-controller-clusterrolebinding
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tf-controller-clusterrole
subjects:
  - kind: ServiceAccount
    name: tf-controller-service-account
    namespace: {{ .Release.Namespace }}
---
# The output of outside checks, which run only in this namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: terraform-controller-checks
  namespace: {{ .Release.Namespace }}
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: terraform-controller-checks
  namespace: {{ .Release.Namespace }}
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: terraform-controller-checks
subjects:
  - kind: ServiceAccount
    name: tf-controller-service-account
    namespace: {{ .Release.Namespace }}
