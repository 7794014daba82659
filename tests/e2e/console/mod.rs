//! `kubectl tf ui`, in a real browser.

mod handling;
mod states;

use tokio::process::Child;

use crate::support::browser::{Browser, ENTER, TAB, announced, http};
use crate::support::plugin::{Plugin, as_tenant};
use crate::support::*;

const MARKUP: &str = "<img src=x onerror=alert(1)>";

/// Returns the server, its origin, and the token.
async fn serve(tf: &Plugin) -> (Child, String, String) {
    let (server, link) =
        announced(&mut tf.shell(&format!("exec {}", tf.line("ui --no-browser"))), "http://").await;
    let (host, token) = link.split_once("/#token=").unwrap();
    (server, format!("http://{host}"), token.into())
}

/// Returns the server, a browser that shows the fleet page, and the URL prefix of a Configuration's page.
pub async fn open(s: &Scenario, tf: &Plugin) -> (Child, Browser, String) {
    let ((server, origin, token), browser) = tokio::join!(serve(tf), Browser::start());
    let namespace = &s.namespace;
    browser.open(&format!("{origin}/?namespace={namespace}#token={token}")).await;
    browser.sees(&["Fleet", "Configurations"]).await;
    (server, browser, format!("{origin}/configurations/{namespace}"))
}

fn database(size: &str) -> String {
    format!(
        r#"resource "random_id" "volume" {{
             byte_length = {size}
             keepers     = {{ key = sensitive("canary-{size}") }}
           }}
           resource "terraform_data" "settings" {{ input = {{ size = {size}, note = "{MARKUP}" }} }}
           resource "terraform_data" "replica_{size}" {{}}
           output "host" {{ value = "{MARKUP}" }}
           output "password" {{
             value     = "canary-in-output"
             sensitive = true
           }}
        "#
    )
}

#[tokio::test]
async fn it_answers_only_the_page_that_has_traded_the_token() {
    let s = Scenario::new("console-guards").await;
    let tf = Plugin::new("-n console-guards");
    let (_server, origin, token) = serve(&tf).await;
    let trade = async |token: &str, origin_header: Option<&str>| {
        let mut request =
            http().post(format!("{origin}/auth/token")).header("content-type", "application/json");
        if let Some(value) = origin_header {
            request = request.header("origin", value);
        }
        let response = request.body(json!(token).to_string()).send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    };
    assert!(origin.starts_with("http://127.0.0.1:"));
    assert_eq!(trade("wrong", Some(&origin)).await.0, 401);
    assert_eq!(trade(&token, None).await.0, 403);
    assert_eq!(trade(&token, Some("http://other.test")).await.0, 403);
    let secret: String = serde_json::from_str(&trade(&token, Some(&origin)).await.1).unwrap();
    assert_eq!(trade(&token, Some(&origin)).await.0, 401);

    let host = origin.trim_start_matches("http://");
    for (path, secret, host, expected) in [
        ("/api/user", secret.as_str(), host, 200),
        ("/api/user", &secret, "rebound.test", 403),
        ("/api/user", &token, host, 401),
        ("/api/fleet", "", host, 401),
        ("/api/configurations/console-guards/a", "", host, 401),
        ("/api/configurations/console-guards/a", &secret, host, 404),
        ("/api/configurations/console-guards/..%2F..%2Fsecrets", &secret, host, 404),
    ] {
        let response = http()
            .get(format!("{origin}{path}"))
            .bearer_auth(secret)
            .header("host", host)
            .send()
            .await
            .unwrap();
        assert_eq!(response.status(), expected, "{path} at {host}");
        assert_contains(
            response.headers()["content-security-policy"].to_str().unwrap(),
            "default-src 'none'",
        );
    }
    s.finish().await;
}

#[tokio::test]
async fn an_editor_finds_reviews_and_steers_and_every_screen_is_accessible() {
    let s = Scenario::new("console").await;
    let tf = as_tenant(&s, "edit").await;
    let browser = Browser::start().await;
    let (_server, origin, token) = serve(&tf).await;
    browser.open(&format!("{origin}/")).await;
    browser.sees(&["Sign in", "kubectl tf ui"]).await;
    browser.open(&format!("{origin}/#token={token}")).await;
    browser.sees(&["0 Configurations in console", "There is no Configuration yet"]).await;
    assert_eq!(browser.address().await, format!("{origin}/"));

    // The fleet page updates live.
    s.create(
        "database",
        json!({"hcl": database("4"), "writeConnectionSecretToRef": s.reference("database")}),
    )
    .await;
    s.create("app", json!({"hcl": ECHO, "dependsOn": [{"name": "database"}]})).await;
    s.create("typo", json!({"hcl": ECHO, "providerRef": s.reference("absent")})).await;
    s.ready("app").await;
    s.api(CONFIGURATIONS).patch("app", json!({"metadata": {"labels": {"tier": "web"}}})).await;
    let rule = json!({"name": "volumes", "match": {"types": ["random_id"]}, "effect": "Warn", "message": "Take a snapshot first."});
    s.put_policy("storage", json!({"rules": [rule]})).await;
    s.edit("database", json!({"hcl": database("8"), "requireApproval": "Destructive"})).await;
    browser
        .sees(&[
            "1 Awaiting approval",
            "Needs a person",
            "database AwaitingApproval",
            "typo",
            "Everything else",
        ])
        .await;
    browser.inspect("fleet").await;
    browser.type_in("label", "tier=web").await;
    browser.sees(&["1 of 3", "/ app", "!/ typo"]).await;
    browser.type_in("reason", "ProviderNotReady").await;
    browser.client.refresh().await.unwrap();
    browser.sees(&["No Configuration matches"]).await;
    assert_contains(&browser.address().await, "?label=tier%3Dweb&reason=ProviderNotReady");
    browser.press("Clear the filters").await;
    browser.keys("/").await;
    browser.keys("console/app").await;
    browser.sees(&["1 of 3"]).await;
    browser.press("/ app").await;

    browser.sees(&["Dependencies", "database", "app"]).await;
    browser.press("database").await;
    let page = [
        "A plan is waiting for approval",
        "host",
        MARKUP,
        "password Sensitive",
        "terraform_data.replica_4",
        "!canary",
    ];
    browser.sees(&page).await;
    browser.sees(&["Policies", "You may not see this", "configurationpolicies", "!Loading"]).await;
    browser.inspect("overview").await;
    let api = "/api/configurations/console/database";
    for part in ["", "/graph", "/resources", "/runs", "/log", "/plan", "/plan?run=1"] {
        let (status, body) = browser.fetch(&format!("{api}{part}"), Value::Null).await;
        assert!(status == 200 && !body.contains("canary"), "{part}: {status} {body}");
    }
    browser.press("Show").await;
    browser.sees(&["password canary-in-output"]).await;

    browser.press("Review the plan").await;
    let destructive_first =
        ["Destroy (1)", "replica_4", "Replace (1)", "Take a snapshot", "byte_length forces replacement 4 8"];
    browser
        .sees(
            &[
                &destructive_first[..],
                &["Change in place (1)", "Create (1)", "waits for approval", "!canary"],
            ]
            .concat(),
        )
        .await;
    browser.inspect("plan").await;
    browser.type_in("q", "byte_length").await;
    browser.sees(&["hides 3 of 4", "random_id.volume", "!replica_4"]).await;

    // The plan changes during the review.
    let old = s.awaiting_approval("database").await.plan()["id"].clone();
    let slower = database("16") + &s.cloud.slow("random_id.volume, terraform_data.settings");
    s.edit("database", json!({"hcl": slower})).await;
    browser.sees(&["4 8", "The plan has changed", "!Approve"]).await;
    let stale = json!({"action": "review", "id": old, "answer": "approve"});
    let (status, refusal) = browser.fetch(&format!("{api}/actions"), stale).await;
    assert!(status == 409 && refusal.contains(&format!("not {}", old.text())), "{refusal}");
    assert_eq!(s.after_a_reconcile("database").await.reason(), "AwaitingApproval");

    // The plan is approved by keyboard, once the editor also has the right to approve.
    browser.press("Show the latest plan").await;
    browser
        .sees(&["4 16", "waits for approval", "You lack the right to approve configurations/database"])
        .await;
    assert_eq!(browser.disabled_buttons().await, json!(["Approve", "Reject"]));
    let editor = "console-edit";
    kubectl(&format!(
        "create rolebinding approve -n console --clusterrole terraform-controller-approve --user {editor}"
    ))
    .await;
    until("the right to approve", async || {
        cluster::try_run(&format!("kubectl auth can-i create approvals -n console --as {editor}"), "").await
    })
    .await;
    browser.client.refresh().await.unwrap();
    browser.sees(&["4 16", "waits for approval", "!You lack the right to approve"]).await;
    browser.type_in("comment", TAB).await;
    browser.keys(ENTER).await;
    browser.sees(&["Approved plan"]).await;

    browser.press("Runs").await;
    browser
        .sees(&["Running", "random_id.volume replace done", "terraform_data.slow create started", "== apply"])
        .await;
    browser.inspect("runs").await;
    browser.press("Cancel run").await;
    browser.inspect("dialog").await;
    browser.press("Stop it").await;
    browser.sees(&["History", "Cancelled", "#1 apply Succeeded"]).await;
    browser.press("Suspend").await;
    browser.sees(&["Resume", "!Run now"]).await;
    assert_eq!(s.api(CONFIGURATIONS).get("database").await["spec"]["suspend"], true);
    browser.press("Resume").await;
    let before = s.reason("database", "Cancelled").await.runs();
    browser.press("Run now").await;
    browser.press("Run").await;
    browser.sees(&[&format!("Run {}:", before + 1), "AwaitingApproval"]).await;
    browser.press("#1 apply").await;
    browser.sees(&["Run 1: apply", "3 of 3 resources done"]).await;
    assert_eq!(browser.script("return document.querySelectorAll('main img').length").await, 0);

    browser.press("Fleet").await;
    browser.script("document.querySelector('.skip').focus()").await;
    browser.keys(ENTER).await;
    browser.press("/ app").await;
    browser.sees(&["Outputs"]).await;
    browser.client.back().await.unwrap();
    browser.sees(&["3 Configurations"]).await;
    s.delete_and_wait("typo").await;
    browser.sees(&["2 Configurations", "!typo"]).await;
    s.edit("database", json!({"requireApproval": null})).await;
    s.finish().await;
}
