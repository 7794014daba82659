//! Where the module's state is, and how the Configuration takes the state over.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::draft::Draft;
use crate::cli::args::RootModule;
use crate::cli::terminal;
use crate::model::module::Declarations;
use crate::model::module::backend::Backend;
use crate::model::state::tfstate::Summary;
use crate::text::shell_word;
use crate::view::error::{Error, Result, fail};

/// A setting with one of these words in its name is not written into a manifest.
const SECRET_WORDS: [&str; 9] = [
    "secret_key",
    "_secret",
    "password",
    "token",
    "access_key",
    "conn_str",
    "credentials",
    "private_key",
    "encryption_key",
];

pub fn add(
    draft: &mut Draft,
    module: &RootModule,
    declared: &Declarations,
    workspace: Option<&str>,
) -> Result {
    let backend = declared.backend.as_deref();
    let settings = settings(&module.directory, &module.backend_config)?;
    let file = module.directory.join(local_state(declared, &settings, workspace)?);
    let has_local_state = holds_a_state(&file)?;
    match backend {
        Some("cloud") => {
            return fail(
                "the module has a cloud block; move its state to a backend, or pull it into a file, first",
            );
        }
        None | Some("local") => {
            if backend.is_some() {
                draft.spec["backend"] = json!({"fromModule": false});
            }
            add_local(draft, &file)?;
            draft.notes.extend(
                workspace.map(|name| {
                    format!("In a run, terraform.workspace will be \"default\", and not {name:?}.")
                }),
            );
        }
        Some(type_) => {
            draft.spec["backend"] = json!({"fromModule": true});
            if let Some(workspace) = workspace {
                draft.spec["workspace"] = json!(workspace);
            }
            add_settings(draft, settings);
            if has_local_state {
                let engine = if draft.spec["engine"] == "opentofu" { "tofu" } else { "terraform" };
                draft.notes.push(format!(
                    "{} is not the {type_} backend's state, unless you move it there.",
                    file.display()
                ));
                draft.commands.push(format!(
                    "{engine} -chdir={} init -migrate-state",
                    shell_word(&module.directory.to_string_lossy())
                ));
            }
        }
    }
    Ok(())
}

/// For a state that will be in Secrets, and may be in this file now.
pub fn add_local(draft: &mut Draft, file: &Path) -> Result {
    if holds_a_state(file)? {
        let (file, namespace) = (shell_word(&file.to_string_lossy()), draft.namespace_flag());
        draft.commands.push(format!("kubectl tf state push {} {file}{namespace}", draft.name.name));
    } else {
        draft.notes.push(format!(
            "There is no state in {}, so the first plan will create everything.",
            file.display()
        ));
    }
    Ok(())
}

/// Where the `local` backend keeps the state, from the module's directory. `given` are the `--backend-config` settings.
pub fn local_state(
    declared: &Declarations,
    given: &BTreeMap<String, Value>,
    workspace: Option<&str>,
) -> Result<PathBuf> {
    let setting = |name: &str, default: &str| {
        let given = given.get(name).and_then(Value::as_str);
        match (declared.backend.as_deref(), given, declared.local_backend.get(name)) {
            (Some("local"), Some(text), _) => Ok(PathBuf::from(text)),
            (Some("local"), None, Some(Some(text))) => Ok(text.into()),
            (Some("local"), None, Some(None)) => fail(format!(
                "the local backend's {name} is an expression; give its value as --backend-config {name}=…"
            )),
            _ => Ok(default.into()),
        }
    };
    match workspace {
        Some(workspace) => {
            Ok(setting("workspace_dir", "terraform.tfstate.d")?.join(workspace).join("terraform.tfstate"))
        }
        None => setting("path", "terraform.tfstate"),
    }
}

/// An object may have a secret among its own settings.
fn is_secret(name: &str, value: &Value) -> bool {
    SECRET_WORDS.iter().any(|word| name.contains(word))
        || value.as_object().is_some_and(|fields| fields.iter().any(|(name, field)| is_secret(name, field)))
}

/// The engine reads a value as HCL if the setting is an object or a list.
fn value_of(name: &str, text: &str) -> Result<Value> {
    if !text.trim_start().starts_with(['{', '[']) || is_secret(name, &Value::Null) {
        return Ok(json!(text));
    }
    let block = Backend::parse(&format!("backend \"any\" {{\nvalue = {text}\n}}"));
    let mut block =
        block.map_err(|why| Error::Failed(format!("the value of --backend-config {name} {why}")))?;
    Ok(block.settings.remove("value").unwrap_or_default())
}

/// The engine leaves an empty file when it has moved a state to a backend.
pub fn holds_a_state(file: &Path) -> Result<bool> {
    let text = if file.try_exists()? { terminal::read_text(file)? } else { String::new() };
    match Summary::read(text.as_bytes()) {
        Some(state) => Ok(!state.is_blank()),
        None if text.trim().is_empty() => Ok(false),
        None => fail(format!("{} is not a valid state; mend it, or move it away", file.display())),
    }
}

pub fn add_settings(draft: &mut Draft, settings: BTreeMap<String, Value>) {
    if settings.is_empty() {
        return draft.notes.push(
            "If you give the engine -backend-config, give this command the same as --backend-config.".into(),
        );
    }
    let (secret, plain): (BTreeMap<_, _>, BTreeMap<_, _>) =
        settings.into_iter().partition(|(name, value)| is_secret(name, value));
    if !plain.is_empty() {
        draft.spec["backend"]["config"]["values"] = json!(plain);
    }
    if !secret.is_empty() {
        let name = format!("{}-backend", draft.name.name);
        let keys: String =
            secret.keys().map(|key| format!(" --from-literal={}=VALUE", shell_word(key))).collect();
        draft.commands.push(format!("kubectl create secret generic {name}{}{keys}", draft.namespace_flag()));
        draft.spec["backend"]["config"]["secretRef"] = json!({"name": name});
    }
}

/// `items` are as for `-backend-config`.
pub fn settings(directory: &Path, items: &[String]) -> Result<BTreeMap<String, Value>> {
    let mut settings = BTreeMap::new();
    for item in items {
        if let Some((name, value)) = item.split_once('=') {
            settings.insert(name.trim().into(), value_of(name.trim(), value)?);
            continue;
        }
        let text = terminal::read_text(&directory.join(item))?;
        let block = Backend::parse(&format!("backend \"any\" {{\n{text}\n}}"));
        settings.extend(
            block.map_err(|why| Error::Failed(format!("{item}, as the body of a block, {why}")))?.settings,
        );
    }
    Ok(settings)
}
