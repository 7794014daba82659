//! The controller, or the cluster around it, fails.

use crate::support::cluster::{Audit, control, helm_install, is_write, run, sigkill};
use crate::support::*;

const LEASE: &str = "ce329a9c.core.oam.dev";

async fn leader(s: &Scenario) -> Value {
    until("a leader", async || {
        let lease = s.api_in(LEASES, HOME).get(LEASE).await;
        let name = lease["spec"]["holderIdentity"]
            .as_str()
            .and_then(|holder| holder.split('_').next())
            .ok_or("none")?;
        Some(s.api_in(PODS, HOME).get(name).await).filter(Value::is_object).ok_or(name.to_owned())
    })
    .await
}

#[tokio::test]
async fn a_leader_that_is_cut_off_or_killed_is_replaced_and_the_run_goes_on() {
    let s = Scenario::alone_with("leaders", "--set replicaCount=2").await;
    s.create("c", json!({"hcl": s.cloud.slow_module()})).await;
    s.cloud.until_held(1).await;

    let first = leader(&s).await;
    let rule = format!(
        "INPUT -s {} -p tcp --dport {} -j DROP",
        first["status"]["podIP"].text(),
        cluster::setting("CLUSTER_PORT")
    );
    run(&format!("iptables -w -I {rule}")).await;
    let cut_at = std::time::Instant::now();
    s.api_in(LEASES, HOME)
        .until(LEASE, "taken over", |lease| !lease["spec"]["holderIdentity"].text().starts_with(first.name()))
        .await;
    println!("the other replica took over after {:.1?}", cut_at.elapsed());
    assert_contains(&kubectl(&format!("logs -n {HOME} {}", first.name())).await, "no longer leading");
    let since = Audit::from_now();
    run(&format!("iptables -w -D {rule}")).await;
    assert_eq!(s.after_a_reconcile("c").await.reason(), "Applying");
    let is_from_first = |request: &Value| {
        request["user"]["extra"]["authentication.kubernetes.io/pod-name"][0] == first.name()
    };
    assert!(s.audit.about("").iter().any(is_from_first));
    assert!(
        !since.about("").iter().any(|request| is_from_first(request)
            && is_write(request)
            && request["objectRef"]["name"] != LEASE)
    );

    sigkill(&leader(&s).await).await.unwrap();
    s.cloud.release();
    assert_eq!((s.ready("c").await.runs(), s.cloud.count("gate/slow")), (1, 1));
    s.finish().await;
}

#[tokio::test]
async fn a_run_or_a_start_that_takes_too_long_is_stopped() {
    let s = Scenario::alone_with("timeouts", "--set runner.timeout=5s,runner.startTimeout=10s").await;
    s.create("unplaced", json!({"hcl": ID, "runner": {"nodeSelector": {"disk": "none"}}})).await;
    let elsewhere = s.beside("timeouts-cut-off").await;
    let webhook = webhook::Webhook::start(&elsewhere, &["pods"]).await;
    // A port on which nothing listens has the same effect as a NetworkPolicy.
    let unreachable = json!({"name": "KUBERNETES_SERVICE_HOST", "value": "127.0.0.1"});
    webhook.answer(move |_| json!([{"op": "add", "path": "/spec/containers/0/env/-", "value": unreachable}]));
    elsewhere.create("c", json!({"hcl": ID})).await;
    assert_contains(&elsewhere.event("Warning", "PodNotStarting").await, "has not reached the API server");
    webhook.stop_mutating();
    elsewhere.finish().await;

    s.create("slow", json!({"engine": "opentofu", "hcl": s.cloud.slow_module()})).await;
    assert_contains(&s.event("Warning", "TimedOut").await, "stopped after 5s");
    s.cloud.release();
    s.ready("slow").await;
    assert_eq!(s.cloud.life_of("db"), (1, 0));
    s.until("unplaced", "tried again", |config| config["status"]["runs"][1]["result"] == "PodNotStarting")
        .await;
    s.finish().await;
}

#[tokio::test]
async fn a_state_that_may_not_be_read_keeps_the_finalizer() {
    let s = Scenario::alone("forbidden").await;
    s.create_ready("c", json!({"hcl": s.cloud.mark("db")})).await;
    let roles = s.api_in(api::Kind("apis/rbac.authorization.k8s.io/v1", "clusterroles"), "");
    let role = roles.get("tf-controller-clusterrole").await;
    let ledger = s.secrets_named("tf-ledger-").await.remove(0);
    let mut rules = role["rules"].items().to_vec();
    rules.retain(|rule| rule["resources"][0] != "secrets");
    rules.push(json!({"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"], "resourceNames": [ledger.name()]}));
    roles.patch(role.name(), json!({"rules": rules})).await;
    let can_read = format!("kubectl auth can-i get secrets --as {}", cluster::CONTROLLER);
    until_true("the right to be gone", async || cluster::try_run(&can_read, "").await.is_err()).await;

    s.delete("c").await;
    assert_contains(&s.event("Warning", "ReconcileFailed").await, "tfstate-default-forbidden-c-");
    assert!(s.api(CONFIGURATIONS).get("c").await.is_object());
    helm_install("--force-conflicts").await;
    s.gone("c").await;
    assert_eq!(s.cloud.life_of("db"), (1, 1));
    s.finish().await;
}

/// The apply ends while the API server is down. The API server stays down for `outage` in all.
pub async fn outlast_the_api_server(namespace: &str, outage: std::time::Duration) {
    let s = Scenario::alone(namespace).await;
    let last = s.cloud.mark("last").replacen("{\n", "{\ndepends_on = [terraform_data.slow]\n", 1);
    s.create("c", json!({"hcl": s.cloud.slow_module() + &last})).await;
    s.cloud.until_held(1).await;
    control("stop kube-apiserver").await;
    s.cloud.release();
    tokio::join!(
        tokio::time::sleep(outage),
        until_true("the apply to go on", async || s.cloud.count("create/last") == 1)
    );
    control("start kube-apiserver").await;
    assert_eq!((s.ready("c").await.runs(), s.state("c").await["resources"].items().len()), (1, 4));
    s.finish().await;
}

#[tokio::test]
async fn an_apply_outlasts_a_restart_of_the_api_server() {
    outlast_the_api_server("api-restart", std::time::Duration::ZERO).await;
}

#[tokio::test]
async fn a_backup_restored_in_any_order_recreates_nothing() {
    let s = Scenario::alone("backup").await;
    let names = ["state-last", "no-ledger", "configuration-last"];
    let mut ids = Vec::new();
    for name in names {
        ids.push(
            s.create_ready(name, json!({"hcl": ([ID, &s.cloud.mark("db")].concat())}))
                .await
                .output("id")
                .to_owned(),
        );
    }
    s.until_runners_are_gone().await;
    let configurations = s.api(CONFIGURATIONS).list().await;
    let secrets = s.made(SECRETS).await;

    helm_install("--set replicaCount=0").await;
    until_true("no controller", async || {
        s.api_in(PODS, HOME).labelled("app=terraform-controller").await.is_empty()
    })
    .await;
    for (kind, object) in configurations
        .iter()
        .map(|config| (CONFIGURATIONS, config))
        .chain(secrets.iter().map(|secret| (SECRETS, secret)))
    {
        let api = s.api_in(kind, object["metadata"]["namespace"].text());
        api.patch(object.name(), json!({"metadata": {"finalizers": null}})).await;
        api.delete(object.name()).await;
    }
    helm_install("--wait").await;

    let restore = async |kind, objects: &[Value], prefix: &str| {
        let mut object =
            objects.iter().find(|candidate| candidate.name().starts_with(prefix)).unwrap().clone();
        for field in ["uid", "resourceVersion", "creationTimestamp", "managedFields"] {
            object["metadata"][field] = Value::Null;
        }
        object["status"] = Value::Null;
        s.api_in(kind, object["metadata"]["namespace"].text()).create(object).await;
    };
    for name in &names[..2] {
        restore(CONFIGURATIONS, &configurations, name).await;
        s.reason(name, "StateMissing").await;
    }
    for prefix in [
        "tf-ledger-backup-state-last",
        "tf-ledger-backup-configuration-last",
        "tfstate-default-backup-configuration-last",
        "tfstate-default-backup-no-ledger",
        "tfstate-default-backup-state-last",
    ] {
        restore(SECRETS, &secrets, prefix).await;
    }
    restore(CONFIGURATIONS, &configurations, names[2]).await;
    for (name, id) in names.iter().zip(&ids) {
        assert_eq!(s.ready(name).await.output("id"), id);
    }
    assert_eq!(s.cloud.life_of("db"), (3, 0));
    s.finish().await;
}
