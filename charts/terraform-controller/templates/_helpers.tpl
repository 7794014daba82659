{{- define "terraform-controller.labels" -}}
app.kubernetes.io/name: terraform-controller
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "terraform-controller.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* The defaults for runner pods, as the controller reads them: with no empty values, and quantities as text. */}}
{{- define "terraform-controller.runnerDefaults" -}}
{{- $resources := dict }}
{{- range $kind, $quantities := .Values.resources }}
{{- $text := dict }}
{{- range $name, $quantity := $quantities }}{{ $_ := set $text $name (toString $quantity) }}{{ end }}
{{- $_ := set $resources $kind $text }}
{{- end }}
{{- $defaults := dict "resources" $resources }}
{{- range $key, $value := omit .Values.runner "timeout" "gracePeriod" "startTimeout" "jobTTL" }}
{{- if $value }}{{ $_ := set $defaults $key $value }}{{ end }}
{{- end }}
{{- toJson $defaults }}
{{- end }}
