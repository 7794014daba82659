//! `lint`: what the API server and the controller would refuse, found with no cluster.

mod configuration;
mod schema;
mod yaml;

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;

use self::yaml::Node;
use super::args::Format;
use super::terminal::{self, BAD, BOLD, NOTABLE, Span};
use super::{Result, fail};
use crate::api::crd;

#[derive(Debug, Serialize)]
struct Finding {
    line: u64,
    /// `error` or `warning`.
    severity: &'static str,
    message: String,
}

impl Finding {
    fn error(line: u64, message: impl Into<String>) -> Self {
        Self { line, severity: "error", message: message.into() }
    }
}

pub fn check(paths: &[PathBuf], output: Option<Format>) -> Result {
    let (mut files, mut found, mut checked) = (Vec::new(), Vec::new(), 0);
    paths.iter().try_for_each(|path| collect(path, &mut files))?;
    for file in files {
        let findings = match terminal::read_text(&file) {
            Ok(text) => check_text(&text, &mut checked),
            Err(error) => vec![Finding::error(1, error.to_string())],
        };
        found.extend(findings.into_iter().map(|it| (file.display().to_string(), it)));
    }
    if let Some(format) = output {
        let item = |(file, it): &(String, Finding)| json!({"file": file, "line": it.line, "severity": it.severity, "message": it.message});
        terminal::data(
            format,
            &json!({"checked": checked, "items": found.iter().map(item).collect::<Vec<_>>()}),
        )?;
    } else {
        for (file, Finding { line, severity, message }) in &found {
            let style = if *severity == "error" { BAD } else { NOTABLE };
            terminal::line([
                Span(BOLD, format!("{file}:{line}: ")),
                Span(style, format!("{severity}: ")),
                message.into(),
            ])?;
        }
    }
    match found.iter().filter(|(_, it)| it.severity == "error").count() {
        0 if output.is_none() => {
            terminal::say(format!("No errors. Configurations and Providers checked: {checked}."))
        }
        0 => Ok(()),
        errors => fail(format!("errors found: {errors}")),
    }
}

fn collect(path: &Path, files: &mut Vec<PathBuf>) -> Result {
    if !path.is_dir() {
        files.push(path.into());
        return Ok(());
    }
    let mut entries = std::fs::read_dir(path)?.collect::<std::io::Result<Vec<_>>>()?;
    entries.sort_by_key(std::fs::DirEntry::path);
    for entry in entries.iter().filter(|it| !it.file_name().to_string_lossy().starts_with('.')) {
        let is_manifest = entry
            .path()
            .extension()
            .is_some_and(|it| ["yaml", "yml", "json"].iter().any(|known| it == *known));
        if is_manifest || entry.file_type()?.is_dir() {
            collect(&entry.path(), files)?;
        }
    }
    Ok(())
}

fn check_text(text: &str, checked: &mut usize) -> Vec<Finding> {
    let documents = match yaml::parse(text) {
        Ok(documents) => documents,
        Err(finding) => return vec![finding],
    };
    let crds = crd::all();
    let objects =
        documents.iter().flat_map(|it| it.get("items").map_or(std::slice::from_ref(it), Node::items));
    let mut findings = Vec::new();
    for object in objects {
        let (api_version, kind) =
            (object.text_of("apiVersion").unwrap_or_default(), object.text_of("kind").unwrap_or_default());
        let (group, version) = api_version.split_once('/').unwrap_or_default();
        let crd = crds.iter().find(|it| it.spec.names.kind == kind && it.spec.group == group);
        let schema = crd.and_then(|it| crd::schema(it.spec.versions.iter().find(|it| it.name == version)?));
        let Some(schema) = schema else {
            let is_meant = crds.iter().any(|it| {
                strsim::osa_distance(&it.spec.group, group) <= 2
                    || (api_version.is_empty() && it.spec.names.kind == kind)
            });
            findings.extend(is_meant.then(|| {
                Finding::error(object.line, format!("There is no kind {kind:?} in {api_version:?}."))
            }));
            continue;
        };
        *checked += 1;
        let mut found = schema::check(object, schema);
        if kind == "Configuration" && found.is_empty() {
            found = configuration::check(object, text);
        }
        findings.extend(found);
    }
    findings.sort_by_key(|it| it.line);
    findings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{awkward_text, seeded};

    fn lint(spec: &str) -> String {
        let text = format!(
            "kind: Secret\n---\napiVersion: terraform.core.oam.dev/v1beta2\nkind: Configuration\nmetadata: {{name: c}}\nspec:\n{spec}"
        );
        let show = |text: &str| {
            check_text(text, &mut 0)
                .iter()
                .map(|it| format!("{} {}: {}\n", it.line, it.severity, it.message))
                .collect::<String>()
        };
        assert_eq!(show(&text), show(&text.replace('\n', "\r\n")));
        show(&text)
    }

    #[test]
    fn each_mistake_is_found_at_its_line() {
        for (spec, expected) in [
            ("  hcl: '#'\n  varaible: {}", "8 error: spec.varaible is not a field. Is it \"variable\"?"),
            ("  hcl: '#'\n  suspend: 'true'", "8 error: spec.suspend must be true or false, with no quotes."),
            ("  hcl: '#'\n  drift: report", "8 error: spec.drift must be one of Report, Correct."),
            ("  hcl: '#'\n  timeout: 1.5h", "8 error: spec.timeout"),
            ("  hcl: '#'\n  dependsOn:\n    - {}", "9 error: spec.dependsOn[0] needs the field name."),
            ("  hcl: '#'\n  variablesFrom:\n    - name: a", "9 error: spec.variablesFrom[0]"),
            ("  hcl: '#'\n  backend: {backendType: s3}", "8 error: backendType is s3"),
            ("  hcl: |\n\n    variable a {}\n    b = = 1\n", "10 error: spec.hcl is not valid HCL"),
            ("  hcl: \"a = 1\\nb = = 1\"", "7 error: spec.hcl is not valid HCL, at its line 2"),
            ("  hcl: |\n    #\n    variable size {}\n", "9 error: The module needs a value for \"size\"."),
            (
                "  hcl: variable size { default = 1 }\n  variable:\n    sise: 2",
                "9 error: The module has no variable \"sise\". Is it \"size\"?",
            ),
            ("  hcl: '#'\n  variable: {other: 2}", "8 warning: The module has no variable \"other\""),
            ("  hcl: '#'\n\tpath: a", "8 error: The file is not valid YAML"),
        ] {
            assert!(lint(spec).starts_with(expected), "{spec}: {}", lint(spec));
        }
        assert!(lint("  path:\u{a0}a\n  hcl: '#'").contains("line 7 has U+00A0"));
        assert_eq!(
            lint(
                "  hcl: variable a {}\n  variablesFrom: [{secretRef: {name: s}}]\n  runner: {resources: {limits: {cpu: 1}}}"
            ),
            ""
        );
    }

    proptest::proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn any_finding_is_at_a_line_of_the_file(field in "hcl|JSON|variable|runner|remote", value in awkward_text()) {
            let text = format!("apiVersion: terraform.core.oam.dev/v1beta1\nkind: Configuration\nspec:\n  {field}: {value}");
            let last = text.split(['\r', '\n']).count() as u64 + 1;
            assert!(check_text(&text, &mut 0).iter().all(|it| (1..=last).contains(&it.line)));
        }
    }
}
