# Every root module of a repository, rolled out from dev to prod. The chart's git.allowedHosts must list github.com.
apiVersion: terraform.core.oam.dev/v1beta2
kind: ConfigurationSet
metadata:
  name: platform
  namespace: infra
spec:
  include: ["envs/**"]
  template:
    spec:
      remote: https://github.com/shop/platform.git
      gitCredentialsSecretReference: {name: git}
      providerRef: {name: dev, namespace: infra}
      backend: {fromModule: true}
      variable:
        environment: $(path[1])
      git:
        pullRequests:
          forge: github
          secretRef: {name: forge}
          providerRef: {name: dev-read-only, namespace: infra}
  overrides:
    - match: ["envs/*/app"]
      spec:
        dependsOn: [{name: $(member ../network)}]
    - match: ["envs/prod/**"]
      spec:
        providerRef: {name: prod, namespace: infra}
        requireApproval: Always
        git:
          pullRequests:
            forge: github
            secretRef: {name: forge}
            providerRef: {name: prod-read-only, namespace: infra}
  stages:
    - {name: dev, match: ["envs/dev/**"]}
    - {name: prod, match: ["envs/prod/**"], delay: 1h}
