apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: configurations.terraform.core.oam.dev
spec:
  group: terraform.core.oam.dev
  scope: Namespaced
  names: {kind: Configuration, plural: configurations, shortNames: [conf, terraform-conf]}
  versions:
    - name: v1beta1
      served: true
      storage: false
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                hcl: &text {type: string}
                JSON: *text
                remote: *text
                path: *text
                region: *text
                variable: &free {type: object, x-kubernetes-preserve-unknown-fields: true}
                deleteResource: &deleteResource {type: boolean, default: true}
                providerRef: &providerRef
                  type: object
                  required: [name]
                  properties: {name: *text, namespace: {type: string, default: default}}
                writeConnectionSecretToRef: &connection
                  type: object
                  required: [name]
                  properties: {name: *text, namespace: *text}
                backend:
                  type: object
                  properties: {secretSuffix: *text, inClusterConfig: &flag {type: boolean}}
                gitCredentialsSecretReference: &reference
                  type: object
                  x-kubernetes-map-type: atomic
                  properties: {name: *text, namespace: *text}
                terraformCredentialsSecretReference: *reference
                terraformRCConfigMapReference: *reference
                terraformCredentialsHelperConfigMapReference: *reference
            status:
              type: object
              properties:
                observedGeneration: &generation {type: integer, format: int64}
                apply:
                  type: object
                  properties:
                    state: *text
                    message: *text
                    outputs:
                      type: object
                      additionalProperties: {type: object, properties: {value: *text, type: *text}}
                destroy: &destroy {type: object, properties: {state: *text, message: *text}}
    - name: v1beta2
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                hcl: *text
                remote: *text
                path: *text
                gitRef: {type: object, properties: {branch: *text, tag: *text, commit: *text}}
                customRegion: *text
                variable: *free
                JobEnv: *free
                inlineCredentials: *flag
                forceDelete: *flag
                deleteResource: *deleteResource
                providerRef: *providerRef
                writeConnectionSecretToRef: *connection
                backend:
                  type: object
                  properties:
                    secretSuffix: *text
                    inClusterConfig: *flag
                    inline: *text
                    backendType: {type: string, enum: [kubernetes, s3]}
                    kubernetes:
                      type: object
                      required: [secret_suffix]
                      properties: {secret_suffix: *text, namespace: *text}
                    s3:
                      type: object
                      required: [bucket, key]
                      properties: {bucket: *text, key: *text, region: *text}
                gitCredentialsSecretReference: *reference
                terraformCredentialsSecretReference: *reference
                terraformRCConfigMapReference: *reference
                terraformCredentialsHelperConfigMapReference: *reference
            status:
              type: object
              properties:
                observedGeneration: *generation
                apply:
                  type: object
                  properties:
                    state: *text
                    message: *text
                    region: *text
                    outputs:
                      type: object
                      additionalProperties: {type: object, properties: {value: *text}}
                destroy: *destroy
