replicaCount: 1
image: {repository: oamdev/terraform-controller, tag: latest, pullPolicy: Always}
gitImage: alpine/git:latest
busyboxImage: busybox:latest
terraformImage: oamdev/docker-terraform:1.1.5
controllerNamespace: ""
githubBlocked: "'false'"
jobNodeSelector: ""
jobBackoffLimit: ""
backend: {namespace: vela-system}
resources:
  limits: {cpu: 500m, memory: 500Mi}
  requests: {cpu: 250m, memory: 250Mi}
featureGates: {AllowDeleteProvisioningResource: true}
