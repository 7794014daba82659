//! The time that 50 rules add to a run whose plan has 5,000 changes. This suite needs no cluster.

use std::path::Path;

use serde_json::{Value, json};
use tokio::process::Command;

use crate::support::{heading, median, row, setting, timed};

const CHANGES: usize = 5000;
const RULES: usize = 50;
const ROUNDS: usize = 5;
/// Every rule looks at every change, and none matches.
const EXPRESSIONS: [&str; 5] = [
    "!after.input.kind.startsWith('t3.')",
    "after.input.size > 100 || after.input.tags.team == ''",
    "!('team' in after.input.tags)",
    "after.input.cidrs.exists(it, it == '0.0.0.0/0')",
    "!after.input.name.matches('^[a-z]+-[0-9]+$')",
];

pub async fn measure() {
    let directory = tempfile::tempdir().unwrap();
    let at = directory.path();
    let input = r#"{name = "app-${count.index}", kind = "t3.small", size = 20, tags = {team = "a"}, cidrs = ["10.0.0.0/8", "::1/128"]}"#;
    std::fs::write(
        at.join("main.tf"),
        format!("resource \"terraform_data\" \"a\" {{\ncount = {CHANGES}\ninput = {input}\n}}"),
    )
    .unwrap();
    std::fs::write(at.join("policy.json"), policy().to_string()).unwrap();
    run(at, "terraform plan -out plan").await;

    let show = "terraform show -no-color plan";
    let judge = format!("{} policy test -f policy.json --plan plan.json", setting("PLUGIN"));
    let mut times = [const { Vec::new() }; 3];
    for _ in 0..ROUNDS {
        let (alone, ()) = timed(run(at, show)).await;
        let (both, _) =
            timed(async { tokio::join!(run(at, show), run(at, "terraform show -json plan >plan.json")) })
                .await;
        let (judging, ()) = timed(run(at, &judge)).await;
        times
            .iter_mut()
            .zip([both - alone, judging, both - alone + judging])
            .for_each(|(all, seconds)| all.push(seconds));
    }
    heading(&format!("{RULES} rules on a plan of {CHANGES} changes, medians of {ROUNDS}"));
    row("the engine's JSON, beside its text", median(&times[0]), "s", None);
    row("the rules", median(&times[1]), "s", None);
    row("both", median(&times[2]), "s", Some(2.0));
}

fn policy() -> Value {
    let rule = |(index, when)| json!({"name": format!("r{index}"), "match": {"types": ["terraform_*"]}, "when": when, "effect": "Deny"});
    let spec = json!({"namespaceSelector": {}, "rules": Vec::from_iter((0..RULES).zip(EXPRESSIONS.iter().cycle()).map(rule))});
    json!({"apiVersion": "terraform.core.oam.dev/v1beta2", "kind": "ConfigurationPolicy", "metadata": {"name": "p"}, "spec": spec})
}

async fn run(directory: &Path, line: &str) {
    let output = Command::new("sh")
        .args(["-c", line])
        .current_dir(directory)
        .env("CHECKPOINT_DISABLE", "1")
        .output()
        .await
        .unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
}
