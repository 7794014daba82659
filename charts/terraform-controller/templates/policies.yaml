{{- include "terraform-controller.check" . -}}
{{- if .Values.admissionPolicies.enabled }}
{{- /* A later release, of another name or in another namespace, must not meet the one that this has left. */}}
{{- $guard := printf "terraform-controller-states.%s.%s" .Release.Namespace .Release.Name }}
# Terraform finds state by label. A run that could relabel its own Secret could make it a piece
# of another's state.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: terraform-controller-runner-secrets
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [secrets]
  matchConditions:
    - name: by-a-runner
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:tf-runner-.+-[a-z]{16}(-pr)?$')
  variables:
    - name: changed
      expression: >-
        (object.metadata.?annotations.orValue({}).map(key, key) + oldObject.metadata.?annotations.orValue({}).map(key, key))
        .filter(key, object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key])
  validations:
    - expression: >-
        object.metadata.?labels == oldObject.metadata.?labels &&
        variables.changed.all(key, key == 'terraform.core.oam.dev/urgent') &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        object.?immutable == oldObject.?immutable
      message: a run may change only the data of its Secrets
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: terraform-controller-deletion-protection
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [terraform.core.oam.dev]
        apiVersions: ["*"]
        operations: [DELETE]
        resources: [configurations]
  validations:
    - expression: "!oldObject.?spec.?deletionProtection.orValue(false)"
      message: the Configuration is protected; unset spec.deletionProtection first
      reason: Forbidden
    - expression: oldObject.metadata.?annotations[?'terraform.core.oam.dev/deletion-protection'].orValue('').trim().lowerAscii() in ['', 'false']
      message: the Configuration is protected; remove the annotation terraform.core.oam.dev/deletion-protection first
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: terraform-controller-runner-leases
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [coordination.k8s.io]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [leases]
  matchConditions:
    - name: by-a-runner
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:tf-runner-.+-[a-z]{16}(-pr)?$')
  validations:
    - expression: >-
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
      message: a run may only take and release its lock
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $guard }}
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
  annotations:
    # The states stay after `helm uninstall`, and so must this.
    helm.sh/resource-policy: keep
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [DELETE]
        resources: [namespaces]
        resourceNames: {{ list .Release.Namespace (include "terraform-controller.text" .Values.backend.namespace) | compact | uniq | toJson }}
  validations:
    - expression: >-
        has(oldObject.metadata.deletionTimestamp) ||
        oldObject.metadata.?annotations[?'terraform.core.oam.dev/abandon-state'].orValue('') == oldObject.metadata.name
      messageExpression: >-
        'namespace ' + oldObject.metadata.name + ' holds Terraform states. If the chart is uninstalled, helm install carries on with them. ' +
        'To delete them for good, save them with kubectl tf backup, and give the namespace the annotation terraform.core.oam.dev/abandon-state=' +
        oldObject.metadata.name
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $guard }}
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  policyName: {{ $guard }}
  validationActions: [Deny]
{{- range list "runner-secrets" "runner-leases" "deletion-protection" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: terraform-controller-{{ . }}
  labels: {{- include "terraform-controller.labels" $ | nindent 4 }}
spec:
  policyName: terraform-controller-{{ . }}
  validationActions: [Deny]
{{- end }}
{{- end }}
