//! `init`: the manifest for a root module in a git checkout, or for all of them. The command only reads, and needs no
//! cluster.

mod access;
mod checkout;
mod draft;
mod engine;
mod set;
mod state;
mod unit;
mod variables;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use self::checkout::Checkout;
use self::draft::Draft;
pub use self::set::LocalStates;
use super::args::{Common, RootModule};
use super::terminal;
use crate::api::names::{self, ObjectName};
use crate::api::{ConfigurationSet, Engine};
use crate::model::module::Declarations;
use crate::model::spec;
use crate::model::terragrunt::UNIT_FILE;
use crate::model::terragrunt::repository::Repository;
use crate::module_directory;
use crate::view::error::{Error, Result, fail};

pub fn write(module: &RootModule, common: &Common) -> Result {
    let checkout = Checkout::open(&module.directory)?;
    let namespace = common.namespace.as_deref().unwrap_or_default();
    // The blanks continue the spec's last field, or the template's.
    let (kind, draft, indent) = if module.set || set::is_meant(&checkout)? {
        ("ConfigurationSet", set::draft(&checkout, module, namespace)?, 6)
    } else {
        ("Configuration", draft(&checkout, module, namespace)?, 2)
    };
    let mut manifest = json!({
        "apiVersion": "terraform.core.oam.dev/v1beta2",
        "kind": kind,
        "metadata": {"name": draft.name.name},
        "spec": draft.spec,
    });
    if let Some(namespace) = &common.namespace {
        manifest["metadata"]["namespace"] = json!(namespace);
    }
    terminal::data(common.output.unwrap_or(super::args::Format::Yaml), &manifest)?;
    if common.output.is_none() {
        draft.blanks.iter().try_for_each(|line| terminal::say(format!("{:indent$}# {line}", "")))?;
    }
    draft.notes.iter().for_each(|note| terminal::note(note));
    if !draft.commands.is_empty() {
        terminal::note(&format!("Before you apply the manifest, run:\n  {}", draft.commands.join("\n  ")));
    }
    Ok(())
}

/// `directory` is in a checkout of the set's repository.
pub fn local_states(set: &ConfigurationSet, directory: &Path) -> Result<LocalStates> {
    set::local_states(set, &Checkout::open(directory)?)
}

fn draft(checkout: &Checkout, module: &RootModule, namespace: &str) -> Result<Draft> {
    let selected = fs::read_to_string(checkout.directory.join(".terraform/environment")).ok();
    let workspace = module
        .workspace
        .as_deref()
        .or(selected.as_deref())
        .map(str::trim)
        .filter(|workspace| !["", "default"].contains(workspace));

    let name = ObjectName::new(
        namespace,
        module.name.clone().unwrap_or_else(|| default_name(checkout, workspace, &module.var_file)),
    );
    if !names::is_dns_subdomain(&name.name) || !(namespace.is_empty() || names::is_dns_label(namespace)) {
        return fail(format!(
            "{:?} cannot name a Configuration; choose with --name and -n",
            name.seen_from("")
        ));
    }
    let mut draft = Draft { name, spec: checkout.source()?, ..Draft::default() };
    let path = checkout.relative(&checkout.directory);
    if !path.is_empty() {
        draft.spec["path"] = json!(path);
    }
    draft.blanks = access::add(&mut draft.spec, &module.access, namespace)?;
    draft.spec["requireApproval"] = json!("Always");
    if checkout.directory.join(UNIT_FILE).is_file() {
        let tree = checkout.tree()?;
        let found = Repository::new(&tree, &|_| Default::default()).unit(&path);
        unit::add(&mut draft, checkout, module, &tree, &found)?;
    } else {
        add_module(&mut draft, checkout, module, workspace)?;
    }
    if checkout.is_unpublished()? {
        draft.notes.push("The module has changes that are not pushed, which no run will see.".into());
    }
    let spec = serde_json::from_value(draft.spec.clone()).map_err(std::io::Error::other)?;
    spec::recipe(&ObjectName::new("default", "any"), &spec, Engine::default(), None)
        .map_err(|invalid| Error::Failed(invalid.message))?;
    Ok(draft)
}

fn add_module(
    draft: &mut Draft,
    checkout: &Checkout,
    module: &RootModule,
    workspace: Option<&str>,
) -> Result {
    let engine = module.engine.map_or_else(|| engine::choose(&checkout.root, &checkout.directory), Ok)?;
    let files = module_directory::read(&checkout.directory, engine == Engine::OpenTofu)?;
    if files.is_empty() {
        return fail(format!("{} has no .tf file", module.directory.display()));
    }
    let declared = Declarations::read_files(files.iter().map(|(name, text)| (&**name, &**text)));
    draft.spec["engine"] = json!(engine);
    if let Some(version) = engine::version(checkout, engine, &declared)? {
        draft.spec["engineVersion"] = json!(version.to_string());
    }
    variables::add(draft, checkout, &declared, module, workspace)?;
    state::add(draft, module, &declared, workspace)?;
    for directory in modules_outside_git(checkout, engine)? {
        draft
            .notes
            .push(format!("The module calls {directory}, which is not in git, so no run will find it."));
    }
    Ok(())
}

/// The local modules that the root module calls, directly or indirectly, and that git does not track.
fn modules_outside_git(checkout: &Checkout, engine: Engine) -> Result<Vec<String>> {
    let mut pending = vec![checkout.directory.clone()];
    let mut seen = BTreeSet::new();
    let mut missing = Vec::new();
    while let Some(directory) = pending.pop() {
        let files = module_directory::read(&directory, engine == Engine::OpenTofu)?;
        let sources =
            Declarations::read_files(files.iter().map(|(name, text)| (&**name, &**text))).module_sources;
        for source in sources.iter().filter(|source| source.starts_with("./") || source.starts_with("../")) {
            let called = directory.join(source).canonicalize().unwrap_or_else(|_| directory.join(source));
            // Git lists a submodule as one entry.
            let is_tracked =
                checkout.files.iter().any(|file| file.parent() == Some(&called) || called.starts_with(file));
            match (seen.insert(called.clone()), is_tracked) {
                (false, _) => {}
                (true, true) => pending.push(called),
                (true, false) => missing.push(checkout.relative(&called)),
            }
        }
    }
    Ok(missing)
}

/// In the path of a variables file, these words do not distinguish one environment from another.
const COMMON_WORDS: [&str; 9] =
    ["env", "envs", "environments", "json", "main", "terraform", "tfvars", "variables", "vars"];

/// Two root modules of one repository, or two environments of one module, must not get the same name: the
/// second manifest would replace the first, and plan to destroy the first one's resources.
fn default_name(checkout: &Checkout, workspace: Option<&str>, var_files: &[PathBuf]) -> String {
    let path = match checkout.relative(&checkout.directory) {
        path if path.is_empty() => {
            checkout.root.file_name().unwrap_or_default().to_string_lossy().into_owned()
        }
        path => path,
    };
    let words_of = |text: &str| -> Vec<String> {
        let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        words.map(str::to_ascii_lowercase).collect()
    };
    let mut name = words_of(&path);
    let of_files = var_files.iter().map(|file| {
        let file = file.strip_prefix(&checkout.directory).unwrap_or(file);
        let mut words = words_of(&file.to_string_lossy());
        words.retain(|word| !COMMON_WORDS.contains(&word.as_str()));
        words
    });
    for words in workspace.map(words_of).into_iter().chain(of_files) {
        if !name.ends_with(&words) {
            name.extend(words);
        }
    }
    name.join("-")
}
