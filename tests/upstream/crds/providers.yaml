apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: providers.terraform.core.oam.dev
spec:
  group: terraform.core.oam.dev
  scope: Namespaced
  names: {kind: Provider, plural: providers}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [provider, credentials]
              properties:
                provider: &text {type: string}
                region: *text
                credentials:
                  type: object
                  required: [source]
                  properties:
                    source: {type: string, enum: [None, Secret, InjectedIdentity, Environment, Filesystem]}
                    secretRef:
                      type: object
                      required: [name, key]
                      properties: {name: *text, namespace: *text, key: *text}
            status: {type: object, properties: {state: *text, message: *text}}
