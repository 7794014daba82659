# Needs no cloud and no Provider.
apiVersion: terraform.core.oam.dev/v1beta2
kind: Configuration
metadata:
  name: hello
spec:
  inlineCredentials: true
  hcl: |
    variable "words" {
      type = number
    }

    resource "random_pet" "name" {
      length = var.words
    }

    resource "random_password" "admin" {
      length = 24
    }

    output "name" {
      value = random_pet.name.id
    }

    output "password" {
      value     = random_password.admin.result
      sensitive = true
    }
  variable:
    words: 2
  writeConnectionSecretToRef:
    name: hello-outputs
    namespace: default
