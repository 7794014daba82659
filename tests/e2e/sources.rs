//! Modules from OCI registries, module registries, ConfigMaps and Secrets.

use crate::support::registries::{Files, Oci, TOKEN, pack};
use crate::support::tenant::Tenant;
use crate::support::*;

const ZIP: &str = "zip -qr - . | cat >../layer && mv ../layer .";
const BROKEN: [(&str, &str); 1] = [("main.tf", "no longer a module")];

#[tokio::test]
async fn an_oci_artifact_in_either_format_is_destroyed_after_its_tag_has_moved() {
    let s = Scenario::new("source-oci").await;
    let oci = Oci::start().await;
    let auths = json!({"auths": {oci.host(): {"username": "team", "password": TOKEN}}}).to_string();
    s.put("Secret", "docker", json!({".dockerconfigjson": auths, "ca.crt": servers::certificate()})).await;
    s.put(
        "Secret",
        "login",
        json!({"username": "team", "password": format!("{TOKEN}\n"), "ca.crt": servers::certificate()}),
    )
    .await;
    let source = |name: &str, secret: &str| json!({"url": format!("oci://{}/{name}", oci.host()), "tag": "v1", "secretRef": {"name": secret}});

    let module = |mark| [ECHO, &s.cloud.mark(mark)].concat();
    let zip = oci.push_with_oras("zip:v1", &[("main.tf", &module("zip"))], ZIP, "archive/zip").await;
    let flux = oci
        .push_with_flux("flux:v1", &[("app/main.tf", &module("flux")), ("prod.tfvars", "v = \"prod\"")])
        .await;
    s.create("zip", json!({"engine": "opentofu", "source": {"oci": source("zip", "docker")}})).await;
    s.create(
        "flux",
        json!({"source": {"oci": source("flux", "login")}, "path": "app", "varFiles": ["prod.tfvars"]}),
    )
    .await;
    assert_eq!(s.shows("zip", "v", "unset").await["status"]["revision"], zip);
    assert_eq!(s.shows("flux", "v", "prod").await["status"]["revision"], flux);

    oci.push_with_oras("zip:v1", &BROKEN, ZIP, "archive/zip").await;
    oci.push_with_flux("flux:v1", &BROKEN).await;
    s.edit("zip", json!({"source": {"oci": {"tag": null, "digest": zip}}, "variable": {"v": "pinned"}}))
        .await;
    s.shows("zip", "v", "pinned").await;
    s.api(SECRETS).delete("login").await;
    s.delete_and_wait("flux").await;
    assert_eq!(s.cloud.life_of("flux"), (1, 1));

    let tar = "application/vnd.cncf.flux.content.v1.tar+gzip";
    for (name, make, layer_type, words) in [
        (
            "escaping",
            "tar -czPf layer --transform s,^,../, main.tf",
            tar,
            "\"../main.tf\" leads out of its folder",
        ),
        (
            "linking",
            "ln -s /etc/passwd users && tar -czf layer main.tf users",
            tar,
            "\"users\" leads out of the source",
        ),
        (
            "large",
            "truncate -s 501M zeros && tar -c zeros | head -c 4096 | gzip >layer",
            tar,
            "over the limit of 500 MiB",
        ),
        ("other", "cp main.tf layer", "text/plain", "and has: text/plain"),
    ] {
        oci.push_with_oras(&format!("{name}:v1"), &BROKEN, make, layer_type).await;
        s.create(name, json!({"source": {"oci": source(name, "docker")}})).await;
        s.says(name, "SourceFailed", words).await;
        s.delete_and_wait(name).await;
    }
    s.finish().await;
}

#[tokio::test]
async fn a_registry_module_runs_at_the_newest_version_that_fits_and_is_destroyed_at_that() {
    let s = Scenario::new("source-registry").await;
    let files = Files::default();
    let host = servers::serve_tls(files.router()).await.replace("https://", "");
    files.put("/.well-known/terraform.json", r#"{"modules.v1": "/private/"}"#);
    let publish = async |all: &[&str], version: &str, module: &[(&str, &str)]| {
        let versions: Vec<_> = all.iter().map(|number| json!({"version": number})).collect();
        files.put("/private/team/app/any/versions", json!({"modules": [{"versions": versions}]}).to_string());
        files.put(&format!("/private/team/app/any/{version}/download"), format!("/{version}.tar.gz"));
        files.put(&format!("/{version}.tar.gz"), pack(module, "tar -czf ../out .").await);
    };
    let root =
        "variable \"v\" {}\nmodule \"db\" { source = \"./modules/db\" }\noutput \"v\" { value = var.v }";
    publish(
        &["1.0.0", "1.2.0", "2.0.0"],
        "1.2.0",
        &[("main.tf", root), ("modules/db/main.tf", &s.cloud.mark("db"))],
    )
    .await;

    let login = json!({"credentials": {&host: {"token": TOKEN}}}).to_string();
    let spec = json!({
        "source": {"registry": {"module": format!("{host}/team/app/any"), "version": "~> 1.0"}}, "variable": {"v": "given"},
        "terraformCredentialsSecretReference": s.put("Secret", "login", json!({"credentials.tfrc.json": login})).await,
        "gitCredentialsSecretReference": s.put("Secret", "trust", json!({"token": "none", "ca.crt": servers::certificate()})).await,
    });
    s.create("root", spec.clone()).await;
    s.create("inner", spec.clone()).await;
    assert_eq!(s.shows("root", "v", "given").await["status"]["revision"], "1.2.0");
    s.ready("inner").await;
    s.edit("inner", json!({"engine": "opentofu", "source": {"registry": {"version": "> 3"}}})).await;
    s.says("inner", "SourceFailed", "Unresolvable module version constraint").await;
    s.edit("inner", json!({"source": {"registry": {"module": format!("{host}/team/app/any//modules/db"), "version": "1.2.0"}}})).await;
    s.ready("inner").await;
    assert_eq!(s.state("inner").await["resources"][0]["module"], Value::Null);

    let monorepo = [("main.tf", "broken {"), ("app/main.tf", "output \"v\" { value = \"within\" }")];
    publish(&["1.2.0", "2.0.0"], "2.0.0", &monorepo).await;
    files.put("/private/team/app/any/2.0.0/download", "/2.0.0.tar.gz//app");
    let mut within = spec.clone();
    json_patch::merge(&mut within, &json!({"source": {"registry": {"version": "2.0.0"}}, "variable": null}));
    s.create("within", within).await;
    s.shows("within", "v", "within").await;

    publish(&["1.2.0", "1.3.0", "2.0.0"], "1.3.0", &BROKEN).await;
    let (made, destroyed) = s.cloud.life_of("db");
    s.delete_and_wait("root").await;
    assert_eq!(s.cloud.life_of("db"), (made, destroyed + 1));
    s.finish().await;
}

#[tokio::test]
async fn the_keys_of_a_config_map_or_a_secret_are_a_module_that_outlives_them() {
    let s = Scenario::new("source-objects").await;
    for (kind, field, objects) in
        [("ConfigMap", "configMapRef", CONFIG_MAPS), ("Secret", "secretRef", SECRETS)]
    {
        let name = &kind.to_lowercase();
        s.create(name, json!({"source": {field: {"name": "module"}}, "varFiles": ["a.tfvars"]})).await;
        s.says(name, "ReferenceNotFound", &format!("{kind} module, which spec.source names")).await;
        let main = "variable \"v\" {}\noutput \"v\" { value = var.v }";
        s.put(
            kind,
            "module",
            json!({"main.tf": main, "db.tf": s.cloud.mark(name), "a.tfvars": "v = \"one\""}),
        )
        .await;
        let first = s.shows(name, "v", "one").await;
        s.put(kind, "module", json!({"a.tfvars": "v = \"two\""})).await;
        let second = s.shows(name, "v", "two").await;
        assert!(
            first["status"]["revision"].is_string()
                && first["status"]["revision"] != second["status"]["revision"]
        );

        s.api(objects).delete("module").await;
        assert_eq!(s.says(name, "Applied", "The next run would wait").await.runs(), second.runs());
        s.delete_and_wait(name).await;
        assert_eq!(s.cloud.life_of(name), (1, 1));
    }
    s.finish().await;
}

#[tokio::test]
async fn an_author_needs_the_right_to_whatever_a_source_or_a_backend_refers_to() {
    let s = Scenario::new("source-rights").await;
    let author = Tenant::new(&s, "terraform-controller-edit").await;
    let admin = Tenant::new(&s, "cluster-admin").await;
    let named = json!({"name": "n"});
    for (spec, right) in [
        (json!({"source": {"configMapRef": named}}), "get configmaps/n"),
        (json!({"source": {"secretRef": named}}), "get secrets/n"),
        (
            json!({"source": {"oci": {"url": "oci://h.test/a", "tag": "v1", "secretRef": named}}}),
            "get secrets/n",
        ),
        (json!({"source": {"fluxRef": {"kind": "OCIRepository", "name": "n"}}}), "get ocirepositories/n"),
        (
            json!({"hcl": "#", "backend": {"fromModule": true, "config": {"secretRef": named}}}),
            "get secrets/n",
        ),
    ] {
        let manifest = s.manifest("c", spec);
        assert_contains(&author.try_out(&manifest).await.unwrap_err(), right);
        admin.try_out(&manifest).await.unwrap();
    }
    let two = s.manifest("c", json!({"source": {"secretRef": named, "configMapRef": named}}));
    assert_contains(&admin.try_out(&two).await.unwrap_err(), "exactly one of oci");
    s.create("c", json!({"source": {"fluxRef": {"kind": "Bucket", "name": "n"}}})).await;
    s.says("c", "InvalidSpec", "flux.enabled").await;
    s.finish().await;
}
