{{- include "terraform-controller.check" . -}}
apiVersion: v1
kind: Service
metadata:
  name: terraform-controller-metrics
  namespace: {{ .Release.Namespace }}
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
spec:
  selector:
    app: terraform-controller
    terraform.core.oam.dev/controller: "true"
  ports:
    - {name: metrics, port: 38080, targetPort: metrics}
{{- with .Values.metrics }}
{{- if .serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: terraform-controller
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "terraform-controller.labels" $ | nindent 4 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: terraform-controller
      app.kubernetes.io/instance: {{ $.Release.Name | quote }}
  endpoints:
    - port: metrics
{{- end }}
{{- if .alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: terraform-controller
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "terraform-controller.labels" $ | nindent 4 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec: {{- $.Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: terraform-controller-dashboard
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "terraform-controller.labels" $ | nindent 4 }}
    grafana_dashboard: "1"
data:
  terraform-controller.json: {{ $.Files.Get "files/dashboard.json" | toJson }}
{{- end }}
{{- end }}
