{{/*
The rights that an author needs for the specs in the policy's variable `specs`, as further variables. Each right is
[field, verb, group, resource, namespace, name]. Each reference is resolved as the controller does, where an empty
string means unset. `usesProvider` and `usesReader` are conditions on `spec`, and `also` is a list of more rights.
*/}}
{{- define "terraform-controller.rights" -}}
{{- $central := include "terraform-controller.text" .root.Values.controllerNamespace }}
{{- $group := "'terraform.core.oam.dev'" -}}
- name: own
  expression: string(request.namespace)
- name: jobs
  expression: {{ if $central }}{{ quote $central | squote }}{{ else }}variables.own{{ end }}
- name: providers
  expression: >-
    (variables.specs.filter(spec, {{ .usesProvider }}).map(spec, ['spec.providerRef',
       [string(spec.?providerRef.?namespace.orValue('')), 'default'].filter(it, it != '')[0],
       [string(spec.?providerRef.?name.orValue('')), 'default'].filter(it, it != '')[0]]) +
     variables.specs.filter(spec, spec.?git.?pullRequests.?providerRef.hasValue() && {{ .usesReader }})
       .map(spec, spec.git.pullRequests.providerRef)
       .map(it, ['spec.git.pullRequests.providerRef', string(it.?namespace.orValue('default')), string(it.name)]))
    .map(it, [it[0], it[1] == variables.own ? 'get' : 'use', {{ $group }}, 'providers', it[1], it[2]])
- name: envSources
  expression: >-
    variables.specs.filter(spec, has(spec.JobEnv)).map(spec, spec.JobEnv.map(name, spec.JobEnv[name])
    .filter(value, type(value) == map && 'valueFrom' in value && type(value.valueFrom) == map).map(value, value.valueFrom))
# The controller refuses an inline block whose namespace is not the one that this finds.
- name: stateNamespaces
  expression: >-
    variables.specs.filter(spec, has(spec.backend)).map(spec, spec.backend).map(backend,
    [string(backend.?inline.orValue(''))].filter(block, block.contains('kubernetes'))
      .map(block, block.find('namespace\\s*=\\s*"[a-z0-9-]+"')).filter(it, it != '').map(it, it.split('"')[1]) +
    [backend.?backendType.orValue('') == 'kubernetes' ? string(backend.?kubernetes.?namespace.orValue('')) : ''])
    .map(found, found[0]).filter(it, it != '')
- name: rights0
  expression: >-
    {{ .also | default "[]" }} + variables.providers +
    {{- range $resource, $field := dict "secrets" "secret" "configmaps" "configMap" }}
    variables.specs.filter(spec, spec.?variablesFrom.orValue([]).exists(it, has(it.{{ $field }}Ref) || has(it.{{ $field }}KeyRef)))
      .map(spec, ['spec.variablesFrom', 'get', '', '{{ $resource }}', variables.own, '']) +
    variables.envSources.filter(sources, sources.exists(it, '{{ $field }}KeyRef' in it))
      .map(sources, ['valueFrom in spec.JobEnv', 'get', '', '{{ $resource }}', variables.own, '']) +
    {{- end }}
    {{- range $field, $resource := dict "source.configMapRef" "configmaps" "source.secretRef" "secrets" "source.oci.secretRef" "secrets" "backend.config.secretRef" "secrets" "git.pullRequests.secretRef" "secrets" }}
    variables.specs.filter(spec, spec.?{{ replace "." ".?" $field }}.hasValue())
      .map(spec, ['spec.{{ $field }}', 'get', '', '{{ $resource }}', variables.own, string(spec.{{ $field }}.name)]) +
    {{- end }}
    variables.specs.filter(spec, spec.?source.?fluxRef.hasValue()).map(spec, spec.source.fluxRef)
      .map(it, ['spec.source.fluxRef', 'get', 'source.toolkit.fluxcd.io',
        {'GitRepository': 'gitrepositories', 'OCIRepository': 'ocirepositories', 'Bucket': 'buckets'}[string(it.kind)],
        variables.own, string(it.name)]) +
    {{- range $field, $resource := dict "gitCredentialsSecretReference" "secrets" "terraformCredentialsSecretReference" "secrets" "terraformRCConfigMapReference" "configmaps" "terraformCredentialsHelperConfigMapReference" "configmaps" }}
    variables.specs.filter(spec, spec.?{{ $field }}.?name.orValue('') != '').map(spec, spec.{{ $field }})
      .map(it, ['spec.{{ $field }}', 'get', '', '{{ $resource }}',
        [string(it.?namespace.orValue('')), variables.own].filter(given, given != '')[0], string(it.name)]) +
    {{- end }}
    variables.specs.filter(spec, spec.?writeConnectionSecretToRef.?name.orValue('') != '')
      .map(spec, ['spec.writeConnectionSecretToRef', 'create', '', 'secrets',
        [string(spec.writeConnectionSecretToRef.?namespace.orValue('')), variables.own].filter(it, it != '')[0], '']) +
    {{- range list "get" "create" "patch" }}
    variables.stateNamespaces.map(it, ['spec.backend', '{{ . }}', '', 'secrets', it, '']) +
    {{- end }}
    {{- if $central }}
    {{- /* Webhooks lend a pod identities and secrets by these, and Services and NetworkPolicies select by them. */}}
    variables.specs.filter(spec, size(spec.?runner.?labels.orValue({})) + size(spec.?runner.?annotations.orValue({})) > 0)
      .map(spec, ['a label or an annotation in spec.runner', 'create', '', 'pods', variables.jobs, '']) +
    {{- end }}
    variables.specs.filter(spec, spec.?runner.?serviceAccountName.orValue('') != '')
      .map(spec, ['spec.runner.serviceAccountName', 'impersonate', '', 'serviceaccounts', variables.jobs, string(spec.runner.serviceAccountName)]) +
    variables.specs.filter(spec, size(spec.?runner.?imagePullSecrets.orValue([])) > 0)
      .map(spec, ['spec.runner.imagePullSecrets', 'get', '', 'secrets', variables.jobs, ''])
# Each further list lacks the first right of the one before, and its repetitions.
{{- range until (int .count) }}
- name: rights{{ add1 . }}
  expression: variables.rights{{ . }}.filter(it, it != variables.rights{{ . }}[0])
{{- end }}
{{- end }}

{{/*
A validation for each right from `from` up to `to`. An expression may ask the authorizer only twice, so no loop can
do this.
*/}}
{{- define "terraform-controller.rightChecks" -}}
{{- $shared := toJson .root.Values.sharedProviderNamespaces }}
{{- /* The controller lets this account use each Provider in those that has allowedNamespaces. */}}
{{- $anyone := printf "authorizer.serviceAccount('%s', 'terraform-controller-shared-providers')" .root.Release.Namespace }}
{{- range untilStep (int .from) (int .to) 1 }}
- expression: >-
    size(variables.rights{{ . }}) == 0 || [variables.rights{{ . }}[0]].all(it,
    authorizer.group(it[2]).resource(it[3]).namespace(it[4]).name(it[5]).check(it[1]).allowed() ||
    (it[3] == 'providers' && it[4] in {{ $shared }} &&
    {{ $anyone }}.group(it[2]).resource(it[3]).namespace(it[4]).name(it[5]).check('use').allowed()))
  messageExpression: >-
    [variables.rights{{ . }}[0]].map(it, it[0] + ' needs the right to ' + it[1] + ' ' + it[3] + (it[5] == '' ? '' : '/' + it[5]) +
    ' in namespace ' + it[4] + (it[3] == 'providers' && it[4] in {{ $shared }} ? ', unless that Provider has allowedNamespaces' : ''))[0]
  reason: Forbidden
{{- end }}
{{- end }}

{{/* A condition that leaves out the controller, which writes only what a set's author had the rights for. */}}
{{- define "terraform-controller.notByTheController" -}}
- name: not-by-the-controller
  expression: request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:tf-controller-service-account'
{{- end }}
