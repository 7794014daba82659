# A module from an OCI registry, which takes an output from another namespace.
apiVersion: terraform.core.oam.dev/v1beta2
kind: Configuration
metadata:
  name: inventory-db
  namespace: shop
spec:
  source:
    oci:
      url: oci://registry.example.com/modules/database
      tag: v1.4.0
      secretRef: {name: registry}
  variablesFrom:
    - name: vpc_id
      outputRef: {namespace: platform, name: network, output: vpc_id}
  writeConnectionSecretToRef:
    namespace: shop
    name: inventory-db
    type: kubernetes.io/basic-auth
    keys:
      - {output: admin_name, key: username}
      - {output: admin_password, key: password}
