//! The page in a person's hands: many tabs, small screens, live updates, and a network that fails.

use std::net::SocketAddr;

use tokio::io::copy_bidirectional;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use super::{open, serve};
use crate::support::browser::{Browser, DESK, PHONE};
use crate::support::plugin::{Plugin, as_tenant};
use crate::support::*;

/// Whether the button or link with this text is wholly on the screen, and nothing covers it.
async fn is_in_reach(browser: &Browser, label: &str) -> bool {
    let script = format!(
        "const it = [...document.querySelectorAll('a, button')].find(it => it.textContent === '{label}');
         const box = it.getBoundingClientRect();
         return [box.left + 2, box.right - 2].every(x => document.elementFromPoint(x, box.top + box.height / 2) === it)"
    );
    browser.script(&script).await == true
}

/// Dropping the returned `JoinSet` ends the relay's connections too.
async fn relay_to_the_api_server() -> (JoinSet<()>, SocketAddr) {
    let (listener, address) = servers::listen().await;
    let mut relay = JoinSet::new();
    relay.spawn(async move {
        let mut connections = JoinSet::new();
        while let Ok((mut near, _)) = listener.accept().await {
            let mut far =
                TcpStream::connect(format!("127.0.0.1:{}", cluster::setting("CLUSTER_PORT"))).await.unwrap();
            connections.spawn(async move { copy_bidirectional(&mut near, &mut far).await });
        }
    });
    (relay, address)
}

#[tokio::test]
async fn a_review_works_on_any_screen_and_outlasts_live_updates() {
    let s = Scenario::new("console-hands").await;
    let (_server, browser, page) = open(&s, &Plugin::new("-n console-hands")).await;
    let first = r#"
        resource "terraform_data" "old" {}
        resource "terraform_data" "swapped" { triggers_replace = 1 }
        resource "terraform_data" "text" { input = "one\ntwo" }
        output "long" { value = join("", [for n in range(1000) : "abc "]) }"#;
    let second = r#"
        moved {
          from = terraform_data.old
          to   = terraform_data.renamed
        }
        resource "terraform_data" "renamed" {}
        resource "terraform_data" "swapped" { triggers_replace = 2 }
        resource "terraform_data" "text" {}
        resource "terraform_data" "many" { count = 14 }
        check "room" {
          assert {
            condition     = length(terraform_data.many) < 3
            error_message = "There are too many."
          }
        }"#;
    s.create_ready("c", json!({"hcl": first})).await;
    s.api(CONFIGURATIONS).patch("c", json!({"metadata": {"labels": {"env": "prod"}}})).await;
    s.edit("c", json!({"hcl": second, "requireApproval": "Always"})).await;
    browser.sees(&["1 Awaiting approval"]).await;
    for width in [640, 760, 900] {
        browser.resize((width, DESK.1)).await;
        assert!(is_in_reach(&browser, "Review").await, "at {width} px");
    }
    for (field, text) in [("q", "env=prod"), ("namespace", "hands")] {
        browser.type_in(field, text).await;
        browser.sees(&["/ c", "!No Configuration matches"]).await;
    }

    // When another row appears, this row's text stays selected and its link keeps the focus.
    browser.open(&page.replace("/configurations/", "/?namespace=")).await;
    browser.sees(&["/ c"]).await;
    let link = "document.querySelector('.fleet a[href$=\"/c\"]')";
    browser.script(&format!("{link}.focus(); getSelection().selectAllChildren({link})")).await;
    s.create("a", json!({"hcl": ECHO, "providerRef": s.reference("absent")})).await;
    browser.sees(&["/ a ProviderNotReady"]).await;
    let kept =
        browser.script(&format!("return [document.activeElement === {link}, String(getSelection())]")).await;
    assert_eq!(kept, json!([true, "console-hands / c"]));

    browser.resize(PHONE).await;
    browser.open(&format!("{page}/c")).await;
    browser.sees(&["Outputs", "abc abc"]).await;
    let height = browser.script("return document.querySelector('.outputs').offsetHeight").await;
    assert!(height.as_u64().unwrap() < u64::from(PHONE.1) / 2, "{height}");
    browser.press("Review the plan").await;
    browser.sees(&["Check failed: check.room There are too many", "terraform_data.text", "two\" null"]).await;
    until_true("Approve to be in reach", async || is_in_reach(&browser, "Approve").await).await;
    browser.inspect("plan-on-a-phone").await;

    browser.resize(DESK).await;
    for (text, found) in [("destroy", "terraform_data.swapped"), ("renamed", "Move (1)")] {
        browser.type_in("q", text).await;
        browser.sees(&["The filter hides", found]).await;
    }
    browser.type_in("comment", "Not ").await;
    let count = "return performance.getEntriesByType('resource').length";
    browser.script("performance.clearResourceTimings()").await;
    until_true("the page to be updated", async || browser.script(count).await.as_u64() > Some(2)).await;
    browser.keys("today.").await;
    s.edit("c", json!({"suspend": true})).await;
    browser.sees(&["Resume"]).await;
    s.edit("c", json!({"suspend": false})).await;
    browser.sees(&["!Resume", "waits for approval"]).await;
    browser.press("Reject").await;
    browser.sees(&["Rejected by admin", "Not today."]).await;
    assert!(!is_in_reach(&browser, "Approve").await);
    s.edit("c", json!({"requireApproval": null})).await;
    s.finish().await;
}

#[tokio::test]
async fn eight_tabs_load_and_what_cannot_be_loaded_or_seen_is_said() {
    let s = Scenario::new("console-tabs").await;
    let (_server, browser, _) = open(&s, &as_tenant(&s, "view").await).await;
    let fleet = browser.address().await.replace("?namespace=console-tabs", "");
    for _ in 0..7 {
        let tab = browser.client.new_window(true).await.unwrap();
        browser.client.switch_to_window(tab.handle).await.unwrap();
        browser.open(&fleet).await;
        browser.sees(&["0 Configurations in console-tabs", "!Disconnected"]).await;
    }
    browser.type_in("namespace", "kube-system").await;
    browser.sees(&["You may not see this", "!0 Failed"]).await;

    browser.devtools("Network.enable", json!({})).await;
    browser.devtools("Network.setBlockedURLs", json!({"urls": ["*/widgets.js"]})).await;
    browser.open(&fleet).await;
    until_true("the page to give up", async || {
        browser
            .client
            .execute("return sessionStorage.attempts >= 3", Vec::new())
            .await
            .is_ok_and(|result| result == true)
    })
    .await;
    browser.sees(&["The console has not loaded"]).await;
    browser.devtools("Network.setBlockedURLs", json!({"urls": []})).await;
    browser.press("Try again").await;
    browser.sees(&["0 Configurations"]).await;

    let (relay, address) = relay_to_the_api_server().await;
    let cut_off = Plugin::new("--kubeconfig relayed");
    let mut config: Value = serde_json::from_str(&kubectl("config view --raw -o json").await).unwrap();
    config["clusters"][0]["cluster"]["server"] = json!(format!("https://{address}"));
    std::fs::write(cut_off.file("relayed"), config.to_string()).unwrap();
    let (_server, origin, token) = serve(&cut_off).await;
    drop(relay);
    browser.open(&format!("{origin}/#token={token}")).await;
    browser.sees(&["Disconnected", "This is not known now", "!0 Failed", "!ServiceError"]).await;
    s.finish().await;
}

#[tokio::test]
async fn a_click_and_a_scroll_position_outlast_a_live_update() {
    let s = Scenario::new("console-clicks").await;
    let (_server, browser, page) = open(&s, &Plugin::new("-n console-clicks")).await;
    s.create_ready(
        "c",
        json!({"hcl": r#"output "long" { value = join("", [for n in range(1000) : "abc "]) }"#}),
    )
    .await;
    browser.sees(&["/ c Applied"]).await;

    // While the button is down, a new row is due above the link.
    let center = "const box = document.querySelector('.fleet a[href$=\"/c\"]').getBoundingClientRect();
                  return [box.x + box.width / 2, box.y + box.height / 2]";
    let point = browser.script(center).await;
    let mouse = async |type_: &str| {
        let event = json!({"type": type_, "x": point[0], "y": point[1], "button": "left", "clickCount": 1});
        browser.devtools("Input.dispatchMouseEvent", event).await;
    };
    mouse("mousePressed").await;
    let spy = "window.made = []; const make = document.createElement.bind(document);
               document.createElement = tag => made[made.push(make(tag)) - 1]";
    browser.script(spy).await;
    s.create("a", json!({"hcl": ECHO, "providerRef": s.reference("absent")})).await;
    let has_built_the_row = "return made.some(element => element.textContent.includes('ProviderNotReady'))";
    until_true("the page to have the new row", async || browser.script(has_built_the_row).await == true)
        .await;
    mouse("mouseReleased").await;
    browser.sees(&["Outputs", "abc abc"]).await;
    assert_eq!(browser.address().await, format!("{page}/c"));

    let output = "document.querySelector('.outputs .scrolling')";
    browser.script(&format!("{output}.scrollTop = 40")).await;
    s.edit("c", json!({"suspend": true})).await;
    browser.sees(&["Resume"]).await;
    assert_eq!(browser.script(&format!("return {output}.scrollTop")).await, 40);
    s.finish().await;
}
