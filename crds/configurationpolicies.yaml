---
# Generated from src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    terraform.core.oam.dev/controller-version: "0.3.0"
  name: configurationpolicies.terraform.core.oam.dev
spec:
  group: terraform.core.oam.dev
  names:
    kind: ConfigurationPolicy
    plural: configurationpolicies
    shortNames:
    - confpolicy
    singular: configurationpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          Says what the runs of some Configurations may never do, what needs whose
          approval, and when they may apply. All policies that select a Configuration hold, and
          the strictest wins.
        properties:
          spec:
            description: Which Configurations it covers, and what holds for their runs.
            properties:
              approvers:
                description: Who must approve a plan that needs approval, for whatever reason it does.
                properties:
                  count:
                    description: How many different people. Unset means one.
                    maximum: 9.0
                    minimum: 1.0
                    type: integer
                  excludeAuthor:
                    description: >-
                      Whoever last changed the spec does not count. Unless the `author` annotation
                      proves who that was, one more approver is needed instead.
                    type: boolean
                  groups:
                    description: The members of these groups.
                    items:
                      maxLength: 256
                      minLength: 1
                      type: string
                    maxItems: 100
                    type: array
                  users:
                    description: >-
                      Users, as `kubectl auth whoami` shows them. With neither these nor `groups`,
                      whoever may approve counts.
                    items:
                      maxLength: 512
                      minLength: 1
                      type: string
                    maxItems: 100
                    type: array
                type: object
              checks:
                description: >-
                  Containers that judge each plan. They run in the controller's namespace, with
                  none of the run's credentials.
                items:
                  properties:
                    args:
                      description: As for any container.
                      items:
                        type: string
                      type: array
                    command:
                      description: As for any container.
                      items:
                        type: string
                      type: array
                    configMapRef:
                      description: A ConfigMap in the controller's namespace, whose keys become files in `/config`.
                      properties:
                        name:
                          description: The ConfigMap's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                      required:
                      - name
                      type: object
                    effect:
                      description: What follows if it fails, cannot start or takes too long.
                      enum:
                      - Warn
                      - RequireApproval
                      - Deny
                      type: string
                    env:
                      description: As for any container. What it refers to is in the controller's namespace.
                      items:
                        description: EnvVar represents an environment variable present in a Container.
                        properties:
                          name:
                            description: Name of the environment variable. Must be a C_IDENTIFIER.
                            type: string
                          value:
                            description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                            type: string
                          valueFrom:
                            description: >-
                              Source for the environment variable's value. Cannot be used if value is not
                              empty.
                            properties:
                              configMapKeyRef:
                                description: Selects a key of a ConfigMap.
                                properties:
                                  key:
                                    description: The key to select.
                                    type: string
                                  name:
                                    description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                    type: string
                                  optional:
                                    description: Specify whether the ConfigMap or its key must be defined
                                    type: boolean
                                required:
                                - key
                                - name
                                type: object
                              fieldRef:
                                description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                                properties:
                                  apiVersion:
                                    description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                    type: string
                                  fieldPath:
                                    description: Path of the field to select in the specified API version.
                                    type: string
                                required:
                                - fieldPath
                                type: object
                              resourceFieldRef:
                                description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                                properties:
                                  containerName:
                                    description: "Container name: required for volumes, optional for env vars"
                                    type: string
                                  divisor:
                                    description: Specifies the output format of the exposed resources, defaults to "1"
                                    x-kubernetes-preserve-unknown-fields: true
                                  resource:
                                    description: "Required: resource to select"
                                    type: string
                                required:
                                - resource
                                type: object
                              secretKeyRef:
                                description: Selects a key of a secret in the pod's namespace
                                properties:
                                  key:
                                    description: The key of the secret to select from. Must be a valid secret key.
                                    type: string
                                  name:
                                    description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                    type: string
                                  optional:
                                    description: Specify whether the Secret or its key must be defined
                                    type: boolean
                                required:
                                - key
                                - name
                                type: object
                            type: object
                        required:
                        - name
                        type: object
                      type: array
                    image:
                      description: It finds the plan in `/plan/plan.json`, and passes by exiting with 0.
                      maxLength: 512
                      minLength: 1
                      type: string
                    name:
                      description: Names it in results. No rule or other check of the policy may have the same.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    resources:
                      description: Unset means the chart's `resources`.
                      properties:
                        claims:
                          description: >-
                            Claims lists the names of resources, defined in spec.resourceClaims, that are
                            used by this container. This is an alpha field and requires enabling the
                            DynamicResourceAllocation feature gate. This field is immutable. It can only be set for
                            containers.
                          items:
                            description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                            properties:
                              name:
                                description: >-
                                  Name must match the name of one entry in pod.spec.resourceClaims of the Pod
                                  where this field is used. It makes that resource available inside a container.
                                type: string
                              request:
                                description: >-
                                  Request is the name chosen for a request in the referenced claim. If empty,
                                  everything from the claim is made available, otherwise only the result of this
                                  request.
                                type: string
                            required:
                            - name
                            type: object
                          type: array
                        limits:
                          additionalProperties:
                            description: "Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors. The serialization format is: ``` <quantity> ::= <signedNumber><suffix> (Note that <suffix> may be empty, from the \"\" case in <decimalSI>.) <digit> ::= 0 | 1 | ... | 9 <digits> ::= <digit> | <digit><digits> <number> ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign> ::= \"+\" | \"-\" <signedNumber> ::= <number> | <sign><number> <suffix> ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI> ::= Ki | Mi | Gi | Ti | Pi | Ei (International System of units; See: http://physics.nist.gov/cuu/Units/binary.html) <decimalSI> ::= m | \"\" | k | M | G | T | P | E (Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.) <decimalExponent> ::= \"e\" <signedNumber> | \"E\" <signedNumber> ``` No matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities. When a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized. Before serializing, Quantity will be put in \"canonical form\". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that: - No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible. The sign will be omitted unless the number is negative. Examples: - 1.5 will be serialized as \"1500m\" - 1.5Gi will be serialized as \"1536Mi\" Note that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise. Non-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.) This format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation."
                            x-kubernetes-preserve-unknown-fields: true
                          description: "Limits describes the maximum amount of compute resources allowed. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                          type: object
                        requests:
                          additionalProperties:
                            description: "Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors. The serialization format is: ``` <quantity> ::= <signedNumber><suffix> (Note that <suffix> may be empty, from the \"\" case in <decimalSI>.) <digit> ::= 0 | 1 | ... | 9 <digits> ::= <digit> | <digit><digits> <number> ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign> ::= \"+\" | \"-\" <signedNumber> ::= <number> | <sign><number> <suffix> ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI> ::= Ki | Mi | Gi | Ti | Pi | Ei (International System of units; See: http://physics.nist.gov/cuu/Units/binary.html) <decimalSI> ::= m | \"\" | k | M | G | T | P | E (Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.) <decimalExponent> ::= \"e\" <signedNumber> | \"E\" <signedNumber> ``` No matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities. When a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized. Before serializing, Quantity will be put in \"canonical form\". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that: - No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible. The sign will be omitted unless the number is negative. Examples: - 1.5 will be serialized as \"1500m\" - 1.5Gi will be serialized as \"1536Mi\" Note that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise. Non-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.) This format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation."
                            x-kubernetes-preserve-unknown-fields: true
                          description: "Requests describes the minimum amount of compute resources required. If Requests is omitted for a container, it defaults to Limits if that is explicitly specified, otherwise to an implementation-defined value. Requests cannot exceed Limits. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                          type: object
                      type: object
                    timeout:
                      description: How long it may take, pulling its image included. Unset means `5m`.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration from 1s to 8760h, such as 90s, 10m or 1h30m
                        rule: >-
                          self != '' && self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$') &&
                          duration(self) >= duration('1s') && duration(self) <= duration('8760h')
                  required:
                  - effect
                  - image
                  - name
                  type: object
                maxItems: 10
                type: array
              enforcement:
                description: >-
                  With `Audit` it reports what its rules and checks find, and holds nothing up.
                  Unset means `Enforce`.
                enum:
                - Enforce
                - Audit
                type: string
              freezes:
                description: None starts within one of these.
                items:
                  properties:
                    from:
                      description: When it begins, such as `2027-12-20T00:00:00Z`.
                      format: date-time
                      type: string
                    reason:
                      description: Shown to those who wait.
                      maxLength: 200
                      type: string
                    to:
                      description: When it ends.
                      format: date-time
                      type: string
                  required:
                  - from
                  - to
                  type: object
                maxItems: 50
                type: array
              namespaceSelector:
                description: Selects the Configurations of the namespaces with these labels.
                properties:
                  matchExpressions:
                    description: >-
                      matchExpressions is a list of label selector requirements. The requirements are
                      ANDed.
                    items:
                      description: >-
                        A label selector requirement is a selector that contains values, a key, and an
                        operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: >-
                            operator represents a key's relationship to a set of values. Valid operators
                            are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    type: object
                type: object
              providerRefs:
                description: >-
                  Also selects those that use one of these Providers, or were last applied with
                  one.
                items:
                  properties:
                    name:
                      description: The Provider's name.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    namespace:
                      description: The Provider's namespace.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                  required:
                  - name
                  - namespace
                  type: object
                maxItems: 100
                minItems: 1
                type: array
              rules:
                description: What a plan or a module is tested for.
                items:
                  properties:
                    allowed:
                      description: "Instead of looking at changes: the effect follows if the module uses anything else."
                      properties:
                        images:
                          description: What `spec.runner.image` may name.
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 100
                          type: array
                        providers:
                          description: >-
                            Such as `hashicorp/aws`, with the registry's host before it unless that is the
                            engine's own.
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 100
                          type: array
                        provisioners:
                          description: Such as `local-exec`.
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 100
                          type: array
                        sources:
                          description: >-
                            Where the module and those that it calls come from, such as
                            `https://git.example.com/platform/*` or `inline`.
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 100
                          type: array
                      type: object
                    effect:
                      description: What follows for the plan.
                      enum:
                      - Warn
                      - RequireApproval
                      - Deny
                      type: string
                    match:
                      description: The changes that it looks at. Unset means all.
                      properties:
                        actions:
                          description: A replacement is also a `create` and a `delete`. Unset means all but `read`.
                          items:
                            enum:
                            - create
                            - update
                            - delete
                            - replace
                            - import
                            - move
                            - forget
                            - invoke
                            - read
                            type: string
                          maxItems: 9
                          minItems: 1
                          type: array
                        addresses:
                          description: Patterns for its address, such as `module.database.*`.
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 100
                          minItems: 1
                          type: array
                        types:
                          description: Patterns for the resource's type, such as `aws_db_*`.
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 100
                          minItems: 1
                          type: array
                      type: object
                    maxChanges:
                      description: The effect follows only if there are more such changes than this. Unset means 0.
                      maximum: 1000000.0
                      minimum: 0.0
                      type: integer
                    message:
                      description: Shown as it is written.
                      maxLength: 300
                      type: string
                    name:
                      description: Names it in results.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    onUnknown:
                      description: >-
                        What follows if `when` depends on a value that is unknown until apply. Unset
                        means `RequireApproval`, or `Warn` if that is the effect.
                      enum:
                      - Allow
                      - Warn
                      - RequireApproval
                      - Deny
                      type: string
                    scope:
                      description: >-
                        With `Plan`, `when` is evaluated once, with all of those changes. Unset means
                        `Resource`.
                      enum:
                      - Resource
                      - Plan
                      type: string
                    when:
                      description: A CEL expression, which narrows the rule to the changes for which it is true.
                      maxLength: 2048
                      minLength: 1
                      type: string
                  required:
                  - effect
                  - name
                  type: object
                maxItems: 100
                type: array
              windows:
                description: An apply or a destroy starts only within one of these. Unset means at any time.
                items:
                  properties:
                    days:
                      description: The days on which it opens. Unset means every day.
                      items:
                        enum:
                        - Mon
                        - Tue
                        - Wed
                        - Thu
                        - Fri
                        - Sat
                        - Sun
                        type: string
                      maxItems: 7
                      minItems: 1
                      type: array
                    from:
                      description: When it opens, such as `"09:00"`.
                      maxLength: 16
                      type: string
                    timeZone:
                      description: Such as `Europe/Berlin`. Unset means UTC.
                      maxLength: 64
                      type: string
                    to:
                      description: When it closes, up to `"24:00"`. A time before `from` is on the next day.
                      maxLength: 16
                      type: string
                  required:
                  - from
                  - to
                  type: object
                maxItems: 20
                type: array
            type: object
            x-kubernetes-validations:
            - message: >-
                set namespaceSelector or providerRefs; an empty namespaceSelector selects every
                namespace
              rule: has(self.namespaceSelector) || has(self.providerRefs)
          status:
            default:
              observedGeneration: -1
            description: Whether it can be used.
            properties:
              conditions:
                description: >-
                  The condition `Ready`. Its reason is `Enforced`, `Auditing` or `InvalidSpec`;
                  with the last, `Stalled` is true.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed. If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: ConfigurationPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
