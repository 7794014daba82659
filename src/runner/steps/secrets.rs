//! Keeping the sensitive values in the state out of all that a run reports.
//!
//! A value that the engine generates is known only from the state, which may be written long after a
//! provisioner or an error has quoted the value. So while the engine may generate a secret, the engine's free
//! text is held back.

use std::fs;

use super::Steps;
use crate::api::{Operation, Reason};
use crate::runner::engine::Engine;
use crate::runner::error::Abort;
use crate::runner::state::encryption;
use crate::runner::state::external::Pulled;
use crate::runner::store::Store;
use crate::runner::workspace::Workspace;

impl<S: Store> Steps<'_, S> {
    /// For a state in Secrets. An external state is read when it is verified.
    pub(super) async fn plain_state(
        &self,
        engine: &Engine<'_>,
        workspace: &Workspace,
    ) -> Result<Vec<u8>, Abort> {
        Ok(if encryption::is_encrypted(engine, &workspace.state_file()) {
            Pulled::from(engine, Reason::InitFailed).await?.json
        } else {
            fs::read(workspace.state_file()).unwrap_or_default()
        })
    }

    /// A plan marks each sensitive attribute that it sets or changes, also if the value is not known yet.
    pub(super) fn may_generate_secrets(&self) -> bool {
        match self.inputs.operation {
            Operation::Destroy => false,
            Operation::Apply => self.plan_has_secrets.get(),
            _ => true,
        }
    }
}
