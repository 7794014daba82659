{{- include "terraform-controller.check" . -}}
{{- if .Values.admissionPolicies.enabled }}
{{- $central := include "terraform-controller.text" .Values.controllerNamespace }}
{{- $shared := toJson .Values.sharedProviderNamespaces }}
{{- /* One spec can need no more than this many. */}}
{{- $count := 21 }}
# The controller acts with its own rights, so these check that the author has them too.
{{- range $kind, $spec := dict "configuration" "dyn(object).?spec.orValue({})" "preview" "dyn(object.spec.configurationSpec)" }}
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
    {{- include "terraform-controller.notByTheController" $ | nindent 4 }}
    - name: the-spec-is-new
      expression: oldObject == null || object.?spec != oldObject.?spec
    {{- if eq $kind "preview" }}
    - name: it-has-a-spec
      expression: has(object.spec.configurationSpec)
    {{- end }}
  variables:
    - name: specs
      expression: "[{{ $spec }}]"
    # What is applied can be stopped and deleted by someone who may no longer use its Provider.
    - name: onlyStops
      expression: >-
        {{- if eq $kind "preview" }}
        false
        {{- else }}
        oldObject != null && has(object.spec) && has(oldObject.spec) && [dyn(object.spec), dyn(oldObject.spec)].all(spec, spec.all(field,
        field in ['deleteResource', 'forceDelete', 'deletionProtection', 'suspend'] || dyn(object.spec)[?field] == dyn(oldObject.spec)[?field]))
        {{- end }}
    {{- $usesProvider := "!spec.?inlineCredentials.orValue(false) && !variables.onlyStops" }}
    {{- include "terraform-controller.rights" (dict "root" $ "count" $count "usesProvider" $usesProvider "usesReader" "!variables.onlyStops") | nindent 4 }}
  validations:
    {{- include "terraform-controller.rightChecks" (dict "root" $ "from" 0 "to" $count) | trim | nindent 4 }}
    - expression: size(variables.rights{{ $count }}) == 0
      message: the spec needs more rights than can be checked
    # Outputs may be sensitive. Whoever can edit their module can have them anyway.
    - expression: >-
        (!variables.specs[0].?variablesFrom.orValue([]).exists(it, has(it.outputRef)) &&
        !variables.specs[0].?dependsOn.orValue([]).exists(it, has(it.unit))) ||
        authorizer.group('').resource('secrets').namespace(variables.own).check('get').allowed() ||
        authorizer.group('terraform.core.oam.dev').resource('configurations').namespace(variables.own).check('patch').allowed()
      messageExpression: "'outputRef, or unit in dependsOn, needs the right to get secrets, or to patch configurations, in namespace ' + variables.own"
      reason: Forbidden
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
