# OpenTofu, with typed variables and an output that is not a string.
apiVersion: terraform.core.oam.dev/v1beta2
kind: Configuration
metadata:
  name: subnets
spec:
  engine: opentofu
  inlineCredentials: true
  hcl: |
    variable "network" {
      type = object({ cidr = string, zones = list(string) })
    }

    resource "terraform_data" "subnet" {
      for_each = { for index, zone in var.network.zones : zone => index }
      input    = cidrsubnet(var.network.cidr, 8, each.value)
    }

    output "subnets" {
      value = { for zone, subnet in terraform_data.subnet : zone => subnet.output }
    }
  variable:
    network:
      cidr: 172.16.0.0/16
      zones: [a, b]
