//! One scenario's namespace, and the steps that most scenarios take.

use std::any::Any;

use kube::Client;
use tokio::sync::RwLock;

use super::api::{EVENTS, Kind, NAMESPACES, Objects};
use super::cloud::Cloud;
use super::witness::Witness;
use super::*;

/// Whether the chart is installed as usual. A scenario that changes the installation has the cluster alone.
static IS_INSTALLED: RwLock<bool> = RwLock::const_new(false);

pub struct Scenario {
    pub namespace: String,
    pub cloud: Cloud,
    pub client: Client,
    pub witness: Witness,
    pub audit: cluster::Audit,
    pub began: jiff::Timestamp,
    _turn: Box<dyn Any>,
}

impl Scenario {
    pub async fn new(namespace: &str) -> Self {
        loop {
            let is_installed = IS_INSTALLED.read().await;
            if *is_installed {
                return Self::start(namespace, Box::new(is_installed)).await;
            }
            drop(is_installed);
            let mut is_installed = IS_INSTALLED.write().await;
            if !*is_installed {
                install("").await;
                *is_installed = true;
            }
        }
    }

    pub async fn alone(namespace: &str) -> Self {
        Self::alone_with(namespace, "").await
    }

    /// `values` are arguments for Helm.
    pub async fn alone_with(namespace: &str, values: &str) -> Self {
        let mut is_installed = IS_INSTALLED.write().await;
        *is_installed = false;
        install(values).await;
        Self::start(namespace, Box::new(is_installed)).await
    }

    pub async fn alone_with_values(namespace: &str, values: &Value) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, values.to_string()).unwrap();
        Self::alone_with(namespace, &format!("-f {}", file.path().display())).await
    }

    /// A second namespace within this scenario's turn.
    pub async fn beside(&self, namespace: &str) -> Self {
        Self::start(namespace, Box::new(())).await
    }

    async fn start(namespace: &str, turn: Box<dyn Any>) -> Self {
        let client = Client::try_default().await.unwrap();
        Objects::new(&client, NAMESPACES, "").create(restricted(namespace)).await;
        let witness = Witness::start(&client, namespace);
        Self {
            namespace: namespace.into(),
            cloud: Cloud::start().await,
            client,
            witness,
            audit: cluster::Audit::from_now(),
            began: jiff::Timestamp::now(),
            _turn: turn,
        }
    }

    /// Returns once no controller runs.
    pub async fn uninstall(&self) {
        cluster::run(&format!("helm uninstall terraform-controller -n {HOME}")).await;
        let pods = self.api_in(PODS, HOME);
        let is_gone = async || pods.labelled("app=terraform-controller").await.is_empty();
        until_true("the controller to be gone", is_gone).await;
    }

    pub async fn uninstall_with_crds(&self) {
        self.uninstall().await;
        // What a failed scenario has left must not fail this one too.
        for left in self.api_in(CONFIGURATIONS, "").list().await {
            let objects = self.api_in(CONFIGURATIONS, left["metadata"]["namespace"].text());
            objects.patch(left.name(), json!({"metadata": {"finalizers": null}})).await;
        }
        cluster::kubectl("delete -f crds --ignore-not-found --timeout=1m").await;
    }

    pub fn api(&self, kind: Kind) -> Objects {
        self.api_in(kind, &self.namespace)
    }

    pub fn api_in(&self, kind: Kind, namespace: &str) -> Objects {
        Objects::new(&self.client, kind, namespace)
    }

    /// The controller's requests, during this scenario, that mention its namespace.
    pub fn requests(&self) -> Vec<Value> {
        self.audit.about(&self.namespace)
    }

    /// A Configuration with canaries in its spec. No Provider is needed unless `spec` names one.
    pub fn manifest(&self, name: &str, mut spec: Value) -> Value {
        if spec["providerRef"].is_null() {
            spec["inlineCredentials"] = json!(true);
        }
        if let Some(hcl) = spec["hcl"].as_str() {
            spec["hcl"] = json!(format!("{hcl}\n# canary-in-hcl\n"));
        }
        spec["variable"]["undeclared"] = json!("canary-in-variable");
        spec["JobEnv"]["PLANTED_TOKEN"] = json!("canary-in-credentials");
        spec["JobEnv"]["PLANTED_URL"] = json!("https://git:canary-in-url@example.invalid/repository");
        // These variables only make the engine start faster.
        for (name, value) in [("GOGC", "400"), ("GOMAXPROCS", "1"), ("TF_DISABLE_PLUGIN_TLS", "1")] {
            spec["JobEnv"][name] = json!(value);
        }
        let metadata = json!({"namespace": self.namespace, "name": name});
        json!({"apiVersion": "terraform.core.oam.dev/v1beta2", "kind": "Configuration", "metadata": metadata, "spec": spec})
    }

    pub async fn create(&self, name: &str, spec: Value) {
        self.api(CONFIGURATIONS).create(self.manifest(name, spec)).await;
    }

    pub async fn create_ready(&self, name: &str, spec: Value) -> Value {
        self.create(name, spec).await;
        self.ready(name).await
    }

    pub async fn edit(&self, name: &str, spec: Value) {
        self.api(CONFIGURATIONS).patch(name, json!({"spec": spec})).await;
    }

    pub async fn annotate(&self, name: &str, key: &str, value: &str) {
        let annotations = json!({format!("terraform.core.oam.dev/{key}"): value});
        self.api(CONFIGURATIONS).patch(name, json!({"metadata": {"annotations": annotations}})).await;
    }

    /// Waits for a plan that is not approved yet, approves the plan, and returns the object as it was before.
    pub async fn approve(&self, name: &str) -> Value {
        let waiting = self.awaiting_approval(name).await;
        self.annotate(name, "approve", waiting.plan()["id"].text()).await;
        waiting
    }

    pub async fn awaiting_approval(&self, name: &str) -> Value {
        let is_new = |config: &Value| {
            config.plan()["id"] != config["metadata"]["annotations"]["terraform.core.oam.dev/approve"]
        };
        self.until(name, "awaiting approval", |config| {
            config.reason() == "AwaitingApproval" && is_new(config)
        })
        .await
    }

    /// Requests a run, and returns once the controller has handled the request.
    pub async fn reconcile(&self, name: &str) {
        let request = jiff::Timestamp::now().to_string();
        self.annotate(name, "reconcile", &request).await;
        self.until(name, "run again", |config| config["status"]["lastHandledReconcile"] == request).await;
    }

    pub async fn delete(&self, name: &str) {
        self.api(CONFIGURATIONS).delete(name).await;
    }

    pub async fn gone(&self, name: &str) {
        self.api(CONFIGURATIONS).until_gone(name).await;
    }

    pub async fn delete_and_wait(&self, name: &str) {
        self.delete(name).await;
        self.gone(name).await;
    }

    /// Waits for a status that describes the current generation.
    pub async fn until(&self, name: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let is_current = |config: &Value| {
            !config.is_null() && config["status"]["observedGeneration"] == config["metadata"]["generation"]
        };
        self.api(CONFIGURATIONS).until(name, what, |config| is_current(config) && holds(config)).await
    }

    pub async fn reason(&self, name: &str, reason: &str) -> Value {
        self.until(name, reason, |config| config.reason() == reason).await
    }

    /// Waits for a reason with `words` in its message.
    pub async fn says(&self, name: &str, reason: &str, words: &str) -> Value {
        self.until(name, &format!("{reason}: {words}"), |config| {
            config.reason() == reason && config.message().contains(words)
        })
        .await
    }

    /// Waits for a reason of `Drifted`.
    pub async fn drift(&self, name: &str, reason: &str) -> Value {
        self.until(name, reason, |config| config.condition("Drifted")["reason"] == reason).await
    }

    /// Waits until the Configuration is ready with this output.
    pub async fn shows(&self, name: &str, output: &str, value: &str) -> Value {
        self.until(name, &format!("{output} = {value}"), |config| {
            config.reason() == "Applied" && config.output(output) == value
        })
        .await
    }

    pub async fn ready(&self, name: &str) -> Value {
        self.reason(name, "Applied").await
    }

    /// Returns once the controller has completed a reconcile that began after this call. Use this to check that
    /// a change starts no run. The first reconcile to write status may have begun before the call.
    pub async fn after_a_reconcile(&self, name: &str) -> Value {
        let mut object = Value::Null;
        for _ in 0..2 {
            self.api(CONFIGURATIONS).patch(&format!("{name}/status"), json!({"status": null})).await;
            object = self.until(name, "looked at again", |_| true).await;
        }
        object
    }

    /// Returns the checkpoint, once the controller has recorded that the current object needs no work.
    pub async fn at_rest(&self, name: &str) -> Value {
        until("a checkpoint", async || {
            let version = format!(
                ",{}]",
                self.api(CONFIGURATIONS).get(name).await["metadata"]["resourceVersion"].text()
            );
            let ledgers = self
                .secrets_named(&format!("tf-ledger-{}-{}-", self.namespace, name.replace('.', "-")))
                .await;
            let mut checkpoints = ledgers
                .iter()
                .map(|ledger| ledger["metadata"]["annotations"]["terraform.core.oam.dev/at-rest"].text());
            let current =
                checkpoints.find(|checkpoint| checkpoint.contains(&version)).ok_or("there is none yet")?;
            Ok(serde_json::from_str(current).unwrap())
        })
        .await
    }

    pub fn reference(&self, name: &str) -> Value {
        json!({"namespace": self.namespace, "name": name})
    }

    pub async fn create_provider(&self, name: &str, cloud: &str) {
        let credentials =
            json!({"source": "Secret", "secretRef": {"namespace": self.namespace, "name": name, "key": "k"}});
        let spec = json!({"provider": cloud, "region": "north", "credentials": credentials});
        let provider = json!({"apiVersion": "terraform.core.oam.dev/v1beta1", "kind": "Provider", "metadata": {"name": name}, "spec": spec});
        self.api(PROVIDERS).create(provider).await;
    }

    pub async fn put_credentials(&self, name: &str, yaml: &str) {
        self.put("Secret", name, json!({"k": yaml})).await;
    }

    /// Creates or updates a Secret or a ConfigMap, and returns a reference to it.
    pub async fn put(&self, kind: &str, name: &str, data: Value) -> Value {
        let (objects, field) = if kind == "Secret" {
            (self.api(SECRETS), "stringData")
        } else {
            (self.api(CONFIG_MAPS), "data")
        };
        let object = json!({"metadata": self.reference(name), field: data});
        if objects.get(name).await.is_null() {
            objects.create(object).await;
        } else {
            objects.patch(name, object).await;
        }
        self.reference(name)
    }

    pub async fn report(&self, name: &str, key: &str) -> String {
        self.api(SECRETS).get(&format!("{name}-tf-report")).await.data(key)
    }

    pub async fn events(&self, type_: &str) -> Vec<Value> {
        let events = self.api(EVENTS).list().await.into_iter();
        events
            .filter(|event| event["source"]["component"] == "terraform-controller" && event["type"] == type_)
            .collect()
    }

    pub async fn event(&self, type_: &str, reason: &str) -> String {
        until(&format!("the Event {reason}"), async || {
            let found = self.events(type_).await.into_iter().rfind(|event| event["reason"] == reason);
            found.map(|event| event["message"].text().to_owned()).ok_or_else(String::new)
        })
        .await
    }

    pub async fn running_pod(&self) -> Value {
        until("a running pod", async || {
            let is_running =
                |pod: &Value| pod["status"]["containerStatuses"][0]["state"]["running"].is_object();
            self.api(PODS).list().await.into_iter().find(is_running).ok_or_else(String::new)
        })
        .await
    }

    /// The Secrets beside a Configuration's state, and the state's name.
    pub fn state_of(&self, configuration: &Value) -> (Objects, String) {
        let backend = &configuration["status"]["backend"];
        (self.api_in(SECRETS, backend["namespace"].text()), backend["secretName"].text().to_owned())
    }

    /// The stored state, if the state is not split across Secrets.
    pub async fn state(&self, name: &str) -> Value {
        let (secrets, name) = self.state_of(&self.api(CONFIGURATIONS).get(name).await);
        super::unpack(&secrets.get(&name).await)
    }

    /// The metadata of the objects of a kind, in any namespace, that were made for this namespace's Configurations.
    pub async fn made_metadata(&self, kind: Kind) -> Vec<Value> {
        let objects = self
            .api_in(kind, "")
            .labelled_metadata("terraform.core.oam.dev/configuration-id")
            .await
            .into_iter();
        let prefix = format!("{}/", self.namespace);
        objects
            .filter(|object| {
                object["metadata"]["annotations"]["terraform.core.oam.dev/configuration"]
                    .text()
                    .starts_with(&prefix)
            })
            .collect()
    }

    /// The full objects that `made_metadata` lists.
    pub async fn made(&self, kind: Kind) -> Vec<Value> {
        let mut objects = Vec::new();
        for object in self.made_metadata(kind).await {
            objects.push(self.api_in(kind, object["metadata"]["namespace"].text()).get(object.name()).await);
        }
        objects.into_iter().filter(|object| !object.is_null()).collect()
    }

    pub async fn secrets_named(&self, prefix: &str) -> Vec<Value> {
        self.made(SECRETS).await.into_iter().filter(|secret| secret.name().starts_with(prefix)).collect()
    }

    /// A run's own objects are deleted shortly after the run ends.
    pub async fn until_runners_are_gone(&self) {
        let is_of_a_run =
            |secret: &Value| ["tf-record-", "tf-inputs-"].iter().any(|kind| secret.name().starts_with(kind));
        until_true("the runners to go", async || !self.made_metadata(SECRETS).await.iter().any(is_of_a_run))
            .await;
    }
}

fn restricted(namespace: &str) -> Value {
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": labels}})
}

async fn install(values: &str) {
    cluster::setting("CLUSTER_DIR");
    let namespaces = Objects::new(&Client::try_default().await.unwrap(), NAMESPACES, "");
    if namespaces.get(HOME).await.is_null() {
        namespaces.create(restricted(HOME)).await;
    }
    cluster::helm_install(&format!("--wait {values}")).await;
}
