//! Letting the engine write the state, and ensuring that the written state is stored.

use std::cell::RefCell;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustix::process::Signal;
use tokio::sync::watch;

use super::Steps;
use super::consent::Consent;
use crate::api::Reason;
use crate::model::run::record::CreationProgress;
use crate::runner::engine::Engine;
use crate::runner::error::Abort;
use crate::runner::state::encryption;
use crate::runner::state::external::{self, Pulled};
use crate::runner::state::keeper::Keeper;
use crate::runner::stop::Stop;
use crate::runner::store::Store;
use crate::runner::workspace::Workspace;

impl<S: Store> Steps<'_, S> {
    /// Runs an engine command that may write the state, and returns once the state is stored.
    pub(super) async fn write_state<T>(
        &self,
        engine: &Engine<'_>,
        workspace: &Workspace,
        consent: Consent,
        apply: impl Future<Output = Result<T, Abort>>,
    ) -> Result<(), Abort> {
        self.begin_applying(consent).await?;
        if self.may_generate_secrets() {
            self.transcript.borrow_mut().hold_back_text();
        }

        // Also returns whether the mask has learned the secrets in the state that the command left.
        let apply_and_save = async {
            match (self.content, &self.inputs.state.external) {
                (Some(content), None) => {
                    let keeper = Keeper::new(self.store, self.reporter, self.stop, content, workspace);
                    let (ended, has_ended) = watch::channel(false);
                    let apply = async { (apply.await, ended.send_replace(true)).0 };
                    let result = tokio::join!(apply, keeper.keep(&self.transcript, has_ended)).0;
                    self.report_unrecorded();
                    (result, self.read_final_state(engine, workspace).await)
                }
                _ => {
                    let result = apply.await;
                    // Otherwise this run would vouch for whatever the other writer has stored.
                    if result.is_err()
                        && self.transcript.borrow().errors().any(|error| error.is_a_refusal_to_begin())
                    {
                        self.report_nothing_applied();
                        (result, true)
                    } else {
                        (result, self.report_external_state(engine, workspace).await)
                    }
                }
            }
        };
        let (result, is_state_known) = tokio::select! {
            result = apply_and_save => result,
            never = self.reporter.follow(self.store, self.stop) => match never {},
            never = self.follow_creations() => match never {},
        };
        // An engine that exited cleanly has recorded every resource that it knew of in its state.
        let has_exited_cleanly = match &result {
            Err(Abort::Exited(_, status)) => status.code() == Some(1) || was_stopped_while_starting(*status),
            _ => true,
        };
        if has_exited_cleanly && is_state_known {
            self.transcript.borrow_mut().release_text();
        } else {
            self.transcript.borrow_mut().discard_text();
        }
        if has_exited_cleanly {
            let has_crashed = self.transcript.borrow().errors().any(|error| error.is_a_crash());
            let may_exist = |progress| {
                progress == CreationProgress::Created
                    || (has_crashed && progress == CreationProgress::Started)
            };
            self.reporter.update(|record| {
                record.unrecorded.retain(|creation| result.is_err() && may_exist(creation.progress))
            });
        }
        result?;
        self.report_encrypted_state(engine, workspace).await
    }

    /// For a state in Secrets. Keeps the apply's errors in the transcript. True if the state could be read.
    async fn read_final_state(&self, engine: &Engine<'_>, workspace: &Workspace) -> bool {
        let never = Stop::default();
        let aside = RefCell::default();
        // An engine that could not write its state file has left the state here.
        self.mask.borrow_mut().hide_sensitive_in(&fs::read(workspace.errored_file()).unwrap_or_default());
        let state = self.plain_state(&engine.unstoppable(&never).writing_to(&aside), workspace).await;
        state.map(|json| self.mask.borrow_mut().hide_sensitive_in(&json)).is_ok()
    }

    /// Keeps the apply's errors in the transcript. If the state cannot be read, reports no state and returns
    /// false.
    async fn report_external_state(&self, engine: &Engine<'_>, workspace: &Workspace) -> bool {
        let never = Stop::default();
        let aside = RefCell::default();
        let mut engine = engine.unstoppable(&never);
        engine.transcript = &aside;
        self.report_unrecorded();
        external::push_errored_state(&engine, workspace, self.reporter).await;
        let Ok(pulled) = Pulled::from(&engine, Reason::ApplyFailed).await else { return false };
        self.mask.borrow_mut().hide_sensitive_in(&pulled.json);
        self.transcript.borrow_mut().creations.record_stored(&pulled.json);
        self.reporter.update(|record| (record.state, record.is_state_final) = (Some(pulled.report()), true));
        self.report_unrecorded();
        true
    }

    pub(super) async fn report_encrypted_state(
        &self,
        engine: &Engine<'_>,
        workspace: &Workspace,
    ) -> Result<(), Abort> {
        if self.inputs.state.external.is_none() && encryption::is_encrypted(engine, &workspace.state_file()) {
            let pulled = Pulled::from(engine, self.reason(Reason::ApplyFailed)).await?;
            self.reporter.update(|record| record.state = Some(pulled.report()));
        }
        Ok(())
    }
}

/// The engine handles SIGINT before it reads its arguments, so an engine that died of SIGINT has done
/// nothing. An engine that a stop killed before its first change is treated the same way.
fn was_stopped_while_starting(status: ExitStatus) -> bool {
    status.signal() == Some(Signal::INT.as_raw())
}
