//! Failures that quote secrets, and text that must stay text.

use crate::support::*;

#[tokio::test]
async fn no_failure_carries_a_secret_to_status_an_event_or_a_log() {
    let s = Scenario::new("leaks").await;
    s.create_provider("p", "custom").await;
    s.put_credentials("p", "TOKEN: canary-credential").await;
    s.put("Secret", "values", json!({"wired": "canary-wired"})).await;
    let declarations =
        "variable \"plain\" {}\nvariable \"wired\" {}\nvariable \"hidden\" { sensitive = true }\n";
    let shout = r#"resource "terraform_data" "t" {
        input = var.hidden
        provisioner "local-exec" { command = "echo $TOKEN $PLANTED_URL ${var.plain} canary-literal; exit 1" }
    }"#;
    let role = |setting| {
        format!(
            "provider \"postgresql\" {{\nhost = \"127.0.0.1\"\nsslmode = {setting}\n}}\nresource \"postgresql_role\" \"r\" {{ name = \"r\" }}"
        )
    };
    let cases = [
        ("locals { a = \"canary-literal\" \"b\" }".to_owned(), "InitFailed"),
        (
            "module \"m\" { source = \"git::https://git:canary-literal@127.0.0.1:1/m\" }".to_owned(),
            "InitFailed",
        ),
        ("output \"o\" { value = tonumber(var.plain) }".to_owned(), "PlanFailed"),
        (shout.to_owned(), "ApplyFailed"),
        // A provider puts the value into its error's summary.
        (role("\"canary-literal\""), "ApplyFailed"),
        (role("var.wired"), "ApplyFailed"),
    ];
    for (index, (hcl, reason)) in cases.into_iter().enumerate() {
        let name = format!("c{index}");
        let variable = json!({"plain": "canary-plain", "hidden": "canary-hidden"});
        let spec = json!({"engine": ENGINES[index % 2], "hcl": declarations.to_owned() + &hcl, "providerRef": s.reference("p"), "variable": variable, "variablesFrom": [{"secretRef": {"name": "values"}}]});
        s.create(&name, spec).await;
        let failed = s.reason(&name, reason).await;
        let state = if reason == "InitFailed" { "TerraformInitError" } else { "ApplyFailed" };
        assert_eq!(failed["status"]["apply"]["state"], state);
        assert_eq!(failed.message().contains("(hidden)"), index >= 4, "{}", failed.message());
        let report = s.report(&name, "log").await;
        assert!(
            ["canary-credential", "canary-in-url", "canary-hidden", "canary-wired"]
                .iter()
                .all(|canary| !report.contains(canary)),
            "{report}"
        );
        s.check_for_leaks().await;
        s.delete_and_wait(&name).await;
    }
    s.finish().await;
}

#[tokio::test]
async fn a_manifest_saved_on_windows_works_and_its_text_is_never_interpreted() {
    let s = Scenario::new("as-saved").await;
    let text = "$(HOME) ${var.n} %{ if true } `id` \\n \" größe";
    let manifest = format!(
        r#"
apiVersion: terraform.core.oam.dev/v1beta2
kind: Configuration
metadata: {{name: c, namespace: as-saved, annotations: {{terraform.core.oam.dev/deletion-protection: "True "}}}}
spec:
  inlineCredentials: true
  JobEnv: {{TF_VAR_env: {text:?}}}
  variable: {{"n": "41", "on": "true", text: {text:?}}}
  hcl: |
    variable "n" {{{tab}type = number }}
    variable "on" {{ type = bool }}
    variable "text" {{}}
    variable "env" {{}}
    output "v" {{ value = var.on && var.env == var.text ? "${{var.n + 1}} ${{var.text}}" : "" }}
"#,
        tab = '\t'
    );
    cluster::try_run("kubectl apply -f -", &format!("\u{feff}{}", manifest.replace('\n', "\r\n")))
        .await
        .unwrap();
    assert_eq!(s.ready("c").await.output("v"), format!("42 {text}"));
    assert_contains(
        &cluster::try_run("kubectl delete -n as-saved conf/c", "").await.unwrap_err(),
        "is protected",
    );
    s.annotate("c", "deletion-protection", "False").await;
    s.finish().await;
}
