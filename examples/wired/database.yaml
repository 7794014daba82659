# Takes a map from `network`, and is checked for drift every hour.
apiVersion: terraform.core.oam.dev/v1beta2
kind: Configuration
metadata:
  name: database
spec:
  inlineCredentials: true
  checkInterval: 1h
  variablesFrom:
    - name: subnets
      outputRef: {name: network, output: subnets}
  hcl: |
    variable "subnets" {
      type = map(string)
    }

    resource "random_password" "admin" {
      length  = 24
      special = false
    }

    output "host" {
      value = cidrhost(var.subnets.private, 10)
    }

    output "password" {
      value     = random_password.admin.result
      sensitive = true
    }
