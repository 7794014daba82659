{{- include "terraform-controller.check" . -}}
{{- $cache := include "terraform-controller.cache" . | fromJson }}
{{- $webhook := dig "webhook" "secretName" "" (.Values.git | default dict) }}
{{- $user := get (include "terraform-controller.ids" . | fromJson) "runAsUser" | default 65532 | int64 }}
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
        {{- if ne $user 65532 }}
        terraform.core.oam.dev/passwd: "controller:x:{{ $user }}:0::/tmp:/bin/sh"
        {{- end }}
        {{- with .Values.controller.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: tf-controller-service-account
      # So that the pod's first process reaps what is left of a git that was stopped.
      shareProcessNamespace: true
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
            {{- /* With --reuse-values, the values of an earlier chart have none of these. */}}
            - --run-history-limit={{ .Values.runHistoryLimit | default 10 }}
            - --state-mib-per-namespace={{ .Values.backend.maxMiBPerNamespace | default 256 | int }}
            - --reviewer-roles={{ .Values.rbac.reviewerRoles | default false }}
            - --engine-downloads={{ dig "enabled" true (.Values.engineDownloads | default dict) }}
            {{- range $engine, $url := dig "mirrors" dict (.Values.engineDownloads | default dict) }}
            {{- if $url }}
            - {{ printf "--%s-mirror=%s" $engine $url | quote }}
            {{- end }}
            {{- end }}
            {{- with dig "allowedHosts" list (.Values.notifications | default dict) }}
            - {{ printf "--notification-hosts=%s" (join "," .) | quote }}
            {{- end }}
            {{- with dig "allowedHosts" list (.Values.git | default dict) }}
            - {{ printf "--git-hosts=%s" (join "," .) | quote }}
            {{- end }}
            {{- if dig "enabled" false (.Values.flux | default dict) }}
            - {{ printf "--flux-hosts=%s" (join "," (required "flux.enabled needs flux.artifactHosts." .Values.flux.artifactHosts)) | quote }}
            {{- end }}
            {{- if dig "enabled" false (.Values.console | default dict) }}
            - {{ printf "--console-url=%s" .Values.console.url | quote }}
            {{- end }}
            {{- with $cache }}
            - --provider-cache-url=https://{{ .host }}/
            - {{ printf "--provider-cache-registries=%s" (join "," .registries) | quote }}
            {{- end }}
            - --timeout={{ .Values.runner.timeout }}
            - --max-timeout={{ .Values.runner.maxTimeout | default "12h" }}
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
            - --on-unrecorded-resources={{ .Values.onUnrecordedResources | default "Wait" }}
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
            {{- with .Values.proxy.https }}
            - name: OUTBOUND_PROXY
              value: {{ quote . }}
            - name: OUTBOUND_NO_PROXY
              value: {{ quote $.Values.proxy.noProxy }}
            {{- end }}
            {{- with .Values.engines }}
            - name: ENGINES
              value: {{ toJson . | quote }}
            {{- end }}
            {{- with $cache }}
            - name: PROVIDER_CACHE_AUTHORITY
              valueFrom:
                secretKeyRef: {name: {{ .secret | quote }}, key: ca.crt}
            {{- end }}
            {{- with $webhook }}
            - name: WEBHOOK_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: token}
            {{- end }}
            - name: RUST_LOG
              value: warn,kube_client=off,kube_runtime=off,terraform_controller={{ .Values.controller.logLevel }}
          ports:
            - name: metrics
              containerPort: 38080
            - name: health
              containerPort: 38081
            {{- if $webhook }}
            - name: webhook
              containerPort: 38082
            {{- end }}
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
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
            {{- if ne $user 65532 }}
            # ssh refuses to run as a user that the image does not know.
            - {name: user, mountPath: /etc/passwd, subPath: passwd, readOnly: true}
            {{- end }}
      volumes:
        # For polling git.
        - name: scratch
          emptyDir: {}
        {{- if ne $user 65532 }}
        - name: user
          downwardAPI:
            items:
              - path: passwd
                fieldRef: {fieldPath: "metadata.annotations['terraform.core.oam.dev/passwd']"}
        {{- end }}
