apiVersion: v2
name: terraform-controller
description: Turns Configuration resources into infrastructure by running Terraform or OpenTofu in Jobs
type: application
version: 0.2.0
appVersion: "0.2.0"
# From 1.33 a namespace's pods are deleted before its ServiceAccounts, so a run can still save its state.
kubeVersion: ">=1.33.0-0"
keywords: [terraform, opentofu, infrastructure]
annotations:
  licenses: Apache-2.0
