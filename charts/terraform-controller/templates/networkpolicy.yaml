{{- include "terraform-controller.check" . -}}
{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: terraform-controller
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "terraform-controller.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      terraform.core.oam.dev/controller: "true"
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: metrics}]
      {{- with .metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
{{- $central := include "terraform-controller.text" $.Values.controllerNamespace }}
{{- range $namespace := concat (list $.Release.Namespace $central) .runnerNamespaces | compact | uniq }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: terraform-controller-runs
  namespace: {{ $namespace }}
  labels: {{- include "terraform-controller.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchExpressions: [{key: terraform.core.oam.dev/run, operator: Exists}]
  {{- with $.Values.networkPolicy.runnerEgress }}
  policyTypes: [Ingress, Egress]
  egress: {{ toJson . }}
  {{- else }}
  policyTypes: [Ingress]
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
