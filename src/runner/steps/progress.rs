//! Keeping the record up to date while the engine works.

use std::convert::Infallible;
use std::time::Duration;

use tokio::time::sleep;

use super::Steps;
use crate::model::run::record::Creation;
use crate::runner::report::pace::Pace;
use crate::runner::store::Store;

const LOG_PACE: Duration = Duration::from_secs(3);
/// How soon the id of a new resource is stored: normally, and when changes finish in quick succession.
const ID_PACE: Duration = Duration::from_millis(200);
const RUSHED_ID_PACE: Duration = Duration::from_millis(500);

impl<S: Store> Steps<'_, S> {
    /// Lets people follow the run. A short run ends before the first report.
    pub(super) async fn follow_log(&self) -> Infallible {
        loop {
            sleep(LOG_PACE).await;
            // When changes finish in quick succession, the log is stored with each batch.
            let is_changing_quickly = self.transcript.borrow().tally.is_changing_quickly();
            if !is_changing_quickly && self.report_log() {
                // An error is ignored here: a later write that matters will hit the same error.
                let _ = self.reporter.save(self.store).await;
            }
        }
    }

    /// Keeps each created resource and its id in the record until the stored state lists the resource.
    pub(super) async fn follow_creations(&self) -> Infallible {
        let mut pace = Pace::new(self.transcript.borrow().tally);
        let mut reported = 0;
        let mut revision = 0;
        loop {
            let was_rushing = self.transcript.borrow().tally.is_changing_quickly();
            sleep(if was_rushing { RUSHED_ID_PACE } else { ID_PACE }).await;
            let created = self.transcript.borrow().creations.created_since(&mut reported);
            if !created.is_empty() {
                self.reporter.add_created(self.store, self.with_public_ids(created)).await;
            }
            let tally = self.transcript.borrow().tally;
            let latest = self.transcript.borrow().creations.revision;
            if latest != revision && pace.is_due(tally) {
                (pace, revision) = (Pace::new(tally), latest);
                self.report_unrecorded();
                if tally.is_changing_quickly() {
                    self.report_log();
                }
            }
        }
    }

    pub(super) fn report_unrecorded(&self) {
        let unrecorded = self.with_public_ids(self.transcript.borrow().creations.unrecorded());
        self.reporter.update(|record| record.unrecorded = unrecorded);
    }

    /// Returns whether the record has changed.
    fn report_log(&self) -> bool {
        let log = self.transcript.borrow().log(&self.mask.borrow());
        let progress = self.transcript.borrow().tracker.report();
        self.reporter.update(|record| (record.log, record.progress) = (log, progress))
    }

    fn with_public_ids(&self, mut creations: Vec<Creation>) -> Vec<Creation> {
        let mask = self.mask.borrow();
        let transcript = self.transcript.borrow();
        for creation in &mut creations {
            // While text is held back, an id may hold a secret that the mask does not know either.
            creation.is_id_public = !transcript.is_holding_back()
                && creation.id.as_ref().is_some_and(|id| mask.apply(id, &transcript.names) == *id);
        }
        creations
    }
}
