{{- define "terraform-controller.labels" -}}
app.kubernetes.io/name: terraform-controller
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/*
A value as text. kubevela/terraform-controller's chart inserts values unquoted, so a values file
written for it may carry quotes of its own.
*/}}
{{- define "terraform-controller.text" -}}
{{- if kindIs "map" . }}{{ toJson . }}
{{- else if kindIs "float64" . }}{{ toJson . }}
{{- else if not (kindIs "invalid" .) }}{{ toString . | trim | trimAll "'\"" }}
{{- end }}
{{- end }}

{{- define "terraform-controller.image" -}}
{{ include "terraform-controller.text" .Values.image.repository }}:{{ include "terraform-controller.text" .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* The ids that pods run as. With --reuse-values, the values of an earlier chart have none. */}}
{{- define "terraform-controller.ids" -}}
{{- $given := hasKey .Values "podSecurityContext" | ternary .Values.podSecurityContext (dict "runAsUser" 65532 "runAsGroup" 65532) }}
{{- $ids := dict }}
{{- range $name, $id := $given }}
{{- if not (kindIs "invalid" $id) }}{{ $_ := set $ids $name (int64 $id) }}{{ end }}
{{- end }}
{{- toJson $ids }}
{{- end }}

{{/* The defaults for runner pods, as the controller reads them: with no empty values, and quantities as text. */}}
{{- define "terraform-controller.runnerDefaults" -}}
{{- $resources := dict }}
{{- range $kind, $quantities := .Values.resources }}
{{- $text := dict }}
{{- range $name, $quantity := $quantities }}
{{- with include "terraform-controller.text" $quantity }}{{ $_ := set $text $name . }}{{ end }}
{{- end }}
{{- $_ := set $resources $kind $text }}
{{- end }}
{{- $defaults := dict "resources" $resources "securityContext" (include "terraform-controller.ids" . | fromJson) }}
{{- range $key, $value := omit .Values.runner "timeout" "maxTimeout" "gracePeriod" "startTimeout" "jobTTL" }}
{{- if $value }}{{ $_ := set $defaults $key $value }}{{ end }}
{{- end }}
{{- range $key, $ours := include "terraform-controller.downloads" . | fromYaml }}
{{- with concat ($ours | default list) (get $defaults $key | default list) }}{{ $_ := set $defaults $key . }}{{ end }}
{{- end }}
{{- toJson $defaults }}
{{- end }}

{{/* The provider cache's values, with its host and the name of its Secret. Empty while it is off. */}}
{{- define "terraform-controller.cache" -}}
{{- $cache := .Values.providers.cache | default dict }}
{{- if $cache.enabled }}
{{- $name := "terraform-controller-provider-cache" }}
{{- merge (dict "name" $name "host" (printf "%s.%s.svc" $name .Release.Namespace) "secret" ($cache.tlsSecret | default $name)) $cache | toJson }}
{{- else }}{}{{ end }}
{{- end }}

{{/* What runner pods need for providers, the mirrors and the proxy. */}}
{{- define "terraform-controller.downloads" -}}
env:
  {{- with .Values.providers }}
  {{- if eq (toString .fastPath) "false" }}
  - {name: PROVIDER_FAST_PATH, value: "false"}
  {{- end }}
  {{- if or .mirrorVolume .networkMirror }}
  - name: PROVIDER_INSTALLATION
    value: |
      provider_installation {
        {{- if .mirrorVolume }}
        filesystem_mirror { path = "/var/lib/provider-mirror" }
        {{- end }}
        {{- with .networkMirror }}
        network_mirror { url = "{{ trimSuffix "/" . }}/" }
        {{- end }}
      }
  {{- end }}
  {{- end }}
  {{- $direct := list .Values.proxy.noProxy (and .Values.proxy.https (include "terraform-controller.cache" . | fromJson).host) }}
  {{- range $name, $value := dict "http_proxy" .Values.proxy.http "https_proxy" .Values.proxy.https "no_proxy" (compact $direct | join ",") }}
  {{- if $value }}
  - {name: {{ $name }}, value: {{ $value | quote }}}
  - {name: {{ upper $name }}, value: {{ $value | quote }}}
  {{- end }}
  {{- end }}
{{- with .Values.providers.mirrorVolume }}
volumes:
  - {{ merge (dict "name" "provider-mirror") . | toJson }}
volumeMounts:
  - {name: provider-mirror, mountPath: /var/lib/provider-mirror, readOnly: true}
{{- end }}
{{- end }}

{{/* Each template that reads values begins with this. */}}
{{- define "terraform-controller.check" -}}
{{- if not .Values.runner }}
{{- fail "--reuse-values has kept the defaults of another chart. Use --reset-then-reuse-values instead." }}
{{- end }}
{{- if regexMatch "(^|/)oamdev/terraform-controller$" (include "terraform-controller.text" .Values.image.repository) }}
{{- fail "image.repository is the image of kubevela/terraform-controller, which this chart cannot run. Set image.repository and image.tag to this controller's." }}
{{- end }}
{{- if and (include "terraform-controller.cache" . | fromJson) (or .Values.providers.networkMirror .Values.providers.mirrorVolume) }}
{{- fail "providers.cache cannot be used together with providers.networkMirror or providers.mirrorVolume." }}
{{- end }}
{{- if and .Values.backend.default .Values.backend.defaultSecret }}
{{- fail "Only one of backend.default and backend.defaultSecret may be set." }}
{{- end }}
{{- end }}
