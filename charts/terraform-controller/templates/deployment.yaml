{{- include "terraform-controller.check" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: terraform-controller
  namespace: {{ .Release.Namespace }}
  labels: {{- include "terraform-controller.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  strategy:
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
  selector:
    matchLabels:
      app: terraform-controller
  template:
    metadata:
      labels:
        app: terraform-controller
        # Tells these pods from those of kubevela/terraform-controller.
        terraform.core.oam.dev/controller: "true"
        {{- include "terraform-controller.labels" . | nindent 8 }}
        {{- with .Values.controller.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        checksum/backend: {{ sha256sum .Values.backend.default | trunc 12 | quote }}
        {{- with .Values.controller.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: tf-controller-service-account
      securityContext:
        runAsNonRoot: true
        {{- range $name, $id := include "terraform-controller.ids" . | fromJson }}
        {{ $name }}: {{ int64 $id }}
        {{- end }}
        seccompProfile:
          type: RuntimeDefault
      {{- range $key := list "priorityClassName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values.controller $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
        - name: terraform-controller
          image: {{ include "terraform-controller.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --enable-leader-election
            - --engine={{ .Values.engine }}
            - --image-pull-policy={{ .Values.image.pullPolicy }}
            - --manage-crds={{ .Values.crds.manage }}
            - --history-limit={{ .Values.backend.historyLimit }}
            - --timeout={{ .Values.runner.timeout }}
            - --grace-period={{ .Values.runner.gracePeriod }}
            - --start-timeout={{ .Values.runner.startTimeout }}
            - --job-ttl={{ .Values.runner.jobTTL }}
            - --retry-initial={{ .Values.retry.initial }}
            - --retry-max={{ .Values.retry.max }}
            - --max-runs={{ .Values.queue.maxRuns }}
            - --max-runs-per-namespace={{ .Values.queue.maxRunsPerNamespace }}
            - --require-approval={{ .Values.requireApproval }}
            - --minimum-approval={{ .Values.minimumApproval }}
            - --check-interval={{ .Values.checkInterval }}
            - --drift={{ .Values.drift }}
            - --shared-provider-namespaces={{ join "," .Values.sharedProviderNamespaces }}
            - --log-format={{ .Values.controller.logFormat }}
            {{- if .Values.caBundle }}
            - --ca-bundle-config-map=terraform-controller-ca-bundle
            {{- end }}
            {{- with include "terraform-controller.text" .Values.backend.namespace }}
            - --backend-namespace={{ . }}
            {{- end }}
            {{- with include "terraform-controller.text" .Values.controllerNamespace }}
            - --controller-namespace={{ . }}
            {{- end }}
          env:
            - name: POD_NAMESPACE
              value: {{ .Release.Namespace | quote }}
            - name: RUNNER_IMAGE
              value: {{ include "terraform-controller.image" . | quote }}
            - name: RUNNER_DEFAULTS
              value: {{ include "terraform-controller.runnerDefaults" . | quote }}
            {{- if or .Values.backend.default .Values.backend.defaultSecret }}
            - name: DEFAULT_BACKEND
              valueFrom:
                secretKeyRef:
                  name: {{ .Values.backend.defaultSecret | default "terraform-controller-backend" | quote }}
                  key: backend
            {{- end }}
            {{- range $name, $key := dict "TERRAFORM_IMAGE" "terraformImage" "GITHUB_BLOCKED" "githubBlocked" "JOB_BACKOFF_LIMIT" "jobBackoffLimit" "JOB_NODE_SELECTOR" "jobNodeSelector" }}
            {{- with include "terraform-controller.text" (get $.Values $key) }}
            - name: {{ $name }}
              value: {{ quote . }}
            {{- end }}
            {{- end }}
            - name: RUST_LOG
              value: warn,kube_client=off,kube_runtime=off,terraform_controller={{ .Values.controller.logLevel }}
          ports:
            - name: metrics
              containerPort: 38080
            - name: health
              containerPort: 38081
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {{- toYaml .Values.controller.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
