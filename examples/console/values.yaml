# The chart's values for a console behind an Ingress. docs/guides/console.md has the steps.
console:
  enabled: true
  url: https://terraform.example.com
  oidc:
    issuer: https://id.example.com
    clientID: terraform-console
    secretName: console
    groups: [platform, shop, dba]
  namespaces: [shop]
  ingress:
    enabled: true
    className: nginx
    tlsSecret: console-tls
rbac:
  reviewerRoles: true
