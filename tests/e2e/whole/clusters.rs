//! Clusters that are stricter than the usual one.

use crate::quotas::{lift, limit};
use crate::support::cluster::helm_install_with;
use crate::support::git::Git;
use crate::support::*;

#[tokio::test]
async fn any_user_id_a_whole_trust_store_and_a_full_quota_beside_the_controller_all_work() {
    let s = Scenario::alone("strict").await;
    let git = Git::start().await;
    let store =
        std::fs::read_to_string("/etc/ssl/certs/ca-certificates.crt").unwrap() + &servers::certificate();
    assert!(store.len() > 128 * 1024);
    // User and group ids as OpenShift would assign them.
    let ids = json!({"runAsUser": 1_000_680_000, "runAsGroup": 0});
    helm_install_with(&json!({"podSecurityContext": ids, "caBundle": store})).await;
    let controller = s.api_in(PODS, HOME).labelled("app=terraform-controller").await;
    assert!(controller.iter().any(|pod| pod["spec"]["securityContext"]["runAsUser"] == ids["runAsUser"]));

    git.commit("a", &[("main.tf", &s.cloud.slow_module())]).await;
    let mut credentials = git.ssh_credentials();
    credentials["token"] = json!(crate::support::git::TOKEN);
    // The URL names another user, as Azure DevOps URLs do.
    credentials["username"] = json!("robot");
    let credentials = s.put("Secret", "git", credentials).await;
    for (name, url) in [("ssh", git.ssh_url("a")), ("https", git.https_url("a"))] {
        s.create(name, json!({"remote": url, "gitCredentialsSecretReference": credentials})).await;
    }
    s.cloud.until_held(2).await;
    assert_eq!(s.running_pod().await["spec"]["securityContext"]["runAsUser"], ids["runAsUser"]);

    limit(HOME, "secrets", 0).await;
    s.cloud.release();
    for name in ["ssh", "https"] {
        s.says(name, "Applied", "exceeded quota").await;
    }
    assert_contains(&s.event("Warning", "StateNotCopied").await, "exceeded quota");
    s.delete_and_wait("ssh").await;
    assert_eq!(s.cloud.life_of("db"), (2, 1));
    lift(HOME).await;
    s.until("https", "copied", |config| !config.message().contains("exceeded")).await;
    assert_eq!(s.secrets_named("tf-history-").await.len(), 1);
    s.finish().await;
}

#[tokio::test]
async fn the_chart_can_leave_the_ids_to_the_cluster() {
    let unset = "--set podSecurityContext.runAsUser=null,podSecurityContext.runAsGroup=null";
    let rendered = cluster::run(&format!("helm template {} {unset}", cluster::CHART)).await;
    assert!(!rendered.contains("runAsUser") && rendered.contains(r#"\"securityContext\":{}"#), "{rendered}");
}
