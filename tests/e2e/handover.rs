//! A state or a connection Secret that comes from elsewhere: a laptop, or another Configuration.

use crate::support::laptop::Laptop;
use crate::support::plugin::Plugin;
use crate::support::s3::S3;
use crate::support::*;

#[tokio::test]
async fn a_configuration_is_renamed_with_its_external_state_and_no_gap_in_its_secret() {
    let s = Scenario::new("renamed").await;
    let s3 = S3::start().await;
    let mut secret = s.reference("out");
    let hcl = [ID, &s.cloud.mark("db")].concat();
    let spec =
        json!({"hcl": hcl, "backend": {"inline": s3.block("c")}, "writeConnectionSecretToRef": secret});
    let id = s.create_ready("old", spec.clone()).await.output("id").to_owned();
    let uid = s.api(SECRETS).until("out", "there", Value::is_object).await["metadata"]["uid"].clone();

    secret["retain"] = json!(true);
    s.edit("old", json!({"deleteResource": false, "writeConnectionSecretToRef": secret})).await;
    s.delete_and_wait("old").await;
    kubectl("label -n renamed secret out --overwrite terraform.core.oam.dev/owned-by=new").await;
    assert_eq!((s.create_ready("new", spec).await.output("id"), s.cloud.life_of("db")), (&*id, (1, 0)));
    assert_eq!(s.api(SECRETS).get("out").await["metadata"]["uid"], uid);

    s.delete_and_wait("new").await;
    assert_eq!((s.cloud.life_of("db"), s.api(SECRETS).get("out").await), ((1, 1), Value::Null));
    for left in s.secrets_named("tf-").await.iter().filter(|secret| secret.name().contains("renamed-old-")) {
        s.api_in(SECRETS, HOME).delete(left.name()).await;
    }
    s.finish().await;
}

#[tokio::test]
async fn a_backend_that_is_given_is_used_or_refused_and_an_empty_state_gives_way_to_it() {
    let s = Scenario::new("unselected").await;
    let laptop = Laptop::new(&s.namespace, "theirs", ID).await;
    laptop.run("apply -auto-approve").await.unwrap();
    let id = laptop.pull().await["outputs"]["id"]["value"].clone();
    let unselected = json!({"kubernetes": {"namespace": s.namespace, "secret_suffix": "theirs"}});

    s.create("new", json!({"hcl": ID, "backend": unselected})).await;
    assert_eq!(s.says("new", "InvalidSpec", "without `backendType: kubernetes`").await.runs(), 0);
    s.delete_and_wait("new").await;

    s.create("c", json!({"hcl": ID, "requireApproval": "Always"})).await;
    let own = s.awaiting_approval("c").await["status"]["backend"].clone();
    s.edit("c", json!({"backend": unselected})).await;
    assert_eq!(s.says("c", "AwaitingApproval", "has no effect without").await["status"]["backend"], own);
    s.edit("c", json!({"backend": {"backendType": "kubernetes"}, "requireApproval": null})).await;
    assert_eq!(s.ready("c").await.output("id"), id);
    s.finish().await;
}

#[tokio::test]
async fn a_laptops_state_is_pushed_before_the_first_run_or_under_a_plan_that_waits() {
    let s = Scenario::new("pushed").await;
    let tf = Plugin::new("-n pushed");
    let laptop = Laptop::new(&s.namespace, "laptop", ID).await;
    laptop.run("apply -auto-approve").await.unwrap();
    let state = laptop.pull().await;
    std::fs::write(tf.file("terraform.tfstate"), state.to_string()).unwrap();

    s.create("suspended", json!({"hcl": ID, "suspend": true})).await;
    s.create("waiting", json!({"hcl": ID, "requireApproval": "Always"})).await;
    s.reason("suspended", "Suspended").await;
    s.awaiting_approval("waiting").await;
    for name in ["absent", "suspended", "waiting"] {
        tf.ok(&format!("state push {name} terraform.tfstate --yes")).await;
    }
    s.create("absent", json!({"hcl": ID})).await;
    s.edit("suspended", json!({"suspend": null})).await;
    for name in ["absent", "suspended", "waiting"] {
        assert_eq!(s.ready(name).await.output("id"), state["outputs"]["id"]["value"], "{name}");
    }
    s.edit("waiting", json!({"requireApproval": null})).await;
    s.finish().await;
}
