{{- include "terraform-controller.check" . -}}
{{- with .Values.caBundle }}
# Each run reads this itself: a whole trust store is too large for an environment variable.
apiVersion: v1
kind: ConfigMap
metadata:
  name: terraform-controller-ca-bundle
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "terraform-controller.labels" $ | nindent 4 }}
data:
  ca.crt: {{ toJson . }}
{{- end }}
