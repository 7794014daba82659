---
# Generated from src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    terraform.core.oam.dev/controller-version: "0.3.0"
  name: configurationsets.terraform.core.oam.dev
spec:
  group: terraform.core.oam.dev
  names:
    kind: ConfigurationSet
    plural: configurationsets
    shortNames:
    - confset
    singular: configurationset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.members
      name: Members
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
          A git repository of root modules. The controller keeps a Configuration for
          each, and takes every commit through them stage by stage.
        properties:
          spec:
            description: Which root modules to run, with which settings, and in which order.
            properties:
              adoptExisting:
                description: >-
                  Make a member of each Configuration in this namespace that already runs one of
                  the root modules. It keeps its name and its state, and no run starts.
                type: boolean
              deleteMembers:
                description: >-
                  Deleting the set deletes its members, and so destroys their infrastructure.
                  Unset means that they stay.
                type: boolean
              environments:
                description: >-
                  How one root module gives several members. The first entry that matches counts.
                  With none, variables files that are named for environments, such as
                  `prod.tfvars`, give one member each.
                items:
                  properties:
                    match:
                      description: Directories or globs, each with all that is below it. Unset means all.
                      items:
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 500
                      type: array
                    varFile:
                      description: >-
                        A path from the module's directory with one `*`, such as `envs/*.tfvars`. Each
                        file that fits gives a member, and `*` is its environment.
                      maxLength: 512
                      minLength: 1
                      type: string
                    workspaces:
                      description: >-
                        Each gives a member with that `workspace`, which is also its environment. With
                        neither this nor `varFile`, a module gives one member.
                      items:
                        maxLength: 63
                        minLength: 1
                        type: string
                      maxItems: 100
                      type: array
                  type: object
                maxItems: 100
                type: array
              exclude:
                description: Directories or globs that give no member, whatever `include` says.
                items:
                  maxLength: 512
                  minLength: 1
                  type: string
                maxItems: 500
                type: array
              include:
                description: >-
                  Directories or globs, each with all that is below it. Unset means every root
                  module of the repository.
                items:
                  maxLength: 512
                  minLength: 1
                  type: string
                maxItems: 500
                type: array
              overrides:
                description: What some members get instead. Later entries win.
                items:
                  properties:
                    environments:
                      description: Names of environments, or globs. Unset means any, or none.
                      items:
                        maxLength: 63
                        minLength: 1
                        type: string
                      maxItems: 100
                      type: array
                    match:
                      description: Directories or globs, each with all that is below it. Unset means all.
                      items:
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 500
                      type: array
                    metadata:
                      description: Labels and annotations.
                      properties:
                        annotations:
                          additionalProperties:
                            type: string
                          description: Annotations for the members.
                          maxProperties: 64
                          type: object
                        labels:
                          additionalProperties:
                            type: string
                          description: Labels for the members.
                          maxProperties: 64
                          type: object
                      type: object
                    spec:
                      description: >-
                        Fields of a Configuration's spec, but for `path`. Values may have placeholders,
                        such as `$(environment)`.
                      properties:
                        JobEnv:
                          description: "Environment variables for the engine. They win over the Provider's credentials. A value may be `{valueFrom: {secretKeyRef: {name, key}}}`, or the same with `configMapKeyRef`."
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        backend:
                          description: Where the state is stored. A change moves the state or is refused.
                          properties:
                            backendType:
                              description: Selects `kubernetes` or `s3`.
                              enum:
                              - kubernetes
                              - s3
                              type: string
                            config:
                              description: What the module's own block leaves open. It needs `fromModule`.
                              properties:
                                secretRef:
                                  description: Each key of this Secret becomes a setting of the same name.
                                  properties:
                                    name:
                                      description: The object's name.
                                      maxLength: 253
                                      pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                                      type: string
                                  required:
                                  - name
                                  type: object
                                values:
                                  description: Settings by name, as with `-backend-config`. They win over those of `secretRef`.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                            fromModule:
                              description: >-
                                If true, the module's own `backend` block is used. If false, it is overridden.
                                A new Configuration whose module has such a block runs only once this is set, or
                                another backend is named.
                              type: boolean
                            inClusterConfig:
                              description: Has no effect.
                              type: boolean
                            inline:
                              description: >-
                                One `backend` block of any type that the engine has, bare or inside a
                                `terraform` block.
                              type: string
                            kubernetes:
                              description: "State in a Secret of your choice. It needs `backendType: kubernetes`."
                              properties:
                                namespace:
                                  description: The Secret's namespace. Unset means the chart's `backend.namespace`.
                                  type: string
                                secret_suffix:
                                  description: Store the state in the Secret `tfstate-default-<secret_suffix>`.
                                  type: string
                              required:
                              - secret_suffix
                              type: object
                            s3:
                              description: "State in an S3 bucket, locked by a lock file beside it. It needs `backendType: s3`."
                              properties:
                                bucket:
                                  description: The bucket's name.
                                  type: string
                                key:
                                  description: The state's key within the bucket.
                                  type: string
                                region:
                                  description: The bucket's region. Unset means the region that the run's environment gives.
                                  type: string
                              required:
                              - bucket
                              - key
                              type: object
                            secretSuffix:
                              description: >-
                                Store the state in the Secret `tfstate-default-<secretSuffix>`. Unset means a
                                suffix that is unique to this Configuration.
                              type: string
                          type: object
                        checkInterval:
                          description: >-
                            How often to look for drift and new commits, such as `30m`. `0s` means never.
                            Unset means the chart's `checkInterval`.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be 0s, or a duration from 5s to 8760h, such as 90s, 10m or 1h30m
                            rule: >-
                              self != '' && self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$') &&
                              (duration(self) == duration('0s') || duration(self) >= duration('5s')) &&
                              duration(self) <= duration('8760h')
                        customRegion:
                          description: >-
                            The cloud region. Unset means that of the last apply, or before the first one
                            the Provider's.
                          type: string
                        deleteResource:
                          description: >-
                            Destroy the infrastructure when the Configuration is deleted. If false, the
                            state is kept, and a new Configuration of the same name picks it up.
                          type: boolean
                        deletionProtection:
                          description: Refuse deletion of this Configuration.
                          type: boolean
                        dependsOn:
                          description: Configurations that are applied before this one, and destroyed after it.
                          items:
                            properties:
                              name:
                                description: The Configuration's name.
                                maxLength: 253
                                type: string
                              namespace:
                                description: Its namespace, if that is another. Its `shareOutputs` must then select this one.
                                maxLength: 63
                                pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                                type: string
                              unit:
                                description: >-
                                  The directory of the Terragrunt unit that it runs, from the repository's root.
                                  A `dependency` on that directory gets its outputs, and a change to them starts a
                                  run.
                                maxLength: 1024
                                minLength: 1
                                type: string
                              watchOutputs:
                                description: >-
                                  A change to its outputs starts a run. It is for a module that reads them with
                                  `terraform_remote_state`.
                                type: boolean
                            required:
                            - name
                            type: object
                            x-kubernetes-validations:
                            - message: unit is only for a Configuration of the same namespace
                              rule: "!has(self.unit) || !has(self.__namespace__)"
                          maxItems: 200
                          type: array
                        drift:
                          description: "What becomes of drift or a new commit: it is only reported, or it is applied. Unset means the chart's `drift`."
                          enum:
                          - Report
                          - Correct
                          type: string
                        engine:
                          description: The program that runs the module. Unset means the chart's `engine`.
                          enum:
                          - terraform
                          - opentofu
                          type: string
                        engineVersion:
                          description: >-
                            A version or a constraint, such as `~> 1.9.0`, for the engine. Unset means the
                            image's own, unless `required_version`, `.terraform-version` or
                            `.opentofu-version` rules that out. If neither the image nor the chart's `engines` has a version
                            that fits, the run downloads one from the engine's releases, unless the chart
                            forbids that.
                          maxLength: 128
                          type: string
                        forceDelete:
                          description: >-
                            Finish a deletion whatever stands in its way. Nothing is destroyed and the
                            state is kept.
                          type: boolean
                        git:
                          description: What to fetch of `remote`, and whether to follow its commits.
                          properties:
                            lfs:
                              description: Fetch the files that are kept in Git LFS.
                              type: boolean
                            pullRequests:
                              description: >-
                                Plan each pull request that touches any of those, and show the plan there. It
                                needs `pollInterval`.
                              properties:
                                apiUrl:
                                  description: >-
                                    The root of the forge's API. Unset means the usual place at the host of
                                    `remote`.
                                  maxLength: 512
                                  type: string
                                approveOnMerge:
                                  description: >-
                                    A merge approves the plan that the comment has shown, unless a policy names
                                    approvers. Setting it needs the verb `approve`.
                                  type: boolean
                                comment:
                                  description: >-
                                    With `Summary` the comment has counts and the names of rules, and no plan.
                                    Unset means `Plan` in a private repository, and `Summary` in any other.
                                  enum:
                                  - Plan
                                  - Summary
                                  type: string
                                forge:
                                  description: What serves `remote`.
                                  enum:
                                  - github
                                  - gitlab
                                  - gitea
                                  type: string
                                providerRef:
                                  description: >-
                                    The Provider for these plans, whose code nobody has reviewed yet. One that can
                                    only read is best. It is required unless `inlineCredentials` is set, and may be
                                    the Configuration's own.
                                  properties:
                                    name:
                                      description: The Provider's name.
                                      maxLength: 253
                                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                      type: string
                                    namespace:
                                      description: >-
                                        The Provider's namespace. Unset means `default`, and is refused if this
                                        namespace has a Provider of that name too.
                                      maxLength: 63
                                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                      type: string
                                  required:
                                  - name
                                  type: object
                                secretRef:
                                  description: >-
                                    A Secret in this namespace with the key `token`, and optionally `ca.crt`. No
                                    run gets it.
                                  properties:
                                    name:
                                      description: The Secret's name.
                                      maxLength: 253
                                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                      type: string
                                  required:
                                  - name
                                  type: object
                              required:
                              - forge
                              - secretRef
                              type: object
                            submodules:
                              description: Fetch the repository's submodules, and theirs.
                              type: boolean
                            watchPaths:
                              description: >-
                                Further files, directories or globs, from the repository's root, whose change
                                starts a run.
                              items:
                                maxLength: 512
                                minLength: 1
                                type: string
                              maxItems: 50
                              type: array
                          type: object
                        inlineCredentials:
                          description: "Use no Provider: the module needs no credentials, or brings its own."
                          type: boolean
                        onUnrecordedResources:
                          description: "What follows when a killed run has left resources that are not in the state and cannot be imported: the next run creates them again, or waits for a person. Unset means the chart's `onUnrecordedResources`."
                          enum:
                          - Recreate
                          - Wait
                          type: string
                        providerRef:
                          description: >-
                            The Provider that supplies credentials. Unset means `default` in the namespace
                            `default`.
                          properties:
                            name:
                              description: The Provider's name.
                              type: string
                            namespace:
                              description: >-
                                The Provider's namespace. Unset means `default`. If this namespace has a
                                Provider of that name too, a new Configuration must say which it means.
                              type: string
                          required:
                          - name
                          type: object
                        region:
                          description: The older name of `customRegion`, used when that is unset.
                          type: string
                        requireApproval:
                          description: "Which plans wait for approval: `Destructive` means those that delete, replace or forget a resource. Unset means the chart's `requireApproval`; its `minimumApproval` is a floor. Lowering it needs the verb `approve`."
                          enum:
                          - Never
                          - Destructive
                          - Always
                          type: string
                        runner:
                          description: The pod that runs the engine. A change starts no run, but retries a failed one.
                          properties:
                            affinity:
                              description: The pod's affinity rules.
                              properties:
                                nodeAffinity:
                                  description: Describes node affinity scheduling rules for the pod.
                                  properties:
                                    preferredDuringSchedulingIgnoredDuringExecution:
                                      description: >-
                                        The scheduler will prefer to schedule pods to nodes that satisfy the affinity
                                        expressions specified by this field, but it may choose a node that violates one or
                                        more of the expressions. The node that is most preferred is the one with the
                                        greatest sum of weights, i.e. for each node that meets all of the scheduling
                                        requirements (resource request, requiredDuringScheduling affinity expressions, etc.),
                                        compute a sum by iterating through the elements of this field and adding "weight"
                                        to the sum if the node matches the corresponding matchExpressions; the node(s)
                                        with the highest sum are the most preferred.
                                      items:
                                        description: >-
                                          An empty preferred scheduling term matches all objects with implicit weight 0
                                          (i.e. it's a no-op). A null preferred scheduling term matches no objects (i.e. is
                                          also a no-op).
                                        properties:
                                          preference:
                                            description: A node selector term, associated with the corresponding weight.
                                            properties:
                                              matchExpressions:
                                                description: A list of node selector requirements by node's labels.
                                                items:
                                                  description: >-
                                                    A node selector requirement is a selector that contains values, a key, and an
                                                    operator that relates the key and values.
                                                  properties:
                                                    key:
                                                      description: The label key that the selector applies to.
                                                      type: string
                                                    operator:
                                                      description: >-
                                                        Represents a key's relationship to a set of values. Valid operators are In,
                                                        NotIn, Exists, DoesNotExist. Gt, and Lt.
                                                      type: string
                                                    values:
                                                      description: >-
                                                        An array of string values. If the operator is In or NotIn, the values array
                                                        must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                                        be empty. If the operator is Gt or Lt, the values array must have a single
                                                        element, which will be interpreted as an integer. This array is replaced during a
                                                        strategic merge patch.
                                                      items:
                                                        type: string
                                                      type: array
                                                  required:
                                                  - key
                                                  - operator
                                                  type: object
                                                type: array
                                              matchFields:
                                                description: A list of node selector requirements by node's fields.
                                                items:
                                                  description: >-
                                                    A node selector requirement is a selector that contains values, a key, and an
                                                    operator that relates the key and values.
                                                  properties:
                                                    key:
                                                      description: The label key that the selector applies to.
                                                      type: string
                                                    operator:
                                                      description: >-
                                                        Represents a key's relationship to a set of values. Valid operators are In,
                                                        NotIn, Exists, DoesNotExist. Gt, and Lt.
                                                      type: string
                                                    values:
                                                      description: >-
                                                        An array of string values. If the operator is In or NotIn, the values array
                                                        must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                                        be empty. If the operator is Gt or Lt, the values array must have a single
                                                        element, which will be interpreted as an integer. This array is replaced during a
                                                        strategic merge patch.
                                                      items:
                                                        type: string
                                                      type: array
                                                  required:
                                                  - key
                                                  - operator
                                                  type: object
                                                type: array
                                            type: object
                                          weight:
                                            description: >-
                                              Weight associated with matching the corresponding nodeSelectorTerm, in the
                                              range 1-100.
                                            format: int32
                                            type: integer
                                        required:
                                        - preference
                                        - weight
                                        type: object
                                      type: array
                                    requiredDuringSchedulingIgnoredDuringExecution:
                                      description: >-
                                        If the affinity requirements specified by this field are not met at scheduling
                                        time, the pod will not be scheduled onto the node. If the affinity requirements
                                        specified by this field cease to be met at some point during pod execution (e.g.
                                        due to an update), the system may or may not try to eventually evict the pod from
                                        its node.
                                      properties:
                                        nodeSelectorTerms:
                                          description: Required. A list of node selector terms. The terms are ORed.
                                          items:
                                            description: >-
                                              A null or empty node selector term matches no objects. The requirements of them
                                              are ANDed. The TopologySelectorTerm type implements a subset of the
                                              NodeSelectorTerm.
                                            properties:
                                              matchExpressions:
                                                description: A list of node selector requirements by node's labels.
                                                items:
                                                  description: >-
                                                    A node selector requirement is a selector that contains values, a key, and an
                                                    operator that relates the key and values.
                                                  properties:
                                                    key:
                                                      description: The label key that the selector applies to.
                                                      type: string
                                                    operator:
                                                      description: >-
                                                        Represents a key's relationship to a set of values. Valid operators are In,
                                                        NotIn, Exists, DoesNotExist. Gt, and Lt.
                                                      type: string
                                                    values:
                                                      description: >-
                                                        An array of string values. If the operator is In or NotIn, the values array
                                                        must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                                        be empty. If the operator is Gt or Lt, the values array must have a single
                                                        element, which will be interpreted as an integer. This array is replaced during a
                                                        strategic merge patch.
                                                      items:
                                                        type: string
                                                      type: array
                                                  required:
                                                  - key
                                                  - operator
                                                  type: object
                                                type: array
                                              matchFields:
                                                description: A list of node selector requirements by node's fields.
                                                items:
                                                  description: >-
                                                    A node selector requirement is a selector that contains values, a key, and an
                                                    operator that relates the key and values.
                                                  properties:
                                                    key:
                                                      description: The label key that the selector applies to.
                                                      type: string
                                                    operator:
                                                      description: >-
                                                        Represents a key's relationship to a set of values. Valid operators are In,
                                                        NotIn, Exists, DoesNotExist. Gt, and Lt.
                                                      type: string
                                                    values:
                                                      description: >-
                                                        An array of string values. If the operator is In or NotIn, the values array
                                                        must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                                        be empty. If the operator is Gt or Lt, the values array must have a single
                                                        element, which will be interpreted as an integer. This array is replaced during a
                                                        strategic merge patch.
                                                      items:
                                                        type: string
                                                      type: array
                                                  required:
                                                  - key
                                                  - operator
                                                  type: object
                                                type: array
                                            type: object
                                          type: array
                                      required:
                                      - nodeSelectorTerms
                                      type: object
                                  type: object
                                podAffinity:
                                  description: >-
                                    Describes pod affinity scheduling rules (e.g. co-locate this pod in the same
                                    node, zone, etc. as some other pod(s)).
                                  properties:
                                    preferredDuringSchedulingIgnoredDuringExecution:
                                      description: >-
                                        The scheduler will prefer to schedule pods to nodes that satisfy the affinity
                                        expressions specified by this field, but it may choose a node that violates one or
                                        more of the expressions. The node that is most preferred is the one with the
                                        greatest sum of weights, i.e. for each node that meets all of the scheduling
                                        requirements (resource request, requiredDuringScheduling affinity expressions, etc.),
                                        compute a sum by iterating through the elements of this field and adding "weight"
                                        to the sum if the node has pods which matches the corresponding podAffinityTerm;
                                        the node(s) with the highest sum are the most preferred.
                                      items:
                                        description: >-
                                          The weights of all of the matched WeightedPodAffinityTerm fields are added
                                          per-node to find the most preferred node(s)
                                        properties:
                                          podAffinityTerm:
                                            description: Required. A pod affinity term, associated with the corresponding weight.
                                            properties:
                                              labelSelector:
                                                description: >-
                                                  A label query over a set of resources, in this case pods. If it's null, this
                                                  PodAffinityTerm matches with no Pods.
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
                                              matchLabelKeys:
                                                description: >-
                                                  MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                                  into consideration. The keys are used to lookup values from the incoming pod
                                                  labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                                  select the group of existing pods which pods will be taken into consideration for
                                                  the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                                  labels will be ignored. The default value is empty. The same key is forbidden to
                                                  exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                                  set when labelSelector isn't set.
                                                items:
                                                  type: string
                                                type: array
                                              mismatchLabelKeys:
                                                description: >-
                                                  MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                                  into consideration. The keys are used to lookup values from the incoming pod
                                                  labels, those key-value labels are merged with `labelSelector` as `key notin
                                                  (value)` to select the group of existing pods which pods will be taken into
                                                  consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                                  incoming pod labels will be ignored. The default value is empty. The same key is
                                                  forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                                  cannot be set when labelSelector isn't set.
                                                items:
                                                  type: string
                                                type: array
                                              namespaceSelector:
                                                description: >-
                                                  A label query over the set of namespaces that the term applies to. The term is
                                                  applied to the union of the namespaces selected by this field and the ones listed
                                                  in the namespaces field. null selector and null or empty namespaces list means
                                                  "this pod's namespace". An empty selector ({}) matches all namespaces.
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
                                              namespaces:
                                                description: >-
                                                  namespaces specifies a static list of namespace names that the term applies to.
                                                  The term is applied to the union of the namespaces listed in this field and the
                                                  ones selected by namespaceSelector. null or empty namespaces list and null
                                                  namespaceSelector means "this pod's namespace".
                                                items:
                                                  type: string
                                                type: array
                                              topologyKey:
                                                description: >-
                                                  This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                                  the pods matching the labelSelector in the specified namespaces, where
                                                  co-located is defined as running on a node whose value of the label with key topologyKey
                                                  matches that of any node on which any of the selected pods is running. Empty
                                                  topologyKey is not allowed.
                                                type: string
                                            required:
                                            - topologyKey
                                            type: object
                                          weight:
                                            description: >-
                                              weight associated with matching the corresponding podAffinityTerm, in the range
                                              1-100.
                                            format: int32
                                            type: integer
                                        required:
                                        - podAffinityTerm
                                        - weight
                                        type: object
                                      type: array
                                    requiredDuringSchedulingIgnoredDuringExecution:
                                      description: >-
                                        If the affinity requirements specified by this field are not met at scheduling
                                        time, the pod will not be scheduled onto the node. If the affinity requirements
                                        specified by this field cease to be met at some point during pod execution (e.g.
                                        due to a pod label update), the system may or may not try to eventually evict the
                                        pod from its node. When there are multiple elements, the lists of nodes
                                        corresponding to each podAffinityTerm are intersected, i.e. all terms must be satisfied.
                                      items:
                                        description: >-
                                          Defines a set of pods (namely those matching the labelSelector relative to the
                                          given namespace(s)) that this pod should be co-located (affinity) or not
                                          co-located (anti-affinity) with, where co-located is defined as running on a node whose
                                          value of the label with key <topologyKey> matches that of any node on which a pod
                                          of the set of pods is running
                                        properties:
                                          labelSelector:
                                            description: >-
                                              A label query over a set of resources, in this case pods. If it's null, this
                                              PodAffinityTerm matches with no Pods.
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
                                          matchLabelKeys:
                                            description: >-
                                              MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                              into consideration. The keys are used to lookup values from the incoming pod
                                              labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                              select the group of existing pods which pods will be taken into consideration for
                                              the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                              labels will be ignored. The default value is empty. The same key is forbidden to
                                              exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                              set when labelSelector isn't set.
                                            items:
                                              type: string
                                            type: array
                                          mismatchLabelKeys:
                                            description: >-
                                              MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                              into consideration. The keys are used to lookup values from the incoming pod
                                              labels, those key-value labels are merged with `labelSelector` as `key notin
                                              (value)` to select the group of existing pods which pods will be taken into
                                              consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                              incoming pod labels will be ignored. The default value is empty. The same key is
                                              forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                              cannot be set when labelSelector isn't set.
                                            items:
                                              type: string
                                            type: array
                                          namespaceSelector:
                                            description: >-
                                              A label query over the set of namespaces that the term applies to. The term is
                                              applied to the union of the namespaces selected by this field and the ones listed
                                              in the namespaces field. null selector and null or empty namespaces list means
                                              "this pod's namespace". An empty selector ({}) matches all namespaces.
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
                                          namespaces:
                                            description: >-
                                              namespaces specifies a static list of namespace names that the term applies to.
                                              The term is applied to the union of the namespaces listed in this field and the
                                              ones selected by namespaceSelector. null or empty namespaces list and null
                                              namespaceSelector means "this pod's namespace".
                                            items:
                                              type: string
                                            type: array
                                          topologyKey:
                                            description: >-
                                              This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                              the pods matching the labelSelector in the specified namespaces, where
                                              co-located is defined as running on a node whose value of the label with key topologyKey
                                              matches that of any node on which any of the selected pods is running. Empty
                                              topologyKey is not allowed.
                                            type: string
                                        required:
                                        - topologyKey
                                        type: object
                                      type: array
                                  type: object
                                podAntiAffinity:
                                  description: >-
                                    Describes pod anti-affinity scheduling rules (e.g. avoid putting this pod in
                                    the same node, zone, etc. as some other pod(s)).
                                  properties:
                                    preferredDuringSchedulingIgnoredDuringExecution:
                                      description: >-
                                        The scheduler will prefer to schedule pods to nodes that satisfy the
                                        anti-affinity expressions specified by this field, but it may choose a node that violates
                                        one or more of the expressions. The node that is most preferred is the one with
                                        the greatest sum of weights, i.e. for each node that meets all of the scheduling
                                        requirements (resource request, requiredDuringScheduling anti-affinity expressions,
                                        etc.), compute a sum by iterating through the elements of this field and adding
                                        "weight" to the sum if the node has pods which matches the corresponding
                                        podAffinityTerm; the node(s) with the highest sum are the most preferred.
                                      items:
                                        description: >-
                                          The weights of all of the matched WeightedPodAffinityTerm fields are added
                                          per-node to find the most preferred node(s)
                                        properties:
                                          podAffinityTerm:
                                            description: Required. A pod affinity term, associated with the corresponding weight.
                                            properties:
                                              labelSelector:
                                                description: >-
                                                  A label query over a set of resources, in this case pods. If it's null, this
                                                  PodAffinityTerm matches with no Pods.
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
                                              matchLabelKeys:
                                                description: >-
                                                  MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                                  into consideration. The keys are used to lookup values from the incoming pod
                                                  labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                                  select the group of existing pods which pods will be taken into consideration for
                                                  the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                                  labels will be ignored. The default value is empty. The same key is forbidden to
                                                  exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                                  set when labelSelector isn't set.
                                                items:
                                                  type: string
                                                type: array
                                              mismatchLabelKeys:
                                                description: >-
                                                  MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                                  into consideration. The keys are used to lookup values from the incoming pod
                                                  labels, those key-value labels are merged with `labelSelector` as `key notin
                                                  (value)` to select the group of existing pods which pods will be taken into
                                                  consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                                  incoming pod labels will be ignored. The default value is empty. The same key is
                                                  forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                                  cannot be set when labelSelector isn't set.
                                                items:
                                                  type: string
                                                type: array
                                              namespaceSelector:
                                                description: >-
                                                  A label query over the set of namespaces that the term applies to. The term is
                                                  applied to the union of the namespaces selected by this field and the ones listed
                                                  in the namespaces field. null selector and null or empty namespaces list means
                                                  "this pod's namespace". An empty selector ({}) matches all namespaces.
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
                                              namespaces:
                                                description: >-
                                                  namespaces specifies a static list of namespace names that the term applies to.
                                                  The term is applied to the union of the namespaces listed in this field and the
                                                  ones selected by namespaceSelector. null or empty namespaces list and null
                                                  namespaceSelector means "this pod's namespace".
                                                items:
                                                  type: string
                                                type: array
                                              topologyKey:
                                                description: >-
                                                  This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                                  the pods matching the labelSelector in the specified namespaces, where
                                                  co-located is defined as running on a node whose value of the label with key topologyKey
                                                  matches that of any node on which any of the selected pods is running. Empty
                                                  topologyKey is not allowed.
                                                type: string
                                            required:
                                            - topologyKey
                                            type: object
                                          weight:
                                            description: >-
                                              weight associated with matching the corresponding podAffinityTerm, in the range
                                              1-100.
                                            format: int32
                                            type: integer
                                        required:
                                        - podAffinityTerm
                                        - weight
                                        type: object
                                      type: array
                                    requiredDuringSchedulingIgnoredDuringExecution:
                                      description: >-
                                        If the anti-affinity requirements specified by this field are not met at
                                        scheduling time, the pod will not be scheduled onto the node. If the anti-affinity
                                        requirements specified by this field cease to be met at some point during pod
                                        execution (e.g. due to a pod label update), the system may or may not try to eventually
                                        evict the pod from its node. When there are multiple elements, the lists of nodes
                                        corresponding to each podAffinityTerm are intersected, i.e. all terms must be
                                        satisfied.
                                      items:
                                        description: >-
                                          Defines a set of pods (namely those matching the labelSelector relative to the
                                          given namespace(s)) that this pod should be co-located (affinity) or not
                                          co-located (anti-affinity) with, where co-located is defined as running on a node whose
                                          value of the label with key <topologyKey> matches that of any node on which a pod
                                          of the set of pods is running
                                        properties:
                                          labelSelector:
                                            description: >-
                                              A label query over a set of resources, in this case pods. If it's null, this
                                              PodAffinityTerm matches with no Pods.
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
                                          matchLabelKeys:
                                            description: >-
                                              MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                              into consideration. The keys are used to lookup values from the incoming pod
                                              labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                              select the group of existing pods which pods will be taken into consideration for
                                              the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                              labels will be ignored. The default value is empty. The same key is forbidden to
                                              exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                              set when labelSelector isn't set.
                                            items:
                                              type: string
                                            type: array
                                          mismatchLabelKeys:
                                            description: >-
                                              MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                              into consideration. The keys are used to lookup values from the incoming pod
                                              labels, those key-value labels are merged with `labelSelector` as `key notin
                                              (value)` to select the group of existing pods which pods will be taken into
                                              consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                              incoming pod labels will be ignored. The default value is empty. The same key is
                                              forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                              cannot be set when labelSelector isn't set.
                                            items:
                                              type: string
                                            type: array
                                          namespaceSelector:
                                            description: >-
                                              A label query over the set of namespaces that the term applies to. The term is
                                              applied to the union of the namespaces selected by this field and the ones listed
                                              in the namespaces field. null selector and null or empty namespaces list means
                                              "this pod's namespace". An empty selector ({}) matches all namespaces.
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
                                          namespaces:
                                            description: >-
                                              namespaces specifies a static list of namespace names that the term applies to.
                                              The term is applied to the union of the namespaces listed in this field and the
                                              ones selected by namespaceSelector. null or empty namespaces list and null
                                              namespaceSelector means "this pod's namespace".
                                            items:
                                              type: string
                                            type: array
                                          topologyKey:
                                            description: >-
                                              This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                              the pods matching the labelSelector in the specified namespaces, where
                                              co-located is defined as running on a node whose value of the label with key topologyKey
                                              matches that of any node on which any of the selected pods is running. Empty
                                              topologyKey is not allowed.
                                            type: string
                                        required:
                                        - topologyKey
                                        type: object
                                      type: array
                                  type: object
                              type: object
                            annotations:
                              additionalProperties:
                                type: string
                              description: Extra annotations for the pod.
                              type: object
                            image:
                              description: >-
                                An image of your own, with the engine on its `PATH`. The runner is copied into
                                it.
                              type: string
                            imagePullSecrets:
                              description: Secrets for pulling the image, in the namespace where the pod runs.
                              items:
                                description: >-
                                  LocalObjectReference contains enough information to let you locate the
                                  referenced object inside the same namespace.
                                properties:
                                  name:
                                    description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                    type: string
                                required:
                                - name
                                type: object
                              type: array
                            labels:
                              additionalProperties:
                                type: string
                              description: Extra labels for the pod.
                              type: object
                            nodeSelector:
                              additionalProperties:
                                type: string
                              description: The pod's node selector.
                              type: object
                            priorityClassName:
                              description: The pod's priority class.
                              type: string
                            resources:
                              description: Compute resources of the container that runs the engine.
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
                            serviceAccountName:
                              description: >-
                                The ServiceAccount to run as, for workload identity. It wins over the
                                Provider's.
                              type: string
                            tolerations:
                              description: The pod's tolerations.
                              items:
                                description: >-
                                  The pod this Toleration is attached to tolerates any taint that matches the
                                  triple <key,value,effect> using the matching operator <operator>.
                                properties:
                                  effect:
                                    description: >-
                                      Effect indicates the taint effect to match. Empty means match all taint
                                      effects. When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                                    type: string
                                  key:
                                    description: >-
                                      Key is the taint key that the toleration applies to. Empty means match all
                                      taint keys. If the key is empty, operator must be Exists; this combination means to
                                      match all values and all keys.
                                    type: string
                                  operator:
                                    description: >-
                                      Operator represents a key's relationship to the value. Valid operators are
                                      Exists and Equal. Defaults to Equal. Exists is equivalent to wildcard for value, so
                                      that a pod can tolerate all taints of a particular category.
                                    type: string
                                  tolerationSeconds:
                                    description: >-
                                      TolerationSeconds represents the period of time the toleration (which must be
                                      of effect NoExecute, otherwise this field is ignored) tolerates the taint. By
                                      default, it is not set, which means tolerate the taint forever (do not evict). Zero
                                      and negative values will be treated as 0 (evict immediately) by the system.
                                    format: int64
                                    type: integer
                                  value:
                                    description: >-
                                      Value is the taint value the toleration matches to. If the operator is Exists,
                                      the value should be empty, otherwise just a regular string.
                                    type: string
                                type: object
                              type: array
                          type: object
                        shareOutputs:
                          description: Which outputs the Configurations of other namespaces may read. Unset means none.
                          items:
                            properties:
                              namespaceSelector:
                                description: >-
                                  The labels of the namespaces whose Configurations may read them. `{}` selects
                                  all.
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
                              outputs:
                                default: []
                                description: The outputs that may be read. With none, only `dependsOn` is allowed.
                                items:
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                                maxItems: 200
                                type: array
                            required:
                            - namespaceSelector
                            type: object
                          maxItems: 20
                          type: array
                        suspend:
                          description: Start no apply and no check. A deletion still destroys.
                          type: boolean
                        terraformCredentialsHelperConfigMapReference:
                          description: A ConfigMap whose keys are programs named `terraform-credentials-<name>`.
                          properties:
                            name:
                              description: The object's name.
                              type: string
                            namespace:
                              description: The object's namespace. Unset means the Configuration's own.
                              type: string
                          type: object
                          x-kubernetes-map-type: atomic
                        terraformCredentialsSecretReference:
                          description: A Secret with the key `credentials.tfrc.json`, for private registries.
                          properties:
                            name:
                              description: The object's name.
                              type: string
                            namespace:
                              description: The object's namespace. Unset means the Configuration's own.
                              type: string
                          type: object
                          x-kubernetes-map-type: atomic
                        terraformRCConfigMapReference:
                          description: A ConfigMap with the key `.terraformrc`.
                          properties:
                            name:
                              description: The object's name.
                              type: string
                            namespace:
                              description: The object's namespace. Unset means the Configuration's own.
                              type: string
                          type: object
                          x-kubernetes-map-type: atomic
                        timeout:
                          description: >-
                            How long one run may take before it is stopped gracefully, such as `45m`. Unset
                            means the chart's `runner.timeout`; its `runner.maxTimeout` is a ceiling.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration from 1s to 8760h, such as 90s, 10m or 1h30m
                            rule: >-
                              self != '' && self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$') &&
                              duration(self) >= duration('1s') && duration(self) <= duration('8760h')
                        varFiles:
                          description: >-
                            Variables files, from the root of the source. Later ones win, and
                            `variablesFrom` and `variable` win over all.
                          items:
                            maxLength: 512
                            minLength: 1
                            type: string
                          maxItems: 50
                          type: array
                        variable:
                          description: Values for the module's input variables. Those it does not declare are ignored.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        variablesFrom:
                          description: >-
                            Values from Secrets and ConfigMaps in this namespace, and from other
                            Configurations' outputs. Later entries win, and `variable` wins over all.
                          items:
                            properties:
                              configMapKeyRef:
                                description: One key of a ConfigMap.
                                properties:
                                  key:
                                    description: The key within it.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                  name:
                                    description: The object's name.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                                    type: string
                                  optional:
                                    description: Go on without the value if the object or the key is absent.
                                    type: boolean
                                required:
                                - key
                                - name
                                type: object
                              configMapRef:
                                description: Each key of this ConfigMap becomes a variable of the same name.
                                properties:
                                  name:
                                    description: The object's name.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                                    type: string
                                required:
                                - name
                                type: object
                              name:
                                description: >-
                                  The variable that gets the value of `secretKeyRef`, `configMapKeyRef` or
                                  `outputRef`.
                                maxLength: 253
                                minLength: 1
                                type: string
                              outputRef:
                                description: >-
                                  An output of another Configuration, with its type and sensitivity. It implies
                                  `dependsOn`.
                                properties:
                                  name:
                                    description: The Configuration's name.
                                    maxLength: 253
                                    type: string
                                  namespace:
                                    description: >-
                                      Its namespace, if that is another. Its `shareOutputs` must then offer the
                                      output to this one.
                                    maxLength: 63
                                    pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                                    type: string
                                  optional:
                                    description: >-
                                      Go on without the value if that Configuration has no such output. It must still
                                      be Ready.
                                    type: boolean
                                  output:
                                    description: The name of its output.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                - output
                                type: object
                              secretKeyRef:
                                description: One key of a Secret. The variable becomes sensitive.
                                properties:
                                  key:
                                    description: The key within it.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                  name:
                                    description: The object's name.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                                    type: string
                                  optional:
                                    description: Go on without the value if the object or the key is absent.
                                    type: boolean
                                required:
                                - key
                                - name
                                type: object
                              secretRef:
                                description: Each key of this Secret becomes a sensitive variable of the same name.
                                properties:
                                  name:
                                    description: The object's name.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                                    type: string
                                required:
                                - name
                                type: object
                            type: object
                            x-kubernetes-validations:
                            - message: >-
                                exactly one of secretRef, configMapRef, secretKeyRef, configMapKeyRef and
                                outputRef must be set
                              rule: "[has(self.secretRef), has(self.configMapRef), has(self.secretKeyRef), has(self.configMapKeyRef), has(self.outputRef)].exists_one(given, given)"
                            - message: >-
                                name must be set with secretKeyRef, configMapKeyRef or outputRef, and only with
                                those
                              rule: has(self.name) != (has(self.secretRef) || has(self.configMapRef))
                          maxItems: 200
                          type: array
                        windows:
                          description: >-
                            An apply or a destroy starts only within one of these, and within those of its
                            policies.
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
                        workspace:
                          description: The workspace, for a state in an external backend. Unset means `default`.
                          maxLength: 90
                          type: string
                        writeConnectionSecretToRef:
                          description: The Secret that receives the module's outputs.
                          properties:
                            annotations:
                              additionalProperties:
                                type: string
                              description: Annotations for the Secret.
                              maxProperties: 64
                              type: object
                            keys:
                              description: The outputs to write, and under which keys. Unset means each under its own name.
                              items:
                                properties:
                                  key:
                                    description: The key that gets its value. Unset means the output's name.
                                    maxLength: 253
                                    pattern: ^[-._a-zA-Z0-9]+$
                                    type: string
                                  output:
                                    description: The name of an output.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                required:
                                - output
                                type: object
                              maxItems: 200
                              minItems: 1
                              type: array
                            labels:
                              additionalProperties:
                                type: string
                              description: Labels for the Secret.
                              maxProperties: 64
                              type: object
                            name:
                              description: The Secret's name. Empty means that no Secret is written.
                              type: string
                            namespace:
                              description: >-
                                The Secret's namespace. Unset means the Configuration's own, but a Secret that
                                is in `default` already stays there.
                              type: string
                            retain:
                              description: Leave the Secret in place when the Configuration is deleted.
                              type: boolean
                            type:
                              description: >-
                                The Secret's type, such as `kubernetes.io/tls`. A new one is `Opaque` by
                                default. Another type replaces the Secret.
                              maxLength: 253
                              type: string
                          required:
                          - name
                          type: object
                      type: object
                  type: object
                maxItems: 200
                type: array
              stages:
                description: >-
                  The order in which a commit reaches the members. A member is in the first stage
                  that matches it, or else in a last one, `default`.
                items:
                  properties:
                    delay:
                      description: >-
                        How long a commit that touches this stage waits after it has passed the one
                        before, such as `1h`.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration from 1s to 8760h, such as 90s, 10m or 1h30m
                        rule: >-
                          self != '' && self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$') &&
                          duration(self) >= duration('1s') && duration(self) <= duration('8760h')
                    environments:
                      description: Names of environments, or globs. Unset means any, or none.
                      items:
                        maxLength: 63
                        minLength: 1
                        type: string
                      maxItems: 100
                      type: array
                    match:
                      description: Directories or globs, each with all that is below it. Unset means all.
                      items:
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 500
                      type: array
                    name:
                      description: The stage's name, which its members have as a label.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    requirePromotion:
                      description: A commit that touches this stage waits for `kubectl tf promote`.
                      type: boolean
                  required:
                  - name
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              template:
                description: What every member gets.
                properties:
                  metadata:
                    description: Labels and annotations.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations for the members.
                        maxProperties: 64
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels for the members.
                        maxProperties: 64
                        type: object
                    type: object
                  spec:
                    description: >-
                      Fields of a Configuration's spec, but for `path`. Values may have placeholders,
                      such as `$(environment)`.
                    properties:
                      JobEnv:
                        description: "Environment variables for the engine. They win over the Provider's credentials. A value may be `{valueFrom: {secretKeyRef: {name, key}}}`, or the same with `configMapKeyRef`."
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      backend:
                        description: Where the state is stored. A change moves the state or is refused.
                        properties:
                          backendType:
                            description: Selects `kubernetes` or `s3`.
                            enum:
                            - kubernetes
                            - s3
                            type: string
                          config:
                            description: What the module's own block leaves open. It needs `fromModule`.
                            properties:
                              secretRef:
                                description: Each key of this Secret becomes a setting of the same name.
                                properties:
                                  name:
                                    description: The object's name.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                                    type: string
                                required:
                                - name
                                type: object
                              values:
                                description: Settings by name, as with `-backend-config`. They win over those of `secretRef`.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                          fromModule:
                            description: >-
                              If true, the module's own `backend` block is used. If false, it is overridden.
                              A new Configuration whose module has such a block runs only once this is set, or
                              another backend is named.
                            type: boolean
                          inClusterConfig:
                            description: Has no effect.
                            type: boolean
                          inline:
                            description: >-
                              One `backend` block of any type that the engine has, bare or inside a
                              `terraform` block.
                            type: string
                          kubernetes:
                            description: "State in a Secret of your choice. It needs `backendType: kubernetes`."
                            properties:
                              namespace:
                                description: The Secret's namespace. Unset means the chart's `backend.namespace`.
                                type: string
                              secret_suffix:
                                description: Store the state in the Secret `tfstate-default-<secret_suffix>`.
                                type: string
                            required:
                            - secret_suffix
                            type: object
                          s3:
                            description: "State in an S3 bucket, locked by a lock file beside it. It needs `backendType: s3`."
                            properties:
                              bucket:
                                description: The bucket's name.
                                type: string
                              key:
                                description: The state's key within the bucket.
                                type: string
                              region:
                                description: The bucket's region. Unset means the region that the run's environment gives.
                                type: string
                            required:
                            - bucket
                            - key
                            type: object
                          secretSuffix:
                            description: >-
                              Store the state in the Secret `tfstate-default-<secretSuffix>`. Unset means a
                              suffix that is unique to this Configuration.
                            type: string
                        type: object
                      checkInterval:
                        description: >-
                          How often to look for drift and new commits, such as `30m`. `0s` means never.
                          Unset means the chart's `checkInterval`.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be 0s, or a duration from 5s to 8760h, such as 90s, 10m or 1h30m
                          rule: >-
                            self != '' && self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$') &&
                            (duration(self) == duration('0s') || duration(self) >= duration('5s')) &&
                            duration(self) <= duration('8760h')
                      customRegion:
                        description: >-
                          The cloud region. Unset means that of the last apply, or before the first one
                          the Provider's.
                        type: string
                      deleteResource:
                        description: >-
                          Destroy the infrastructure when the Configuration is deleted. If false, the
                          state is kept, and a new Configuration of the same name picks it up.
                        type: boolean
                      deletionProtection:
                        description: Refuse deletion of this Configuration.
                        type: boolean
                      dependsOn:
                        description: Configurations that are applied before this one, and destroyed after it.
                        items:
                          properties:
                            name:
                              description: The Configuration's name.
                              maxLength: 253
                              type: string
                            namespace:
                              description: Its namespace, if that is another. Its `shareOutputs` must then select this one.
                              maxLength: 63
                              pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                              type: string
                            unit:
                              description: >-
                                The directory of the Terragrunt unit that it runs, from the repository's root.
                                A `dependency` on that directory gets its outputs, and a change to them starts a
                                run.
                              maxLength: 1024
                              minLength: 1
                              type: string
                            watchOutputs:
                              description: >-
                                A change to its outputs starts a run. It is for a module that reads them with
                                `terraform_remote_state`.
                              type: boolean
                          required:
                          - name
                          type: object
                          x-kubernetes-validations:
                          - message: unit is only for a Configuration of the same namespace
                            rule: "!has(self.unit) || !has(self.__namespace__)"
                        maxItems: 200
                        type: array
                      drift:
                        description: "What becomes of drift or a new commit: it is only reported, or it is applied. Unset means the chart's `drift`."
                        enum:
                        - Report
                        - Correct
                        type: string
                      engine:
                        description: The program that runs the module. Unset means the chart's `engine`.
                        enum:
                        - terraform
                        - opentofu
                        type: string
                      engineVersion:
                        description: >-
                          A version or a constraint, such as `~> 1.9.0`, for the engine. Unset means the
                          image's own, unless `required_version`, `.terraform-version` or
                          `.opentofu-version` rules that out. If neither the image nor the chart's `engines` has a version
                          that fits, the run downloads one from the engine's releases, unless the chart
                          forbids that.
                        maxLength: 128
                        type: string
                      forceDelete:
                        description: >-
                          Finish a deletion whatever stands in its way. Nothing is destroyed and the
                          state is kept.
                        type: boolean
                      git:
                        description: What to fetch of `remote`, and whether to follow its commits.
                        properties:
                          lfs:
                            description: Fetch the files that are kept in Git LFS.
                            type: boolean
                          pollInterval:
                            description: >-
                              How often to look for a new commit, such as `1m`. One that touches `path`, a
                              local module that it calls, a file of `varFiles` or `watchPaths` starts a run.
                              Unset or `0s` means never.
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be 0s, or a duration from 5s to 8760h, such as 90s, 10m or 1h30m
                              rule: >-
                                self != '' && self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$') &&
                                (duration(self) == duration('0s') || duration(self) >= duration('5s')) &&
                                duration(self) <= duration('8760h')
                          pullRequests:
                            description: >-
                              Plan each pull request that touches any of those, and show the plan there. It
                              needs `pollInterval`.
                            properties:
                              apiUrl:
                                description: >-
                                  The root of the forge's API. Unset means the usual place at the host of
                                  `remote`.
                                maxLength: 512
                                type: string
                              approveOnMerge:
                                description: >-
                                  A merge approves the plan that the comment has shown, unless a policy names
                                  approvers. Setting it needs the verb `approve`.
                                type: boolean
                              comment:
                                description: >-
                                  With `Summary` the comment has counts and the names of rules, and no plan.
                                  Unset means `Plan` in a private repository, and `Summary` in any other.
                                enum:
                                - Plan
                                - Summary
                                type: string
                              forge:
                                description: What serves `remote`.
                                enum:
                                - github
                                - gitlab
                                - gitea
                                type: string
                              providerRef:
                                description: >-
                                  The Provider for these plans, whose code nobody has reviewed yet. One that can
                                  only read is best. It is required unless `inlineCredentials` is set, and may be
                                  the Configuration's own.
                                properties:
                                  name:
                                    description: The Provider's name.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                    type: string
                                  namespace:
                                    description: >-
                                      The Provider's namespace. Unset means `default`, and is refused if this
                                      namespace has a Provider of that name too.
                                    maxLength: 63
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                    type: string
                                required:
                                - name
                                type: object
                              secretRef:
                                description: >-
                                  A Secret in this namespace with the key `token`, and optionally `ca.crt`. No
                                  run gets it.
                                properties:
                                  name:
                                    description: The Secret's name.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                    type: string
                                required:
                                - name
                                type: object
                            required:
                            - forge
                            - secretRef
                            type: object
                          submodules:
                            description: Fetch the repository's submodules, and theirs.
                            type: boolean
                          watchPaths:
                            description: >-
                              Further files, directories or globs, from the repository's root, whose change
                              starts a run.
                            items:
                              maxLength: 512
                              minLength: 1
                              type: string
                            maxItems: 50
                            type: array
                        type: object
                      gitCredentialsSecretReference:
                        description: "A Secret with credentials for `remote` and for the modules that it calls: `ssh-privatekey` and `known_hosts`; or `token`; or `username` and `password`; or `githubAppID`, `githubAppInstallationID` and `githubAppPrivateKey`."
                        properties:
                          name:
                            description: The object's name.
                            type: string
                          namespace:
                            description: The object's namespace. Unset means the Configuration's own.
                            type: string
                        type: object
                        x-kubernetes-map-type: atomic
                      gitRef:
                        description: The revision of `remote` to use. Unset means its default branch.
                        properties:
                          branch:
                            description: A branch name.
                            type: string
                          tag:
                            description: A tag name. It wins over `branch`.
                            type: string
                        type: object
                      inlineCredentials:
                        description: "Use no Provider: the module needs no credentials, or brings its own."
                        type: boolean
                      onUnrecordedResources:
                        description: "What follows when a killed run has left resources that are not in the state and cannot be imported: the next run creates them again, or waits for a person. Unset means the chart's `onUnrecordedResources`."
                        enum:
                        - Recreate
                        - Wait
                        type: string
                      providerRef:
                        description: >-
                          The Provider that supplies credentials. Unset means `default` in the namespace
                          `default`.
                        properties:
                          name:
                            description: The Provider's name.
                            type: string
                          namespace:
                            description: >-
                              The Provider's namespace. Unset means `default`. If this namespace has a
                              Provider of that name too, a new Configuration must say which it means.
                            type: string
                        required:
                        - name
                        type: object
                      region:
                        description: The older name of `customRegion`, used when that is unset.
                        type: string
                      remote:
                        description: "The URL of a git repository that holds the module, instead of `hcl`: `https://`, `http://`, `ssh://`, `git://` or `user@host:path`."
                        type: string
                      requireApproval:
                        description: "Which plans wait for approval: `Destructive` means those that delete, replace or forget a resource. Unset means the chart's `requireApproval`; its `minimumApproval` is a floor. Lowering it needs the verb `approve`."
                        enum:
                        - Never
                        - Destructive
                        - Always
                        type: string
                      runner:
                        description: The pod that runs the engine. A change starts no run, but retries a failed one.
                        properties:
                          affinity:
                            description: The pod's affinity rules.
                            properties:
                              nodeAffinity:
                                description: Describes node affinity scheduling rules for the pod.
                                properties:
                                  preferredDuringSchedulingIgnoredDuringExecution:
                                    description: >-
                                      The scheduler will prefer to schedule pods to nodes that satisfy the affinity
                                      expressions specified by this field, but it may choose a node that violates one or
                                      more of the expressions. The node that is most preferred is the one with the
                                      greatest sum of weights, i.e. for each node that meets all of the scheduling
                                      requirements (resource request, requiredDuringScheduling affinity expressions, etc.),
                                      compute a sum by iterating through the elements of this field and adding "weight"
                                      to the sum if the node matches the corresponding matchExpressions; the node(s)
                                      with the highest sum are the most preferred.
                                    items:
                                      description: >-
                                        An empty preferred scheduling term matches all objects with implicit weight 0
                                        (i.e. it's a no-op). A null preferred scheduling term matches no objects (i.e. is
                                        also a no-op).
                                      properties:
                                        preference:
                                          description: A node selector term, associated with the corresponding weight.
                                          properties:
                                            matchExpressions:
                                              description: A list of node selector requirements by node's labels.
                                              items:
                                                description: >-
                                                  A node selector requirement is a selector that contains values, a key, and an
                                                  operator that relates the key and values.
                                                properties:
                                                  key:
                                                    description: The label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: >-
                                                      Represents a key's relationship to a set of values. Valid operators are In,
                                                      NotIn, Exists, DoesNotExist. Gt, and Lt.
                                                    type: string
                                                  values:
                                                    description: >-
                                                      An array of string values. If the operator is In or NotIn, the values array
                                                      must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                                      be empty. If the operator is Gt or Lt, the values array must have a single
                                                      element, which will be interpreted as an integer. This array is replaced during a
                                                      strategic merge patch.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchFields:
                                              description: A list of node selector requirements by node's fields.
                                              items:
                                                description: >-
                                                  A node selector requirement is a selector that contains values, a key, and an
                                                  operator that relates the key and values.
                                                properties:
                                                  key:
                                                    description: The label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: >-
                                                      Represents a key's relationship to a set of values. Valid operators are In,
                                                      NotIn, Exists, DoesNotExist. Gt, and Lt.
                                                    type: string
                                                  values:
                                                    description: >-
                                                      An array of string values. If the operator is In or NotIn, the values array
                                                      must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                                      be empty. If the operator is Gt or Lt, the values array must have a single
                                                      element, which will be interpreted as an integer. This array is replaced during a
                                                      strategic merge patch.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                          type: object
                                        weight:
                                          description: >-
                                            Weight associated with matching the corresponding nodeSelectorTerm, in the
                                            range 1-100.
                                          format: int32
                                          type: integer
                                      required:
                                      - preference
                                      - weight
                                      type: object
                                    type: array
                                  requiredDuringSchedulingIgnoredDuringExecution:
                                    description: >-
                                      If the affinity requirements specified by this field are not met at scheduling
                                      time, the pod will not be scheduled onto the node. If the affinity requirements
                                      specified by this field cease to be met at some point during pod execution (e.g.
                                      due to an update), the system may or may not try to eventually evict the pod from
                                      its node.
                                    properties:
                                      nodeSelectorTerms:
                                        description: Required. A list of node selector terms. The terms are ORed.
                                        items:
                                          description: >-
                                            A null or empty node selector term matches no objects. The requirements of them
                                            are ANDed. The TopologySelectorTerm type implements a subset of the
                                            NodeSelectorTerm.
                                          properties:
                                            matchExpressions:
                                              description: A list of node selector requirements by node's labels.
                                              items:
                                                description: >-
                                                  A node selector requirement is a selector that contains values, a key, and an
                                                  operator that relates the key and values.
                                                properties:
                                                  key:
                                                    description: The label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: >-
                                                      Represents a key's relationship to a set of values. Valid operators are In,
                                                      NotIn, Exists, DoesNotExist. Gt, and Lt.
                                                    type: string
                                                  values:
                                                    description: >-
                                                      An array of string values. If the operator is In or NotIn, the values array
                                                      must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                                      be empty. If the operator is Gt or Lt, the values array must have a single
                                                      element, which will be interpreted as an integer. This array is replaced during a
                                                      strategic merge patch.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchFields:
                                              description: A list of node selector requirements by node's fields.
                                              items:
                                                description: >-
                                                  A node selector requirement is a selector that contains values, a key, and an
                                                  operator that relates the key and values.
                                                properties:
                                                  key:
                                                    description: The label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: >-
                                                      Represents a key's relationship to a set of values. Valid operators are In,
                                                      NotIn, Exists, DoesNotExist. Gt, and Lt.
                                                    type: string
                                                  values:
                                                    description: >-
                                                      An array of string values. If the operator is In or NotIn, the values array
                                                      must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                                      be empty. If the operator is Gt or Lt, the values array must have a single
                                                      element, which will be interpreted as an integer. This array is replaced during a
                                                      strategic merge patch.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                          type: object
                                        type: array
                                    required:
                                    - nodeSelectorTerms
                                    type: object
                                type: object
                              podAffinity:
                                description: >-
                                  Describes pod affinity scheduling rules (e.g. co-locate this pod in the same
                                  node, zone, etc. as some other pod(s)).
                                properties:
                                  preferredDuringSchedulingIgnoredDuringExecution:
                                    description: >-
                                      The scheduler will prefer to schedule pods to nodes that satisfy the affinity
                                      expressions specified by this field, but it may choose a node that violates one or
                                      more of the expressions. The node that is most preferred is the one with the
                                      greatest sum of weights, i.e. for each node that meets all of the scheduling
                                      requirements (resource request, requiredDuringScheduling affinity expressions, etc.),
                                      compute a sum by iterating through the elements of this field and adding "weight"
                                      to the sum if the node has pods which matches the corresponding podAffinityTerm;
                                      the node(s) with the highest sum are the most preferred.
                                    items:
                                      description: >-
                                        The weights of all of the matched WeightedPodAffinityTerm fields are added
                                        per-node to find the most preferred node(s)
                                      properties:
                                        podAffinityTerm:
                                          description: Required. A pod affinity term, associated with the corresponding weight.
                                          properties:
                                            labelSelector:
                                              description: >-
                                                A label query over a set of resources, in this case pods. If it's null, this
                                                PodAffinityTerm matches with no Pods.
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
                                            matchLabelKeys:
                                              description: >-
                                                MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                                into consideration. The keys are used to lookup values from the incoming pod
                                                labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                                select the group of existing pods which pods will be taken into consideration for
                                                the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                                labels will be ignored. The default value is empty. The same key is forbidden to
                                                exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                                set when labelSelector isn't set.
                                              items:
                                                type: string
                                              type: array
                                            mismatchLabelKeys:
                                              description: >-
                                                MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                                into consideration. The keys are used to lookup values from the incoming pod
                                                labels, those key-value labels are merged with `labelSelector` as `key notin
                                                (value)` to select the group of existing pods which pods will be taken into
                                                consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                                incoming pod labels will be ignored. The default value is empty. The same key is
                                                forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                                cannot be set when labelSelector isn't set.
                                              items:
                                                type: string
                                              type: array
                                            namespaceSelector:
                                              description: >-
                                                A label query over the set of namespaces that the term applies to. The term is
                                                applied to the union of the namespaces selected by this field and the ones listed
                                                in the namespaces field. null selector and null or empty namespaces list means
                                                "this pod's namespace". An empty selector ({}) matches all namespaces.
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
                                            namespaces:
                                              description: >-
                                                namespaces specifies a static list of namespace names that the term applies to.
                                                The term is applied to the union of the namespaces listed in this field and the
                                                ones selected by namespaceSelector. null or empty namespaces list and null
                                                namespaceSelector means "this pod's namespace".
                                              items:
                                                type: string
                                              type: array
                                            topologyKey:
                                              description: >-
                                                This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                                the pods matching the labelSelector in the specified namespaces, where
                                                co-located is defined as running on a node whose value of the label with key topologyKey
                                                matches that of any node on which any of the selected pods is running. Empty
                                                topologyKey is not allowed.
                                              type: string
                                          required:
                                          - topologyKey
                                          type: object
                                        weight:
                                          description: >-
                                            weight associated with matching the corresponding podAffinityTerm, in the range
                                            1-100.
                                          format: int32
                                          type: integer
                                      required:
                                      - podAffinityTerm
                                      - weight
                                      type: object
                                    type: array
                                  requiredDuringSchedulingIgnoredDuringExecution:
                                    description: >-
                                      If the affinity requirements specified by this field are not met at scheduling
                                      time, the pod will not be scheduled onto the node. If the affinity requirements
                                      specified by this field cease to be met at some point during pod execution (e.g.
                                      due to a pod label update), the system may or may not try to eventually evict the
                                      pod from its node. When there are multiple elements, the lists of nodes
                                      corresponding to each podAffinityTerm are intersected, i.e. all terms must be satisfied.
                                    items:
                                      description: >-
                                        Defines a set of pods (namely those matching the labelSelector relative to the
                                        given namespace(s)) that this pod should be co-located (affinity) or not
                                        co-located (anti-affinity) with, where co-located is defined as running on a node whose
                                        value of the label with key <topologyKey> matches that of any node on which a pod
                                        of the set of pods is running
                                      properties:
                                        labelSelector:
                                          description: >-
                                            A label query over a set of resources, in this case pods. If it's null, this
                                            PodAffinityTerm matches with no Pods.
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
                                        matchLabelKeys:
                                          description: >-
                                            MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                            into consideration. The keys are used to lookup values from the incoming pod
                                            labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                            select the group of existing pods which pods will be taken into consideration for
                                            the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                            labels will be ignored. The default value is empty. The same key is forbidden to
                                            exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                            set when labelSelector isn't set.
                                          items:
                                            type: string
                                          type: array
                                        mismatchLabelKeys:
                                          description: >-
                                            MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                            into consideration. The keys are used to lookup values from the incoming pod
                                            labels, those key-value labels are merged with `labelSelector` as `key notin
                                            (value)` to select the group of existing pods which pods will be taken into
                                            consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                            incoming pod labels will be ignored. The default value is empty. The same key is
                                            forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                            cannot be set when labelSelector isn't set.
                                          items:
                                            type: string
                                          type: array
                                        namespaceSelector:
                                          description: >-
                                            A label query over the set of namespaces that the term applies to. The term is
                                            applied to the union of the namespaces selected by this field and the ones listed
                                            in the namespaces field. null selector and null or empty namespaces list means
                                            "this pod's namespace". An empty selector ({}) matches all namespaces.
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
                                        namespaces:
                                          description: >-
                                            namespaces specifies a static list of namespace names that the term applies to.
                                            The term is applied to the union of the namespaces listed in this field and the
                                            ones selected by namespaceSelector. null or empty namespaces list and null
                                            namespaceSelector means "this pod's namespace".
                                          items:
                                            type: string
                                          type: array
                                        topologyKey:
                                          description: >-
                                            This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                            the pods matching the labelSelector in the specified namespaces, where
                                            co-located is defined as running on a node whose value of the label with key topologyKey
                                            matches that of any node on which any of the selected pods is running. Empty
                                            topologyKey is not allowed.
                                          type: string
                                      required:
                                      - topologyKey
                                      type: object
                                    type: array
                                type: object
                              podAntiAffinity:
                                description: >-
                                  Describes pod anti-affinity scheduling rules (e.g. avoid putting this pod in
                                  the same node, zone, etc. as some other pod(s)).
                                properties:
                                  preferredDuringSchedulingIgnoredDuringExecution:
                                    description: >-
                                      The scheduler will prefer to schedule pods to nodes that satisfy the
                                      anti-affinity expressions specified by this field, but it may choose a node that violates
                                      one or more of the expressions. The node that is most preferred is the one with
                                      the greatest sum of weights, i.e. for each node that meets all of the scheduling
                                      requirements (resource request, requiredDuringScheduling anti-affinity expressions,
                                      etc.), compute a sum by iterating through the elements of this field and adding
                                      "weight" to the sum if the node has pods which matches the corresponding
                                      podAffinityTerm; the node(s) with the highest sum are the most preferred.
                                    items:
                                      description: >-
                                        The weights of all of the matched WeightedPodAffinityTerm fields are added
                                        per-node to find the most preferred node(s)
                                      properties:
                                        podAffinityTerm:
                                          description: Required. A pod affinity term, associated with the corresponding weight.
                                          properties:
                                            labelSelector:
                                              description: >-
                                                A label query over a set of resources, in this case pods. If it's null, this
                                                PodAffinityTerm matches with no Pods.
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
                                            matchLabelKeys:
                                              description: >-
                                                MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                                into consideration. The keys are used to lookup values from the incoming pod
                                                labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                                select the group of existing pods which pods will be taken into consideration for
                                                the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                                labels will be ignored. The default value is empty. The same key is forbidden to
                                                exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                                set when labelSelector isn't set.
                                              items:
                                                type: string
                                              type: array
                                            mismatchLabelKeys:
                                              description: >-
                                                MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                                into consideration. The keys are used to lookup values from the incoming pod
                                                labels, those key-value labels are merged with `labelSelector` as `key notin
                                                (value)` to select the group of existing pods which pods will be taken into
                                                consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                                incoming pod labels will be ignored. The default value is empty. The same key is
                                                forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                                cannot be set when labelSelector isn't set.
                                              items:
                                                type: string
                                              type: array
                                            namespaceSelector:
                                              description: >-
                                                A label query over the set of namespaces that the term applies to. The term is
                                                applied to the union of the namespaces selected by this field and the ones listed
                                                in the namespaces field. null selector and null or empty namespaces list means
                                                "this pod's namespace". An empty selector ({}) matches all namespaces.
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
                                            namespaces:
                                              description: >-
                                                namespaces specifies a static list of namespace names that the term applies to.
                                                The term is applied to the union of the namespaces listed in this field and the
                                                ones selected by namespaceSelector. null or empty namespaces list and null
                                                namespaceSelector means "this pod's namespace".
                                              items:
                                                type: string
                                              type: array
                                            topologyKey:
                                              description: >-
                                                This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                                the pods matching the labelSelector in the specified namespaces, where
                                                co-located is defined as running on a node whose value of the label with key topologyKey
                                                matches that of any node on which any of the selected pods is running. Empty
                                                topologyKey is not allowed.
                                              type: string
                                          required:
                                          - topologyKey
                                          type: object
                                        weight:
                                          description: >-
                                            weight associated with matching the corresponding podAffinityTerm, in the range
                                            1-100.
                                          format: int32
                                          type: integer
                                      required:
                                      - podAffinityTerm
                                      - weight
                                      type: object
                                    type: array
                                  requiredDuringSchedulingIgnoredDuringExecution:
                                    description: >-
                                      If the anti-affinity requirements specified by this field are not met at
                                      scheduling time, the pod will not be scheduled onto the node. If the anti-affinity
                                      requirements specified by this field cease to be met at some point during pod
                                      execution (e.g. due to a pod label update), the system may or may not try to eventually
                                      evict the pod from its node. When there are multiple elements, the lists of nodes
                                      corresponding to each podAffinityTerm are intersected, i.e. all terms must be
                                      satisfied.
                                    items:
                                      description: >-
                                        Defines a set of pods (namely those matching the labelSelector relative to the
                                        given namespace(s)) that this pod should be co-located (affinity) or not
                                        co-located (anti-affinity) with, where co-located is defined as running on a node whose
                                        value of the label with key <topologyKey> matches that of any node on which a pod
                                        of the set of pods is running
                                      properties:
                                        labelSelector:
                                          description: >-
                                            A label query over a set of resources, in this case pods. If it's null, this
                                            PodAffinityTerm matches with no Pods.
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
                                        matchLabelKeys:
                                          description: >-
                                            MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                            into consideration. The keys are used to lookup values from the incoming pod
                                            labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                            select the group of existing pods which pods will be taken into consideration for
                                            the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                            labels will be ignored. The default value is empty. The same key is forbidden to
                                            exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                            set when labelSelector isn't set.
                                          items:
                                            type: string
                                          type: array
                                        mismatchLabelKeys:
                                          description: >-
                                            MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                            into consideration. The keys are used to lookup values from the incoming pod
                                            labels, those key-value labels are merged with `labelSelector` as `key notin
                                            (value)` to select the group of existing pods which pods will be taken into
                                            consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                            incoming pod labels will be ignored. The default value is empty. The same key is
                                            forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                            cannot be set when labelSelector isn't set.
                                          items:
                                            type: string
                                          type: array
                                        namespaceSelector:
                                          description: >-
                                            A label query over the set of namespaces that the term applies to. The term is
                                            applied to the union of the namespaces selected by this field and the ones listed
                                            in the namespaces field. null selector and null or empty namespaces list means
                                            "this pod's namespace". An empty selector ({}) matches all namespaces.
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
                                        namespaces:
                                          description: >-
                                            namespaces specifies a static list of namespace names that the term applies to.
                                            The term is applied to the union of the namespaces listed in this field and the
                                            ones selected by namespaceSelector. null or empty namespaces list and null
                                            namespaceSelector means "this pod's namespace".
                                          items:
                                            type: string
                                          type: array
                                        topologyKey:
                                          description: >-
                                            This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                            the pods matching the labelSelector in the specified namespaces, where
                                            co-located is defined as running on a node whose value of the label with key topologyKey
                                            matches that of any node on which any of the selected pods is running. Empty
                                            topologyKey is not allowed.
                                          type: string
                                      required:
                                      - topologyKey
                                      type: object
                                    type: array
                                type: object
                            type: object
                          annotations:
                            additionalProperties:
                              type: string
                            description: Extra annotations for the pod.
                            type: object
                          image:
                            description: >-
                              An image of your own, with the engine on its `PATH`. The runner is copied into
                              it.
                            type: string
                          imagePullSecrets:
                            description: Secrets for pulling the image, in the namespace where the pod runs.
                            items:
                              description: >-
                                LocalObjectReference contains enough information to let you locate the
                                referenced object inside the same namespace.
                              properties:
                                name:
                                  description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                          labels:
                            additionalProperties:
                              type: string
                            description: Extra labels for the pod.
                            type: object
                          nodeSelector:
                            additionalProperties:
                              type: string
                            description: The pod's node selector.
                            type: object
                          priorityClassName:
                            description: The pod's priority class.
                            type: string
                          resources:
                            description: Compute resources of the container that runs the engine.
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
                          serviceAccountName:
                            description: >-
                              The ServiceAccount to run as, for workload identity. It wins over the
                              Provider's.
                            type: string
                          tolerations:
                            description: The pod's tolerations.
                            items:
                              description: >-
                                The pod this Toleration is attached to tolerates any taint that matches the
                                triple <key,value,effect> using the matching operator <operator>.
                              properties:
                                effect:
                                  description: >-
                                    Effect indicates the taint effect to match. Empty means match all taint
                                    effects. When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                                  type: string
                                key:
                                  description: >-
                                    Key is the taint key that the toleration applies to. Empty means match all
                                    taint keys. If the key is empty, operator must be Exists; this combination means to
                                    match all values and all keys.
                                  type: string
                                operator:
                                  description: >-
                                    Operator represents a key's relationship to the value. Valid operators are
                                    Exists and Equal. Defaults to Equal. Exists is equivalent to wildcard for value, so
                                    that a pod can tolerate all taints of a particular category.
                                  type: string
                                tolerationSeconds:
                                  description: >-
                                    TolerationSeconds represents the period of time the toleration (which must be
                                    of effect NoExecute, otherwise this field is ignored) tolerates the taint. By
                                    default, it is not set, which means tolerate the taint forever (do not evict). Zero
                                    and negative values will be treated as 0 (evict immediately) by the system.
                                  format: int64
                                  type: integer
                                value:
                                  description: >-
                                    Value is the taint value the toleration matches to. If the operator is Exists,
                                    the value should be empty, otherwise just a regular string.
                                  type: string
                              type: object
                            type: array
                        type: object
                      shareOutputs:
                        description: Which outputs the Configurations of other namespaces may read. Unset means none.
                        items:
                          properties:
                            namespaceSelector:
                              description: >-
                                The labels of the namespaces whose Configurations may read them. `{}` selects
                                all.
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
                            outputs:
                              default: []
                              description: The outputs that may be read. With none, only `dependsOn` is allowed.
                              items:
                                maxLength: 253
                                minLength: 1
                                type: string
                              maxItems: 200
                              type: array
                          required:
                          - namespaceSelector
                          type: object
                        maxItems: 20
                        type: array
                      suspend:
                        description: Start no apply and no check. A deletion still destroys.
                        type: boolean
                      terraformCredentialsHelperConfigMapReference:
                        description: A ConfigMap whose keys are programs named `terraform-credentials-<name>`.
                        properties:
                          name:
                            description: The object's name.
                            type: string
                          namespace:
                            description: The object's namespace. Unset means the Configuration's own.
                            type: string
                        type: object
                        x-kubernetes-map-type: atomic
                      terraformCredentialsSecretReference:
                        description: A Secret with the key `credentials.tfrc.json`, for private registries.
                        properties:
                          name:
                            description: The object's name.
                            type: string
                          namespace:
                            description: The object's namespace. Unset means the Configuration's own.
                            type: string
                        type: object
                        x-kubernetes-map-type: atomic
                      terraformRCConfigMapReference:
                        description: A ConfigMap with the key `.terraformrc`.
                        properties:
                          name:
                            description: The object's name.
                            type: string
                          namespace:
                            description: The object's namespace. Unset means the Configuration's own.
                            type: string
                        type: object
                        x-kubernetes-map-type: atomic
                      timeout:
                        description: >-
                          How long one run may take before it is stopped gracefully, such as `45m`. Unset
                          means the chart's `runner.timeout`; its `runner.maxTimeout` is a ceiling.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration from 1s to 8760h, such as 90s, 10m or 1h30m
                          rule: >-
                            self != '' && self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$') &&
                            duration(self) >= duration('1s') && duration(self) <= duration('8760h')
                      varFiles:
                        description: >-
                          Variables files, from the root of the source. Later ones win, and
                          `variablesFrom` and `variable` win over all.
                        items:
                          maxLength: 512
                          minLength: 1
                          type: string
                        maxItems: 50
                        type: array
                      variable:
                        description: Values for the module's input variables. Those it does not declare are ignored.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      variablesFrom:
                        description: >-
                          Values from Secrets and ConfigMaps in this namespace, and from other
                          Configurations' outputs. Later entries win, and `variable` wins over all.
                        items:
                          properties:
                            configMapKeyRef:
                              description: One key of a ConfigMap.
                              properties:
                                key:
                                  description: The key within it.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                                name:
                                  description: The object's name.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                                  type: string
                                optional:
                                  description: Go on without the value if the object or the key is absent.
                                  type: boolean
                              required:
                              - key
                              - name
                              type: object
                            configMapRef:
                              description: Each key of this ConfigMap becomes a variable of the same name.
                              properties:
                                name:
                                  description: The object's name.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                                  type: string
                              required:
                              - name
                              type: object
                            name:
                              description: >-
                                The variable that gets the value of `secretKeyRef`, `configMapKeyRef` or
                                `outputRef`.
                              maxLength: 253
                              minLength: 1
                              type: string
                            outputRef:
                              description: >-
                                An output of another Configuration, with its type and sensitivity. It implies
                                `dependsOn`.
                              properties:
                                name:
                                  description: The Configuration's name.
                                  maxLength: 253
                                  type: string
                                namespace:
                                  description: >-
                                    Its namespace, if that is another. Its `shareOutputs` must then offer the
                                    output to this one.
                                  maxLength: 63
                                  pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                                  type: string
                                optional:
                                  description: >-
                                    Go on without the value if that Configuration has no such output. It must still
                                    be Ready.
                                  type: boolean
                                output:
                                  description: The name of its output.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                              required:
                              - name
                              - output
                              type: object
                            secretKeyRef:
                              description: One key of a Secret. The variable becomes sensitive.
                              properties:
                                key:
                                  description: The key within it.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                                name:
                                  description: The object's name.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                                  type: string
                                optional:
                                  description: Go on without the value if the object or the key is absent.
                                  type: boolean
                              required:
                              - key
                              - name
                              type: object
                            secretRef:
                              description: Each key of this Secret becomes a sensitive variable of the same name.
                              properties:
                                name:
                                  description: The object's name.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                                  type: string
                              required:
                              - name
                              type: object
                          type: object
                          x-kubernetes-validations:
                          - message: >-
                              exactly one of secretRef, configMapRef, secretKeyRef, configMapKeyRef and
                              outputRef must be set
                            rule: "[has(self.secretRef), has(self.configMapRef), has(self.secretKeyRef), has(self.configMapKeyRef), has(self.outputRef)].exists_one(given, given)"
                          - message: >-
                              name must be set with secretKeyRef, configMapKeyRef or outputRef, and only with
                              those
                            rule: has(self.name) != (has(self.secretRef) || has(self.configMapRef))
                        maxItems: 200
                        type: array
                      windows:
                        description: >-
                          An apply or a destroy starts only within one of these, and within those of its
                          policies.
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
                      workspace:
                        description: The workspace, for a state in an external backend. Unset means `default`.
                        maxLength: 90
                        type: string
                      writeConnectionSecretToRef:
                        description: The Secret that receives the module's outputs.
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            description: Annotations for the Secret.
                            maxProperties: 64
                            type: object
                          keys:
                            description: The outputs to write, and under which keys. Unset means each under its own name.
                            items:
                              properties:
                                key:
                                  description: The key that gets its value. Unset means the output's name.
                                  maxLength: 253
                                  pattern: ^[-._a-zA-Z0-9]+$
                                  type: string
                                output:
                                  description: The name of an output.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                              required:
                              - output
                              type: object
                            maxItems: 200
                            minItems: 1
                            type: array
                          labels:
                            additionalProperties:
                              type: string
                            description: Labels for the Secret.
                            maxProperties: 64
                            type: object
                          name:
                            description: The Secret's name. Empty means that no Secret is written.
                            type: string
                          namespace:
                            description: >-
                              The Secret's namespace. Unset means the Configuration's own, but a Secret that
                              is in `default` already stays there.
                            type: string
                          retain:
                            description: Leave the Secret in place when the Configuration is deleted.
                            type: boolean
                          type:
                            description: >-
                              The Secret's type, such as `kubernetes.io/tls`. A new one is `Opaque` by
                              default. Another type replaces the Secret.
                            maxLength: 253
                            type: string
                        required:
                        - name
                        type: object
                    type: object
                type: object
            required:
            - template
            type: object
          status:
            default:
              observedGeneration: -1
            description: "What the controller last saw. It is only a view: changing or removing it starts no run."
            properties:
              commit:
                description: The newest commit of the branch.
                type: string
              conditions:
                description: The conditions `Ready`, `Reconciling` and `Stalled`.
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
              members:
                description: How many members there are.
                minimum: 0.0
                type: integer
              notes:
                description: "What holds nothing up, and may still be a mistake: such as a pattern that matches nothing, or a member's field that someone has edited."
                items:
                  type: string
                type: array
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              stages:
                description: The stages, in their order.
                items:
                  properties:
                    applied:
                      description: How many of them have applied `commit`, or are untouched by it.
                      minimum: 0.0
                      type: integer
                    awaitingApproval:
                      description: How many of them have a plan that waits for approval.
                      minimum: 0.0
                      type: integer
                    commit:
                      description: The commit that has reached it.
                      type: string
                    members:
                      description: How many members it has.
                      minimum: 0.0
                      type: integer
                    message:
                      description: The same as a sentence, with what to do.
                      type: string
                    name:
                      description: The stage's name.
                      type: string
                    nextCommit:
                      description: A later commit that has passed the stages before it, and waits.
                      type: string
                    reason:
                      description: "`Applied`, or what it waits for, as one of the reasons of `Ready`."
                      type: string
                  required:
                  - applied
                  - members
                  - message
                  - name
                  - reason
                  type: object
                type: array
            type: object
        required:
        - spec
        title: ConfigurationSet
        type: object
        x-kubernetes-validations:
        - message: a ConfigurationSet's name must have at most 63 characters, and no dot
          rule: >-
            self.metadata.name.size() <= 63 &&
            self.metadata.name.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      status: {}
