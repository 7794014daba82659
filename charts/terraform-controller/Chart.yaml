apiVersion: v2
name: terraform-controller
description: Turns Configuration resources into infrastructure by running Terraform or OpenTofu in Jobs
type: application
version: 0.1.0
appVersion: "0.1.0"
# ValidatingAdmissionPolicy is generally available from 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [terraform, opentofu, infrastructure]
annotations:
  licenses: Apache-2.0
