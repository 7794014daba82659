groups:
  - name: terraform-controller
    rules:
      - alert: TerraformControllerHasNoLeader
        expr: absent(terraform_controller_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No replica of terraform-controller leads, so nothing is applied."
      - alert: TerraformStateInDanger
        expr: sum by (reason) (terraform_controller_configurations{reason=~"StateMissing|StateConflict|StateNotSaved"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} Configurations are {{ $labels.reason }}. See kubectl tf status -A."
      - alert: TerraformConfigurationsFailing
        expr: sum by (attention) (terraform_controller_configurations_needing_attention{attention=~"Failed|Stalled|MissingReference"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} Configurations are {{ $labels.attention }}. See kubectl tf status -A --needs-attention."
      - alert: TerraformRolloutStopped
        expr: sum by (reason) (terraform_controller_configuration_sets{reason=~"InvalidSpec|TooManyMembers|NoModules|ListingFailed|MemberBlocked"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} ConfigurationSets are {{ $labels.reason }}. See kubectl get configurationsets -A -o wide."
      - alert: TerraformDrift
        expr: sum(terraform_controller_drifted_configurations) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} Configurations differ from their modules."
      - alert: TerraformApprovalsWaiting
        expr: sum(terraform_controller_waiting_approvals) > 0
        for: 4h
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} plans wait for approval."
      - alert: TerraformQueueBackedUp
        expr: sum(terraform_controller_queue_depth) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Runs have been waiting for half an hour. Consider raising queue.maxRuns."
      - alert: TerraformNotificationsFailing
        expr: sum(terraform_controller_failing_notifiers) > 0 or sum(increase(terraform_controller_notifications_total{result="dropped"}[30m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Notifications are held up or dropped. See kubectl get notifiers -A -o wide."
      - alert: TerraformGitPollsFailing
        expr: sum(increase(terraform_controller_git_polls_total{result="failed"}[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A repository cannot be polled, so its new commits start no run. See the condition Polled."
      - alert: TerraformForgeRequestsFailing
        expr: sum(increase(terraform_controller_forge_requests_total{result="failed"}[10m])) > 5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A forge refuses requests, so pull requests get no plans. See the condition PullRequests."
      - alert: TerraformPolicyInvalid
        expr: sum(terraform_controller_invalid_policies) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A ConfigurationPolicy is not valid, so what it selects cannot run. See kubectl get configurationpolicies -o wide."
      - alert: TerraformControllerAPIErrors
        expr: sum by (kind) (rate(terraform_controller_api_errors_total[10m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "The controller keeps getting errors from the API server. See its log."
