//! The chart's pull-through mirror, between real engines and a server that follows the registries' protocol.

use crate::support::cluster::metric;
use crate::support::names::CACHE;
use crate::support::plugin::squeezed;
use crate::support::servers::HIDDEN_NAME;
use crate::support::*;

fn module(provider: &str) -> String {
    format!(
        "terraform {{\nrequired_providers {{\nit = {{ source = \"{HIDDEN_NAME}/mirrored/{provider}\" }}\n}}\n}}\n"
    )
}

/// The checksum that Terraform itself gives the files in an archive.
async fn h1_checksum(archive: &[u8]) -> String {
    let mirror = tempfile::tempdir().unwrap();
    let provider = mirror.path().join(HIDDEN_NAME).join("mirrored/good");
    std::fs::create_dir_all(&provider).unwrap();
    std::fs::write(provider.join("terraform-provider-good_1.0.0_linux_amd64.zip"), archive).unwrap();
    let command = format!(
        "CHECKPOINT_DISABLE=1 terraform init -plugin-dir {} && grep -o 'h1:[^\"]*' .terraform.lock.hcl >../out",
        mirror.path().display()
    );
    String::from_utf8(registries::pack(&[("main.tf", &module("good"))], &command).await)
        .unwrap()
        .trim()
        .into()
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn twenty_cold_runs_fetch_a_provider_once_and_go_on_without_the_cache() {
    let cache = json!({"enabled": true, "registries": [HIDDEN_NAME]});
    let values = json!({"providers": {"cache": cache}, "caBundle": servers::certificate(), "queue": {"maxRunsPerNamespace": 20}});
    let s = Scenario::alone_with_values("provider-cache", &values).await;
    let origin = registries::providers(&["good", "swapped"]).await;
    let _names = names::serve().await;
    let count = async |series: &str| metric(CACHE, &format!("provider_cache_{series}_total")).await;

    for index in 0..20 {
        s.create(&format!("c{index}"), json!({"hcl": module("good"), "engine": ENGINES[index % 2]})).await;
    }
    for index in 0..20 {
        assert_eq!(s.ready(&format!("c{index}")).await.runs(), 1);
    }
    assert_eq!((origin.requests_for("/good.zip"), count("fetched").await, count("served").await), (1, 1, 20));

    let fallbacks = async || {
        metric("terraform-controller-metrics", r#"provider_fallbacks_total{reason="installation"}"#).await
    };
    assert_eq!(fallbacks().await, 0);

    origin.put("/swapped.zip", "not what was signed");
    s.create("swapped", json!({"hcl": module("swapped")})).await;
    s.reason("swapped", "InitFailed").await;
    assert!(count("fetched").await == 1 && count("failures").await > 0);
    s.delete_and_wait("swapped").await;

    let lock = |hash: &str| {
        format!(
            "provider \"{HIDDEN_NAME}/mirrored/good\" {{\nversion = \"1.0.0\"\nhashes = [\"{hash}\"]\n}}\n"
        )
    };
    let create_locked = async |name: &str, hash: &str| {
        s.put("ConfigMap", name, json!({"main.tf": module("good"), ".terraform.lock.hcl": lock(hash)})).await;
        s.create(name, json!({"source": {"configMapRef": {"name": name}}})).await;
    };
    // The engine's own checksum for the files allows the recompressed copy, and the archive's does not.
    let log = format!("logs -n {HOME} deployment/{CACHE}");
    until_true("the copy", async || kubectl(&log).await.contains("recompressed")).await;
    let archive = origin.get("/good.zip");
    for (name, hash, copies) in
        [("h1", h1_checksum(&archive).await, 1), ("zh", format!("zh:{}", registries::sha256(&archive)), 0)]
    {
        let before = (count("served_recompressed").await, fallbacks().await);
        create_locked(name, &hash).await;
        s.ready(name).await;
        assert_eq!((count("served_recompressed").await, fallbacks().await), (before.0 + copies, before.1));
    }
    for (name, hash) in
        [("other-zh", format!("zh:{}", registries::sha256(b"other"))), ("other-h1", "h1:b3RoZXI=".into())]
    {
        let before = fallbacks().await;
        create_locked(name, &hash).await;
        s.reason(name, "InitFailed").await;
        assert_contains(&squeezed(&s.report(name, "log").await), "checksums previously recorded");
        assert!(fallbacks().await > before);
        s.delete_and_wait(name).await;
    }

    kubectl(&format!("scale -n {HOME} deployment/{CACHE} --replicas 0")).await;
    kubectl(&format!("wait -n {HOME} --for delete pod -l app={CACHE} --timeout 2m")).await;
    let before = origin.requests_for("/good.zip");
    assert_eq!(s.create_ready("alone", json!({"hcl": module("good")})).await.runs(), 1);
    assert_eq!(origin.requests_for("/good.zip"), before + 1);

    let shows_proxy = json!({"hcl": format!("{ID}output \"proxied\" {{ value = fileexists(\"../providers/used-names.json\") }}")});
    assert_eq!(s.create_ready("fast", shows_proxy.clone()).await.output("proxied"), "true");
    cluster::helm_install_with(&json!({"providers": {"fastPath": false}})).await;
    assert_eq!(s.create_ready("plain", shows_proxy).await.output("proxied"), "false");
    s.finish().await;
}
