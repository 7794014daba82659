//! The real Argo CD: its repository server and application controller, as processes beside the cluster.

use tempfile::TempDir;

use super::api::{Kind, Objects};
use super::cluster::{apply, attempt, run, setting};
use super::git::Git;
use super::servers::{self, Daemon, NODE};
use super::*;

const NAMESPACE: &str = "argocd";
const APPLICATIONS: Kind = Kind("apis/argoproj.io/v1alpha1", "applications");

pub struct ArgoCd {
    pub git: Git,
    git_url: String,
    applications: Objects,
    _daemons: [Daemon; 4],
    _directory: TempDir,
}

impl ArgoCd {
    /// Starts Argo CD, with the health check set up by the manual's own command.
    pub async fn start(s: &Scenario) -> Self {
        install_settings().await;
        let manual = std::fs::read_to_string("docs/guides/gitops.md").unwrap();
        attempt("sh", &["-ec", manual.split("```sh").nth(1).unwrap().split("```").next().unwrap()], "")
            .await
            .unwrap();

        let git = Git::start().await;
        let directory = servers::directory();
        let tools = setting("CLUSTER_TOOLS") + "-argocd/bin";
        let home = directory.path().display().to_string();
        std::fs::write(format!("{home}/kubeconfig"), kubectl("config view --flatten").await).unwrap();
        kubectl(&format!(
            "--kubeconfig {home}/kubeconfig config set-context --current --namespace {NAMESPACE}"
        ))
        .await;

        let redis = Daemon::start(|port| {
            servers::command(&format!(
                "{tools}/redis-server --bind {NODE} --port {port} --dir {home} --protected-mode no"
            ))
        })
        .await;
        let program = |name: &str, arguments: String| {
            let mut command =
                servers::command(&format!("{tools}/argocd --redis {NODE}:{} {arguments}", redis.port));
            command.envs([
                ("ARGOCD_BINARY_NAME", name),
                ("ARGOCD_FAKE_IN_CLUSTER", "true"),
                ("ARGOCD_GPG_ENABLED", "false"),
                ("KUBECONFIG", &format!("{home}/kubeconfig")),
                ("PATH", &format!("{tools}:{}", setting("PATH"))),
                ("HOME", &home),
                ("TMPDIR", &home),
            ]);
            command
        };
        let repositories = Daemon::start(|port| {
            program("argocd-repo-server", format!("--disable-tls --address {NODE} --port {port}"))
        })
        .await;
        let controller = Daemon::start(|port| {
            let repositories = format!("--repo-server {NODE}:{} --repo-server-plaintext", repositories.port);
            program(
                "argocd-application-controller",
                format!("{repositories} --metrics-port {port} --persist-resource-health"),
            )
        })
        .await;
        let (git_daemon, git_url) = git.daemon().await;
        let applications = s.api_in(APPLICATIONS, NAMESPACE);
        Self {
            git,
            git_url,
            applications,
            _daemons: [controller, repositories, redis, git_daemon],
            _directory: directory,
        }
    }

    /// Creates or changes an Application that syncs and prunes automatically, from the repository of the same
    /// name.
    pub async fn application(&self, name: &str, namespace: &str, mut source: Value, options: &[&str]) {
        source["repoURL"] = json!(format!("{}/{name}", self.git_url));
        source["path"] = json!(".");
        apply(&json!({
            "apiVersion": "argoproj.io/v1alpha1", "kind": "Application",
            "metadata": {"namespace": NAMESPACE, "name": name, "finalizers": ["resources-finalizer.argocd.argoproj.io"]},
            "spec": {
                "project": "default", "source": source,
                "destination": {"server": "https://kubernetes.default.svc", "namespace": namespace},
                "syncPolicy": {"automated": {"prune": true}, "syncOptions": options},
            },
        }))
        .await;
    }

    /// Makes `manifests` the Application's only manifests, and returns the commit.
    pub async fn push(&self, name: &str, manifests: &[&Value]) -> String {
        let documents: Vec<_> =
            manifests.iter().map(|manifest| serde_saphyr::to_string(manifest).unwrap()).collect();
        let commit = self.git.commit(name, &[("all.yaml", &documents.join("---\n"))]).await;
        self.refresh(name).await;
        commit
    }

    /// Returns once the manifests have been made again and compared with the cluster.
    pub async fn refresh(&self, name: &str) -> Value {
        let key = "argocd.argoproj.io/refresh";
        self.applications.patch(name, json!({"metadata": {"annotations": {key: "hard"}}})).await;
        self.applications
            .until(name, "refreshed", |application| application["metadata"]["annotations"][key].is_null())
            .await
    }

    /// Waits until the sync of `commit` is in this phase, and the Application has this health.
    pub async fn until(&self, name: &str, commit: &str, phase: &str, health: &str) {
        let holds = |application: &Value| {
            let status = &application["status"];
            let sync = &application["status"]["operationState"];
            sync["syncResult"]["revision"] == commit
                && sync["phase"] == phase
                && status["health"]["status"] == health
        };
        // By itself, Argo CD takes minutes to notice that a CRD has become established.
        until(&format!("{name} to be {phase} and {health}"), async || {
            let application = self.refresh(name).await;
            if holds(&application) { Ok(()) } else { Err(application["status"].to_string()) }
        })
        .await;
    }

    /// Deletes the Application and all objects that the Application has created.
    pub async fn delete(&self, name: &str) {
        self.applications.delete(name).await;
        self.applications.until_gone(name).await;
    }
}

async fn install_settings() {
    apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})).await;
    for (kind, plural) in [("Application", "applications"), ("AppProject", "appprojects")] {
        let schema =
            json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        apply(&json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.argoproj.io")},
            "spec": {
                "group": "argoproj.io", "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}],
            },
        }))
        .await;
        run(&format!("kubectl wait --for condition=Established crd/{plural}.argoproj.io")).await;
    }
    let named = |name| json!({"namespace": NAMESPACE, "name": name, "labels": {"app.kubernetes.io/part-of": "argocd"}});
    apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": named("argocd-cm")})).await;
    let key = json!({"server.secretkey": "unused"});
    apply(
        &json!({"apiVersion": "v1", "kind": "Secret", "metadata": named("argocd-secret"), "stringData": key}),
    )
    .await;
    let anything = json!({
        "sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}],
        "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
    });
    apply(&json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": named("default"), "spec": anything}))
        .await;
}

fn lua(value: &Value) -> String {
    let table = |entries: Vec<String>| format!("{{{}}}", entries.join(","));
    match value {
        Value::Object(fields) => table(
            fields.iter().map(|(key, field)| format!("[{}]={}", lua(&json!(key)), lua(field))).collect(),
        ),
        Value::Array(items) => table(items.iter().map(lua).collect()),
        Value::String(text) => {
            format!("'{}'", text.bytes().map(|byte| format!("\\{byte:03}")).collect::<String>())
        }
        Value::Null => "nil".into(),
        other => other.to_string(),
    }
}

/// Runs the health script as Argo CD does: in Lua 5.1, with the object as a global and none of the libraries.
pub async fn health(object: &Value) -> String {
    let script = "loadfile('examples/argocd/health.lua')";
    let program = format!("io.write(setfenv({script}, {{obj = {}, ipairs = ipairs}})().status)", lua(object));
    cluster::try_run("lua5.1 -", &program).await.unwrap()
}
