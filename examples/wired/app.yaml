# Takes a password from `database`. It stays sensitive, and so does the output made from it.
apiVersion: terraform.core.oam.dev/v1beta2
kind: Configuration
metadata:
  name: app
spec:
  inlineCredentials: true
  variablesFrom:
    - name: host
      outputRef: {name: database, output: host}
    - name: password
      outputRef: {name: database, output: password}
  hcl: |
    variable "host" {}
    variable "password" {}

    resource "terraform_data" "endpoint" {
      input = "${var.host}:5432"
    }

    output "endpoint" {
      value = terraform_data.endpoint.output
    }

    output "url" {
      value = "postgres://admin:${var.password}@${terraform_data.endpoint.output}"
    }
