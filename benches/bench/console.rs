//! The console in a real Chromium, on the fleet of [`fleet`] and with a real plan.

use futures::future::join_all;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Client;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use crate::api::Configuration;
use crate::api::names::ObjectName;
use crate::fleet::{self, COUNT};
use crate::model::gzip::gzip;
use crate::model::run::report;
use crate::page::Page;
use crate::processes::peak_memory;
use crate::scenarios::browser::http;
use crate::scenarios::cluster::run;
use crate::store::objects;
use crate::support::*;

const ROUNDS: usize = 7;
const CHANGES: usize = 2000;
const VIEWERS: usize = 20;
const PLAN: &str = "/configurations/team-1/c-1/plan";

pub async fn measure() {
    let client = Client::try_default().await.unwrap();
    fleet::fill(&client).await;
    store_plan(&client).await;
    let page = Page::sign_in().await;
    let Page { server, origin, browser } = &page;
    browser.sees(&["10,000 Configurations", "!so far"]).await;

    let [mut first, mut whole, mut searches, mut plans] = [const { Vec::new() }; 4];
    for round in 0..ROUNDS {
        page.open(PLAN).await;
        plans.push(page.painted("0", "document.querySelector('.attributes')").await);
        browser.sees(&[&format!("Create ({CHANGES})")]).await;
        page.open("/").await;
        first.push(page.painted("0", "document.querySelectorAll('tbody tr').length >= 20").await);
        whole.push(
            page.painted("0", "document.querySelector('.title p').textContent == '10,000 Configurations'")
                .await,
        );
        let search = format!(
            "(q => (q.value = 'c-{round}', q.dispatchEvent(new InputEvent('input')), began))(document.querySelector('[name=q]'))"
        );
        searches.push(
            page.painted(&search, "document.querySelector('.title p').textContent.includes(' of ')").await,
        );
    }

    let secret = browser.script("return localStorage.secret").await;
    let get = async |path: &str| {
        let request = http().get(format!("{origin}/api{path}")).bearer_auth(secret.as_str().unwrap());
        request.send().await.unwrap().error_for_status().unwrap()
    };
    let viewer = async |_| {
        let mut fleet = get("/fleet").await;
        let mut lines = 0;
        while lines < COUNT + COUNT / 100 + 1 {
            lines += fleet.chunk().await.unwrap().unwrap().iter().filter(|byte| **byte == b'\n').count();
        }
        fleet
    };
    let _watching = join_all((0..VIEWERS).map(viewer)).await;
    join_all((0..VIEWERS).map(async |_| get(PLAN).await.bytes().await.unwrap())).await;

    heading(&format!("The console, with {COUNT} Configurations"));
    row("the fleet's first screen", median(&first), "ms", Some(1000.0));
    row("until it has them all", median(&whole), "ms", None);
    row("a search", median(&searches), "ms", Some(200.0));
    row(&format!("a plan of {CHANGES} changes"), median(&plans), "ms", Some(1000.0));
    row(
        &format!("the server's peak memory, with {VIEWERS} viewers"),
        peak_memory(server.id().unwrap()).unwrap(),
        "MiB",
        Some(128.0),
    );
}

/// Makes a plan with Terraform, and stores the plan as the controller would.
async fn store_plan(client: &Client) {
    let directory = tempfile::tempdir().unwrap();
    let module = format!(
        r#"resource "terraform_data" "server" {{
             count = {CHANGES}
             input = {{ name = "server-${{count.index}}", size = "large", ports = [80, 443], tags = {{ team = "shop", env = "prod" }} }}
           }}"#
    );
    std::fs::write(directory.path().join("main.tf"), module).unwrap();
    let text = run(&format!(
        "env CHECKPOINT_DISABLE=1 terraform -chdir={} plan -no-color",
        directory.path().display()
    ))
    .await;

    let name = ObjectName::new("team-1", "c-1");
    let data = json!({
        report::PLAN: ByteString(report::heading(3, &name).into()),
        report::WHOLE_PLAN: ByteString(gzip(text.as_bytes()).unwrap()),
    });
    let metadata = json!({"namespace": name.namespace, "name": name.report().name});
    objects::create(client, &from::<Secret>(json!({"metadata": metadata, "data": data}))).await.unwrap();
    let counts = Patch::Merge(json!({"status": {"plan": {"add": CHANGES}}}));
    objects::api::<Configuration>(client, &name.namespace)
        .patch_status(&name.name, &PatchParams::default(), &counts)
        .await
        .unwrap();
}
