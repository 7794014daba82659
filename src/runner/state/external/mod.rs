//! A state that the engine stores itself. The runner only checks that the backend has the expected state.

pub mod workspaces;

use std::time::Duration;

use k8s_openapi::ByteString;
use serde_json::json;
use tracing::{info, warn};

use super::encryption;
use crate::api::{Operation, Reason};
use crate::model::gzip::gzip;
use crate::model::module::backend::Backend;
use crate::model::run::inputs::{Expected, External};
use crate::model::run::record::{Record, Reported, Unsaved};
use crate::model::run::report;
use crate::model::state::claim::Sample;
use crate::model::state::tfstate::{self, MAX_UNPACKED, Summary, Version};
use crate::runner::engine::Engine;
use crate::runner::engine::version::minor;
use crate::runner::error::Abort;
use crate::runner::report::diagnostic::Diagnostic;
use crate::runner::stop::Stop;
use crate::runner::store::reporter::Reporter;
use crate::runner::workspace::Workspace;
use crate::text;

const RETRY: Duration = Duration::from_secs(5);
/// Long enough for a lock that another Configuration takes to set up its own state.
pub const LOCK_TIMEOUT: &str = "-lock-timeout=10s";

/// The state as the engine gives it: whole and decrypted.
pub struct Pulled {
    pub json: Vec<u8>,
    /// `None` if there is no state, or a blank one.
    summary: Option<Summary>,
    /// Set even for a blank state.
    version: Option<Version>,
}

impl Pulled {
    pub async fn from(engine: &Engine<'_>, reason: Reason) -> Result<Self, Abort> {
        let json = engine.output(reason, "state pull", &[], MAX_UNPACKED).await?;
        let summary = Summary::read(&json[..]);
        if summary.is_none() && !json.trim_ascii().is_empty() {
            return Err(Abort::failed(reason, "The backend's state cannot be read."));
        }
        Ok(Self {
            json,
            version: summary.as_ref().map(|summary| summary.version.clone()),
            summary: summary.filter(|summary| !summary.is_blank()),
        })
    }

    pub fn has_resources(&self) -> bool {
        self.summary.as_ref().is_some_and(|summary| !summary.is_provably_empty())
    }

    pub fn report(&self) -> Reported {
        let Some(Summary { version, resources, outputs }) = self.summary.clone() else {
            return Reported { outputs: Some(Default::default()), ..Reported::default() };
        };
        let json = serde_json::to_vec(&outputs).unwrap_or_default();
        let fits = gzip(&json).is_ok_and(|packed| packed.len() <= Record::MAX_PART);
        let instances = tfstate::instances(&self.json[..], usize::MAX).collect::<Vec<_>>();
        Reported {
            version: Some(version),
            resources: resources.unwrap_or_default(),
            outputs: if fits { outputs } else { None },
            addresses: Some(ByteString(report::resources(
                instances.iter().map(|instance| instance.address()),
            ))),
            sample: Sample::of(&instances),
        }
    }
}

/// The backend configuration for the engine. S3 uses a lock file, if the engine supports lock files and the
/// user has not chosen otherwise. The module's own backend is left unchanged. `is_pinned` means that the
/// module is at an earlier run's revision.
pub async fn backend(
    engine: &Engine<'_>,
    workspace: &Workspace,
    wanted: &Backend,
    is_pinned: bool,
) -> Result<Backend, Abort> {
    let mut backend = wanted.clone();
    if backend.from_module {
        let refuse = |why: &str| {
            Err(Abort::failed(Reason::InitFailed, format!("spec.backend.fromModule is set, but {why}.")))
        };
        return match workspace.declared.backend.as_deref() {
            None if is_pinned => refuse(
                "the revision that was last applied has no backend block. `kubectl tf run` goes on with the newest",
            ),
            None => refuse("the module has no backend block"),
            Some("local") => refuse("the module's backend is local, and its state would go with the pod"),
            Some("cloud") => refuse("the module has a cloud block, which is no backend that a run can use"),
            Some(type_) => Ok(Backend { type_: type_.into(), ..backend }),
        };
    }
    let is_chosen =
        ["use_lockfile", "dynamodb_table"].iter().any(|setting| backend.settings.contains_key(*setting));
    if backend.type_ == "s3" && !is_chosen && minor(engine.ask_version().await?.as_ref()) >= (1, 10) {
        backend.settings.insert("use_lockfile".into(), json!(true));
    }
    Ok(backend)
}

/// `moving` is the state in Secrets, if that state is to be migrated to the backend.
pub async fn verify(
    engine: &Engine<'_>,
    external: &External,
    moving: Option<&Workspace>,
    operation: Operation,
    reporter: &Reporter,
) -> Result<Pulled, Abort> {
    let mut found = Pulled::from(engine, Reason::InitFailed).await?;
    if let Some(workspace) = moving {
        found = migrate_state(engine, workspace, found).await?;
    }
    let type_ = &external.backend.type_;
    match (&external.expected, found.summary.as_ref().map(|summary| &summary.version)) {
        // A destroy has emptied the state.
        (Expected::Continuing(known), None)
            if found.version.as_ref().is_some_and(|version| version.continues(known)) => {}
        (Expected::Something | Expected::Continuing(_), None) => {
            return Err(Abort::failed(Reason::StateMissing, format!("The {type_} backend has no state.")));
        }
        (Expected::Continuing(known), Some(version)) if !version.continues(known) => {
            let message =
                format!("The state in the {type_} backend has {version}, but was left with {known}.");
            return Err(Abort::failed(Reason::StateConflict, message));
        }
        _ => {}
    }
    let backup = if external.wants_backup && found.summary.is_some() {
        Some(gzip(&encryption::as_stored(engine, &found.json).await?)?)
    } else {
        None
    };
    let room = if operation.edits_state() { Record::MAX_BACKUP_BEFORE_EDIT } else { Record::MAX_PART };
    if operation.edits_state() && backup.as_ref().is_some_and(|backup| backup.len() > room) {
        let message = format!(
            "The state is over {} KiB compressed, so no copy can be kept first. Edit it with the engine itself.",
            room / 1024
        );
        return Err(Abort::failed(Reason::PlanFailed, message));
    }
    reporter.update(|record| {
        record.state = Some(found.report());
        record.backup = backup.filter(|backup| backup.len() <= room).map(ByteString);
    });
    Ok(found)
}

/// A backend may give a pushed state a new lineage, so the two states are compared by content. Resource ids
/// are not enough: an older copy may list the same ids, with other passwords.
async fn migrate_state(
    engine: &Engine<'_>,
    workspace: &Workspace,
    mut found: Pulled,
) -> Result<Pulled, Abort> {
    let file = encryption::plain_copy(engine, workspace, &workspace.state_file()).await?;
    let ours = tokio::fs::read(&file).await?;
    if found.summary.is_none() {
        info!("moving the state to its new backend");
        engine
            .step(Reason::InitFailed, "state push", &["-force", LOCK_TIMEOUT, &file.to_string_lossy()])
            .await?;
        found = Pulled::from(engine, Reason::InitFailed).await?;
    }
    let holds = tfstate::digest_of_contents(&found.json);
    if holds.is_none() || holds != tfstate::digest_of_contents(&ours) {
        let describe =
            |version: Option<Version>| version.map_or("no version".into(), |version| version.to_string());
        let message = format!(
            "The state cannot move: the new backend holds another. That has {}, and the one to move has {}. If that is \
             an outdated copy, remove it from the backend.",
            describe(found.version),
            describe(Version::of(&ours))
        );
        return Err(Abort::failed(Reason::StateConflict, message));
    }
    Ok(found)
}

/// Turns a failure to get the lock into `StateLocked`, or breaks the lock of our own dead pod.
pub async fn handle_lock_error(
    engine: &Engine<'_>,
    external: &External,
    failure: Abort,
) -> Result<(), Abort> {
    let Some(lock) = engine.transcript.borrow().errors().find_map(Diagnostic::lock) else {
        return Err(failure);
    };
    let host = lock.who.rsplit('@').next();
    if external.dead_pod.is_some() && external.dead_pod.as_deref() == host && !lock.id.starts_with('-') {
        info!("releasing the lock of a pod that has ended");
        return engine.step(Reason::InitFailed, "force-unlock", &["-force", &lock.id]).await.map(drop);
    }
    let holder = if lock.id.is_empty() {
        "an unknown holder".into()
    } else {
        format!("{}, lock ID {}", lock.who, lock.id)
    };
    let message = format!(
        "The state is locked by {}. If that run has died, release it with `terraform force-unlock`.",
        text::line(&holder, 300)
    );
    Err(Abort::failed(Reason::StateLocked, message))
}

/// Returns only when the backend has the engine's last state. Until then the file is the only copy.
pub async fn push_errored_state(engine: &Engine<'_>, workspace: &Workspace, reporter: &Reporter) {
    let file = workspace.errored_file();
    let Some(summary) = std::fs::File::open(&file).ok().and_then(Summary::read) else { return };
    let why = format!("the backend does not accept it. The only copy is {} in the pod", file.display());
    warn!("the state is not saved: {why}");
    reporter.update(|record| record.unsaved = Some(Unsaved { version: summary.version, why }));
    let never = Stop::default();
    let engine = engine.unstoppable(&never);
    let push = async || {
        let plain = encryption::plain_copy(&engine, workspace, &file).await?;
        // The engine may have failed to release its own lock, too.
        engine.output(Reason::ApplyFailed, "state push", &["-lock=false", &plain.to_string_lossy()], 0).await
    };
    while push().await.is_err() {
        tokio::time::sleep(RETRY).await;
    }
    reporter.update(|record| record.unsaved = None);
}
