//! Does by hand what kubevela/terraform-controller does. That controller's Jobs run an old Terraform, which
//! stores the state through its own backend.

use super::cluster::{self, CHART, run, setting, try_run};
use super::*;

pub const ACCOUNT: &str = "tf-executor-service-account";

pub struct Upstream {
    /// The namespace in which all Jobs run, if there is one.
    pub central: Option<String>,
    pub states: String,
}

/// What kubevela/terraform-controller has created for one Configuration.
pub struct Made {
    pub namespace: String,
    pub stem: String,
    pub state: String,
}

impl Upstream {
    /// Replaces our release and CRDs with those of kubevela/terraform-controller. `values` is a values file.
    pub async fn install(s: &Scenario, values: &Value) -> Self {
        s.uninstall_with_crds().await;
        let install = format!("helm install terraform-controller tests/upstream -n {HOME} --wait -f -");
        try_run(&install, &values.to_string()).await.unwrap();
        let central = values["controllerNamespace"].as_str().map(str::to_owned);
        Self { central, states: values["backend"]["namespace"].text().into() }
    }

    /// Upgrades as the manual describes. Returns the chart's notes.
    pub async fn upgrade(&self, more: &str) -> String {
        let values = cluster::values("");
        run(&format!("helm upgrade terraform-controller {CHART} -n {HOME} --reset-then-reuse-values --wait {values} {more}")).await
    }

    /// Creates the Configuration, and starts its Job.
    pub async fn start(&self, s: &Scenario, name: &str, spec: Value) -> Made {
        let mut manifest = s.manifest(name, json!({}));
        json_patch::merge(
            &mut manifest,
            &json!({"metadata": {"finalizers": ["configuration.finalizers.terraform-controller"]}, "spec": spec}),
        );
        manifest["spec"]["JobEnv"] = Value::Null;
        let object = s.api(CONFIGURATIONS).create(manifest).await;
        let (namespace, stem) = match &self.central {
            Some(central) => (central.as_str(), object["metadata"]["uid"].text()),
            None => (s.namespace.as_str(), name),
        };
        self.let_jobs_in(namespace).await;

        let module = format!(
            "{}\n\nterraform {{\n  backend \"kubernetes\" {{\n    secret_suffix     = {stem:?}\n    in_cluster_config = true\n    namespace         = {:?}\n  }}\n}}\n",
            spec["hcl"].text(),
            self.states
        );
        let metadata = |name: String| json!({"namespace": namespace, "name": name});
        let data = json!({"main.tf": module, "kubeconfig": ""});
        s.api_in(CONFIG_MAPS, namespace)
            .create(json!({"metadata": metadata(format!("tf-{stem}")), "data": data}))
            .await;
        let variables = object["spec"]["variable"].as_object().unwrap().iter();
        let variables: serde_json::Map<_, _> =
            variables.map(|(name, value)| (format!("TF_VAR_{name}"), value.clone())).collect();
        let secret = format!("variable-{stem}");
        s.api_in(SECRETS, namespace)
            .create(json!({"metadata": metadata(secret.clone()), "stringData": variables}))
            .await;

        let env: Vec<_> = variables
            .keys()
            .map(|key| json!({"name": key, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}))
            .collect();
        let container = |name: &str, script: &str| {
            json!({
                "name": name, "image": setting("TEST_IMAGE") + "-old", "env": env, "workingDir": "/tmp",
                "command": ["bash", "-c", format!("export CHECKPOINT_DISABLE=1; {script}")],
                "volumeMounts": [{"name": "input", "mountPath": "/input"}, {"name": "work", "mountPath": "/tmp"}],
                "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
            })
        };
        let pod = json!({
            "initContainers": [container("terraform-init", "cp /input/main.tf . && exec terraform init")],
            "containers": [container("terraform-executor", "exec terraform apply -lock=false -auto-approve")],
            "restartPolicy": "OnFailure", "serviceAccountName": ACCOUNT,
            "volumes": [{"name": "input", "configMap": {"name": format!("tf-{stem}")}}, {"name": "work", "emptyDir": {}}],
            "securityContext": {"runAsNonRoot": true, "runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}},
        });
        let job = json!({"metadata": metadata(format!("{stem}-apply")), "spec": {"backoffLimit": i32::MAX, "template": {"spec": pod}}});
        s.api_in(JOBS, namespace).create(job).await;
        Made { namespace: namespace.into(), stem: stem.into(), state: format!("tfstate-default-{stem}") }
    }

    /// Waits for the Job, shows the Configuration as available, and returns its output `id`.
    pub async fn finish(&self, s: &Scenario, name: &str, made: &Made) -> String {
        s.api_in(JOBS, &made.namespace)
            .until(&format!("{}-apply", made.stem), "done", |job| job["status"]["succeeded"] == 1)
            .await;
        let id =
            unpack(&s.api_in(SECRETS, &self.states).get(&made.state).await)["outputs"]["id"]["value"].clone();
        let status = json!({"observedGeneration": 1, "apply": {"state": "Available", "outputs": {"id": {"value": id}}}});
        s.api(CONFIGURATIONS).patch(&format!("{name}/status"), json!({"status": status})).await;
        id.text().into()
    }

    async fn let_jobs_in(&self, namespace: &str) {
        let role = format!("{namespace}-tf-executor-clusterrole");
        let rule = json!({"apiGroups": ["", "coordination.k8s.io"], "resources": ["secrets", "leases"], "verbs": ["get", "list", "create", "update", "delete"]});
        let account = json!({"kind": "ServiceAccount", "name": ACCOUNT, "namespace": namespace});
        let rbac = "rbac.authorization.k8s.io/v1";
        let items = json!([
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": namespace, "name": ACCOUNT}},
            {"apiVersion": rbac, "kind": "ClusterRole", "metadata": {"name": role}, "rules": [rule]},
            {"apiVersion": rbac, "kind": "ClusterRoleBinding", "metadata": {"name": format!("{role}-binding")},
             "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role}, "subjects": [account]},
        ]);
        cluster::apply(&json!({"apiVersion": "v1", "kind": "List", "items": items})).await;
    }
}

impl Made {
    /// The Job, the ConfigMap and the Secret. An object that is gone is null.
    pub async fn helpers(&self, s: &Scenario) -> Vec<Value> {
        let stem = &self.stem;
        let mut found = Vec::new();
        for (kind, name) in [
            (JOBS, format!("{stem}-apply")),
            (CONFIG_MAPS, format!("tf-{stem}")),
            (SECRETS, format!("variable-{stem}")),
        ] {
            found.push(s.api_in(kind, &self.namespace).get(&name).await);
        }
        found
    }
}
