//! `lint`: what the API server and the controller would refuse, found with no cluster.

mod configuration;
mod engine;
mod finding;
mod metadata;
mod node;
mod objects;
mod policy;
mod read;
mod rules;
mod schema;
mod set;
mod units;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use self::finding::Finding;
use self::objects::Outcome;

#[cfg(test)]
pub use self::objects::check as check_text;
use super::args::Format;
use super::terminal::{self, BAD, BOLD, NOTABLE, Span};
use crate::view::error::{Result, fail};

pub fn check(paths: &[PathBuf], output: Option<Format>) -> Result {
    let mut files = Vec::new();
    let mut found = Vec::new();
    let mut checked = 0;
    let mut objects = 0;
    paths.iter().try_for_each(|path| collect(path, &mut files))?;
    let mut places = BTreeMap::new();
    files.dedup();
    let (of_terragrunt, files): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|file| units::is_unit_or_stack(file));
    for file in files {
        let mut outcome = check_file(&file, paths.contains(&file));
        for (line, identity) in outcome.identities {
            if let Some(earlier) = places.insert(identity.clone(), format!("{}:{line}", file.display())) {
                let message = format!(
                    "{identity} is also at {earlier}. Applying both would replace one with the other."
                );
                outcome.findings.push(Finding::error(line, message));
            }
        }
        checked += outcome.checked;
        objects += outcome.objects;
        found.extend(outcome.findings.into_iter().map(|finding| (file.display().to_string(), finding)));
    }
    let units = units::check(&of_terragrunt)?;
    found.extend(units.findings);
    if let Some(format) = output {
        let item = |(file, finding): &(String, Finding)| json!({"file": file, "line": finding.line, "severity": finding.severity, "message": finding.message});
        terminal::data(
            format,
            &json!({"checked": checked, "units": units.checked, "items": found.iter().map(item).collect::<Vec<_>>()}),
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
    match found.iter().filter(|(_, finding)| finding.is_error()).count() {
        0 if objects + units.checked == 0 => {
            fail("nothing was checked: there are no files with Kubernetes objects")
        }
        0 if output.is_none() => {
            let units = (units.checked > 0).then(|| format!(" Terragrunt units checked: {}.", units.checked));
            terminal::say(format!("No errors. Objects checked: {checked}.{}", units.unwrap_or_default()))
        }
        0 => Ok(()),
        errors => fail(format!("errors found: {errors}")),
    }
}

/// The objects of one `kind` in a file, read as kubectl would read them.
pub fn manifests(file: &Path, kind: &'static str) -> Result<Vec<Value>> {
    let outcome = Outcome { wanted: Some(kind), ..Outcome::default() };
    let Outcome { findings, manifests, objects, .. } =
        objects::check_into(outcome, &terminal::read_text(file)?, true);
    if let Some(Finding { line, message, .. }) = findings.iter().find(|finding| finding.is_error()) {
        return fail(format!("{}:{line}: {message}", file.display()));
    }
    if manifests.is_empty() {
        return fail(format!("{} has no {kind}", file.display()));
    }
    if objects > manifests.len() && kind == "Configuration" {
        terminal::note(
            "warning: the file's other objects are left out; those in the cluster are used as they are",
        );
    }
    Ok(manifests)
}

fn collect(path: &Path, files: &mut Vec<PathBuf>) -> Result {
    if !path.is_dir() {
        files.push(path.into());
        return Ok(());
    }
    let mut entries = std::fs::read_dir(path)?.collect::<std::io::Result<Vec<_>>>()?;
    entries.sort_by_key(std::fs::DirEntry::path);
    for entry in entries.iter().filter(|entry| !entry.file_name().to_string_lossy().starts_with('.')) {
        let is_manifest = entry
            .path()
            .extension()
            .is_some_and(|extension| ["yaml", "yml", "json"].iter().any(|known| extension == *known));
        if is_manifest || units::is_unit_or_stack(&entry.path()) || entry.file_type()?.is_dir() {
            collect(&entry.path(), files)?;
        }
    }
    Ok(())
}

fn check_file(file: &Path, is_named: bool) -> Outcome {
    let (text, damaged_line) = match terminal::read_lossy(file) {
        Ok(read) => read,
        Err(error) => {
            return Outcome { findings: vec![Finding::error(1, error.to_string())], ..Outcome::default() };
        }
    };
    let mut outcome = objects::check(&text, is_named);
    let message = "This line is not UTF-8, so kubectl changes it. Save the file as UTF-8.";
    outcome.findings.extend(damaged_line.map(|line| Finding::warning(line, message)));
    outcome.findings.sort_by_key(|finding| finding.line);
    outcome
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{awkward_text, seeded};

    fn lint(spec: &str) -> String {
        let text = format!(
            "{{apiVersion: v1, kind: Secret}}\n---\napiVersion: terraform.core.oam.dev/v1beta2\nkind: Configuration\nmetadata: {{name: c}}\nspec:\n{spec}"
        );
        let show = |text: &str| {
            objects::check(text, true)
                .findings
                .iter()
                .map(|finding| format!("{} {}: {}\n", finding.line, finding.severity, finding.message))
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
            (
                "  hcl: '#'\n  engineVersion: ~> 1.2.0",
                "8 warning: spec.engineVersion asks for a version of terraform before 1.3.0",
            ),
            ("  hcl: '#'\n  timeout: 1.5h", "8 error: spec.timeout"),
            ("  hcl: '#'\n  dependsOn:\n    - {}", "9 error: spec.dependsOn[0] needs the field name."),
            ("  hcl: '#'\n  variablesFrom:\n    - name: a", "9 error: spec.variablesFrom[0]"),
            ("  hcl: '#'\n  backend: {backendType: s3}", "8 error: backendType is s3"),
            ("  JSON: |\n\n    {\n    a}\n", "10 error: spec.JSON is not valid JSON"),
            ("  JSON: \"{\\na}\"", "7 error: spec.JSON is not valid JSON, at its line 2"),
            ("  hcl: '#'\n  hcl: '#'", "7 warning: \"hcl\" is set again at line 8"),
            ("  hcl: '#'\n  varaible:", "8 warning: spec.varaible is not a field."),
            ("  hcl: '#'\n...\nsuspend: true", "9 warning: The document ends before this line"),
            ("  hcl: |\n    #\n    variable size {}\n", "9 error: The module needs a value for \"size\"."),
            (
                "  hcl: variable size { default = 1 }\n  variable:\n    sise: 2",
                "9 error: The module has no variable \"sise\". Is it \"size\"?",
            ),
            ("  hcl: '#'\n  variable: {other: 2}", "8 warning: The module has no variable \"other\""),
            ("  hcl: '#'\n\u{feff}path:", "8 warning: This line starts with a byte order mark"),
            ("  hcl: '#'\n\tpath: a", "8 error: The file is not valid YAML"),
        ] {
            assert!(lint(spec).starts_with(expected), "{spec}: {}", lint(spec));
        }
        assert!(lint("  path:\u{a0}a\n  hcl: '#'").contains("line 7 has U+00A0"));
        assert_eq!(
            lint(
                "  hcl: variable a {}\n  variablesFrom: [{secretRef: {name: s}}]\n  runner: {resources: {limits: {cpu: 500m, memory: 1Gi, pods: 1}}}"
            ),
            ""
        );
    }

    #[test]
    fn an_object_that_only_server_side_apply_can_take_gets_a_warning() {
        let found = lint(&format!("  hcl: '#{}'", "x".repeat(256 * 1024)));
        assert!(found.starts_with("3 warning: ") && found.ends_with("pass --server-side.\n"), "{found}");
    }

    proptest::proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn any_finding_is_at_a_line_of_the_file(field in "hcl|JSON|variable|runner|remote", value in awkward_text()) {
            let text = format!("apiVersion: terraform.core.oam.dev/v1beta1\nkind: Configuration\nspec:\n  {field}: {value}");
            let last = text.split(['\r', '\n']).count() as u64 + 1;
            assert!(objects::check(&text, true).findings.iter().all(|finding| (1..=last).contains(&finding.line)));
        }
    }
}
