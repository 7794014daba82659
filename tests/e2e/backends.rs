//! State outside the cluster.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::Method;

use crate::support::postgres::Postgres;
use crate::support::s3::S3;
use crate::support::*;

#[tokio::test]
async fn s3_is_locked_during_a_run_and_only_a_dead_runs_lock_is_broken() {
    let s = Scenario::new("s3").await;
    let s3 = S3::start().await;
    s.create_provider("p", "aws").await;
    s.put_credentials("p", &s3.credentials()).await;
    let backend = json!({"backendType": "s3", "s3": {"bucket": "states", "key": "c", "region": "us-east-1"}});
    let hcl = [ID, ECHO, &s.cloud.mark("db")].concat();
    let spec = json!({"hcl": hcl, "backend": backend, "providerRef": s.reference("p"), "JobEnv": s3.env(), "writeConnectionSecretToRef": s.reference("out")});
    let id = s.create_ready("c", spec).await.output("id").to_owned();
    assert_eq!(s3.object("c").await["outputs"]["id"]["value"], id);
    assert_eq!(s.secrets_named("tfstate-").await, [""; 0]);

    s.api(SECRETS).delete("out").await;
    assert_eq!(s.api(SECRETS).until("out", "back", Value::is_object).await.data("id"), id);
    let at_rest = s.after_a_reconcile("c").await;
    assert_eq!((at_rest.runs(), &at_rest["status"]["backend"]), (1, &json!({"type": "s3"})));

    s.edit("c", json!({"hcl": hcl.clone() + &s.cloud.slow("")})).await;
    s.cloud.until_held(1).await;
    let pod = s.running_pod().await;
    assert_contains(s3.object("c.tflock").await["Who"].text(), pod.name());
    cluster::sigkill(&pod).await.unwrap();
    s.reason("c", "UnrecordedResources").await;
    s.cloud.release();
    s.annotate("c", "reconcile", "I have looked").await;
    s.ready("c").await;

    s3.request("PUT", "c.tflock", r#"{"ID": "theirs", "Who": "someone@laptop"}"#).await.unwrap();
    s.edit("c", json!({"variable": {"v": "new"}})).await;
    s.says("c", "StateLocked", "someone@laptop, lock ID theirs").await;
    s3.request("DELETE", "c.tflock", "").await.unwrap();
    assert_eq!(s.shows("c", "v", "new").await.output("id"), id);

    s.delete_and_wait("c").await;
    assert_eq!((s.cloud.life_of("db"), s3.object("c").await["resources"].items()), ((1, 1), &[][..]));
    s.finish().await;
}

#[tokio::test]
async fn a_state_in_postgres_is_neither_shared_nor_replaced() {
    let s = Scenario::new("pg").await;
    let postgres = Postgres::start().await;
    let inline = format!(
        "terraform {{\nbackend \"pg\" {{\nconn_str = {:?}\nschema_name = \"states\"\n}}\n}}",
        postgres.url()
    );
    let spec = json!({"engine": "opentofu", "hcl": ([ID, ECHO, &s.cloud.mark("db")].concat()), "backend": {"inline": inline}});
    let id = s.create_ready("c", spec.clone()).await.output("id").to_owned();
    assert_contains(&postgres.query("select data from states.states").await, &id);

    s.create("second", spec).await;
    s.says("second", "StateConflict", "belongs to Configuration pg/c").await;
    s.delete_and_wait("second").await;
    assert_eq!(s.cloud.life_of("db"), (1, 0));

    postgres.query("create table saved as table states.states; delete from states.states").await;
    s.edit("c", json!({"variable": {"v": "new"}})).await;
    s.says("c", "StateMissing", "The pg backend has no state").await;
    postgres.query("delete from states.states; insert into states.states table saved").await;
    assert_eq!(s.shows("c", "v", "new").await.output("id"), id);

    s.delete_and_wait("c").await;
    assert_eq!(s.cloud.life_of("db"), (1, 1));
    s.finish().await;
}

#[tokio::test]
async fn a_state_moves_from_its_secret_to_a_backend_and_is_not_left_by_an_edit() {
    let s = Scenario::new("moved-out").await;
    let s3 = S3::start().await;
    let inline = "backend \"kubernetes\" {\nsecret_suffix = \"moved-out\"\nin_cluster_config = true\n}";
    let before = s
        .create_ready(
            "c",
            json!({"hcl": ([ID, &s.cloud.mark("db")].concat()), "backend": {"inline": inline}}),
        )
        .await;
    let (secrets, name) = s.state_of(&before);
    assert_eq!(name, "tfstate-default-moved-out");

    s.edit("c", json!({"backend": {"inline": s3.block("c")}})).await;
    assert_eq!(s.ready("c").await.output("id"), before.output("id"));
    assert_eq!(s3.object("c").await["outputs"]["id"]["value"], before.output("id"));
    secrets.until_gone(&name).await;

    s.edit("c", json!({"backend": {"inline": s3.block("elsewhere")}})).await;
    s.says("c", "StateMissing", "The s3 backend has no state").await;
    s.delete_and_wait("c").await;
    assert_eq!(s.cloud.life_of("db"), (1, 1));
    s.finish().await;
}

#[tokio::test]
async fn a_state_that_its_backend_refuses_is_kept_until_it_is_accepted() {
    let s = Scenario::new("pg-refuses").await;
    let postgres = Postgres::start().await;
    let inline = format!("backend \"pg\" {{\nconn_str = {:?}\nschema_name = \"states\"\n}}", postgres.url());
    s.create("c", json!({"hcl": s.cloud.slow_module(), "backend": {"inline": inline}})).await;
    s.cloud.until_held(1).await;
    postgres.query("alter table states.states add constraint refuse check (false) not valid").await;
    s.cloud.release();
    s.says("c", "StateNotSaved", "errored.tfstate").await;
    postgres.query("alter table states.states drop constraint refuse").await;
    s.ready("c").await;
    assert_eq!((s.cloud.life_of("db"), s.cloud.count("gate/slow")), ((1, 0), 1));
    s.finish().await;
}

#[tokio::test]
async fn two_that_start_together_on_one_state_destroy_nothing_of_each_others() {
    let s = Scenario::new("same-key").await;
    let s3 = S3::start().await;
    let names = ["a", "b"];
    for name in names {
        s.create(name, json!({"hcl": s.cloud.mark(name), "backend": {"inline": s3.block("shared")}})).await;
    }
    let reasons = until("one to win", async || {
        let mut reasons: Vec<_> = s
            .api(CONFIGURATIONS)
            .list()
            .await
            .iter()
            .map(|config| (config.reason().to_owned(), config.name().to_owned()))
            .collect();
        reasons.sort();
        if reasons[0].0 == "Applied" && reasons[1].0 == "StateConflict" {
            Ok(reasons)
        } else {
            Err(format!("{reasons:?}"))
        }
    })
    .await;
    assert_eq!((s.cloud.life_of(&reasons[0].1), s.cloud.life_of(&reasons[1].1)), ((1, 0), (0, 0)));
    s.delete_and_wait(&reasons[1].1).await;
    s.finish().await;
}

#[tokio::test]
async fn one_that_has_only_found_a_state_does_not_keep_it_from_the_one_that_it_fits() {
    let s = Scenario::new("finder").await;
    let s3 = S3::start().await;
    s3.request("PUT", "shared", &state_of_another("found")).await.unwrap();
    let spec = |hcl: &str| json!({"hcl": hcl, "backend": {"inline": s3.block("shared")}});

    s.create("finder", spec(ID)).await;
    s.says("finder", "AwaitingApproval", "no run of this controller has vouched for").await;
    s.create_ready("owner", spec("resource \"terraform_data\" \"db\" {}")).await;
    s.says("finder", "StateConflict", "belongs to Configuration finder/owner").await;
    s.delete_and_wait("finder").await;
    assert_eq!(s3.object("shared").await["resources"][0]["instances"][0]["attributes"]["id"], "1");
    s.finish().await;
}

#[tokio::test]
async fn states_that_were_split_from_one_each_have_an_owner_and_a_copy_has_none() {
    let s = Scenario::new("split").await;
    let s3 = S3::start().await;
    let other = s.beside("split-other").await;
    let half = |name: &str| state_of_another("split").replace("\"db\"", &format!("{name:?}"));
    let spec = |key: &str, name: &str| json!({"hcl": format!("resource \"terraform_data\" {name:?} {{}}"), "backend": {"inline": s3.block(key)}});
    for (key, name) in [("db", "db"), ("web", "web"), ("copy", "web")] {
        s3.request("PUT", key, &half(name)).await.unwrap();
    }
    s.create_ready("db", spec("db", "db")).await;
    s.create_ready("web", spec("web", "web")).await;
    s.delete_and_wait("db").await;

    other.create("copy", spec("copy", "web")).await;
    other
        .says("copy", "StateConflict", "belongs to a Configuration of another namespace, or is a copy")
        .await;
    other.delete_and_wait("copy").await;
    assert_eq!(s3.object("copy").await["resources"].items().len(), 1);
    other.finish().await;
    s.finish().await;
}

#[tokio::test]
async fn what_another_puts_into_an_empty_state_is_not_destroyed_unasked() {
    let s = Scenario::new("filled").await;
    let s3 = S3::start().await;
    s.create_ready("c", json!({"hcl": "locals {}", "backend": {"inline": s3.block("shared")}})).await;
    s3.request("PUT", "shared", &state_of_another("filled")).await.unwrap();
    for hcl in [ID, ECHO] {
        s.edit("c", json!({"hcl": hcl})).await;
        s.says("c", "AwaitingApproval", "no run of this controller has vouched for").await;
    }
    assert_eq!(s3.request("GET", "shared", "").await.unwrap(), state_of_another("filled"));
    s.approve("c").await;
    s.ready("c").await;
    s.finish().await;
}

#[tokio::test]
async fn a_first_apply_that_another_writer_forestalls_does_not_vouch_for_that_writers_state() {
    let s = Scenario::new("forestalled").await;
    for engine in ["terraform", "opentofu"] {
        // An http backend that someone fills just before the apply gets its lock.
        let state = Arc::new(Mutex::new(String::new()));
        let stored = state.clone();
        let backend = move |method: Method, body: String| {
            let mut stored = stored.lock().unwrap();
            match method.as_str() {
                "LOCK" if stored.is_empty() && body.contains("OperationTypeApply") => {
                    *stored = state_of_another(engine)
                }
                "POST" => *stored = body,
                _ => {}
            }
            std::future::ready(stored.clone())
        };
        let url = servers::serve(Router::new().fallback(backend)).await;
        let block = format!(
            "backend \"http\" {{\naddress = \"{url}\"\nlock_address = \"{url}\"\nunlock_address = \"{url}\"\n}}"
        );
        let spec = json!({"hcl": ID, "engine": engine, "backend": {"inline": block}});
        s.create(engine, spec).await;
        s.says(engine, "AwaitingApproval", "no run of this controller has vouched for").await;
        assert_eq!(*state.lock().unwrap(), state_of_another(engine));
        s.approve(engine).await;
        s.ready(engine).await;
    }
    s.finish().await;
}

/// A lineage is claimed for the whole cluster, so each scenario needs its own.
fn state_of_another(lineage: &str) -> String {
    let resource = json!({
        "mode": "managed", "type": "terraform_data", "name": "db",
        "provider": "provider[\"terraform.io/builtin/terraform\"]",
        "instances": [{"schema_version": 0, "attributes": {"id": "1"}}],
    });
    json!({"version": 4, "serial": 1, "lineage": lineage, "outputs": {}, "resources": [resource]}).to_string()
}
