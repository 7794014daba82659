//! Resources that a run has created, and that a kill or a crash has kept out of the state.

use std::collections::BTreeSet;

use crate::support::cluster::sigkill;
use crate::support::plugin::Plugin;
use crate::support::postgres::Postgres;
use crate::support::*;

/// Kills the run at the slow resource, once the run's record has the ids of `count` other resources.
async fn kill_after_creating(s: &Scenario, count: usize) {
    s.cloud.until_held(1).await;
    until_true("the record to have the ids", async || {
        let data = s.secrets_named("tf-record-").await[0]["data"].take();
        let record: Value =
            serde_json::from_reader(flate2::read::GzDecoder::new(&decode(&data["record"])[..])).unwrap();
        let appended = data.as_object().unwrap().iter().filter(|(key, _)| key.starts_with("created-"));
        let appended = appended.map(|(_, list)| serde_json::from_slice(&decode(list)).unwrap());
        let lists: Vec<Value> = appended.chain([record["content"]["unrecorded"].clone()]).collect();
        let created = lists.iter().flat_map(Read::items).filter(|resource| resource["progress"] == "created");
        created.map(|resource| resource["address"].text()).collect::<BTreeSet<_>>().len() == count
    })
    .await;
    sigkill(&s.running_pod().await).await.unwrap();
}

fn operations(configuration: &Value) -> Vec<&str> {
    configuration["status"]["runs"].items().iter().rev().map(|run| run["operation"].text()).collect()
}

/// OpenTofu saves no state during an apply, and neither engine does so with an external backend.
#[tokio::test]
async fn after_sigkill_what_was_created_is_imported_and_not_created_again() {
    let first = Scenario::new("recover").await;
    let postgres = Postgres::start().await;
    let external = |schema: &str| {
        let url = postgres.url();
        json!({"inline": format!("backend \"pg\" {{\nconn_str = {url:?}\nschema_name = {schema:?}\n}}")})
    };
    let second = first.beside("recover-external").await;
    for (s, engine, backend) in [(&first, "opentofu", Value::Null), (&second, "terraform", external("a"))] {
        s.create("c", json!({"engine": engine, "hcl": s.cloud.slow_module(), "backend": backend})).await;
        kill_after_creating(s, 2).await;
        assert_contains(&s.event("Warning", "Interrupted").await, "exit code 137");
        let message = s.event("Warning", "UnrecordedResources").await;
        assert_contains(&message, "Created, but missing from the state: ");
        assert_contains(&s.event("Normal", "ResourcesRecovered").await, "2 of 2");

        // The slow resource's provisioner was running, so nobody knows what the provisioner has created.
        let waiting = s.says("c", "UnrecordedResources", "terraform_data.slow ID`").await;
        assert_eq!(waiting["status"]["runs"][1]["unrecorded"], json!(["terraform_data.slow"]));
        s.cloud.release();
        s.annotate("c", "reconcile", "I have looked").await;
        let ready = s.ready("c").await;
        assert_eq!((operations(&ready), s.cloud.life_of("db")), (vec!["Apply", "Import", "Apply"], (1, 0)));
        assert!(!ready.message().contains("second copy of random_id"), "{}", ready.message());
        s.delete_and_wait("c").await;
        assert_eq!(s.cloud.life_of("db"), (1, 1));
    }
    second.finish().await;
    first.finish().await;
}

/// A `local_file` cannot be imported.
fn file_and_then_a_slow_resource(s: &Scenario) -> String {
    let file = "resource \"local_file\" \"f\" {\nfilename = \"/tmp/f\"\ncontent = \"f\"\n}\n";
    [file, &s.cloud.slow("local_file.f")].concat()
}

#[tokio::test]
async fn if_asked_to_it_creates_again_what_cannot_be_imported_and_names_it() {
    let s = Scenario::new("recreate").await;
    let hcl = file_and_then_a_slow_resource(&s);
    s.create("c", json!({"engine": "opentofu", "hcl": hcl, "onUnrecordedResources": "Recreate"})).await;
    kill_after_creating(&s, 1).await;
    s.cloud.release();
    let ready = s.ready("c").await;
    assert_contains(ready.message(), "may have left a second copy of local_file.f");
    assert_eq!(ready["status"]["runs"][2]["unrecorded"], json!(["local_file.f", "terraform_data.slow"]));

    // The ids are the only way to find the unrecorded resources, so the report outlasts the Configuration.
    s.delete_and_wait("c").await;
    let report = s.report("c", "unrecorded-1").await;
    let row = report.lines().find_map(|line| line.strip_prefix("local_file.f\tCreated\t"));
    assert_eq!(row.map(str::len), Some(40), "{report}");
    s.api(SECRETS).delete("c-tf-report").await;
    s.finish().await;
}

#[tokio::test]
async fn it_waits_for_a_person_and_says_why_a_resource_was_not_imported() {
    let s = Scenario::new("wait").await;
    let tf = Plugin::new("-n wait");
    let hcl = file_and_then_a_slow_resource(&s);
    s.create("c", json!({"engine": "opentofu", "hcl": hcl})).await;
    kill_after_creating(&s, 1).await;
    s.cloud.release();
    let waiting = s.says("c", "UnrecordedResources", "The provider cannot import local_file.f").await;
    assert!(!waiting.message().contains("import c -n wait local_file.f"), "{}", waiting.message());
    assert_contains(waiting.message(), "`kubectl tf import c -n wait terraform_data.slow ID`");
    s.edit("c", json!({"variable": {"v": "an edit is no answer"}})).await;
    s.reason("c", "UnrecordedResources").await;
    assert_eq!(operations(&s.after_a_reconcile("c").await), ["Apply", "Import"]);

    tf.ok("run c").await;
    assert_eq!(operations(&s.ready("c").await), ["Apply", "Import", "Apply"]);
    s.delete_and_wait("c").await;
    s.api(SECRETS).delete("c-tf-report").await;
    s.finish().await;
}

/// The provider writes a file to a pipe that takes only part of the content, and is killed meanwhile.
const CRASH: &str = r#"
resource "terraform_data" "pipe" {
  provisioner "local-exec" { command = "mkfifo /tmp/pipe" }
}
resource "local_file" "half_made" {
  depends_on = [terraform_data.pipe]
  filename   = "/tmp/pipe"
  content    = format("%100000s", "")
}
resource "terraform_data" "crash" {
  depends_on = [terraform_data.pipe]
  provisioner "local-exec" {
    command = "exec 3</tmp/pipe; for p in /proc/[0-9]*; do [ \"$(cat $p/comm)\" != terraform-provi ] || kill -9 $${p#/proc/}; done; true"
  }
}
"#;

#[tokio::test]
async fn what_a_provider_was_creating_when_it_crashed_is_waited_for_too() {
    let s = Scenario::new("crash").await;
    for engine in ENGINES {
        s.create(engine, json!({"engine": engine, "hcl": CRASH})).await;
    }
    for engine in ENGINES {
        let waiting = s.says(engine, "UnrecordedResources", "local_file.half_made ID`").await;
        assert_eq!(waiting["status"]["runs"][0]["unrecorded"], json!(["local_file.half_made"]));
        s.delete(engine).await;
        assert_eq!(s.after_a_reconcile(engine).await.runs(), 1);
        s.annotate(engine, "reconcile", "I have looked").await;
        s.gone(engine).await;
    }
    s.finish().await;
}
