{{- include "terraform-controller.check" . -}}
{{- if .Values.admissionPolicies.enabled }}
{{- $central := include "terraform-controller.text" .Values.controllerNamespace }}
{{- $shared := toJson .Values.sharedProviderNamespaces }}
# The controller acts with its own rights, so these check that the author has them too. Each
# variable resolves a reference as the controller does, where an empty string means unset.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: terraform-controller-configuration-references
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [terraform.core.oam.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [configurations]
  matchConditions:
    - name: the-spec-is-new
      expression: oldObject == null || object.?spec != oldObject.?spec
  variables:
    - name: own
      expression: string(request.namespace)
    - name: jobs
      expression: {{ if $central }}{{ quote $central | squote }}{{ else }}variables.own{{ end }}
    - name: provider
      expression: >-
        [[string(object.?spec.?providerRef.?namespace.orValue('')), 'default'].filter(it, it != '')[0],
         [string(object.?spec.?providerRef.?name.orValue('')), 'default'].filter(it, it != '')[0]]
    - name: providerVerb
      expression: "variables.provider[0] == variables.own ? 'get' : 'use'"
    - name: sources
      expression: object.?spec.?variablesFrom.orValue([])
    - name: connection
      expression: "[string(object.?spec.?writeConnectionSecretToRef.?namespace.orValue('')), 'default'].filter(it, it != '')[0]"
    - name: inline
      expression: object.?spec.?backend.?inline.orValue('')
    # The controller refuses a block whose namespace is not the one that this finds.
    - name: inlineNamespace
      expression: >-
        variables.inline.contains('kubernetes') ? variables.inline.find('namespace\\s*=\\s*"[a-z0-9-]+"') : ''
    - name: state
      expression: >-
        variables.inlineNamespace != '' ? variables.inlineNamespace.split('"')[1] :
        object.?spec.?backend.?backendType.orValue('') == 'kubernetes' ?
        object.spec.backend.?kubernetes.?namespace.orValue('') : ''
    - name: account
      expression: object.?spec.?runner.?serviceAccountName.orValue('')
  validations:
    - expression: >-
        object.?spec.?inlineCredentials.orValue(false) || variables.provider[0] in {{ $shared }} ||
        authorizer.group('terraform.core.oam.dev').resource('providers')
        .namespace(variables.provider[0]).name(variables.provider[1]).check(variables.providerVerb).allowed()
      messageExpression: >-
        'spec.providerRef needs the right to ' + variables.providerVerb + ' providers/' + variables.provider[1] +
        ' in namespace ' + variables.provider[0]
      reason: Forbidden
    {{- range $resource, $field := dict "secrets" "secret" "configmaps" "configMap" }}
    - expression: >-
        !variables.sources.exists(it, has(it.{{ $field }}Ref) || has(it.{{ $field }}KeyRef)) ||
        authorizer.group('').resource('{{ $resource }}').namespace(variables.own).check('get').allowed()
      messageExpression: "'spec.variablesFrom needs the right to get {{ $resource }} in namespace ' + variables.own"
      reason: Forbidden
    {{- end }}
    # Outputs may be sensitive. Whoever can edit their module can have them anyway.
    - expression: >-
        !variables.sources.exists(it, has(it.outputRef)) ||
        authorizer.group('').resource('secrets').namespace(variables.own).check('get').allowed() ||
        authorizer.group('terraform.core.oam.dev').resource('configurations').namespace(variables.own).check('patch').allowed()
      messageExpression: "'outputRef needs the right to get secrets, or to patch configurations, in namespace ' + variables.own"
      reason: Forbidden
    {{- range $field, $resource := dict "gitCredentialsSecretReference" "secrets" "terraformCredentialsSecretReference" "secrets" "terraformRCConfigMapReference" "configmaps" "terraformCredentialsHelperConfigMapReference" "configmaps" }}
    {{- $namespace := printf "[string(object.spec.%s.?namespace.orValue('')), variables.own].filter(it, it != '')[0]" $field }}
    - expression: >-
        object.?spec.?{{ $field }}.?name.orValue('') == '' ||
        authorizer.group('').resource('{{ $resource }}').namespace({{ $namespace }})
        .name(object.spec.{{ $field }}.name).check('get').allowed()
      messageExpression: >-
        'spec.{{ $field }} needs the right to get {{ $resource }}/' + object.spec.{{ $field }}.name +
        ' in namespace ' + {{ $namespace }}
      reason: Forbidden
    {{- end }}
    - expression: >-
        object.?spec.?writeConnectionSecretToRef.?name.orValue('') == '' ||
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
        size(object.?spec.?runner.?imagePullSecrets.orValue([])) == 0 ||
        authorizer.group('').resource('secrets').namespace(variables.jobs).check('get').allowed()
      messageExpression: "'spec.runner.imagePullSecrets needs the right to get secrets in namespace ' + variables.jobs"
      reason: Forbidden
    {{- if $central }}
    # Webhooks lend a pod identities and secrets by these, and Services and NetworkPolicies select by them.
    - expression: >-
        size(object.?spec.?runner.?labels.orValue({})) + size(object.?spec.?runner.?annotations.orValue({})) == 0 ||
        authorizer.group('').resource('pods').namespace(variables.jobs).check('create').allowed()
      messageExpression: "'spec.runner.labels and annotations need the right to create pods in namespace ' + variables.jobs"
      reason: Forbidden
    {{- end }}
---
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
{{- range list "configuration-references" "finalizer" "provider-references" }}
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
