//! What an author cannot get by way of the controller.

use std::io::Write;

use crate::support::laptop::Laptop;
use crate::support::tenant::{PODS_TOKEN, Tenant, assert_confined, call};
use crate::support::*;

fn provider(reference: Value, spec: Value) -> Value {
    let mut whole = json!({"provider": "custom", "credentials": {"source": "None"}});
    json_patch::merge(&mut whole, &spec);
    json!({"apiVersion": "terraform.core.oam.dev/v1beta1", "kind": "Provider", "metadata": reference, "spec": whole})
}

#[tokio::test]
async fn a_run_reaches_its_own_objects_and_a_forged_record_misleads_only_its_own_status() {
    let s = Scenario::new("reach").await;
    let other = s.create_ready("other", json!({"hcl": ID})).await;
    s.create("own", json!({"hcl": s.cloud.slow_module(), "onUnrecordedResources": "Recreate"})).await;
    s.cloud.until_held(1).await;
    let own = s.reason("own", "Applying").await;
    let pod = s.running_pod().await;
    assert_confined(&pod, PODS_TOKEN, &own, &other).await;

    let long = "\u{1b}[2J".to_owned() + &"x".repeat(1000);
    let record = json!({
        "run": own["status"]["runs"][0]["job"], "pod": "../other", "applying": true, "pieces": 1_000_000, "commit": long,
        "plan": {"add": 1, "change": 0, "destroy": 0, "id": long, "addresses": vec![&long; 2000]},
        "unrecorded": vec![json!({"address": long, "progress": "started"}); 2000],
        "outcome": {"failed": {"reason": "ApplyFailed", "message": long.repeat(1000)}},
    });
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(json!({"version": 1, "content": record}).to_string().as_bytes()).unwrap();
    let data = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, packed.finish().unwrap());
    let path = format!(
        "/api/v1/namespaces/{HOME}/secrets/{}",
        s.secrets_named("tf-record-reach-own").await[0].name()
    );
    assert_eq!(call(&pod, PODS_TOKEN, "PATCH", &path, &json!({"data": {"record": data}})).await, "200");

    let misled = s
        .until("own", "misled", |config| config["status"]["runs"][0]["result"] == "ApplyFailed")
        .await["status"]
        .to_string();
    assert!(misled.len() < 32 * 1024 && !misled.contains("\\u001b"), "{misled}");
    assert_eq!(s.api(CONFIGURATIONS).get("other").await, other);
    s.cloud.release();
    s.ready("own").await;
    s.finish().await;
}

#[tokio::test]
async fn each_reference_needs_its_authors_own_right_and_the_refusal_names_it() {
    let s = Scenario::new("authors").await;
    let editor = Tenant::new(&s, "edit").await;
    let author = Tenant::new(&s, "terraform-controller-edit").await;
    let own = json!({"name": "x", "namespace": "authors"});
    let theirs = json!({"name": "x", "namespace": "theirs"});
    let state = |at: &Value| json!({"backendType": "kubernetes", "kubernetes": {"secret_suffix": "x", "namespace": at["namespace"]}});
    let inline = |at: &Value| json!({"inline": format!("backend \"kubernetes\" {{\nsecret_suffix = \"x\"\n\tnamespace\t= {}\n}}", at["namespace"])});
    let specs = |at: &Value| {
        [
            (json!({"gitCredentialsSecretReference": at}), "get secrets/x"),
            (json!({"terraformCredentialsSecretReference": at}), "get secrets/x"),
            (json!({"terraformRCConfigMapReference": at}), "get configmaps/x"),
            (json!({"terraformCredentialsHelperConfigMapReference": at}), "get configmaps/x"),
            (json!({"writeConnectionSecretToRef": at}), "create secrets"),
            (json!({"backend": state(at)}), "get secrets"),
            (json!({"backend": inline(at)}), "get secrets"),
        ]
    };
    for (spec, right) in
        specs(&theirs).into_iter().chain([(json!({"providerRef": theirs}), "use providers/x")])
    {
        assert_contains(
            &editor.try_out(&s.manifest("c", spec)).await.unwrap_err(),
            &format!("needs the right to {right} in namespace theirs"),
        );
    }
    let local = [
        (json!({"variablesFrom": [{"secretRef": {"name": "x"}}]}), "get secrets"),
        (
            json!({"variablesFrom": [{"name": "v", "configMapKeyRef": {"name": "x", "key": "k"}}]}),
            "get configmaps",
        ),
        (json!({"gitCredentialsSecretReference": {"name": "x", "namespace": ""}}), "get secrets/x"),
        (json!({"runner": {"serviceAccountName": "x"}}), "impersonate serviceaccounts/x"),
        (json!({"runner": {"imagePullSecrets": [{"name": "x"}]}}), "get secrets"),
    ];
    for (spec, right) in specs(&own).into_iter().chain(local) {
        let manifest = s.manifest("c", spec);
        editor.try_out(&manifest).await.unwrap();
        assert_contains(
            &author.try_out(&manifest).await.unwrap_err(),
            &format!("needs the right to {right} in namespace authors"),
        );
    }
    editor.try_out(&s.manifest("c", json!({"writeConnectionSecretToRef": {"name": "x"}}))).await.unwrap();
    let mut restored = s.manifest("c", json!({}));
    restored["metadata"]["finalizers"] = json!(["configuration.finalizers.terraform-controller"]);
    assert_contains(&editor.try_out(&restored).await.unwrap_err(), "get secrets in all namespaces");

    let secret = |at: &Value| json!({"credentials": {"source": "Secret", "secretRef": {"name": "x", "namespace": at["namespace"], "key": "k"}}});
    assert_contains(
        &editor.try_out(&provider(own.clone(), secret(&theirs))).await.unwrap_err(),
        "get secrets/x in namespace theirs",
    );
    for spec in [secret(&own), json!({"serviceAccountName": "x"})] {
        editor.try_out(&provider(own.clone(), spec.clone())).await.unwrap();
        assert_contains(
            &author.try_out(&provider(own.clone(), spec)).await.unwrap_err(),
            "/x in namespace authors",
        );
    }

    // Another user's Configuration can be annotated, but not given another module.
    s.create("admins", json!({"providerRef": theirs})).await;
    let mut manifest = s.manifest("admins", json!({"providerRef": theirs}));
    manifest["metadata"]["annotations"] = json!({"a": "b"});
    editor.apply(&manifest).await.unwrap();
    (manifest["apiVersion"], manifest["spec"]["hcl"]) = (json!("terraform.core.oam.dev/v1beta1"), json!(ID));
    assert_contains(&editor.apply(&manifest).await.unwrap_err(), "use providers/x");

    let viewer = Tenant::new(&s, "view").await;
    assert_contains(&viewer.try_out(&s.manifest("c", json!({}))).await.unwrap_err(), "cannot create");
    s.finish().await;
}

#[tokio::test]
async fn a_shared_provider_serves_whom_it_allows_with_credentials_that_they_cannot_read() {
    let s = Scenario::new("offered").await;
    let system = s.beside("offered-system").await;
    let tenant = Tenant::new(&s, "edit").await;
    system.put_credentials("cloud", "TOKEN: canary-shared").await;
    let credentials = json!({"source": "Secret", "secretRef": {"namespace": system.namespace, "name": "cloud", "key": "k"}});
    let shared = json!({"namespace": "default", "name": "offered"});
    let allowed = json!({"matchLabels": {"cloud": "yes"}});
    cluster::apply(&provider(
        shared.clone(),
        json!({"credentials": credentials, "allowedNamespaces": allowed}),
    ))
    .await;

    let spec = json!({"hcl": s.cloud.mark("db"), "providerRef": shared, "writeConnectionSecretToRef": s.reference("out")});
    until("the offer to count", async || tenant.apply(&s.manifest("c", spec.clone())).await).await;
    s.says("c", "ProviderNotReady", "allowedNamespaces").await;
    kubectl("label namespace offered cloud=yes").await;
    s.ready("c").await;
    kubectl("label namespace offered cloud-").await;
    s.says("c", "Applied", "The next run would wait").await;

    cluster::apply(&provider(system.reference("account"), json!({"serviceAccountName": "default"}))).await;
    s.create("borrower", json!({"hcl": ID, "providerRef": system.reference("account")})).await;
    s.says("borrower", "ProviderNotReady", "only a Provider in a shared namespace").await;

    // The destroy gets the revoked credentials, but does not run in an image that was named after the revocation.
    s.edit("c", json!({"runner": {"image": "localhost/the-tenants-own"}})).await;
    s.delete_and_wait("c").await;
    assert_eq!(s.cloud.life_of("db"), (1, 1));
    s.api_in(PROVIDERS, "default").delete("offered").await;
    s.finish().await;
}

#[tokio::test]
async fn naming_a_suffix_claims_nothing_of_anothers() {
    let s = Scenario::new("suffixes").await;
    let victim = s.beside("suffixes-victim").await;
    let tenant = Tenant::new(&s, "edit").await;
    let kept = victim.create_ready("db", json!({"hcl": ID, "deleteResource": false})).await;
    victim.delete_and_wait("db").await;
    let kept = s.state_of(&kept).1.replace("tfstate-default-", "");
    Laptop::new(HOME, "nobodys", ID).await.run("apply -auto-approve").await.unwrap();

    let cases = [
        (
            json!({"backend": {"secretSuffix": kept}}),
            "StateConflict",
            "belongs to a Configuration of another namespace",
        ),
        (json!({"backend": {"secretSuffix": "nobodys"}}), "StateConflict", "did not make"),
        (
            json!({"backend": {"secretSuffix": kept.replace("-db-", "-next-")}}),
            "InvalidSpec",
            "another Configuration's default",
        ),
        (
            json!({"runner": {"serviceAccountName": format!("tf-runner-{kept}")}}),
            "InvalidSpec",
            "cannot be borrowed",
        ),
    ];
    for (index, (mut spec, reason, words)) in cases.into_iter().enumerate() {
        spec["hcl"] = json!(ID);
        let name = format!("c{index}");
        tenant.apply(&s.manifest(&name, spec)).await.unwrap();
        let refused = s.says(&name, reason, words).await;
        assert_eq!((refused.runs(), &refused["status"]["apply"]["outputs"]), (0, &Value::Null));
    }
    s.finish().await;
    assert_eq!(
        unpack(&victim.api_in(SECRETS, HOME).get("tfstate-default-nobodys").await)["resources"].items().len(),
        1
    );
    victim.finish_keeping(1).await;
}
