//! Hand-written Jobs, as a baseline for runs. Their Terraform state stays in the pod.

use k8s_openapi::api::batch::v1::Job;
use kube::Client;
use serde_json::{Value, json};

use crate::store::objects;
use crate::support::*;

pub const WRITE_MODULE: &str = "printenv MODULE >main.tf";
pub const INIT: &str = "terraform init";
pub const APPLY: &str = "terraform apply -auto-approve -lock=false";

/// Returns once the Job is `Complete`. Each script has a container; all but the last are init containers.
/// `host_path` is mounted at the same path.
pub async fn run(client: &Client, name: &str, scripts: &[&str], env: &Value, host_path: Option<&str>) {
    let mut volumes = vec![json!({"name": "work", "emptyDir": {}})];
    let mut mounts = vec![json!({"name": "work", "mountPath": "/tmp"})];
    if let Some(path) = host_path {
        volumes.push(json!({"name": "host", "hostPath": {"path": path}}));
        mounts.push(json!({"name": "host", "mountPath": path, "readOnly": true}));
    }
    let env = env.as_object().unwrap().iter().map(|(name, value)| json!({"name": name, "value": value}));
    let env: Vec<_> = env.chain([json!({"name": "CHECKPOINT_DISABLE", "value": "1"})]).collect();
    let container = |(index, script): (usize, &&str)| {
        json!({
            "name": format!("step-{index}"), "image": setting("TEST_IMAGE"), "command": ["sh", "-c", script],
            "workingDir": "/tmp", "env": env, "volumeMounts": mounts,
            "resources": {"requests": {"cpu": "1m", "memory": "16Mi"}, "limits": {"memory": "2Gi"}},
        })
    };
    let mut containers: Vec<_> = scripts.iter().enumerate().map(container).collect();
    let main = containers.pop();
    let pod = json!({"initContainers": containers, "containers": [main], "restartPolicy": "Never", "volumes": volumes});
    let job = from::<Job>(
        json!({"metadata": {"namespace": NAMESPACE, "name": name}, "spec": {"backoffLimit": 0, "template": {"spec": pod}}}),
    );
    let job = objects::create(client, &job).await.unwrap();
    until(client, &job, |now| {
        let status = now.status.clone().unwrap_or_default();
        assert_eq!(status.failed, None, "Job {name} has failed");
        status.completion_time.is_some()
    })
    .await;
}
