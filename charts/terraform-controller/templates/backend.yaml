{{- include "terraform-controller.check" . -}}
{{- with .Values.backend.default }}
# It may hold credentials.
apiVersion: v1
kind: Secret
metadata:
  name: terraform-controller-backend
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "terraform-controller.labels" $ | nindent 4 }}
data:
  backend: {{ b64enc . }}
{{- end }}
