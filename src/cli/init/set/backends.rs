//! The backend of each member: the module's own, with the settings that its engine is given at `init`.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use crate::cli::init::draft::Draft;
use crate::cli::init::state;
use crate::model::set::identity::Identity;
use crate::model::set::placeholders::{self, Values};
use crate::view::error::{Error, Result};

pub struct Settings<'a> {
    pub directory: &'a Path,
    /// The `-backend-config` arguments of the member's Atlantis project.
    pub of_project: &'a [String],
    /// Those of `--backend-config`, which may have placeholders.
    pub of_all: &'a [String],
}

/// `spec.backend` for a member whose module has a backend of this type.
pub fn of_member(
    draft: &mut Draft,
    member: &Identity,
    type_: Option<&str>,
    given: &Settings,
) -> Result<Value> {
    match type_ {
        None => return Ok(json!({})),
        Some("local") => return Ok(json!({"fromModule": false})),
        Some(_) => {}
    }
    let name = member.name(&draft.name.name);
    let mut settings = as_text(state::settings(given.directory, given.of_project)?);
    let mut is_shared = given.of_project.is_empty();
    for item in given.of_all {
        if item.contains('=') {
            settings.extend(state::settings(given.directory, std::slice::from_ref(item))?);
        } else if let Some(file) = file_of(member, &name, item, given.directory)? {
            settings.extend(as_text(state::settings(given.directory, &[file])?));
            is_shared = false;
        }
    }
    // The name is that of the Secret for the settings that cannot be in a manifest.
    let name = if is_shared { draft.name.clone() } else { draft.name.beside(name) };
    let mut own = Draft { name, spec: json!({"backend": {"fromModule": true}}), ..Draft::default() };
    state::add_settings(&mut own, settings);
    own.commands.retain(|command| !draft.commands.contains(command));
    draft.commands.append(&mut own.commands);
    Ok(own.spec["backend"].take())
}

/// `None` if the member has no such file.
fn file_of(member: &Identity, name: &str, pattern: &str, directory: &Path) -> Result<Option<String>> {
    const LIKE_A_FILE: &str = "/spec/varFiles";
    let mut file = json!(pattern);
    placeholders::check(LIKE_A_FILE, &file)
        .map_err(|why| Error::Failed(why.replace("spec.varFiles", "--backend-config")))?;
    let values = Values { identity: member, name, first_path: &member.path, name_of: &|_| None };
    let filled = placeholders::fill(LIKE_A_FILE, &mut file, &values).ok().and(file.as_str());
    Ok(filled.filter(|file| directory.join(file).is_file()).map(Into::into))
}

/// What the repository has written is no placeholder.
fn as_text(mut settings: BTreeMap<String, Value>) -> BTreeMap<String, Value> {
    settings.values_mut().for_each(placeholders::escape);
    settings
}
