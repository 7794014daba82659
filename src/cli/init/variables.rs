//! The module's variables files, and the variables that those files leave without a value.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::checkout::Checkout;
use super::draft::Draft;
use crate::cli::args::RootModule;
use crate::cli::terminal;
use crate::model::module::{Declarations, assigned_names};
use crate::text;
use crate::view::error::{Error, Result, fail};

pub fn add(
    draft: &mut Draft,
    checkout: &Checkout,
    declared: &Declarations,
    module: &RootModule,
    workspace: Option<&str>,
) -> Result {
    let chosen = match &module.var_file[..] {
        [] if module.no_var_file => Vec::new(),
        [] => Vec::from_iter(file_of_the_workspace(checkout, workspace)?),
        named => named.iter().map(|file| tracked(checkout, file)).collect::<Result<_>>()?,
    };
    if !chosen.is_empty() {
        draft.spec["varFiles"] = chosen.iter().map(|file| json!(checkout.relative(file))).collect();
    }
    let beside = std::fs::read_dir(&checkout.directory)?.flatten().map(|entry| entry.path());
    let (automatic, untracked): (Vec<_>, Vec<_>) =
        beside.filter(|file| is_automatic(file)).partition(|file| checkout.files.contains(file));
    for file in untracked {
        draft.notes.push(format!("{} is not in git, so no run will read it.", checkout.relative(&file)));
    }
    let mut assigned = Vec::new();
    for file in automatic.iter().chain(&chosen) {
        match assigned_names(&file.to_string_lossy(), &terminal::read_lossy(file)?.0) {
            Some(names) => assigned.extend(names),
            None => draft.notes.push(format!(
                "{} seems to have a syntax error, so its values are not counted.",
                checkout.relative(file)
            )),
        }
    }

    let open = declared
        .variables
        .iter()
        .filter(|(name, variable)| variable.is_required() && !assigned.contains(name));
    let (sensitive, plain): (Vec<_>, Vec<_>) =
        open.map(|(name, variable)| (text::line(name, 253), variable.sensitive)).partition(|entry| entry.1);
    if !plain.is_empty() {
        draft.blanks.push("variable:".into());
        draft.blanks.extend(plain.iter().map(|(name, _)| format!("  {name}: VALUE")));
    }
    if !sensitive.is_empty() {
        let from_secret = |(name, _): &(String, bool)| {
            format!("  - {{name: {name}, secretKeyRef: {{name: SECRET, key: {name}}}}}")
        };
        draft.blanks.push("variablesFrom:".into());
        draft.blanks.extend(sensitive.iter().map(from_secret));
    }
    let names: Vec<_> = plain.into_iter().chain(sensitive).map(|entry| entry.0).collect();
    draft.notes.extend(
        (!names.is_empty())
            .then(|| format!("These variables still need a value: {}.", text::list(&names, 20))),
    );
    Ok(())
}

/// The wrong file would plan one environment against another's state. So only a file named after the
/// workspace is chosen, even if there is just one other candidate.
fn file_of_the_workspace(checkout: &Checkout, workspace: Option<&str>) -> Result<Option<PathBuf>> {
    let is_in_another_module = |file: &Path| {
        let is_beside = |other: &PathBuf| {
            other.extension().is_some_and(|extension| extension == "tf") && other.parent() == file.parent()
        };
        file.parent() != Some(&checkout.directory) && checkout.files.iter().any(is_beside)
    };
    let is_candidate = |file: &&PathBuf| {
        file.starts_with(&checkout.directory)
            && stem(file).is_some()
            && !is_in_another_module(file)
            && !(is_automatic(file) && file.parent() == Some(&checkout.directory))
    };
    let all: Vec<_> = checkout.files.iter().filter(is_candidate).collect();
    let of_workspace: Vec<_> = all.iter().filter(|file| stem(file) == workspace).collect();
    match (&all[..], &of_workspace[..]) {
        ([], _) => Ok(None),
        (_, &[only]) => Ok(Some((*only).clone())),
        _ => {
            let names: Vec<_> = all
                .iter()
                .filter_map(|file| file.strip_prefix(&checkout.directory).ok())
                .map(|file| file.to_string_lossy())
                .collect();
            fail(format!(
                "the engine does not load these variables files by itself: {}. Name those to use with --var-file, or pass \
                 --no-var-file",
                text::list(&names, 10)
            ))
        }
    }
}

fn tracked(checkout: &Checkout, named: &Path) -> Result<PathBuf> {
    let file = checkout.directory.join(named).canonicalize();
    let file = file.map_err(|_| {
        Error::Failed(format!("{} has no file {}", checkout.directory.display(), named.display()))
    })?;
    if !checkout.files.contains(&file) {
        return fail(format!(
            "{} is not in git, so no run could read it; commit it, or put its values into a Secret",
            named.display()
        ));
    }
    Ok(file)
}

/// The name of a variables file, without its extension.
fn stem(file: &Path) -> Option<&str> {
    file.file_name()?.to_str()?.trim_end_matches(".json").strip_suffix(".tfvars")
}

fn is_automatic(file: &Path) -> bool {
    stem(file).is_some_and(|name| name == "terraform" || name.ends_with(".auto"))
}
