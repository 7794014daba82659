apiVersion: v2
name: terraform-controller
description: Turns Configuration resources into infrastructure by running Terraform or OpenTofu in Jobs
type: application
version: 0.3.0
appVersion: "0.3.0"
# Admission policies are stable from 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [terraform, opentofu, infrastructure]
annotations:
  licenses: Apache-2.0
