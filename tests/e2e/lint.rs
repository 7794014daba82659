//! `kubectl tf lint`, compared with the tools whose verdicts it predicts: `kubectl apply` and the engines.

use crate::support::plugin::Plugin;
use crate::support::*;

const TYPE: &str = "apiVersion: terraform.core.oam.dev/v1beta2\nkind: Configuration\n";
const JSON: &str = r##"{"apiVersion": "terraform.core.oam.dev/v1beta2", "kind": "Configuration",
	"metadata": {"name": "c"}, "spec": {"hcl": "# \ud83d\ude00 \/"}}"##;

/// `lines` go into the spec of a Configuration that is valid without them.
fn spec(lines: &str) -> String {
    format!("{TYPE}metadata:\n  name: c\nspec:\n  hcl: '#'\n  {}\n", lines.replace('\n', "\n  "))
}

fn metadata(fields: &str) -> String {
    format!("{TYPE}metadata: {{{fields}}}\nspec: {{hcl: '#'}}\n")
}

fn commit(value: &str) -> String {
    format!(
        "{TYPE}metadata: {{name: c}}\nspec:\n  remote: https://git.test/r\n  gitRef:\n    commit: {value}\n"
    )
}

fn hcl(module: &str) -> String {
    format!("{TYPE}metadata: {{name: c}}\nspec:\n  hcl: |\n    {}\n", module.replace('\n', "\n    "))
}

/// Whether lint passes the file, after a check that `kubectl apply` agrees.
async fn shared_verdict(tf: &Plugin, file: impl AsRef<[u8]>) -> bool {
    std::fs::write(tf.file("file.yaml"), &file).unwrap();
    let (lint, apply) = tokio::join!(
        tf.answering("lint file.yaml", ""),
        tf.in_shell("kubectl apply --dry-run=server -f file.yaml", "")
    );
    let text = String::from_utf8_lossy(file.as_ref());
    assert_eq!(lint.code, apply.code, "{text:.500}\n{lint:?}\n{apply:?}");
    lint.code == 0
}

async fn assert_verdicts(tf: &Plugin, accepted: &[String], refused: &[String]) {
    for (files, expected) in [(accepted, true), (refused, false)] {
        for file in files {
            assert_eq!(shared_verdict(tf, file).await, expected, "{file:.500}");
        }
    }
}

#[tokio::test]
async fn yaml_is_read_as_kubectl_reads_it() {
    let s = Scenario::new("lint-yaml").await;
    let tf = Plugin::new("");
    let aliases: String = (0..150).map(|n| format!("\n  V{n}: *a")).collect();
    let bomb: String =
        (0..6).map(|n| format!("\n  a{}: &a{0} [{}]", n + 1, format!("*a{n},").repeat(9))).collect();
    let accepted = [
        commit("12e4567"),
        commit("'1234567'"),
        spec(&format!("JobEnv:\n  A: &a x{aliases}")),
        spec("customRegion: \"a\"#c"),
        spec("customRegion: 2001-12-14\nsuspend: yes\ndeleteResource: Off"),
        spec("customRegion: 1:30"),
        spec("customRegion: !!str 1"),
        spec("customRegion: !custom a"),
        spec("customRegion: \"it\\'s\""),
        spec("customRegion: a\ncustomRegion: b"),
        spec("customRegion:\nmisspelt:"),
        spec("<<: {suspend: true}"),
        spec("JobEnv: {A: [a:, b], 1: c, on: d}"),
        spec("runner: {tolerations: [{tolerationSeconds: 1e3}, {tolerationSeconds: 0x1_F}]}"),
    ];
    let refused = [
        commit("1234567"),
        commit("1234e56"),
        spec(&format!("JobEnv:\n  a0: &a0 x{bomb}")),
        spec("customRegion: no"),
        spec("customRegion: 1_000"),
        spec("customRegion: *missing"),
        spec("customRegion: \"a\\/b\""),
        spec("customRegion: a: b"),
        spec("customRegion: {{ .Values.region }}"),
        spec("customRegion: \u{1b}"),
        spec("suspend: yEs"),
        spec("\tsuspend: true"),
        spec("<<: 1"),
        spec("JobEnv: {A: .inf}"),
        spec("JobEnv: {A: https://host.test/?a=b}"),
        spec("JobEnv: {~: a}"),
    ];
    assert_verdicts(&tf, &accepted, &refused).await;
    s.finish().await;
}

#[tokio::test]
async fn a_file_is_decoded_and_divided_as_by_kubectl() {
    let s = Scenario::new("lint-files").await;
    let tf = Plugin::new("");
    let valid = metadata("name: c");
    let accepted = [
        format!("\u{feff}{}", valid.replace('\n', "\r\n")),
        format!("---\n# nothing\n--- # comment\n{valid}---\n"),
        format!("{valid}...\n"),
        format!("{valid}---\n\u{feff}{}", metadata("name: d")),
        JSON.into(),
        format!("{JSON}\n{}", JSON.replace("\"c\"", "\"d\"")),
        format!(r#"{{"apiVersion": "v1", "kind": "List", "items": [{JSON}]}}"#),
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}".into(),
    ];
    let refused = [
        String::new(),
        "# only a comment\n---\n".into(),
        format!("{valid}---\nreplicas: 1\n"),
        format!("{valid}--- {JSON}"),
        format!("%YAML 1.2\n---\n{valid}"),
        format!("---\n\u{feff}{valid}"),
        format!("# header\n\u{feff}{valid}"),
        format!("[{JSON}]"),
        valid.replace("v1beta2", "v1"),
        valid.replace("Configuration", "configuration"),
    ];
    assert_verdicts(&tf, &accepted, &refused).await;
    let utf16: Vec<_> = format!("\u{feff}{valid}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(shared_verdict(&tf, &utf16).await);
    assert!(!shared_verdict(&tf, &utf16[2..]).await);
    assert!(shared_verdict(&tf, [valid.as_bytes(), b"# caf\xe9\n"].concat()).await);
    s.finish().await;
}

#[tokio::test]
async fn metadata_is_held_to_the_api_servers_rules() {
    let s = Scenario::new("lint-metadata").await;
    let tf = Plugin::new("");
    let named = |fields: &str| metadata(&format!("name: c, {fields}"));
    let accepted = [
        metadata(&format!("name: a.{}", "b".repeat(251))),
        named("namespace: lint-metadata, creationTimestamp: null"),
        named("labels: {example.com/A_b: c.D-1, empty: ''}"),
        named("annotations: {Example.com/note: any text at all}"),
        named("finalizers: [example.com/keep]"),
    ];
    let refused = [
        metadata(""),
        metadata("generateName: c-"),
        metadata("name: My_Name"),
        metadata("name: 123"),
        metadata(&format!("name: {}", "a".repeat(254))),
        named("namespace: My_NS"),
        named("lables: {a: b}"),
        named("labels: [a]"),
        named("labels: {a: b c}"),
        named("labels: {a b: c}"),
        named("labels: {Example.com/a: b}"),
        named("labels: {version: 1.0}"),
        named(&format!("labels: {{a: {}}}", "b".repeat(64))),
        named("annotations: {a/b/c: d}"),
        named("annotations: {a: true}"),
        named(&format!("annotations: {{a: {}}}", "b".repeat(256 * 1024))),
        named("finalizers: [a b]"),
        named("ownerReferences: [{apiVersion: v1, kind: Secret, name: s}]"),
    ];
    assert_verdicts(&tf, &accepted, &refused).await;
    s.finish().await;
}

#[tokio::test]
async fn a_spec_is_held_to_the_served_schema() {
    let s = Scenario::new("lint-schema").await;
    let tf = Plugin::new("");
    let limit = |cpu: &str| spec(&format!("runner: {{resources: {{limits: {{cpu: {cpu}}}}}}}"));
    let accepted = [
        limit("500m"),
        limit("0.5"),
        limit("2"),
        spec("checkInterval: 0s\ntimeout: 1h30m"),
        spec("JobEnv: {A: {any: [thing, null]}}"),
        format!("{}status: {{observedGeneration: one}}\n", metadata("name: c")),
    ];
    let refused = [
        spec("varaible: {}"),
        spec("suspend: 'true'"),
        spec("drift: report"),
        spec("checkInterval: 1s"),
        spec("dependsOn: [{}]"),
        spec("dependsOn: [null]"),
        spec("dependsOn: [{name: other/db}]"),
        spec("variablesFrom: [{name: v}]"),
        spec("runner: {tolerations: [{tolerationSeconds: 1.5}]}"),
        format!("{}hcl: '#'\n", metadata("name: c")),
        "{apiVersion: terraform.core.oam.dev/v1beta1, kind: Provider, metadata: {name: p}, spec: {}}".into(),
    ];
    assert_verdicts(&tf, &accepted, &refused).await;
    s.finish().await;
}

#[tokio::test]
async fn an_empty_file_or_directory_is_named_as_such() {
    let tf = Plugin::new("");
    tf.fails("lint .", 1, "nothing was checked").await;
    std::fs::write(tf.file("empty.yaml"), "").unwrap();
    let named = tf.fails("lint empty.yaml", 1, "errors found: 1").await;
    assert_eq!(named.out, "empty.yaml:1: error: The file has no objects.\n");
    std::fs::write(tf.file("valid.yaml"), metadata("name: c")).unwrap();
    assert_contains(&tf.ok("lint .").await, "empty.yaml:1: warning: The file has no objects.");
}

#[tokio::test]
async fn only_an_engine_can_refuse_hcl() {
    let valid = ["n > 1 ?\n    1 : 0", "n > 1 ? 1 :\n    0", "n +\n    1"]
        .map(|value| hcl(&format!("locals {{\n  a = {{ for n in [1] : n => {value} }}\n}}")));
    let invalid = hcl("locals {\n  a = = 1\n}");
    for engine in [Some("terraform"), Some("tofu"), None] {
        let tf = Plugin::new("");
        if let Some(engine) = engine {
            assert_eq!(tf.in_shell(&format!("ln -s \"$(command -v {engine})\" {engine}"), "").await.code, 0);
        }
        let lint = async |file| tf.in_shell("PATH=$PWD kubectl-tf lint -", file).await;
        for file in &valid {
            let ran = lint(file).await;
            assert!(ran.code == 0 && (engine.is_none() || !ran.out.contains("warning")), "{file}: {ran:?}");
        }
        let ran = lint(&invalid).await;
        let (code, words) = match engine {
            Some(_) => (1, "-:7: error: spec.hcl is not valid HCL: Invalid expression."),
            None => (0, "-:7: warning: spec.hcl may not be valid HCL"),
        };
        assert!(ran.code == code && ran.out.starts_with(words), "{engine:?}: {ran:?}");
    }
}
