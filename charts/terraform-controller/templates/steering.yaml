{{- include "terraform-controller.check" . -}}
{{- if .Values.admissionPolicies.enabled }}
{{- $warns := .Values.admissionPolicies.warnOnly }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: terraform-controller-approvals
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [terraform.core.oam.dev]
        apiVersions: ["*"]
        operations: [CREATE]
        resources: [approvals]
  validations:
    - expression: object.spec.approver == request.userInfo.username
      messageExpression: "'spec.approver must be your own name, ' + request.userInfo.username"
      reason: Forbidden
    - expression: object.spec.?groups.orValue([]).all(it, it in request.userInfo.groups)
      message: spec.groups must be groups that you are in
      reason: Forbidden
    - expression: >-
        authorizer.group('terraform.core.oam.dev').resource('configurations')
        .namespace(request.namespace).name(object.spec.configuration).check('approve').allowed()
      messageExpression: >-
        'an Approval needs the right to approve configurations/' + object.spec.configuration + ' in namespace ' + request.namespace
      reason: Forbidden
    - expression: >-
        !object.spec.?emergency.orValue(false) || authorizer.group('terraform.core.oam.dev').resource('configurations')
        .namespace(request.namespace).name(object.spec.configuration).check('override').allowed()
      messageExpression: >-
        'spec.emergency needs the right to override configurations/' + object.spec.configuration + ' in namespace ' + request.namespace
      reason: Forbidden
---
# The controller takes an Approval's identity as proven only if it is younger than the binding that denies.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: terraform-controller-approvals{{ if $warns }}-warning{{ end }}
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
spec:
  policyName: terraform-controller-approvals
  validationActions: {{ if $warns }}[Warn, Audit]{{ else }}[Deny]{{ end }}
---
# Requests that stand for more than the write that makes them.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: terraform-controller-steering
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [terraform.core.oam.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [configurations, previews]
  matchConditions:
    {{- include "terraform-controller.notByTheController" . | nindent 4 }}
  variables:
    - name: isPreview
      expression: request.resource.resource == 'previews'
    - name: name
      expression: "variables.isPreview ? string(object.spec.configuration) : string(request.name)"
    # The annotations that this write sets or changes.
    - name: set
      expression: >-
        variables.isPreview ? [] : object.metadata.?annotations.orValue({})
        .filter(key, oldObject == null || object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key])
    # How much needs approval before and after this write, from 0 for Never to 2 for Always. An annotation that
    # cannot be read counts as Never.
    {{- $levels := dict "Never" 0 "Destructive" 1 "Always" 2 }}
    {{- range $name, $object := dict "before" "oldObject" "after" "object" }}
    - name: {{ $name }}Asked
      expression: >-
        {{ $object }} == null || variables.isPreview ? -1 : [
        {'Never': 0, 'Destructive': 1, 'Always': 2}[?string({{ $object }}.?spec.?requireApproval.orValue(''))].orValue(-1),
        {'': -1, 'destructive': 1, 'always': 2}
        [?string({{ $object }}.metadata.?annotations[?'terraform.core.oam.dev/require-approval'].orValue('')).trim().lowerAscii()].orValue(0)].max()
    - name: {{ $name }}
      expression: >-
        [variables.{{ $name }}Asked < 0 ? {{ get $levels $.Values.requireApproval }} : variables.{{ $name }}Asked, {{ get $levels $.Values.minimumApproval }}].max()
    {{- end }}
    - name: author
      expression: string(object.metadata.?annotations[?'terraform.core.oam.dev/author'].orValue(request.userInfo.username))
    # The annotation counts only while it ends in the value of `reconcile`.
    - name: requestEnding
      expression: "' ' + string(object.metadata.?annotations[?'terraform.core.oam.dev/reconcile'].orValue(''))"
    - name: requestedBy
      expression: string(object.metadata.?annotations[?'terraform.core.oam.dev/requested-by'].orValue(''))
    # A tool that restores a backup creates objects that name others. One that may impersonate everyone gains nothing by it.
    - name: isRestore
      expression: oldObject == null && authorizer.group('').resource('users').check('impersonate').allowed()
    {{- range $verb := list "patch" "update" "delete" "approve" }}
    - name: may{{ title $verb }}
      expression: >-
        authorizer.group('terraform.core.oam.dev').resource('configurations')
        .namespace(request.namespace).name(variables.name).check('{{ $verb }}').allowed()
    {{- end }}
  validations:
    - expression: >-
        !variables.isPreview || !has(object.spec.configurationSpec) || (oldObject != null && object.spec == oldObject.spec) ||
        variables.mayPatch || variables.mayUpdate
      messageExpression: "'spec.configurationSpec needs the right to patch configurations/' + variables.name + ' in namespace ' + request.namespace"
      reason: Forbidden
    - expression: "!('terraform.core.oam.dev/move-to' in variables.set) || variables.mayDelete"
      message: moving a Configuration needs the right to delete it
      reason: Forbidden
    - expression: >-
        variables.isPreview || variables.author == request.userInfo.username ||
        !('terraform.core.oam.dev/author' in variables.set || object.?spec != oldObject.?spec) || variables.isRestore
      messageExpression: >-
        'whoever changes the spec must remove the annotation terraform.core.oam.dev/author, or set it to their own name, ' + request.userInfo.username
      reason: Forbidden
    - expression: "!('terraform.core.oam.dev/author' in variables.set) || oldObject == null || object.?spec != oldObject.?spec"
      message: the annotation terraform.core.oam.dev/author can be set only together with a change of the spec
      reason: Forbidden
    - expression: >-
        !('terraform.core.oam.dev/requested-by' in variables.set || 'terraform.core.oam.dev/reconcile' in variables.set) ||
        !variables.requestedBy.endsWith(variables.requestEnding) ||
        variables.requestedBy == request.userInfo.username + variables.requestEnding || variables.isRestore
      messageExpression: "'the annotation terraform.core.oam.dev/requested-by must have your own name, ' + request.userInfo.username"
      reason: Forbidden
    - expression: "!('terraform.core.oam.dev/approve' in variables.set) || variables.mayApprove"
      message: the annotation terraform.core.oam.dev/approve needs the right to approve this Configuration
      reason: Forbidden
    - expression: variables.after >= variables.before || variables.mayApprove
      message: lowering requireApproval, in the spec or by its annotation, needs the right to approve this Configuration
      reason: Forbidden
    # A set gives its members what its own author had the rights for. Whoever restores a backup can read all of that.
    - expression: >-
        variables.isPreview ||
        (!('terraform.core.oam.dev/member' in variables.set) &&
        ['set', 'stage', 'environment'].map(key, 'terraform.core.oam.dev/' + key).all(key, !(key in object.metadata.?labels.orValue({})) ||
        (oldObject != null && object.metadata.?labels[?key] == oldObject.metadata.?labels[?key])) &&
        ((!object.?spec.?git.?rollout.hasValue() && !('terraform.core.oam.dev/set' in object.metadata.?labels.orValue({}))) ||
        (oldObject != null && object.?spec.?git.?rollout == oldObject.?spec.?git.?rollout))) ||
        authorizer.group('').resource('secrets').check('get').allowed()
      message: >-
        only a ConfigurationSet may write spec.git.rollout, and the labels and the annotation that make a Configuration
        its member; leave them all as they are, or remove them all
      reason: Forbidden
    # Whoever chooses the repository and the forge chooses who can merge.
    - expression: >-
        variables.isPreview || !object.?spec.?git.?pullRequests.?approveOnMerge.orValue(false) ||
        (oldObject != null && object.spec.?git.?pullRequests == oldObject.?spec.?git.?pullRequests &&
        object.spec.?remote == oldObject.?spec.?remote && object.spec.?gitRef == oldObject.?spec.?gitRef) ||
        variables.mayApprove
      message: >-
        setting approveOnMerge, or changing remote, gitRef or pullRequests while it is set, needs the right to approve this Configuration
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: terraform-controller-steering
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
spec:
  policyName: terraform-controller-steering
  validationActions: {{ if $warns }}[Warn, Audit]{{ else }}[Deny]{{ end }}
---
# An outside check is a pod in the controller's namespace, and can be given any Secret there.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: terraform-controller-policy-checks
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [terraform.core.oam.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [configurationpolicies]
  validations:
    - expression: >-
        !has(object.spec.checks) || (oldObject != null && object.spec.?checks == oldObject.spec.?checks) ||
        authorizer.group('').resource('pods').namespace('{{ .Release.Namespace }}').check('create').allowed()
      message: spec.checks needs the right to create pods in namespace {{ .Release.Namespace }}
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: terraform-controller-policy-checks
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
spec:
  policyName: terraform-controller-policy-checks
  validationActions: {{ if $warns }}[Warn, Audit]{{ else }}[Deny]{{ end }}
{{- end }}
