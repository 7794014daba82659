//! What a user of the last release can count on: an upgrade disturbs nothing, and the user's plugin and
//! backups go on working.

use std::collections::BTreeSet;

use crate::support::cluster::{helm_install, setting};
use crate::support::plugin::{Plugin, squeezed};
use crate::support::release::Release;
use crate::support::s3::S3;
use crate::support::*;

/// With these values a failed run is not retried within a scenario, so any new run is caused by the upgrade.
const NO_RETRY: &str = "--set retry.initial=1h,retry.max=1h";

const FAIL: &str = r#"resource "terraform_data" "fail" {
  depends_on = [random_id.id]
  provisioner "local-exec" { command = "exit 1" }
}"#;

const INPUT: &str = "resource \"terraform_data\" \"input\" { input = var.v }\n";

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn an_upgrade_from_the_last_release_disturbs_nothing() {
    let s = on_the_last_release("promise-upgrade").await;
    let s3 = S3::start().await;
    let estate = Estate::make(&s, &s3).await;
    s.create("running", json!({"hcl": s.cloud.slow_module()})).await;
    s.cloud.until_held(1).await;
    let running = s.reason("running", "Applying").await;
    let jobs = job_names(&s).await;
    let seen = s.witness.history().len();

    let forecast = squeezed(&Plugin::new("").ok("doctor").await);
    for name in ["gated", "edited"] {
        assert_contains(
            &forecast,
            &format!("promise-upgrade/{name} after the upgrade, the plan that waits will ask again"),
        );
    }
    assert_contains(&forecast, "promise-upgrade/kept after the upgrade, its kept state loses");
    assert!(!forecast.contains("promise-upgrade/applied"), "{forecast}");

    upgrade(&s).await;
    estate.assert_unchanged(&s).await;
    assert_eq!(stable_fields(&s.after_a_reconcile("running").await), stable_fields(&running));
    for version in s.witness.history()[seen..].iter().filter(|version| !version.reason().is_empty()) {
        let before =
            estate.live.iter().chain([&running]).find(|config| config.name() == version.name()).unwrap();
        assert_eq!(version.reason(), before.reason(), "{} for a moment", version.name());
    }

    s.cloud.release();
    let finished = s.ready("running").await;
    assert_eq!((finished.runs(), s.cloud.count("gate/slow"), s.cloud.life_of("db")), (1, 1, (1, 0)));
    assert_eq!(s.state("running").await["outputs"]["id"]["value"], finished.output("id"));
    estate.assert_kept_state_is_picked_up(&s).await;
    assert_eq!(job_names(&s).await, jobs);

    estate.assert_work_goes_on(&s).await;
    s.delete_and_wait("running").await;
    assert_eq!(s.cloud.life_of("db"), (1, 1));
    s.finish().await;
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn a_backup_by_the_last_release_is_restored_and_nothing_is_made_again() {
    let s = on_the_last_release("promise-backup").await;
    let s3 = S3::start().await;
    let mut estate = Estate::make(&s, &s3).await;
    let old = Release::last().plugin("");
    old.ok("backup all.json").await;

    remove_installation_and_states(&s).await;
    kubectl(&format!("delete -n {} secrets,configmaps,jobs --all --cascade=foreground", s.namespace)).await;
    helm_install(&format!("--wait {NO_RETRY}")).await;
    Plugin::new("").ok(&format!("restore {} --yes", old.file("all.json").display())).await;

    // A backup lacks the inputs of the last run, so another release cannot know that a new run would have the
    // same result.
    let mut jobs = BTreeSet::new();
    for before in estate.live.iter_mut().filter(|config| config.reason() != "Applied") {
        let after = after_one_more_run(&s, before).await;
        assert_eq!(after.reason(), before.reason());
        if after.reason() == "AwaitingApproval" {
            assert_eq!(planned(&after), planned(before));
        }
        jobs.insert(after["status"]["runs"][0]["job"].text().to_owned());
        *before = after;
    }
    estate.assert_unchanged(&s).await;
    estate.assert_kept_state_is_picked_up(&s).await;
    assert_eq!(job_names(&s).await, jobs);
    estate.assert_work_goes_on(&s).await;
    s.finish().await;
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn the_last_releases_plugin_works_with_this_controller() {
    let s = on_the_last_release("promise-plugin").await;
    let tf = Release::last().plugin("-n promise-plugin");
    let hcl = [ID, ECHO, INPUT, &s.cloud.mark("db")].concat();
    let spec = json!({"hcl": hcl, "writeConnectionSecretToRef": s.reference("out")});
    let id = s.create_ready("c", spec).await.output("id").to_owned();
    upgrade(&s).await;

    s.edit("c", json!({"variable": {"v": "new"}, "requireApproval": "Always"})).await;
    s.awaiting_approval("c").await;
    assert_contains(&squeezed(&tf.ok("status").await), "c AwaitingApproval");
    assert_contains(&tf.ok("status c").await, "kubectl tf approve c");
    assert_contains(&tf.ok("plan c").await, "terraform_data.input will be updated in-place");
    assert_contains(&tf.ok("approve c --yes --wait").await, "Applied");
    assert_contains(&tf.ok("logs c").await, "Apply complete! Resources: 0 added, 1 changed");
    assert_eq!([tf.ok("outputs c id").await, tf.ok("outputs c v").await], [&id, "new"]);
    assert_eq!(tf.ok("outputs c planted_with_id --show-sensitive").await, "canary-in-output");

    s.edit("c", json!({"requireApproval": null})).await;
    let runs = s.ready("c").await.runs();
    for times in 1..=2 {
        tf.ok("run c --replace terraform_data.db --wait").await;
        assert_eq!(s.cloud.life_of("db"), (1 + times, times));
    }
    tf.ok("run c --wait").await;
    assert_eq!((s.ready("c").await.runs(), s.cloud.life_of("db")), (runs + 3, (3, 2)));

    assert_eq!(tf.ok("state list c").await, "random_id.id\nterraform_data.db\nterraform_data.input\n");
    s.finish().await;
}

/// Configurations at rest in each of the ways that a user may have them.
struct Estate {
    /// The Configurations as the last release left them.
    live: Vec<Value>,
    /// The Configuration `kept`, as it was before its deletion.
    kept: Value,
}

impl Estate {
    async fn make(s: &Scenario, s3: &S3) -> Self {
        s.create_provider("p", "custom").await;
        s.put_credentials("p", "TOKEN: canary-token").await;
        s.put("ConfigMap", "settings", json!({"v": "set"})).await;
        let module = |mark| [ID, ECHO, INPUT, &s.cloud.mark(mark)].concat();
        let specs = json!({
            "applied": {
                "hcl": module("applied"), "providerRef": s.reference("p"),
                "variablesFrom": [{"configMapRef": {"name": "settings"}}],
                "writeConnectionSecretToRef": s.reference("out"),
            },
            "wired": {
                "hcl": module("wired"), "engine": "opentofu",
                "variablesFrom": [{"name": "v", "outputRef": {"name": "applied", "output": "v"}}],
            },
            "external": {"hcl": module("external"), "backend": {"inline": s3.block("c")}},
            "failing": {"hcl": module("failing") + FAIL},
            "gated": {"hcl": module("gated"), "requireApproval": "Always"},
            "edited": {"hcl": module("edited"), "engine": "opentofu"},
            "kept": {"hcl": module("kept"), "deleteResource": false},
        });
        for (name, spec) in specs.as_object().unwrap() {
            s.create(name, spec.clone()).await;
        }
        s.ready("edited").await;
        s.edit("edited", json!({"variable": {"v": "edited"}, "requireApproval": "Always"})).await;
        let kept = s.ready("kept").await;
        s.delete_and_wait("kept").await;
        let live = vec![
            s.ready("wired").await,
            s.ready("applied").await,
            s.ready("external").await,
            s.reason("failing", "ApplyFailed").await,
            s.awaiting_approval("gated").await,
            s.awaiting_approval("edited").await,
        ];
        Self { live, kept }
    }

    fn get(&self, name: &str) -> &Value {
        self.live.iter().find(|config| config.name() == name).unwrap()
    }

    async fn assert_unchanged(&self, s: &Scenario) {
        for before in &self.live {
            assert_eq!(stable_fields(&s.after_a_reconcile(before.name()).await), stable_fields(before));
        }
        assert_eq!(s.api(SECRETS).get("out").await.data("id"), self.get("applied").output("id"));
    }

    async fn assert_kept_state_is_picked_up(&self, s: &Scenario) {
        let mut successor = s.manifest("kept", json!({}));
        successor["spec"] = self.kept["spec"].clone();
        successor["spec"]["deleteResource"] = json!(true);
        s.api(CONFIGURATIONS).create(successor).await;
        assert_eq!(stable_fields(&s.ready("kept").await), stable_fields(&self.kept));
    }

    /// This release's runner takes over what the last release's runner has planned and created, and destroys the
    /// resources in the end.
    async fn assert_work_goes_on(&self, s: &Scenario) {
        let mut asked_again = BTreeSet::new();
        for name in ["gated", "edited"] {
            s.annotate(name, "approve", self.get(name).plan()["id"].text()).await;
            let after = after_one_more_run(s, self.get(name)).await;
            // An id of the last release does not cover the code or the account, so it approves nothing.
            if after["status"]["runs"][0]["result"] == "AwaitingApproval" {
                assert_eq!(planned(&after), planned(self.get(name)));
                s.annotate(name, "approve", after.plan()["id"].text()).await;
                asked_again.insert(name);
            }
        }
        s.put("ConfigMap", "settings", json!({"v": "new"})).await;
        s.edit("external", json!({"variable": {"v": "new"}})).await;
        s.edit(
            "failing",
            json!({"hcl": self.get("failing")["spec"]["hcl"].text().replace("exit 1", "true")}),
        )
        .await;
        let values = ["new", "new", "new", "unset", "unset", "edited"];
        let names = ["applied", "wired", "external", "failing", "gated", "edited"];
        for (name, value) in names.into_iter().zip(values) {
            let before = self.get(name);
            let after = s.shows(name, "v", value).await;
            let runs = before.runs() + if asked_again.contains(name) { 2 } else { 1 };
            assert_eq!((after.runs(), s.cloud.life_of(name)), (runs, (1, 0)), "{name}");
        }
        for name in ["applied", "wired", "external", "edited"] {
            assert_eq!(s.ready(name).await.output("id"), self.get(name).output("id"), "{name}");
        }

        for name in names.into_iter().chain(["kept"]) {
            s.edit(name, json!({"requireApproval": null})).await;
            s.delete(name).await;
        }
        for name in names.into_iter().chain(["kept"]) {
            s.gone(name).await;
            assert_eq!(s.cloud.life_of(name), (1, 1), "{name}");
        }
    }
}

/// What must not change. A release may add to status, and reword its messages.
fn stable_fields(configuration: &Value) -> Value {
    let status = &configuration["status"];
    let runs: Vec<_> = status["runs"].items().iter().map(|run| [&run["job"], &run["result"]]).collect();
    json!({
        "name": configuration.name(), "reason": configuration.reason(), "runs": runs, "plan": configuration.plan()["id"],
        "id": status["apply"]["outputs"]["id"]["value"], "state": status["backend"]["secretName"],
    })
}

fn planned(configuration: &Value) -> BTreeSet<&str> {
    configuration.plan()["addresses"].items().iter().map(|address| address.text()).collect()
}

async fn after_one_more_run(s: &Scenario, before: &Value) -> Value {
    until(&format!("another run of {} to end", before.name()), async || {
        let now = s.api(CONFIGURATIONS).get(before.name()).await;
        let has_ended = now.runs() == before.runs() + 1 && !now["status"]["runs"][0]["result"].is_null();
        if has_ended { Ok(now) } else { Err(now["status"].to_string()) }
    })
    .await
}

async fn job_names(s: &Scenario) -> BTreeSet<String> {
    s.api(JOBS).list().await.iter().map(|job| job.name().to_owned()).collect()
}

async fn on_the_last_release(namespace: &str) -> Scenario {
    let mut s = Scenario::alone(namespace).await;
    let release = Release::last();
    remove_installation_and_states(&s).await;
    release.install(NO_RETRY).await;
    until_only_controller_is(&s, &release.image).await;
    // The first witness's watch has ended with the CRDs, and that witness backs off before it tries again.
    s.witness = witness::Witness::start(&s.client, namespace);
    s
}

async fn upgrade(s: &Scenario) {
    helm_install(&format!("--wait {NO_RETRY}")).await;
    until_only_controller_is(s, &setting("TEST_IMAGE")).await;
}

/// Helm does not wait for the old pod to be deleted, and until then the old pod may be the leader.
async fn until_only_controller_is(s: &Scenario, image: &str) {
    until(&format!("the only controller to be {image}"), async || {
        let pods = s.api_in(PODS, HOME).labelled("app=terraform-controller").await;
        let images: Vec<_> = pods.iter().map(|pod| pod["spec"]["containers"][0]["image"].text()).collect();
        if images == [image] { Ok(()) } else { Err(format!("{images:?}")) }
    })
    .await;
}

/// Leaves no controller, no CRD and no state, not even the states that other scenarios have kept.
async fn remove_installation_and_states(s: &Scenario) {
    s.uninstall_with_crds().await;
    let ours = "terraform.core.oam.dev/configuration-id";
    for secret in s.api_in(SECRETS, "").labelled(ours).await {
        let secrets = s.api_in(SECRETS, secret["metadata"]["namespace"].text());
        secrets.patch(secret.name(), json!({"metadata": {"finalizers": null}})).await;
    }
    kubectl(&format!("delete secrets,leases,serviceaccounts,roles,rolebindings -A -l {ours}")).await;
}
