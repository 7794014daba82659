//! Notifiers, with a real receiver.

use axum::http::StatusCode;

use crate::support::api::NOTIFIERS;
use crate::support::cluster::{attempt, helm_install_with, try_run};
use crate::support::receiver::Receiver;
use crate::support::tenant::Tenant;
use crate::support::*;

#[tokio::test]
async fn each_transition_is_delivered_once_to_listed_hosts_and_a_dead_receiver_holds_nothing_up() {
    let s = Scenario::alone("notify").await;
    let audit = Receiver::start().await;
    let chat = Receiver::start().await;
    let unlisted = Receiver::start().await;
    let secret = json!({"metadata": {"name": "audit"}, "stringData": {"url": format!("{}/audit", audit.url), "signingKey": "key\n"}});
    s.api_in(SECRETS, HOME).create(secret).await;
    let notifiers = json!({"audit": {"format": "cloudevents", "secretRef": {"name": "audit"}}});
    let notifications = json!({"allowedHosts": [audit.host(), chat.host()], "notifiers": notifiers});
    let values = json!({"caBundle": servers::certificate(), "notifications": notifications, "console": cluster::idle_console()});
    helm_install_with(&values).await;
    assert_contains(&kubectl(&format!("get ingress -n {HOME}")).await, "terraform.example.com");

    let tenant = Tenant::new(&s, "edit").await;
    let notifier = |name: &str, mut spec: Value| {
        spec["secretRef"] = json!({"name": name});
        json!({"apiVersion": "terraform.core.oam.dev/v1beta2", "kind": "Notifier", "metadata": s.reference(name), "spec": spec})
    };
    for (name, url, spec) in [
        ("slack", &chat.url, json!({"format": "slack", "events": ["AwaitingApproval", "Failed"]})),
        (
            "teams",
            &chat.url,
            json!({"format": "teams", "events": ["Applied"], "selector": {"matchLabels": {"team": "a"}}}),
        ),
        ("unlisted", &unlisted.url, json!({"format": "slack"})),
    ] {
        s.put("Secret", name, json!({"url": format!("{url}/{name}?canary-token")})).await;
        tenant.apply(&notifier(name, spec)).await.unwrap();
    }
    let everywhere = notifier("all", json!({"format": "slack", "allNamespaces": true}));
    assert_contains(&tenant.try_out(&everywhere).await.unwrap_err(), "the right to list");
    let says = async |name: &str, reason: &str, words: &str| {
        s.api(NOTIFIERS)
            .until(name, words, |notifier| notifier.reason() == reason && notifier.message().contains(words))
            .await
    };
    says("unlisted", "HostNotAllowed", unlisted.host()).await;
    says("slack", "Ready", "").await;

    // The chat receiver does not answer during the run, nor until the controller has been restarted.
    chat.status.send_replace(None);
    let failing = r#"resource "terraform_data" "a" {
        provisioner "local-exec" { command = "test ${var.v} != one" }
    }"#;
    s.create("c", json!({"hcl": ([ECHO, failing].concat()), "variable": {"v": "one"}})).await;
    s.until("c", "stalled", |config| config.condition("Stalled")["status"] == "True" && config.runs() >= 4)
        .await;
    assert_eq!(says("slack", "DeliveryFailed", "does not answer").await["status"]["pending"], 1);
    let service = s.api_in(api::Kind("api/v1", "services"), HOME).get("terraform-controller-metrics").await;
    let page = try_run(&format!("curl -sf http://{}:38080/metrics", service["spec"]["clusterIP"].text()), "")
        .await
        .unwrap();
    assert_contains(&page, "terraform_controller_failing_notifiers 2\n");
    assert_contains(&page, "terraform_controller_notifications_total{result=\"delivered\"} 2\n");
    s.check_for_leaks().await;
    chat.status.send_replace(Some(StatusCode::TEMPORARY_REDIRECT));
    kubectl(&format!("delete pods -n {HOME} -l app=terraform-controller")).await;
    says("slack", "DeliveryFailed", "redirects are not followed").await;
    chat.status.send_replace(Some(StatusCode::OK));

    s.api(CONFIGURATIONS).patch("c", json!({"metadata": {"labels": {"team": "a"}}, "spec": {"variable": {"v": "two"}, "requireApproval": "Always"}})).await;
    let id = s.approve("c").await.plan()["id"].text().to_owned();
    s.ready("c").await;
    let slack = chat.until_accepted("/slack", 2).await;
    assert_contains(&slack[0].body, "Configuration notify/c has failed");
    assert!(
        slack[1].body.contains("1 to add")
            && slack[1].body.contains(&format!("kubectl tf approve --id {id} c -n notify")),
        "{slack:?}"
    );
    let page = "https://terraform.example.com/configurations/notify/c";
    assert_contains(&slack[1].body, &format!("<{page}/plan?id={id}|Open in the console>"));
    let teams = &chat.until_accepted("/teams", 1).await[0].body;
    assert!(teams.contains("by anonymous") && teams.contains(&format!("{page}/plan?run=")), "{teams}");
    says("slack", "Ready", "").await;

    s.edit("c", json!({"hcl": null})).await;
    s.reason("c", "InvalidSpec").await;
    s.edit("c", json!({"requireApproval": "Never"})).await;
    s.delete_and_wait("c").await;
    let posts = audit.until_accepted("/audit", 6).await;
    let types: Vec<_> =
        posts.iter().map(|post| post.json()["type"].text().rsplit('.').next().unwrap().to_owned()).collect();
    assert_eq!(types, ["failed", "stalled", "awaiting-approval", "applied", "stalled", "destroyed"]);
    let applied = &posts[3];
    assert_eq!(
        (&applied.json()["subject"], &applied.json()["data"]["run"]["plan"]["add"]),
        (&json!("c"), &json!(1))
    );
    let digest = attempt("openssl", &["dgst", "-sha256", "-hmac", "key", "-r"], &applied.body).await.unwrap();
    assert_eq!(applied.headers["x-signature-256"], format!("sha256={}", &digest[..64]));
    assert!(posts.iter().chain(&slack).all(|post| !post.body.contains("canary")));
    assert_eq!(
        [
            chat.accepted("/slack").len(),
            chat.accepted("/redirected").len(),
            unlisted.accepted("/unlisted").len()
        ],
        [2, 0, 0]
    );

    kubectl("delete notifiers --all -n notify").await;
    let outboxes = async || {
        s.api_in(SECRETS, HOME)
            .list()
            .await
            .iter()
            .filter(|secret| secret.name().starts_with("tf-outbox-notify-"))
            .count()
    };
    until_true("the outboxes to go", async || outboxes().await == 0).await;
    s.finish().await;
}
