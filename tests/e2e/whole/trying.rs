//! `examples/try`, on a cluster that the user has.

use crate::support::api::{CRDS, NAMESPACES, POLICIES};
use crate::support::cluster::{setting, try_run};
use crate::support::*;

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn it_names_the_context_asks_first_and_leaves_an_installation_in_use_alone() {
    let s = Scenario::alone("trying").await;
    let command = format!("examples/try --image {}", setting("TEST_IMAGE"));
    assert_contains(&try_run("examples/try", "").await.unwrap_err(), "cannot be loaded into testbed");
    assert_contains(&try_run(&command, "").await.unwrap_err(), "has the controller already");

    s.create_ready("theirs", json!({"hcl": ECHO})).await;
    s.uninstall().await;
    assert_contains(&try_run(&command, "").await.unwrap_err(), "has Configurations already");
    cluster::helm_install("--wait").await;
    s.delete_and_wait("theirs").await;
    s.uninstall_with_crds().await;

    let declined = try_run(&command, "y\n").await.unwrap_err();
    assert_contains(&declined, "Context: testbed (https://127.0.0.1:");
    assert_contains(&declined, "nothing was changed");
    assert!(s.api_in(CRDS, "").get("configurations.terraform.core.oam.dev").await.is_null());

    let output = try_run(&command, "yes\n").await.unwrap();
    assert_contains(&output, "(sensitive: in Secret hello-outputs)");
    assert_contains(&output, "AwaitingApproval");

    s.api_in(POLICIES, "").delete("shop").await;
    let examples = s.api_in(CONFIGURATIONS, "shop");
    for configuration in examples.list().await {
        examples.patch(configuration.name(), json!({"spec": {"requireApproval": "Never"}})).await;
    }
    kubectl("delete configurations -n shop --all --timeout 3m").await;
    kubectl("delete -n default -f examples/hello.yaml --timeout 2m").await;
    s.api_in(NAMESPACES, "").delete("shop").await;
    s.finish().await;
}
