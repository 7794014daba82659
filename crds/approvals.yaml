---
# Generated from src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    terraform.core.oam.dev/controller-version: "0.3.0"
  name: approvals.terraform.core.oam.dev
spec:
  group: terraform.core.oam.dev
  names:
    kind: Approval
    plural: approvals
    singular: approval
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.configuration
      name: Configuration
      type: string
    - jsonPath: .spec.plan
      name: Plan
      type: string
    - jsonPath: .spec.approver
      name: Approver
      type: string
    - jsonPath: .spec.reject
      name: Reject
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          One person's answer to a plan that waits. The controller copies it into the run
          history and removes it once it is spent, or after an hour if its plan is not the
          one that waits.
        properties:
          spec:
            description: Who says what about which plan. It cannot be changed.
            properties:
              approver:
                description: Your user name, as `kubectl auth whoami` shows it.
                maxLength: 512
                minLength: 1
                type: string
              comment:
                description: Why. It goes into the run history.
                maxLength: 1000
                type: string
              configuration:
                description: The name of a Configuration in this namespace.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              emergency:
                description: >-
                  Let this plan be applied outside its windows, and during a freeze. That needs
                  the verb `override`.
                type: boolean
              groups:
                description: Those of your groups that you answer for.
                items:
                  maxLength: 256
                  type: string
                maxItems: 200
                type: array
              plan:
                description: The plan's id, from the Configuration's `status.plan.id`.
                maxLength: 64
                minLength: 1
                type: string
              reject:
                description: Turn the plan down instead.
                type: boolean
            required:
            - approver
            - configuration
            - plan
            type: object
            x-kubernetes-validations:
            - message: an Approval cannot be changed
              rule: self == oldSelf
        required:
        - spec
        title: Approval
        type: object
    served: true
    storage: true
