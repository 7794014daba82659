//! Flux's sources, with Flux's real CRDs and real artifacts. The test acts as Flux's source controller.

use crate::support::api::Kind;
use crate::support::cluster::{run, try_run};
use crate::support::plugin::Plugin;
use crate::support::registries::{Files, pack, sha256};
use crate::support::*;

const GROUP: &str = "apis/source.toolkit.fluxcd.io/v1";

#[tokio::test]
async fn an_artifact_is_checked_and_kept_for_the_destroy() {
    let files = Files::default();
    let server = servers::serve(files.router()).await;
    let manifests = run("flux install --export --components source-controller").await;
    let crds: Vec<_> = manifests
        .split("\n---\n")
        .filter(|manifest| manifest.contains("\nkind: CustomResourceDefinition\n"))
        .collect();
    try_run("kubectl apply --server-side -f -", &crds.join("\n---\n")).await.unwrap();
    let s = Scenario::alone_with_values(
        "flux",
        &json!({"flux": {"enabled": true, "artifactHosts": [server.replace("http://", "")]}}),
    )
    .await;

    let advertise = async |plural, artifact: Value| {
        s.api(Kind(GROUP, plural)).patch("source/status", json!({"status": {"artifact": artifact}})).await;
    };
    let publish = async |plural, revision: &str, mark: &str| {
        let main = format!("output \"v\" {{ value = {revision:?} }}\n{}", s.cloud.mark(mark));
        // The random data makes the artifact's copy take two Secrets.
        let build = "head -c 1500000 /dev/urandom >noise && flux build artifact --path . --output ../out";
        let packed = pack(&[("infra/main.tf", &main)], build).await;
        let path = format!("/{plural}/{revision}.tar.gz");
        let artifact = json!({
            "url": format!("{server}{path}"), "path": path, "revision": revision, "size": packed.len(),
            "digest": format!("sha256:{}", sha256(&packed)), "lastUpdateTime": jiff::Timestamp::now().to_string(),
        });
        files.put(&path, packed);
        advertise(plural, artifact).await;
    };
    let copies = async || s.secrets_named("tf-source-").await.len();

    for (kind, plural, mut spec) in [
        ("GitRepository", "gitrepositories", json!({"url": "https://forge.test/a"})),
        ("OCIRepository", "ocirepositories", json!({"url": "oci://registry.test/a"})),
        ("Bucket", "buckets", json!({"bucketName": "a", "endpoint": "bucket.test"})),
    ] {
        spec["interval"] = json!("1h");
        s.create(plural, json!({"source": {"fluxRef": {"kind": kind, "name": "source"}}, "path": "infra"}))
            .await;
        s.says(plural, "ReferenceNotFound", "does not exist").await;
        let source = json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": kind, "metadata": {"name": "source"}, "spec": spec});
        s.api(Kind(GROUP, plural)).create(source).await;
        s.says(plural, "ReferenceNotFound", "has no artifact").await;
        publish(plural, "main@sha1:aaaa", plural).await;
        assert_eq!(s.shows(plural, "v", "main@sha1:aaaa").await["status"]["revision"], "main@sha1:aaaa");
    }
    let name = "gitrepositories";
    publish(name, "main@sha1:bbbb", name).await;
    s.shows(name, "v", "main@sha1:bbbb").await;
    until_true("the old copy to go", async || copies().await == 6).await;

    let tf = Plugin::new("-n flux");
    tf.ok("move buckets moved --yes").await;
    s.ready("moved").await;
    until_true("the copy to move", async || {
        s.secrets_named("tf-source-flux-moved").await.len() == 2 && copies().await == 6
    })
    .await;
    let backup: Value = serde_json::from_str(&tf.ok("backup -").await).unwrap();
    assert_eq!(
        backup["ownSecrets"].items().iter().filter(|secret| secret.name().starts_with("tf-source-")).count(),
        6
    );

    let other = format!("sha256:{}", sha256(b"other"));
    for (artifact, words) in [
        (json!({"digest": other}), "does not have the digest"),
        (json!({"url": format!("{}/inner", s.cloud.url)}), "flux.artifactHosts does not list"),
        (json!({"size": 9 << 20}), "over the limit of 8 MiB"),
    ] {
        advertise(name, artifact).await;
        s.says(name, "SourceFailed", words).await;
    }
    assert_eq!(s.cloud.count("inner"), 0);

    for (plural, configuration, revision) in [(name, name, "bbbb"), ("buckets", "moved", "aaaa")] {
        files.remove(&format!("/{plural}/main@sha1:{revision}.tar.gz"));
        s.api(Kind(GROUP, plural)).delete("source").await;
        s.delete_and_wait(configuration).await;
        assert_eq!(s.cloud.life_of(plural), (1, 1));
    }
    s.finish().await;
}
