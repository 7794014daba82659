//! Tests that keep the manual true to the code.

mod names;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

fn pages() -> Vec<(PathBuf, String)> {
    let folders = ["docs", "docs/guides", "docs/reference", "docs/internals"];
    let entries = folders.into_iter().flat_map(|folder| std::fs::read_dir(folder).unwrap());
    let docs = entries.map(|entry| entry.unwrap().path());
    let docs = docs.filter(|path| path.extension() == Some("md".as_ref()));
    let paths = docs.chain(["README.md".into(), "CHANGELOG.md".into(), "CONTRIBUTING.md".into()]);
    paths.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

/// Each YAML block with its page. One of Helm values begins with the comment `# values.yaml`.
fn yaml_blocks(are_values: bool) -> Vec<(PathBuf, String)> {
    let mut blocks = Vec::new();
    for (path, text) in pages() {
        for block in text.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap()) {
            let indent = block.len() - block.trim_start().len();
            let lines = block.lines().map(|line| format!("{}\n", line.get(indent..).unwrap_or_default()));
            blocks.push((path.clone(), lines.collect::<String>()));
        }
    }
    blocks.retain(|(_, block)| block.starts_with("# values.yaml") == are_values);
    assert!(!blocks.is_empty());
    blocks
}

#[test]
fn every_manifest_passes_lint_with_no_warning() {
    for (path, manifest) in yaml_blocks(false) {
        let outcome = crate::cli::lint_text(&manifest, true);
        assert!(
            outcome.checked > 0 && outcome.findings.is_empty(),
            "{path:?}: {:?}\n{manifest}",
            outcome.findings
        );
    }
}

#[test]
fn the_chart_takes_every_block_of_values() {
    for (path, values) in yaml_blocks(true) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, values).unwrap();
        let helm = Command::new("helm")
            .args(["template", "charts/terraform-controller", "-f"])
            .arg(file.path())
            .output();
        let helm = helm.expect("helm is not on PATH: run the tests with `make unit`");
        assert!(helm.status.success(), "{path:?}: {}", String::from_utf8_lossy(&helm.stderr));
    }
}

#[test]
fn every_link_within_the_repository_leads_somewhere() {
    let anchors = |path: &Path| -> BTreeSet<String> {
        let anchor = |heading: &str| {
            let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
            words.chars().filter(|c| c.is_alphanumeric() || *c == '-').collect()
        };
        std::fs::read_to_string(path)
            .unwrap()
            .lines()
            .filter(|line| line.starts_with('#'))
            .map(anchor)
            .collect()
    };
    for (page, text) in pages() {
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(
                target.exists() && (anchor.is_empty() || anchors(&target).contains(anchor)),
                "{page:?} links to {link}"
            );
        }
    }
}
