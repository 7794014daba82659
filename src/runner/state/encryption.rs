//! OpenTofu's encrypted states. Only the engine has the key, so the engine does all the converting.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};

use crate::api::{self, Reason};
use crate::model::state::tfstate::{MAX_UNPACKED, Summary};
use crate::runner::engine::Engine;
use crate::runner::error::Abort;
use crate::runner::workspace::Workspace;

pub fn is_encrypted(engine: &Engine<'_>, state: &Path) -> bool {
    engine.kind == api::Engine::OpenTofu
        && fs::File::open(state)
            .ok()
            .and_then(Summary::read)
            .is_some_and(|summary| summary.resources.is_none())
}

/// The plain state `json` in its stored form: encrypted, if the module configures state encryption.
pub async fn as_stored<'a>(engine: &Engine<'_>, json: &'a [u8]) -> Result<Cow<'a, [u8]>, Abort> {
    // The environment can configure encryption too, so only the engine knows.
    if engine.kind == api::Engine::OpenTofu {
        let ((), copy) = engine.on_copy(json, async { Ok(()) }).await?;
        if Summary::read(fs::File::open(&copy)?).is_none_or(|summary| summary.resources.is_none()) {
            return Ok(fs::read(copy)?.into());
        }
    }
    Ok(json.into())
}

/// The file to give to `state push`, which reads only plain states, and encrypts what it writes.
pub async fn plain_copy(engine: &Engine<'_>, workspace: &Workspace, state: &Path) -> Result<PathBuf, Abort> {
    if !is_encrypted(engine, state) {
        return Ok(state.to_owned());
    }
    let pulled =
        engine.on_file(state, engine.output(Reason::InitFailed, "state pull", &[], MAX_UNPACKED)).await?;
    let copy = workspace.plain_state_file();
    fs::write(&copy, pulled)?;
    Ok(copy)
}
