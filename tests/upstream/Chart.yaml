apiVersion: v2
name: terraform-controller
description: >-
  Stands in for a release of kubevela/terraform-controller: its object names, selector, values and
  schemas, around a pod that does nothing. The scenarios make what that controller would.
version: 0.0.1
