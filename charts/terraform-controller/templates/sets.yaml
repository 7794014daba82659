{{- include "terraform-controller.check" . -}}
{{- if .Values.admissionPolicies.enabled }}
{{- /* One policy may ask the authorizer 28 times, and a right can take two questions. */}}
{{- $perPolicy := 12 }}
{{- $policies := 4 }}
{{- $names := list "set-approvals" }}
# The controller writes a set's members with its own rights, so these check that the author has all that they need.
{{- range $index := until $policies }}
{{- $names = append $names (printf "set-references-%d" (add1 $index)) }}
{{- $to := mul (add1 $index) $perPolicy }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: terraform-controller-{{ last $names }}
  labels: {{- include "terraform-controller.labels" $ | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [terraform.core.oam.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [configurationsets]
  matchConditions:
    - name: the-spec-is-new
      expression: oldObject == null || object.spec != oldObject.spec
    - name: the-author-lacks-some-right
      expression: "!authorizer.group('*').resource('*').check('*').allowed()"
  variables:
    - name: template
      expression: dyn(object.spec.template).?spec.orValue({})
    - name: specs
      expression: "[variables.template] + dyn(object.spec).?overrides.orValue([]).filter(it, has(it.spec)).map(it, it.spec)"
    {{- /* A member with neither field gets the default Provider. */}}
    {{- $usesProvider := "has(spec.providerRef) || !(has(variables.template.providerRef) || spec.?inlineCredentials.orValue(spec != variables.template))" }}
    {{- $also := "['create', 'patch', 'delete'].map(verb, ['a ConfigurationSet', verb, 'terraform.core.oam.dev', 'configurations', variables.own, ''])" }}
    {{- include "terraform-controller.rights" (dict "root" $ "count" $to "usesProvider" $usesProvider "usesReader" "true" "also" $also) | nindent 4 }}
  validations:
    {{- include "terraform-controller.rightChecks" (dict "root" $ "from" (sub $to $perPolicy) "to" $to) | trim | nindent 4 }}
    {{- if eq (add1 $index) $policies }}
    - expression: size(variables.rights{{ $to }}) == 0
      message: the members need over {{ $to }} different rights, which is more than can be checked; use several sets
    {{- end }}
---
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: terraform-controller-set-approvals
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [terraform.core.oam.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [configurationsets]
  variables:
    {{- $levels := dict "Never" 0 "Destructive" 1 "Always" 2 }}
    - name: level
      expression: >-
        { {{- range $name, $level := $levels }}'{{ $name }}': {{ max $level (get $levels $.Values.minimumApproval) }}, {{ end -}} }
    {{- range $name, $object := dict "before" "oldObject" "after" "object" }}
    - name: {{ $name }}
      expression: "{{ $object }} == null ? dyn({}) : dyn({{ $object }}.spec)"
    - name: {{ $name }}Base
      expression: variables.level[string(variables.{{ $name }}.?template.?spec.?requireApproval.orValue('{{ $.Values.requireApproval }}'))]
    # Each override that sets requireApproval, as its level and its selector.
    - name: {{ $name }}Overrides
      expression: >-
        variables.{{ $name }}.?overrides.orValue([]).filter(it, it.?spec.?requireApproval.hasValue())
        .map(it, [dyn(variables.level[string(it.spec.requireApproval)]), dyn(it.?match.orValue([])), dyn(it.?environments.orValue([]))])
    # All that decides who can merge for which member.
    - name: {{ $name }}Merges
      expression: >-
        ([variables.{{ $name }}.?template.orValue({})] + variables.{{ $name }}.?overrides.orValue([]))
        .filter(it, it.?spec.?git.?pullRequests.hasValue())
        .map(it, [dyn(it.spec.git.pullRequests), dyn(it.?match.orValue([])), dyn(it.?environments.orValue([]))])
    {{- end }}
    - name: mayApprove
      expression: authorizer.group('terraform.core.oam.dev').resource('configurations').namespace(request.namespace).check('approve').allowed()
  validations:
    # Which members an override matches depends on the repository. So no member can have lost an approval only if every
    # level is at least the highest before, or if the overrides are as they were but for new ones at that level.
    - expression: >-
        [([variables.beforeBase] + variables.beforeOverrides.map(it, int(it[0]))).max()].all(highest,
        ([variables.afterBase] + variables.afterOverrides.map(it, int(it[0]))).min() >= highest ||
        (variables.afterBase >= variables.beforeBase &&
        variables.afterOverrides.filter(it, it in variables.beforeOverrides || int(it[0]) < highest) == variables.beforeOverrides)) ||
        variables.mayApprove
      message: a change that could lower a member's requireApproval needs the right to approve configurations in this namespace
      reason: Forbidden
    - expression: >-
        !variables.afterMerges.exists(it, it[0].?approveOnMerge.orValue(false)) ||
        (variables.afterMerges == variables.beforeMerges &&
        ['remote', 'gitRef'].all(field, variables.after.template.?spec[?field] == variables.before.?template.?spec[?field]) &&
        ['include', 'exclude'].all(field, variables.after[?field] == variables.before[?field])) ||
        variables.mayApprove
      message: >-
        setting approveOnMerge, or changing remote, gitRef, pullRequests, include or exclude while it is set, needs the
        right to approve configurations in this namespace
      reason: Forbidden
{{- range $names }}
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
