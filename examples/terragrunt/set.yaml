# Runs a repository that is laid out as this directory is. The chart's git.allowedHosts must list github.com.
apiVersion: terraform.core.oam.dev/v1beta2
kind: ConfigurationSet
metadata:
  name: live
  namespace: infra
spec:
  template:
    spec:
      remote: https://github.com/shop/live.git
      engine: opentofu
      providerRef: {name: aws, namespace: infra}
