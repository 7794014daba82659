# A `custom` Provider turns each key of its credentials into an environment variable.
apiVersion: v1
kind: Secret
metadata:
  name: greeter-credentials
stringData:
  credentials: |
    GREETER_TOKEN: not-a-real-token
---
apiVersion: terraform.core.oam.dev/v1beta1
kind: Provider
metadata:
  name: greeter
spec:
  provider: custom
  credentials:
    source: Secret
    secretRef:
      name: greeter-credentials
      key: credentials
---
apiVersion: terraform.core.oam.dev/v1beta2
kind: Configuration
metadata:
  name: greeting
spec:
  providerRef:
    name: greeter
    namespace: default
  JobEnv:
    GREETING: Good morning
  hcl: |
    resource "null_resource" "greeting" {
      provisioner "local-exec" {
        command = "test -n \"$GREETER_TOKEN\" && test -n \"$GREETING\""
      }
    }
