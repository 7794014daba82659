{{- include "terraform-controller.check" . -}}
{{- if .Values.admissionPolicies.enabled }}
{{- $central := include "terraform-controller.text" .Values.controllerNamespace }}
{{- $shared := toJson .Values.sharedProviderNamespaces }}
{{- /* The controller lets this account use each Provider in those that has allowedNamespaces. */}}
{{- $anyone := printf "authorizer.serviceAccount('%s', 'terraform-controller-shared-providers')" .Release.Namespace }}
# The controller acts with its own rights, so these check that the author has them too. Each
# variable resolves a reference as the controller does, where an empty string means unset.
{{- range $kind, $spec := dict "configuration" "object.spec" "preview" "object.spec.configurationSpec" }}
{{- $maybe := replace "." ".?" $spec }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: terraform-controller-{{ $kind }}-references
  labels: {{- include "terraform-controller.labels" $ | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [terraform.core.oam.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [{{ $kind }}s]
  matchConditions:
    - name: the-spec-is-new
      expression: oldObject == null || object.?spec != oldObject.?spec
    {{- if eq $kind "preview" }}
    - name: it-has-a-spec
      expression: has(object.spec.configurationSpec)
    {{- end }}
  variables:
    - name: own
      expression: string(request.namespace)
    - name: jobs
      expression: {{ if $central }}{{ quote $central | squote }}{{ else }}variables.own{{ end }}
    - name: provider
      expression: >-
        [[string({{ $maybe }}.?providerRef.?namespace.orValue('')), 'default'].filter(it, it != '')[0],
         [string({{ $maybe }}.?providerRef.?name.orValue('')), 'default'].filter(it, it != '')[0]]
    - name: providerVerb
      expression: "variables.provider[0] == variables.own ? 'get' : 'use'"
    - name: reader
      expression: >-
        [string({{ $maybe }}.?git.?pullRequests.?providerRef.?namespace.orValue('default')),
         string({{ $maybe }}.?git.?pullRequests.?providerRef.?name.orValue(''))]
    - name: readerVerb
      expression: "variables.reader[0] == variables.own ? 'get' : 'use'"
    - name: sources
      expression: {{ $maybe }}.?variablesFrom.orValue([])
    - name: connection
      expression: "[string({{ $maybe }}.?writeConnectionSecretToRef.?namespace.orValue('')), variables.own].filter(it, it != '')[0]"
    - name: envSources
      expression: >-
        dyn({{ $maybe }}.?JobEnv.orValue({})).map(name, dyn({{ $spec }}.JobEnv)[name])
        .filter(value, type(value) == map && 'valueFrom' in value && type(value.valueFrom) == map).map(value, value.valueFrom)
    # What is applied can be stopped and deleted by someone who may no longer use its Provider.
    - name: onlyStops
      expression: >-
        {{- if eq $kind "preview" }}
        false
        {{- else }}
        oldObject != null && has(object.spec) && has(oldObject.spec) && [dyn(object.spec), dyn(oldObject.spec)].all(spec, spec.all(field,
        field in ['deleteResource', 'forceDelete', 'deletionProtection', 'suspend'] || dyn(object.spec)[?field] == dyn(oldObject.spec)[?field]))
        {{- end }}
    - name: inline
      expression: {{ $maybe }}.?backend.?inline.orValue('')
    # The controller refuses a block whose namespace is not the one that this finds.
    - name: inlineNamespace
      expression: >-
        variables.inline.contains('kubernetes') ? variables.inline.find('namespace\\s*=\\s*"[a-z0-9-]+"') : ''
    - name: state
      expression: >-
        variables.inlineNamespace != '' ? variables.inlineNamespace.split('"')[1] :
        {{ $maybe }}.?backend.?backendType.orValue('') == 'kubernetes' ?
        {{ $spec }}.backend.?kubernetes.?namespace.orValue('') : ''
    - name: flux
      expression: >-
        {'': '', 'GitRepository': 'gitrepositories', 'OCIRepository': 'ocirepositories', 'Bucket': 'buckets'}
        [string({{ $maybe }}.?source.?fluxRef.?kind.orValue(''))]
    - name: account
      expression: {{ $maybe }}.?runner.?serviceAccountName.orValue('')
  validations:
    - expression: >-
        {{ $maybe }}.?inlineCredentials.orValue(false) || variables.onlyStops ||
        authorizer.group('terraform.core.oam.dev').resource('providers')
        .namespace(variables.provider[0]).name(variables.provider[1]).check(variables.providerVerb).allowed() ||
        (variables.provider[0] in {{ $shared }} && {{ $anyone }}.group('terraform.core.oam.dev').resource('providers')
        .namespace(variables.provider[0]).name(variables.provider[1]).check('use').allowed())
      messageExpression: >-
        'spec.providerRef needs the right to ' + variables.providerVerb + ' providers/' + variables.provider[1] +
        ' in namespace ' + variables.provider[0] + (variables.provider[0] in {{ $shared }} ? ', unless that Provider has allowedNamespaces' : '')
      reason: Forbidden
    - expression: >-
        variables.reader[1] == '' || variables.onlyStops ||
        authorizer.group('terraform.core.oam.dev').resource('providers')
        .namespace(variables.reader[0]).name(variables.reader[1]).check(variables.readerVerb).allowed() ||
        (variables.reader[0] in {{ $shared }} && {{ $anyone }}.group('terraform.core.oam.dev').resource('providers')
        .namespace(variables.reader[0]).name(variables.reader[1]).check('use').allowed())
      messageExpression: >-
        'spec.git.pullRequests.providerRef needs the right to ' + variables.readerVerb + ' providers/' + variables.reader[1] +
        ' in namespace ' + variables.reader[0] + (variables.reader[0] in {{ $shared }} ? ', unless that Provider has allowedNamespaces' : '')
      reason: Forbidden
    {{- range $resource, $field := dict "secrets" "secret" "configmaps" "configMap" }}
    - expression: >-
        !variables.sources.exists(it, has(it.{{ $field }}Ref) || has(it.{{ $field }}KeyRef)) ||
        authorizer.group('').resource('{{ $resource }}').namespace(variables.own).check('get').allowed()
      messageExpression: "'spec.variablesFrom needs the right to get {{ $resource }} in namespace ' + variables.own"
      reason: Forbidden
    - expression: >-
        !variables.envSources.exists(it, '{{ $field }}KeyRef' in it) ||
        authorizer.group('').resource('{{ $resource }}').namespace(variables.own).check('get').allowed()
      messageExpression: "'valueFrom in spec.JobEnv needs the right to get {{ $resource }} in namespace ' + variables.own"
      reason: Forbidden
    {{- end }}
    {{- range $field, $resource := dict "source.configMapRef" "configmaps" "source.secretRef" "secrets" "source.oci.secretRef" "secrets" "backend.config.secretRef" "secrets" "git.pullRequests.secretRef" "secrets" }}
    - expression: >-
        !{{ $maybe }}.?{{ replace "." ".?" $field }}.hasValue() ||
        authorizer.group('').resource('{{ $resource }}').namespace(variables.own).name({{ $spec }}.{{ $field }}.name).check('get').allowed()
      messageExpression: >-
        'spec.{{ $field }} needs the right to get {{ $resource }}/' + {{ $spec }}.{{ $field }}.name + ' in namespace ' + variables.own
      reason: Forbidden
    {{- end }}
    - expression: >-
        variables.flux == '' ||
        authorizer.group('source.toolkit.fluxcd.io').resource(variables.flux).namespace(variables.own)
        .name({{ $spec }}.source.fluxRef.name).check('get').allowed()
      messageExpression: >-
        'spec.source.fluxRef needs the right to get ' + variables.flux + '/' + {{ $spec }}.source.fluxRef.name +
        ' in namespace ' + variables.own
      reason: Forbidden
    # Outputs may be sensitive. Whoever can edit their module can have them anyway.
    - expression: >-
        !variables.sources.exists(it, has(it.outputRef)) ||
        authorizer.group('').resource('secrets').namespace(variables.own).check('get').allowed() ||
        authorizer.group('terraform.core.oam.dev').resource('configurations').namespace(variables.own).check('patch').allowed()
      messageExpression: "'outputRef needs the right to get secrets, or to patch configurations, in namespace ' + variables.own"
      reason: Forbidden
    {{- range $field, $resource := dict "gitCredentialsSecretReference" "secrets" "terraformCredentialsSecretReference" "secrets" "terraformRCConfigMapReference" "configmaps" "terraformCredentialsHelperConfigMapReference" "configmaps" }}
    {{- $namespace := printf "[string(%s.%s.?namespace.orValue('')), variables.own].filter(it, it != '')[0]" $spec $field }}
    - expression: >-
        {{ $maybe }}.?{{ $field }}.?name.orValue('') == '' ||
        authorizer.group('').resource('{{ $resource }}').namespace({{ $namespace }})
        .name({{ $spec }}.{{ $field }}.name).check('get').allowed()
      messageExpression: >-
        'spec.{{ $field }} needs the right to get {{ $resource }}/' + {{ $spec }}.{{ $field }}.name +
        ' in namespace ' + {{ $namespace }}
      reason: Forbidden
    {{- end }}
    - expression: >-
        {{ $maybe }}.?writeConnectionSecretToRef.?name.orValue('') == '' ||
        authorizer.group('').resource('secrets').namespace(variables.connection).check('create').allowed()
      messageExpression: "'spec.writeConnectionSecretToRef needs the right to create secrets in namespace ' + variables.connection"
      reason: Forbidden
    {{- range list "get" "create" "patch" }}
    - expression: >-
        variables.state == '' || authorizer.group('').resource('secrets').namespace(variables.state).check('{{ . }}').allowed()
      messageExpression: "'spec.backend needs the right to {{ . }} secrets in namespace ' + variables.state"
      reason: Forbidden
    {{- end }}
    - expression: >-
        variables.account == '' ||
        authorizer.group('').resource('serviceaccounts').namespace(variables.jobs).name(variables.account).check('impersonate').allowed()
      messageExpression: >-
        'spec.runner.serviceAccountName needs the right to impersonate serviceaccounts/' + variables.account +
        ' in namespace ' + variables.jobs
      reason: Forbidden
    - expression: >-
        size({{ $maybe }}.?runner.?imagePullSecrets.orValue([])) == 0 ||
        authorizer.group('').resource('secrets').namespace(variables.jobs).check('get').allowed()
      messageExpression: "'spec.runner.imagePullSecrets needs the right to get secrets in namespace ' + variables.jobs"
      reason: Forbidden
    {{- if $central }}
    # Webhooks lend a pod identities and secrets by these, and Services and NetworkPolicies select by them.
    - expression: >-
        size({{ $maybe }}.?runner.?labels.orValue({})) + size({{ $maybe }}.?runner.?annotations.orValue({})) == 0 ||
        authorizer.group('').resource('pods').namespace(variables.jobs).check('create').allowed()
      messageExpression: "'spec.runner.labels and annotations need the right to create pods in namespace ' + variables.jobs"
      reason: Forbidden
    {{- end }}
---
{{- end }}
# With its finalizer and no ledger, a Configuration counts as restored or migrated, and is given
# the state that it is said to have had.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: terraform-controller-finalizer
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [terraform.core.oam.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [configurations]
  matchConditions:
    - name: the-finalizer-is-new
      expression: >-
        'configuration.finalizers.terraform-controller' in object.metadata.?finalizers.orValue([]) &&
        (oldObject == null || !('configuration.finalizers.terraform-controller' in oldObject.metadata.?finalizers.orValue([])))
  validations:
    - expression: authorizer.group('').resource('secrets').check('get').allowed()
      message: >-
        adding the controller's finalizer needs the right to get secrets in all namespaces; remove it from the manifest
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: terraform-controller-provider-references
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [terraform.core.oam.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [providers]
  matchConditions:
    - name: the-spec-is-new
      expression: oldObject == null || object.?spec != oldObject.?spec
  variables:
    - name: secret
      expression: >-
        [[string(object.spec.credentials.?secretRef.?namespace.orValue('')), string(request.namespace)].filter(it, it != '')[0],
         string(object.spec.credentials.?secretRef.?name.orValue(''))]
    - name: account
      expression: object.spec.?serviceAccountName.orValue('')
    # Where the account is looked for. For a shared Provider that can be any namespace.
    - name: jobs
      expression: >-
        {{ if $central }}{{ quote $central }}{{ else }}request.namespace in {{ $shared }} ? '' : string(request.namespace){{ end }}
  validations:
    - expression: >-
        variables.secret[1] == '' ||
        authorizer.group('').resource('secrets').namespace(variables.secret[0]).name(variables.secret[1]).check('get').allowed()
      messageExpression: >-
        'spec.credentials.secretRef needs the right to get secrets/' + variables.secret[1] + ' in namespace ' + variables.secret[0]
      reason: Forbidden
    - expression: >-
        variables.account == '' ||
        authorizer.group('').resource('serviceaccounts').namespace(variables.jobs).name(variables.account).check('impersonate').allowed()
      messageExpression: >-
        'spec.serviceAccountName needs the right to impersonate serviceaccounts/' + variables.account +
        (variables.jobs == '' ? ' in all namespaces' : ' in namespace ' + variables.jobs)
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: terraform-controller-notifier-references
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [terraform.core.oam.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [notifiers]
  matchConditions:
    - name: the-spec-is-new
      expression: oldObject == null || object.spec != oldObject.spec
  validations:
    - expression: authorizer.group('').resource('secrets').namespace(request.namespace).name(object.spec.secretRef.name).check('get').allowed()
      messageExpression: "'spec.secretRef needs the right to get secrets/' + object.spec.secretRef.name + ' in namespace ' + request.namespace"
      reason: Forbidden
    - expression: >-
        authorizer.group('terraform.core.oam.dev').resource('configurations')
        .namespace(object.spec.?allNamespaces.orValue(false) ? '' : request.namespace).check('list').allowed()
      message: a Notifier needs the right to list the Configurations that it covers
      reason: Forbidden
{{- range list "configuration-references" "preview-references" "finalizer" "provider-references" "notifier-references" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: terraform-controller-{{ . }}
  labels: {{- include "terraform-controller.labels" $ | nindent 4 }}
spec:
  policyName: terraform-controller-{{ . }}
  validationActions: {{ if $.Values.admissionPolicies.warnOnly }}[Warn, Audit]{{ else }}[Deny]{{ end }}
{{- end }}
{{- end }}
