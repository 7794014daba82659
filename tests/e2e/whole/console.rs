//! The chart's console, with a real Gitea as its identity provider.

use std::collections::BTreeSet;

use tokio::net::TcpStream;
use tokio::sync::watch;

use crate::support::browser::{Browser, DESK, ENTER, PHONE, http};
use crate::support::cluster::{Audit, helm_install_with, metric, service_address, try_run};
use crate::support::gitea::{Gitea, PASSWORD, USER};
use crate::support::*;

const CONSOLE: &str = "terraform-controller-console";

/// Acts as the Ingress: relays connections to the address that is sent on the channel, and closes all
/// connections when another address is sent.
async fn ingress() -> (String, watch::Sender<Option<String>>) {
    let (listener, address) = servers::listen().await;
    let backend = watch::Sender::<Option<String>>::default();
    let backends = backend.clone();
    tokio::spawn(async move {
        while let Ok((mut outside, _)) = listener.accept().await {
            let mut changes = backends.subscribe();
            let Some(host) = changes.borrow().clone() else { continue };
            tokio::spawn(async move {
                let relay = async {
                    tokio::io::copy_bidirectional(&mut outside, &mut TcpStream::connect((host, 80)).await?)
                        .await
                };
                tokio::select! { _ = relay => {}, _ = changes.changed() => {} }
            });
        }
    });
    (format!("http://{address}"), backend)
}

/// Returns the chart's `console.oidc`.
async fn register(s: &Scenario, gitea: &Gitea, url: &str) -> Value {
    let application = json!({"name": "console", "redirect_uris": [format!("{url}/auth/callback")], "confidential_client": true});
    let client = gitea.api(USER, "POST", "/user/applications/oauth2", application).await;
    let keys = json!({"clientSecret": client["client_secret"], "sessionKey": "canary-".repeat(5)});
    s.api_in(SECRETS, HOME).create(json!({"metadata": {"name": "console"}, "stringData": keys})).await;
    let discovery =
        http().get(format!("http://{}/.well-known/openid-configuration", gitea.host())).send().await.unwrap();
    let discovery: Value = serde_json::from_str(&discovery.text().await.unwrap()).unwrap();
    json!({"issuer": discovery["issuer"], "clientID": client["client_id"], "secretName": "console"})
}

async fn sign_in(browser: &Browser, url: &str, user: &str) {
    browser.devtools("Network.clearBrowserCookies", json!({})).await;
    browser.open(url).await;
    browser.press("Sign in").await;
    browser.type_in("user_name", user).await;
    browser.type_in("password", &format!("{PASSWORD}{ENTER}")).await;
    browser.press("Authorize Application").await;
    browser.sees(&["Sign out"]).await;
    assert_eq!(browser.address().await, url);
}

#[tokio::test]
async fn an_admin_a_viewer_and_an_approver_each_get_just_what_rbac_gives_them() {
    let gitea = Gitea::start().await;
    let (url, backend) = ingress().await;
    let s = Scenario::alone("console-team").await;
    let other = s.beside("console-other").await;
    let console = json!({"enabled": true, "url": url, "oidc": register(&s, &gitea, &url).await});
    helm_install_with(
        &json!({"console": console, "rbac": {"reviewerRoles": true}, "networkPolicy": {"enabled": true}}),
    )
    .await;
    let audit = Audit::from_now();
    let service = Some(service_address(CONSOLE).await);
    backend.send_replace(service.clone());
    until_true("the console to answer", async || http().get(&url).send().await.is_ok()).await;
    let itself =
        format!("kubectl auth can-i list configurations -A --as system:serviceaccount:{HOME}:{CONSOLE}");
    try_run(&itself, "").await.unwrap_err();

    for user in ["viewer", "editor", "ann"] {
        gitea.add_user(user).await;
    }
    gitea.api("ann", "POST", "/orgs", json!({"username": "dba"})).await;
    for binding in [
        "clusterrolebinding console-admin --clusterrole cluster-admin --user oidc:team@example.com",
        "rolebinding view -n console-team --clusterrole view --user oidc:viewer@example.com",
        "rolebinding approve -n console-team --clusterrole terraform-controller-approve --group oidc:dba",
        "rolebinding review -n console-team --role terraform-controller-review --group oidc:dba",
    ] {
        kubectl(&format!("create {binding}")).await;
    }
    other.create("hidden", json!({"hcl": ECHO, "providerRef": other.reference("absent")})).await;
    s.create_ready("c", json!({"hcl": ECHO, "writeConnectionSecretToRef": s.reference("c")})).await;
    let approvers = json!({"groups": ["oidc:dba"], "users": ["oidc:team@example.com"], "count": 2});
    let freeze =
        json!({"from": "2020-01-01T00:00:00Z", "to": "2200-01-01T00:00:00Z", "reason": "Audit season"});
    let rules = json!([{"name": "everything", "effect": "RequireApproval"}]);
    s.put_policy("dba", json!({"approvers": approvers, "rules": rules, "freezes": [freeze]})).await;
    s.edit("c", json!({"hcl": ([ECHO, ID].concat())})).await;
    let id = s.awaiting_approval("c").await.plan()["id"].text().to_owned();
    let browser = Browser::start().await;
    let page = format!("{url}/configurations/console-team/c");
    let actions = "/api/configurations/console-team/c/actions";

    // The viewer.
    browser.open(&url).await;
    browser.sees(&["Sign in", "your rights"]).await;
    browser.inspect("sign-in").await;
    browser.open(&format!("{url}/auth/callback?state=forged&code=any")).await;
    browser.sees(&["Signing in took too long, or was begun in another tab"]).await;
    sign_in(&browser, &format!("{url}/"), "viewer").await;
    browser.sees(&["oidc:viewer@example.com", "You may not list configurations across all namespaces"]).await;
    browser.inspect("forbidden").await;
    browser.type_in("namespace", &format!("console-team{ENTER}")).await;
    browser.sees(&["1 Configuration in console-team", "!hidden"]).await;
    browser.press("/ c").await;
    browser
        .sees(&[
            "right to patch configurations/c in namespace console-team",
            "right to get secrets/c",
            "!Loading",
        ])
        .await;
    assert_eq!(browser.disabled_buttons().await, json!(["Suspend", "Run now", "Show"]));
    browser.inspect("overview-of-a-viewer").await;
    browser.press("Plan").await;
    browser
        .sees(&["1 to add", "only what status says", "c-tf-report", "random_id.id", "right to approve"])
        .await;
    browser.inspect("plan-of-a-viewer").await;
    for action in [
        json!({"action": "suspend"}),
        json!({"action": "reveal", "output": "planted_with_v"}),
        json!({"action": "review", "id": id, "answer": "approve"}),
    ] {
        assert_eq!(browser.fetch(actions, action.clone()).await.0, 403, "{action}");
    }
    assert_eq!(browser.fetch("/api/configurations/console-other/hidden", Value::Null).await.0, 403);

    // The approver follows a link, on a phone.
    browser.resize(PHONE).await;
    sign_in(&browser, &format!("{page}/plan?id={id}"), "ann").await;
    browser.sees(&["random_id.id", "Needs approval", "Still needed", "0 of 2", "!Your link"]).await;
    browser.inspect("plan-on-a-phone").await;
    browser.type_in("comment", "Agreed <b>today</b>").await;
    browser.press("Approve").await;
    browser.sees(&["Approved oidc:ann@example.com", "Still needed", "1 of 2"]).await;
    browser.inspect("review-on-a-phone").await;
    browser.resize(DESK).await;

    // The admin, through an outage.
    sign_in(&browser, &format!("{url}/?q=console-"), USER).await;
    browser.sees(&["console-team / c", "console-other / hidden"]).await;
    backend.send_replace(None);
    browser.sees(&["Disconnected", "console-other / hidden"]).await;
    browser.inspect("disconnected").await;
    other.delete_and_wait("hidden").await;
    backend.send_replace(service);
    browser.sees(&["console-team / c", "!hidden", "!Disconnected"]).await;
    browser.press("/ c").await;
    browser.sees(&["Policies", "Window closed", "Audit season", "console-team-dba", "Approvers: 2 of"]).await;
    browser.inspect("policies").await;
    browser.press("Review the plan").await;
    browser.press("Approve").await;
    browser.press("Apply now").await;
    browser.press("Approve as an emergency").await;
    s.ready("c").await;
    browser.press("Runs").await;
    browser.sees(&["History", "oidc:ann@example.com", "Agreed <b>today</b>"]).await;
    browser.sees(&["History", "oidc:team@example.com (emergency)"]).await;
    browser.inspect("history").await;

    s.edit("c", json!({"hcl": ECHO})).await;
    s.awaiting_approval("c").await;
    browser.open(&format!("{page}/plan?id={id}")).await;
    browser.sees(&["Your link was for plan", "Destroy (1)"]).await;
    browser.type_in("comment", "Still in use").await;
    browser.press("Reject").await;
    s.says("c", "Rejected", "Still in use").await;

    // A tab whose session has ended works again when there is a new session.
    let session = browser.client.get_all_cookies().await.unwrap();
    browser.client.delete_all_cookies().await.unwrap();
    browser.sees(&["Sign in", "!Sign out"]).await;
    for cookie in session {
        browser.client.add_cookie(cookie).await.unwrap();
    }
    browser.press("Sign out").await;
    browser.sees(&["Sign in", "!Sign out"]).await;
    assert_eq!(browser.fetch("/api/user", Value::Null).await.0, 401);

    // An editor may not approve.
    kubectl("create rolebinding edit -n console-other --clusterrole edit --user oidc:editor@example.com")
        .await;
    other.create("gated", json!({"hcl": ID, "requireApproval": "Always"})).await;
    other.awaiting_approval("gated").await;
    sign_in(&browser, &format!("{url}/configurations/console-other/gated/plan"), "editor").await;
    browser.sees(&["Create (1)", "right to approve"]).await;
    assert_eq!(browser.disabled_buttons().await, json!(["Approve", "Reject"]));
    other.edit("gated", json!({"requireApproval": null})).await;

    let people: BTreeSet<_> = audit
        .by_the_console()
        .iter()
        .map(|request| request["impersonatedUser"]["username"].text().to_owned())
        .collect();
    assert_eq!(
        Vec::from_iter(people),
        ["ann", "editor", "team", "viewer"].map(|user| format!("oidc:{user}@example.com"))
    );
    assert_eq!(metric(CONSOLE, "console_sign_ins_total{result=\"succeeded\"}").await, 4);
    assert!(!kubectl(&format!("logs -n {HOME} -l app={CONSOLE} --tail=-1")).await.contains("canary"));
    kubectl("delete clusterrolebinding console-admin").await;
    s.api_in(SECRETS, HOME).delete("console").await;
    other.finish().await;
    s.finish().await;
}
