rbac:
  reviewerRoles: true
notifications:
  allowedHosts: [hooks.slack.com]
