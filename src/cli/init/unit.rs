//! What a Terragrunt unit needs in a manifest. Its inputs and its backend stay Terragrunt's business.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::checkout::Checkout;
use super::draft::Draft;
use super::{engine, state};
use crate::api::Engine;
use crate::cli::args::RootModule;
use crate::model::terragrunt::environment::Environment;
use crate::model::terragrunt::repository::Repository;
use crate::model::terragrunt::unit::{Source, Unit};
use crate::model::terragrunt::{CACHE, UNIT_FILE};
use crate::model::tree::Tree;
use crate::text;
use crate::view::error::{Result, fail};

const STATE_FILE: &str = "terraform.tfstate";

/// By directory.
pub fn all(tree: &Tree) -> BTreeMap<String, Unit> {
    let mut units = Repository::new(tree, &|_| Environment::default()).units();
    units.retain(|_, unit| !unit.is_template);
    units
}

/// `None` if neither the unit nor the checkout's files say.
pub fn engine(root: &Path, path: &str, unit: &Unit) -> Result<Option<Engine>> {
    unit.engine.map_or_else(|| engine::hinted(root, &root.join(path)), |engine| Ok(Some(engine)))
}

/// For the units that do not say: what all others agree on, or else Terragrunt's own default.
pub fn usual_engine(root: &Path, units: &BTreeMap<String, Unit>) -> Engine {
    let mut known = units.iter().filter_map(|(path, unit)| engine(root, path, unit).ok().flatten());
    known.next().filter(|first| known.all(|other| other == *first)).unwrap_or(Engine::OpenTofu)
}

/// The type of the unit's backend, which is empty if that cannot be seen.
fn backend_type(tree: &Tree, path: &str, unit: &Unit) -> Option<String> {
    let module = if let Source::Local(source) = &unit.source { source } else { path };
    match &unit.remote_state {
        _ if let Some(type_) = unit.backend() => Some(type_.into()),
        None if !unit.is_not_downloaded => tree.backend_type(module),
        Some(_) | None => Some(String::new()),
    }
}

/// `spec.backend`, which only a unit with a `local` backend needs.
pub fn backend(tree: &Tree, path: &str, unit: &Unit) -> Value {
    if backend_type(tree, path, unit).as_deref() == Some("local") {
        json!({"fromModule": false})
    } else {
        json!({})
    }
}

/// Where Terragrunt would have the unit's state on this machine. `None` if it is in a remote backend.
pub fn local_state(checkout: &Checkout, tree: &Tree, path: &str, unit: &Unit) -> Result<Option<PathBuf>> {
    if backend_type(tree, path, unit).is_some_and(|type_| type_ != "local") {
        return Ok(None);
    }
    if let Some(file) = unit.remote_state.as_ref().and_then(|state| state.file.as_ref()) {
        return Ok(Some(checkout.root.join(file)));
    }
    let directory = checkout.root.join(path);
    let mut found = Vec::new();
    let mut unread = vec![directory.join(CACHE)];
    while let Some(below) = unread.pop() {
        let entries = fs::read_dir(&below).into_iter().flatten().flatten();
        let visible = entries.filter(|entry| {
            entry.file_type().is_ok_and(|kind| kind.is_dir()) && entry.file_name() != ".terraform"
        });
        unread.extend(visible.map(|entry| entry.path()));
        // The engine has run only where Terragrunt has copied the unit's own file to.
        if below.join(UNIT_FILE).is_file() && state::holds_a_state(&below.join(STATE_FILE))? {
            found.push(below.join(STATE_FILE));
        }
    }
    if found.len() > 1 {
        return fail(format!(
            "{} has several states; remove those that are outdated",
            directory.join(CACHE).display()
        ));
    }
    Ok(Some(found.pop().unwrap_or(directory.join(STATE_FILE))))
}

/// For a Configuration of its own.
pub fn add(draft: &mut Draft, checkout: &Checkout, args: &RootModule, tree: &Tree, unit: &Unit) -> Result {
    if !args.var_file.is_empty() || !args.backend_config.is_empty() {
        return fail("--var-file and --backend-config are not for a Terragrunt unit, which has its own");
    }
    unit.findings.error().map_or(Ok(()), fail)?;
    let path = checkout.relative(&checkout.directory);
    let chosen = match args.engine {
        Some(chosen) => chosen,
        None => {
            engine(&checkout.root, &path, unit)?.unwrap_or_else(|| usual_engine(&checkout.root, &all(tree)))
        }
    };
    draft.spec["engine"] = json!(chosen);
    if let Some(version) = engine::of_tool_versions(&checkout.root, &checkout.directory, chosen) {
        draft.spec["engineVersion"] = json!(version);
    }
    if let Some(workspace) = &args.workspace {
        (draft.spec["workspace"], draft.spec["backend"]) = (json!(workspace), json!({"fromModule": true}));
    }
    if backend(tree, &path, unit) != json!({}) {
        draft.spec["backend"] = backend(tree, &path, unit);
    }
    if let Some(file) = local_state(checkout, tree, &path, unit)? {
        state::add_local(draft, &file)?;
    }
    if !unit.dependencies.is_empty() {
        draft.notes.push(format!(
            "The unit depends on {}. To have it wait for them and follow their outputs, name their Configurations in \
             spec.dependsOn, with unit, or run this command on the whole repository.",
            text::list(&Vec::from_iter(unit.dependencies.keys()), 5)
        ));
    }
    Ok(())
}
