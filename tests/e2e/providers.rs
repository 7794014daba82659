//! Providers and their credentials.

use crate::support::*;

#[tokio::test]
async fn a_configuration_says_what_is_missing_and_starts_when_it_arrives() {
    let s = Scenario::new("late").await;
    let check = r#"resource "terraform_data" "t" {
                     provisioner "local-exec" { command = "test \"$TOKEN:$PIN:$BOTH\" = \"canary-token:012345:spec\"" }
                   }"#;
    s.create("c", json!({"hcl": check, "providerRef": s.reference("p"), "JobEnv": {"BOTH": "spec"}})).await;
    let says = async |what: &str| {
        s.until("c", what, |config| config.reason() == "ProviderNotReady" && config.message().contains(what))
            .await
    };
    assert_eq!(says("Provider late/p does not exist").await["status"]["apply"]["state"], "Authorizing");

    s.create_provider("p", "custom").await;
    says("Secret late/p does not exist").await;
    s.api(PROVIDERS)
        .until("p", "not ready", |provider| {
            provider["status"]["state"] == "ProviderNotReady" && provider.message().contains("late/p")
        })
        .await;

    s.put_credentials("p", "TOKEN: [canary-token]").await;
    says("is not a YAML mapping").await;
    s.put_credentials("p", "TOKEN: canary-token\nPIN: 012345\nBOTH: provider\n").await;
    assert_eq!(s.ready("c").await.runs(), 1);
    s.api(PROVIDERS)
        .until("p", "ready", |provider| {
            provider["status"]["state"] == "ready" && provider.condition("Ready")["status"] == "True"
        })
        .await;
    s.finish().await;
}

#[tokio::test]
async fn a_providers_new_credentials_and_region_start_no_run_but_the_specs_region_does() {
    let s = Scenario::new("rotation").await;
    s.create_provider("p", "custom").await;
    s.put_credentials("p", "TOKEN: first").await;
    let runs = s.create_ready("c", json!({"hcl": ECHO, "providerRef": s.reference("p")})).await.runs();

    s.put_credentials("p", "TOKEN: rotated").await;
    s.api(PROVIDERS).patch("p", json!({"spec": {"region": "south"}})).await;
    let after = s.after_a_reconcile("c").await;
    assert_eq!(
        (after.reason(), after.runs(), after["status"]["apply"]["region"].text()),
        ("Applied", runs, "north")
    );

    s.edit("c", json!({"customRegion": "east"})).await;
    let moved = s.ready("c").await;
    assert_eq!((moved.runs(), moved["status"]["apply"]["region"].text()), (runs + 1, "east"));
    s.finish().await;
}

#[tokio::test]
async fn a_pod_can_run_as_a_workload_identity_that_gets_no_rights_of_the_run() {
    let s = Scenario::new("identity").await;
    kubectl("create -n identity serviceaccount cloud").await;
    s.create("c", json!({"hcl": s.cloud.slow_module(), "runner": {"serviceAccountName": "cloud"}})).await;
    s.cloud.until_held(1).await;
    assert_eq!(s.running_pod().await["spec"]["serviceAccountName"], "cloud");
    let bindings = s.made(api::BINDINGS).await;
    assert!(!bindings.is_empty() && bindings.iter().all(|binding| binding["subjects"][0]["name"] != "cloud"));
    assert_eq!(s.secrets_named("tf-runner-").await.len(), 1);

    s.cloud.release();
    s.ready("c").await;
    until_true("the token to go", async || s.secrets_named("tf-runner-").await.is_empty()).await;
    s.finish().await;
}

/// A resource that calls `env/A,B` with what the run's environment has for these names.
fn env_reporting_resource(s: &Scenario, names: &[&str]) -> String {
    let values: Vec<_> = names.iter().map(|name| format!("$${{{name}-unset}}")).collect();
    let command = format!("curl -sf {}/env/{}", s.cloud.url, values.join(","));
    format!(
        "resource \"terraform_data\" \"read\" {{\nprovisioner \"local-exec\" {{ command = {command:?} }}\n}}\n"
    )
}

#[tokio::test]
async fn a_variable_called_region_is_only_a_variable_in_either_version() {
    let s = Scenario::new("regions").await;
    s.create_provider("p", "aws").await;
    s.put_credentials(
        "p",
        "\u{feff}awsAccessKeyID: 0123\r\nawsSecretAccessKey: canary-key\r\nawsSessionToken:\r\n",
    )
    .await;
    let hcl = env_reporting_resource(&s, &["AWS_DEFAULT_REGION", "AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN"])
        + &ECHO.replace("\"v\"", "\"region\"").replace("var.v", "var.region");
    for (version, field) in [("v1beta1", "region"), ("v1beta2", "customRegion")] {
        let mut manifest = s.manifest(version, json!({"hcl": hcl, "providerRef": s.reference("p"), field: "spec", "variable": {"region": "variable"}}));
        manifest["apiVersion"] = json!(format!("terraform.core.oam.dev/{version}"));
        cluster::apply(&manifest).await;
        let ready = s.ready(version).await;
        assert_eq!(ready.output("region"), "variable");
        assert_eq!(ready["spec"][field], "spec");
    }
    assert_eq!(s.cloud.count("env/spec,0123,"), 2);
    s.finish().await;
}

#[tokio::test]
async fn an_injected_identity_is_the_subject_of_the_modules_token() {
    let s = Scenario::new("injected").await;
    kubectl("create -n injected serviceaccount cloud").await;
    let spec = json!({"provider": "aws", "region": "north", "serviceAccountName": "cloud", "credentials": {"source": "InjectedIdentity"}});
    cluster::apply(&json!({"apiVersion": "terraform.core.oam.dev/v1beta1", "kind": "Provider", "metadata": s.reference("p"), "spec": spec})).await;
    let claims = r#"output "claims" { value = split(".", file("/var/run/secrets/kubernetes.io/serviceaccount/token"))[1] }"#;
    let hcl = env_reporting_resource(&s, &["AWS_DEFAULT_REGION", "AWS_REGION", "AWS_ACCESS_KEY_ID"]) + claims;
    let ready = s.create_ready("c", json!({"hcl": hcl, "providerRef": s.reference("p")})).await;
    let claims =
        base64::Engine::decode(&base64::prelude::BASE64_URL_SAFE_NO_PAD, ready.output("claims")).unwrap();
    assert_eq!(
        serde_json::from_slice::<Value>(&claims).unwrap()["sub"],
        "system:serviceaccount:injected:cloud"
    );
    assert_eq!(s.cloud.count("env/north,north,unset"), 1);
    s.finish().await;
}

#[tokio::test]
async fn an_azure_identity_gets_its_label_and_its_variables() {
    let s = Scenario::new("azure").await;
    kubectl("create -n azure serviceaccount cloud").await;
    let spec = json!({"provider": "azure", "subscriptionID": "ours", "serviceAccountName": "cloud", "credentials": {"source": "InjectedIdentity"}});
    cluster::apply(&json!({"apiVersion": "terraform.core.oam.dev/v1beta1", "kind": "Provider", "metadata": s.reference("p"), "spec": spec})).await;
    let hcl = env_reporting_resource(&s, &["ARM_USE_AKS_WORKLOAD_IDENTITY", "ARM_SUBSCRIPTION_ID"]);
    s.create_ready("c", json!({"hcl": hcl, "providerRef": s.reference("p")})).await;
    assert_eq!(s.cloud.count("env/true,ours"), 1);
    let pod = s.api(PODS).list().await.remove(0);
    assert_eq!(pod["metadata"]["labels"]["azure.workload.identity/use"], "true");
    assert_eq!(pod["spec"]["containers"][0]["resources"]["requests"]["ephemeral-storage"], "2Gi");
    s.finish().await;
}
