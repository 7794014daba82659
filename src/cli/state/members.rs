//! `state push -f`: the local states of all of a set's members.

use std::path::Path;

use super::subject::Subject;
use crate::api::ConfigurationSet;
use crate::cli::init::{self, LocalStates};
use crate::cli::session::Session;
use crate::cli::{lint, terminal};
use crate::model::state::tfstate::Summary;
use crate::text;
use crate::view::error::{Error, Result, fail};

/// Repeating it pushes only what is new.
pub async fn push(session: &Session, home: &str, manifest: &Path, checkout: &Path, force: bool) -> Result {
    let [set] = &lint::manifests(manifest, "ConfigurationSet")?[..] else {
        return fail(format!("{} must have exactly one ConfigurationSet", manifest.display()));
    };
    let set: ConfigurationSet = serde_json::from_value(set.clone()).map_err(std::io::Error::other)?;
    let name = session
        .name_in(set.metadata.namespace.as_deref(), set.metadata.name.as_deref().unwrap_or_default())?;
    let LocalStates { files, missing } = init::local_states(&set, checkout)?;
    if !missing.is_empty() {
        terminal::note(&format!("These have no state in the checkout: {}.", text::list(&missing, 10)));
    }
    if files.is_empty() {
        return fail("there is no local state to push");
    }
    let rows = files.iter().map(|(member, file)| vec![member.as_str().into(), file.to_string_lossy().into()]);
    terminal::table(&["MEMBER", "STATE"], rows.collect())?;
    session.confirm(&format!(
        "Push {} to namespace {}?",
        text::count(files.len(), "state"),
        name.namespace
    ))?;

    let session = session.confirmed_in(name.namespace);
    for (member, file) in files {
        let json = terminal::read_json(&file)?;
        let subject = Subject::open_or_place(&session, home, member.clone()).await?;
        let is_there =
            |state: Summary| subject.known.in_use && subject.known.version.continues(&state.version);
        if Summary::read(json.as_bytes()).is_some_and(is_there) && !force {
            terminal::say(format!("{member} has that state already, or a later one."))?;
            continue;
        }
        subject.push(&json, force).await.map_err(|error| match error {
            Error::Failed(why) => Error::Failed(format!("{member}: {why}")),
            other => other,
        })?;
    }
    Ok(())
}
