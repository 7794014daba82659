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
    resources: [configurations, providers]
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
    resources: [configurations, providers]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  # Naming a Provider from another namespace.
  - apiGroups: [terraform.core.oam.dev]
    resources: [providers]
    verbs: [use]
