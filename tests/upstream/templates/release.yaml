apiVersion: apps/v1
kind: Deployment
metadata:
  name: terraform-controller
  labels: {app: terraform-controller}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels: {app: terraform-controller}
  template:
    metadata:
      labels: {app: terraform-controller}
    spec:
      serviceAccountName: tf-controller-service-account
      # It ignores the signal, and so lingers for this long.
      terminationGracePeriodSeconds: 5
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: terraform-controller
          image: testbed.local/pause:1
          env:
            - {name: TERRAFORM_BACKEND_NAMESPACE, value: {{ .Values.backend.namespace }} }
            - {name: GITHUB_BLOCKED, value: {{ .Values.githubBlocked }} }
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tf-controller-service-account
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tf-controller-clusterrole
rules:
  - apiGroups: ["", batch, terraform.core.oam.dev]
    resources: [configmaps, secrets, jobs, configurations, providers]
    verbs: [get, list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tf-controller-clusterrolebinding
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tf-controller-clusterrole}
subjects:
  - {kind: ServiceAccount, name: tf-controller-service-account, namespace: {{ .Release.Namespace }} }
