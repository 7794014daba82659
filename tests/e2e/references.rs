//! The references that configure the engine itself.

use crate::support::*;

#[tokio::test]
async fn a_private_mirror_is_reached_with_a_credentials_file_or_a_helper() {
    let s = Scenario::new("references").await;
    let url = mirror::start(Some("canary-registry")).await;
    let host = url.trim_start_matches("https://").trim_end_matches('/');
    let rc = async |name, more| {
        let text = format!("provider_installation {{\nnetwork_mirror {{ url = {url:?} }}\n}}\n{more}");
        s.put("ConfigMap", name, json!({".terraformrc": text, "ca.crt": servers::certificate()})).await
    };
    let spec = |engine, rc| json!({"engine": engine, "hcl": mirror::MODULE, "terraformRCConfigMapReference": rc, "JobEnv": {"SSL_CERT_FILE": "/tmp/ca.crt"}});

    s.create("file", spec("terraform", rc("plain", "").await)).await;
    s.says("file", "InitFailed", "example.com/mirrored/null").await;
    s.edit(
        "file",
        json!({"terraformCredentialsSecretReference": s.put("Secret", "file", json!({"other": ""})).await}),
    )
    .await;
    s.says("file", "ReferenceNotFound", "needs the key credentials.tfrc.json").await;
    let file = json!({"credentials": {host: {"token": "canary-registry"}}});
    s.put("Secret", "file", json!({"credentials.tfrc.json": file.to_string()})).await;
    s.ready("file").await;

    let script = "#!/bin/sh\necho '{\"token\": \"can''ary-registry\"}'\n";
    let helper = s.put("ConfigMap", "helper", json!({"terraform-credentials-mine": script})).await;
    for engine in ENGINES {
        let mut spec = spec(engine, rc("helped", "credentials_helper \"mine\" {}\n").await);
        spec["terraformCredentialsHelperConfigMapReference"] = helper.clone();
        assert_eq!(s.create_ready(engine, spec).await.runs(), 1);
    }

    // A destroy needs these ConfigMaps and this Secret too, and they may well be deleted first.
    kubectl("delete -n references configmaps plain helped helper").await;
    s.api(SECRETS).delete("file").await;
    s.finish().await;
}
