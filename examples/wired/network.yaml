# First of three. Apply or delete the whole folder: the order comes from the references.
apiVersion: v1
kind: ConfigMap
metadata:
  name: network-settings
data:
  cidr: 10.20.0.0/16
---
apiVersion: terraform.core.oam.dev/v1beta2
kind: Configuration
metadata:
  name: network
spec:
  inlineCredentials: true
  variablesFrom:
    - configMapRef: {name: network-settings}
  hcl: |
    variable "cidr" {
      type = string
    }

    resource "terraform_data" "subnet" {
      for_each = { public = 0, private = 1 }
      input    = cidrsubnet(var.cidr, 8, each.value)
    }

    output "subnets" {
      value = { for name, subnet in terraform_data.subnet : name => subnet.output }
    }
