//! Engine versions that the chart offers, as an image and as a download, and versions from the engines' releases.

use crate::support::cluster::{self, run, setting};
use crate::support::git::Git;
use crate::support::registries::{Files, pack, sha256};
use crate::support::*;

async fn version_of(program: &str) -> String {
    let json =
        run(&format!("env CHECKPOINT_DISABLE=1 {}/{program} version -json", setting("CLUSTER_TOOLS"))).await;
    serde_json::from_str::<Value>(&json).unwrap()["terraform_version"].text().into()
}

#[tokio::test]
async fn a_run_takes_the_version_that_the_spec_or_the_module_asks_for_and_stays_with_it() {
    let git = Git::start().await;
    let files = Files::default();
    let terraform = &version_of("old/bin/terraform").await;
    let tofu = &version_of("old/bin/tofu").await;
    let zip = pack(&[], &format!("zip -q0j - {}/old/bin/tofu | cat >../out", setting("CLUSTER_TOOLS"))).await;
    let url = servers::serve(files.router()).await + "/tofu.zip";
    let checksum = sha256(&zip);
    files.put("/tofu.zip", zip);
    let engines = json!([
        {"engine": "terraform", "version": terraform, "image": cluster::setting("TEST_IMAGE") + "-old"},
        {"engine": "opentofu", "version": tofu, "url": url, "sha256": checksum},
        {"engine": "opentofu", "version": "1.6.0", "url": url, "sha256": sha256(b"other")},
        {"engine": "opentofu", "version": "1.7.0", "url": url, "sha256": checksum},
    ]);
    let s = Scenario::alone_with_values("engines", &json!({"engines": engines})).await;
    let assert_made_by = async |name: &str, value: &str, version: &str| {
        let ready = s.shows(name, "v", value).await;
        assert_eq!(
            [ready["status"]["engineVersion"].text(), s.state(name).await["terraform_version"].text()],
            [version; 2],
            "{name}"
        );
        ready.runs()
    };

    git.commit("a", &[("app/main.tf", ECHO), (".opentofu-version", &format!("{tofu}\r\n"))]).await;
    let credentials = s.put("Secret", "ssh", git.ssh_credentials()).await;
    s.create("file", json!({"engine": "opentofu", "remote": git.ssh_url("a"), "path": "app", "gitCredentialsSecretReference": credentials})).await;
    s.create("exact", json!({"hcl": ECHO, "engineVersion": terraform})).await;
    s.create("required", json!({"hcl": format!("terraform {{ required_version = \"< 1.5\" }}\n{ECHO}")}))
        .await;
    s.create("any", json!({"hcl": format!("terraform {{ required_version = \">= 1\" }}\n{ECHO}")})).await;
    assert_eq!(assert_made_by("file", "unset", tofu).await, 1);
    assert_eq!(assert_made_by("exact", "unset", terraform).await, 1);
    assert_eq!(assert_made_by("required", "unset", terraform).await, 2);
    let default = version_of("bin/terraform").await;
    assert_eq!(assert_made_by("any", "unset", &default).await, 1);

    s.edit("required", json!({"hcl": ECHO, "variable": {"v": "later"}})).await;
    assert_eq!(assert_made_by("required", "later", terraform).await, 3);
    s.edit("required", json!({"engineVersion": ">= 1.5", "variable": {"v": "newer"}})).await;
    assert_made_by("required", "newer", &default).await;

    s.edit("exact", json!({"engineVersion": "~> 1.4.0"})).await;
    s.says(
        "exact",
        "InitFailed",
        &format!("fits \"~> 1.4.0\", from spec.engineVersion. These are offered: {default}, {terraform}. The chart forbids"),
    )
    .await;
    for (version, words) in
        [("1.6.0", "its SHA-256 is".into()), ("1.7.0", format!("tofu 1.7.0 is version {tofu}"))]
    {
        s.edit("file", json!({"engineVersion": version})).await;
        s.says("file", "InitFailed", &words).await;
    }
    s.finish().await;
}

#[tokio::test]
async fn a_version_that_the_chart_does_not_list_is_downloaded_and_later_runs_stay_with_it() {
    let git = Git::start().await;
    let files = Files::default();
    let version = &version_of("old/bin/terraform").await;
    let arch = if std::env::consts::ARCH == "aarch64" { "arm64" } else { "amd64" };
    let command = format!("zip -q0j - {}/old/bin/terraform | cat >../out", setting("CLUSTER_TOOLS"));
    let zip = pack(&[], &command).await;
    let name = format!("terraform_{version}_linux_{arch}.zip");
    let archive = format!("/{version}/{name}");
    files.put(&format!("/{version}/terraform_{version}_SHA256SUMS"), format!("{}  {name}\n", sha256(&zip)));
    files.put(&archive, zip);
    files.put("/index.json", json!({"versions": {version: {}}}).to_string());
    let url = servers::serve(files.router()).await;
    let values = format!(
        "--set engineDownloads.enabled=true,engineDownloads.mirrors.terraform={url},engineDownloads.mirrors.opentofu={url}"
    );
    let s = Scenario::alone_with("engine-downloads", &values).await;

    s.create_ready("any", json!({"hcl": format!("terraform {{ required_version = \">= 1\" }}\n{ECHO}")}))
        .await;
    assert_eq!(files.requests_for(&archive), 0);

    // With no resource in the state, there would be no destroy.
    let module = format!("{ECHO}\nresource \"null_resource\" \"a\" {{}}");
    git.commit("a", &[("main.tf", &module), (".terraform-version", "< 1.5")]).await;
    let credentials = s.put("Secret", "ssh", git.ssh_credentials()).await;
    s.create("old", json!({"remote": git.ssh_url("a"), "gitCredentialsSecretReference": credentials})).await;
    assert_eq!(s.shows("old", "v", "unset").await["status"]["engineVersion"].text(), version);
    s.edit("old", json!({"variable": {"v": "later"}})).await;
    s.shows("old", "v", "later").await;
    assert_eq!(s.state("old").await["terraform_version"].text(), version);
    s.delete_and_wait("old").await;
    // Both applies and the destroy have downloaded the engine, and only the first apply has had to choose it.
    assert_eq!((files.requests_for(&archive), files.requests_for("/index.json")), (3, 1));

    s.edit("any", json!({"engineVersion": "1.4.99"})).await;
    s.says("any", "InitFailed", "Check that this version has been released").await;
    s.edit("any", json!({"engineVersion": null})).await;
    s.finish().await;
}
