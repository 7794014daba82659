---
# Generated from src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    terraform.core.oam.dev/controller-version: "0.3.0"
  name: notifiers.terraform.core.oam.dev
spec:
  group: terraform.core.oam.dev
  names:
    kind: Notifier
    plural: notifiers
    singular: notifier
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.format
      name: Format
      type: string
    - jsonPath: .status.pending
      name: Pending
      type: integer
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
          Posts a message to a webhook when something happens to a Configuration in its
          namespace.
        properties:
          spec:
            description: Which events of which Configurations are sent where.
            properties:
              allNamespaces:
                description: >-
                  Cover the Configurations of every namespace. Only a Notifier in the
                  controller's own may.
                type: boolean
              events:
                description: What to send. Unset means all of them.
                items:
                  enum:
                  - AwaitingApproval
                  - Applied
                  - Failed
                  - Stalled
                  - Drifted
                  - Destroyed
                  type: string
                maxItems: 20
                type: array
              format:
                description: What the receiver expects.
                enum:
                - cloudevents
                - slack
                - teams
                type: string
              secretRef:
                description: >-
                  A Secret in this namespace with the key `url`, and optionally `signingKey`. The
                  chart's `notifications.allowedHosts` must list the URL's host.
                properties:
                  name:
                    description: The Secret's name.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              selector:
                description: Only Configurations with these labels. Unset means all.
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
            required:
            - format
            - secretRef
            type: object
          status:
            default:
              observedGeneration: -1
            description: Whether messages get through.
            properties:
              conditions:
                description: >-
                  The condition `Ready`. Its reason is `Ready`, `InvalidSpec`,
                  `ReferenceNotFound`, `HostNotAllowed` or `DeliveryFailed`.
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
              dropped:
                default: 0
                description: >-
                  How many messages were given up, because too many waited or the receiver
                  refused them as malformed.
                minimum: 0.0
                type: integer
              lastDeliveredAt:
                description: When the receiver last accepted a message.
                format: date-time
                type: string
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              pending:
                default: 0
                description: How many messages wait to be delivered.
                minimum: 0.0
                type: integer
            type: object
        required:
        - spec
        title: Notifier
        type: object
    served: true
    storage: true
    subresources:
      status: {}
