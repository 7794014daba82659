//! A set's screen, in a real browser.

use super::*;
use crate::console::open;
use crate::support::plugin::Plugin;

#[tokio::test]
async fn a_stage_is_promoted_and_just_the_plans_that_were_shown_are_approved() {
    let files = [
        ("dev/main.tf", module("dev")),
        ("prod/app/main.tf", module("app")),
        ("prod/db/main.tf", module("db")),
    ];
    let forge = Forge::start(&borrowed(&files)).await;
    let s = forge.scenario("set-console", json!({})).await;
    let stages = json!([{"name": "dev", "match": ["dev"]}, {"name": "prod", "match": ["prod"], "requirePromotion": true}]);
    create_set(
        &s,
        &forge,
        json!({"stages": stages, "overrides": [{"match": ["prod"], "spec": {"requireApproval": "Always"}}]}),
    )
    .await;
    let commit = set_says(&s, "AwaitingPromotion", "").await["status"]["commit"].text()[..12].to_owned();

    let tf = Plugin::new("-n set-console");
    let (_server, browser, _) = open(&s, &tf).await;
    browser.sees(&["Sets", "AwaitingPromotion"]).await;
    browser.press("set-console / platform").await;
    browser.sees(&["Stage dev", &format!("At {commit}"), &format!("Next: {commit}")]).await;
    browser.press("Promote to prod").await;
    browser.press("Promote it").await;
    s.awaiting_approval("platform.prod.app").await;
    s.awaiting_approval("platform.prod.db").await;
    browser.press("Review the plans of prod").await;
    browser.sees(&["platform.prod.app", "terraform_data.a", "Approve these 2 plans"]).await;
    browser.inspect("set").await;

    let shown = s.awaiting_approval("platform.prod.db").await.plan()["id"].clone();
    s.edit("platform.prod.db", json!({"variable": {"other": "input"}})).await;
    s.until("platform.prod.db", "another plan", |member| {
        member.reason() == "AwaitingApproval" && member.plan()["id"] != shown
    })
    .await;
    browser.press("Approve these 2 plans").await;
    browser.press("Approve all").await;
    browser.sees(&["Approved 1 of 2", "platform.prod.db: "]).await;
    s.ready("platform.prod.app").await;
    s.approve("platform.prod.db").await;
    browser.sees(&["Every member is up to date"]).await;
    finish(s).await;
}
