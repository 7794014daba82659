{{- include "terraform-controller.check" . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: terraform-controller-view
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
    {{- if .Values.rbac.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    {{- end }}
rules:
  - apiGroups: [terraform.core.oam.dev]
    resources: [configurations, configurationsets, providers, approvals, previews, notifiers]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: terraform-controller-edit
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
    {{- if .Values.rbac.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    {{- end }}
rules:
  - apiGroups: [terraform.core.oam.dev]
    resources: [configurations, configurationsets, providers, previews, notifiers]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  # Naming a Provider from another namespace.
  - apiGroups: [terraform.core.oam.dev]
    resources: [providers]
    verbs: [use]
---
# Of the built-in roles only admin has it, so that approving is kept apart from editing.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: terraform-controller-approve
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
    {{- if .Values.rbac.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    {{- end }}
rules:
  - apiGroups: [terraform.core.oam.dev]
    resources: [configurations]
    verbs: [get, list, watch, approve]
  - apiGroups: [terraform.core.oam.dev]
    resources: [configurationsets]
    verbs: [get, list, watch]
  - apiGroups: [terraform.core.oam.dev]
    resources: [approvals]
    verbs: [get, list, watch, create]
---
# To be bound beside terraform-controller-approve. It lets an Approval pass a window.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: terraform-controller-override
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
rules:
  - apiGroups: [terraform.core.oam.dev]
    resources: [configurations]
    verbs: [override]
---
# Policies belong to no namespace, so this needs a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: terraform-controller-view-policies
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
    {{- if .Values.rbac.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    {{- end }}
rules:
  - apiGroups: [terraform.core.oam.dev]
    resources: [configurationpolicies]
    verbs: [get, list, watch]
