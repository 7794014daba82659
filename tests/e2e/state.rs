//! State is never lost or silently replaced, and Terraform itself can use it.

use crate::support::laptop::Laptop;
use crate::support::*;

/// A state of a little more than `mib` MiB compressed, as each byte is stored as hex and as base64.
fn bulk(mib: usize) -> String {
    format!("{ID}resource \"random_bytes\" \"bulk\" {{\ncount = {}\nlength = 65536\n}}\n", mib * 8)
}

async fn erase(secrets: &api::Objects, name: &str) {
    // The controller puts its finalizer back at once, unless the Secret is already being deleted.
    secrets.delete(name).await;
    drop(secrets.send("PATCH", &format!("/{name}"), &json!({"metadata": {"finalizers": null}})).await);
    secrets.until_gone(name).await;
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn large_state_is_split_as_terraform_splits_it_and_shrinks_again() {
    let s = Scenario::new("large").await;
    for engine in ENGINES {
        let ready = s.create_ready(engine, json!({"engine": engine, "hcl": bulk(4)})).await;
        let pieces = async || s.secrets_named(&s.state_of(&ready).1).await.len();
        assert!(pieces().await >= 5);
        let laptop = Laptop::new(HOME, s.state_of(&ready).1.trim_start_matches("tfstate-default-"), "").await;
        assert_eq!(laptop.pull().await["resources"][0]["instances"].items().len(), 32);

        s.edit(engine, json!({"hcl": ID})).await;
        assert_eq!(s.ready(engine).await.output("id"), ready.output("id"));
        assert_eq!((pieces().await, s.secrets_named("tf-staged-").await.len()), (1, 0));
    }
    s.finish().await;
}

#[tokio::test]
async fn split_state_that_terraform_wrote_is_adopted_and_changed_only_with_approval() {
    let s = Scenario::new("split-theirs").await;
    let laptop = Laptop::new("split-theirs", "theirs", &bulk(1)).await;
    laptop.run("apply -auto-approve").await.unwrap();
    assert!(s.api(SECRETS).get("tfstate-default-theirs-part-1").await.is_object());
    let id = laptop.run("output -raw id").await.unwrap();

    let backend = json!({"backendType": "kubernetes", "kubernetes": {"namespace": "split-theirs", "secret_suffix": "theirs"}});
    s.create("c", json!({"hcl": ID, "backend": backend})).await;
    let waiting = s.reason("c", "AwaitingApproval").await;
    assert_eq!(waiting["status"]["plan"]["destroy"], 8);
    assert_contains(&s.report("c", "plan").await, "random_bytes.bulk[0] will be destroyed");
    s.annotate("c", "approve", "another-plan").await;
    assert_eq!(s.after_a_reconcile("c").await.runs(), 1);

    s.annotate("c", "approve", waiting["status"]["plan"]["id"].text()).await;
    assert_eq!(s.ready("c").await.output("id"), id);
    assert_eq!(laptop.pull().await["resources"].items().len(), 1);
    s.finish().await;
}

#[tokio::test]
async fn a_write_cut_off_between_pieces_is_read_from_the_staged_copy() {
    let s = Scenario::new("torn").await;
    let ready = s.create_ready("c", json!({"hcl": bulk(1)})).await;
    let (secrets, base) = s.state_of(&ready);
    // Holding the lock, as a runner would, keeps the controller from cleaning up meanwhile.
    let lock = async |holder: Value| {
        s.api_in(LEASES, HOME)
            .patch(&format!("lock-{base}"), json!({"spec": {"holderIdentity": holder}}))
            .await
    };
    lock(json!("test")).await;
    for piece in s.secrets_named(&base).await {
        let name = piece.name().replace("tfstate-default-", "tf-staged-");
        secrets.create(json!({"metadata": {"name": name}, "data": piece["data"]})).await;
    }
    secrets.patch(&format!("{base}-part-1"), json!({"stringData": {"tfstate": "of an older state"}})).await;
    lock(Value::Null).await;

    s.edit("c", json!({"hcl": bulk(1) + ECHO})).await;
    assert_eq!(s.ready("c").await.output("id"), ready.output("id"));
    assert_eq!(Laptop::on(&ready, "").await.pull().await["outputs"]["v"]["value"], "unset");
    s.finish().await;
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn state_past_the_limit_is_refused_and_the_last_good_one_stays() {
    let s = Scenario::new("too-large").await;
    let ready = s.create_ready("c", json!({"engine": "opentofu", "hcl": ID})).await;
    s.edit("c", json!({"hcl": bulk(9)})).await;
    assert_contains(s.reason("c", "StateNotSaved").await.message(), "8 MiB compressed");
    assert_eq!(s.state("c").await["outputs"]["id"]["value"], ready.output("id"));

    // Deleting the pod loses the only full copy of the state, so nothing runs until a person accepts the loss.
    kubectl(&format!("delete -n too-large pod {} --now", s.running_pod().await.name())).await;
    s.edit("c", json!({"hcl": ID})).await;
    s.until("c", "stopped", |config| {
        config.reason() == "StateNotSaved" && config.message().contains("behind reality")
    })
    .await;
    s.annotate("c", "abandon-state", s.state("c").await["lineage"].text()).await;
    assert_eq!(s.ready("c").await.output("id"), ready.output("id"));
    s.delete_and_wait("c").await;
    s.finish().await;
}

#[tokio::test]
async fn vanished_or_foreign_state_stops_everything_until_restored_or_abandoned() {
    let s = Scenario::new("vanished").await;
    let other = s.create_ready("other", json!({"hcl": ID})).await;
    let ready = s.create_ready("c", json!({"hcl": ([ID, ECHO].concat())})).await;
    let (secrets, name) = s.state_of(&ready);
    let lineage = s.state("c").await["lineage"].clone();

    erase(&secrets, &name).await;
    s.edit("c", json!({"variable": {"v": "waits"}})).await;
    let missing = s.reason("c", "StateMissing").await;
    let copy = missing
        .message()
        .split("last copy is in Secret terraform-system/")
        .nth(1)
        .unwrap()
        .split(')')
        .next()
        .unwrap();

    let foreign = secrets.get(&s.state_of(&other).1).await;
    secrets.create(json!({"metadata": {"name": name}, "data": foreign["data"]})).await;
    assert_eq!(s.reason("c", "StateConflict").await.runs(), 1);

    // The state is restored with no labels. The controller puts the labels back.
    secrets.patch(&name, json!({"data": secrets.get(copy).await["data"]})).await;
    let restored = s.ready("c").await;
    assert_eq!(
        (restored.runs(), restored.output("id"), restored.output("v")),
        (2, ready.output("id"), "waits")
    );
    assert_eq!(Laptop::on(&ready, "").await.pull().await["lineage"], lineage);

    erase(&secrets, &name).await;
    s.reason("c", "StateMissing").await;
    s.annotate("c", "abandon-state", "some-other-lineage").await;
    assert_eq!(s.after_a_reconcile("c").await.reason(), "StateMissing");
    s.annotate("c", "abandon-state", lineage.text()).await;
    assert_ne!(s.ready("c").await.output("id"), ready.output("id"));
    s.finish().await;
}

#[tokio::test]
async fn a_second_claimant_runs_nothing_and_destroys_nothing() {
    let s = Scenario::new("claimed").await;
    let spec = json!({"hcl": s.cloud.mark("db"), "backend": {"secretSuffix": "claimed-01"}});
    s.create_ready("a", spec.clone()).await;
    s.create("b", spec).await;
    let conflict = s.reason("b", "StateConflict").await;
    assert_contains(conflict.message(), "belongs to Configuration claimed/a");
    s.delete_and_wait("b").await;
    assert_eq!(
        (conflict.runs(), s.after_a_reconcile("a").await.reason(), s.cloud.life_of("db")),
        (0, "Applied", (1, 0))
    );
    s.finish().await;
}

#[tokio::test]
async fn a_changed_backend_moves_the_state_and_its_namespace_cannot_take_it_along() {
    let s = Scenario::new("moved").await;
    let vault = s.beside("moved-vault").await;
    let ready = s.create_ready("c", json!({"hcl": ([ID, &s.cloud.mark("db")].concat())})).await;
    let backend = |namespace| json!({"backend": {"backendType": "kubernetes", "kubernetes": {"namespace": namespace, "secret_suffix": "x"}}});

    s.edit("c", backend("moved-vault")).await;
    let moved = s.ready("c").await;
    assert_eq!((moved.runs(), moved["status"]["backend"]["namespace"].text()), (1, "moved-vault"));
    assert_eq!(s.secrets_named("tfstate-").await.len(), 1);

    s.api_in(api::NAMESPACES, "").delete(&vault.namespace).await;
    s.until("c", "warned", |config| config.message().contains("only a finalizer keeps it")).await;
    s.edit("c", backend("moved")).await;
    assert_eq!(s.ready("c").await.output("id"), ready.output("id"));
    s.api_in(api::NAMESPACES, "").until_gone(&vault.namespace).await;

    s.edit("c", json!({"backend": {"kubernetes": {"secret_suffix": "y"}}})).await;
    s.delete_and_wait("c").await;
    assert_eq!(s.cloud.life_of("db"), (1, 1));
    s.finish().await;
}

#[tokio::test]
async fn a_copy_that_carries_the_finalizer_starts_afresh_only_when_told() {
    let s = Scenario::new("copied").await;
    let mut manifest = s.manifest("c", json!({"hcl": ID}));
    manifest["metadata"]["finalizers"] = json!(["configuration.finalizers.terraform-controller"]);
    s.api(CONFIGURATIONS).create(manifest).await;
    let missing = s.reason("c", "StateMissing").await;
    let uid = missing["metadata"]["uid"].text();
    assert_contains(missing.message(), &format!("abandon-state={uid}"));
    assert_eq!(s.leftovers().await, [""; 0]);
    s.annotate("c", "abandon-state", uid).await;
    s.ready("c").await;
    s.finish().await;
}
