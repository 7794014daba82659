//! Keeping the sensitive values in the state out of all that a run reports.
//!
//! A value that the engine generates is known only from the state, which may be written long after a provisioner or
//! an error has quoted it. So while the engine may generate one, its free text is held back.

use std::fs;

use super::Steps;
use crate::api::{Operation, Reason};
use crate::model::gzip::gunzip;
use crate::model::report;
use crate::model::tfstate::MAX_UNPACKED;
use crate::runner::encryption;
use crate::runner::engine::Engine;
use crate::runner::error::Halt;
use crate::runner::external::Pulled;
use crate::runner::store::Store;
use crate::runner::workspace::Workspace;

impl<S: Store> Steps<'_, S> {
    /// For a state in Secrets. An external one is read when it is verified.
    pub(super) async fn hide_secrets_of_the_state(
        &self,
        engine: &Engine<'_>,
        workspace: &Workspace,
    ) -> Result<(), Halt> {
        let json = match encryption::is_encrypted(engine, &workspace.state_file()) {
            true => Pulled::from(engine, Reason::InitFailed).await?.json,
            false => fs::read(workspace.state_file()).unwrap_or_default(),
        };
        self.mask.borrow_mut().hide_sensitive_in(&json);
        Ok(())
    }

    /// A plan shows each sensitive attribute that it sets or changes, although not its value.
    pub(super) fn may_generate_secrets(&self) -> bool {
        match self.inputs.operation {
            Operation::Destroy => false,
            Operation::Apply => self.reporter.read(|record| {
                let plan = record.readable_plan.as_ref().map(|it| gunzip(&it.0, MAX_UNPACKED));
                let plan = String::from_utf8_lossy(plan.as_deref().unwrap_or_default());
                plan.is_empty() || plan.contains(report::CUT) || plan.contains("sensitive")
            }),
            _ => true,
        }
    }
}
