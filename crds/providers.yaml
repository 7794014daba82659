---
# Generated from src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    terraform.core.oam.dev/controller-version: "0.3.0"
  name: providers.terraform.core.oam.dev
spec:
  group: terraform.core.oam.dev
  names:
    kind: Provider
    plural: providers
    singular: provider
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.state
      name: State
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: Credentials and a default region that Configurations can use.
        properties:
          spec:
            description: A cloud, and where the credentials for it are.
            properties:
              allowedNamespaces:
                description: >-
                  Only Configurations in namespaces with these labels may use it; `{}` selects
                  all. In one of the chart's `sharedProviderNamespaces`, that is all that they need.
                  Otherwise their authors need the verb `use`.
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
              credentials:
                description: Where the credentials come from.
                properties:
                  secretRef:
                    description: A Secret key that holds the credentials as a YAML mapping.
                    properties:
                      key:
                        description: The key within the Secret.
                        type: string
                      name:
                        description: The Secret's name.
                        type: string
                      namespace:
                        description: The Secret's namespace. Unset means the Provider's own.
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  source:
                    description: "`Secret` reads `secretRef`. `None` and `InjectedIdentity` pass no credentials. `Environment` and `Filesystem` are not supported."
                    enum:
                    - None
                    - Secret
                    - InjectedIdentity
                    - Environment
                    - Filesystem
                    type: string
                required:
                - source
                type: object
              provider:
                description: "The cloud, which decides how the credentials become environment variables: `alibaba`, `aws`, `azure`, `baidu`, `ec`, `gcp`, `huawei`, `tencent`, `ucloud` or `vsphere`. With `custom`, each key becomes a variable of the same name."
                type: string
              region:
                description: >-
                  The region for Configurations that name none. An edit does not move those
                  already applied.
                type: string
              serviceAccountName:
                description: >-
                  The ServiceAccount that runs use, for workload identity. It must exist where
                  their Jobs run.
                type: string
              subscriptionID:
                description: "For `azure`: the subscription, unless the credentials name one."
                type: string
            required:
            - credentials
            - provider
            type: object
          status:
            default:
              observedGeneration: -1
            description: Whether the credentials can be read. No cloud is asked.
            properties:
              conditions:
                description: >-
                  The condition `Ready`, and `Reconciling` while the Secret or its key has yet to
                  appear.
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
              message:
                description: What is wrong, if anything.
                type: string
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              state:
                description: "`ready` or `ProviderNotReady`."
                type: string
            type: object
        required:
        - spec
        title: Provider
        type: object
    served: true
    storage: true
    subresources:
      status: {}
