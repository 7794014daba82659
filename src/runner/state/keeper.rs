//! Storing the engine's state file as it changes.

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use crate::model::gzip::gzip;
use crate::model::state::tfstate::{MAX_OUTLINE, MAX_UNPACKED, Summary, Version};
use crate::model::state::{Content, MAX_PACKED};
use crate::runner::report::pace::{Pace, Tally};
use crate::runner::report::transcript::Transcript;
use crate::runner::stop::{Stop, StopCause};
use crate::runner::store::reporter::Reporter;
use crate::runner::store::{Saving, Store};
use crate::runner::workspace::Workspace;
use crate::store;

/// How often the state file is checked. Terraform rewrites the file after each resource.
const TICK: Duration = Duration::from_millis(200);
const RETRY: Duration = Duration::from_secs(1);
/// How long the controller may take to create pieces before the delay counts as an error.
const PIECES_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Keeper<'a, S> {
    store: &'a S,
    reporter: &'a Reporter,
    stop: &'a Stop,
    file: PathBuf,
    errored_file: PathBuf,
    /// The version that is stored, and the file's time and length when the file was last processed.
    version: Version,
    seen: Option<(SystemTime, u64)>,
    pace: Pace,
    trouble: Option<String>,
}

#[derive(Debug, thiserror::Error)]
enum SaveError {
    #[error(transparent)]
    Storage(#[from] store::Error),
    #[error("the state file cannot be read: {0}")]
    Io(#[from] std::io::Error),
    #[error("the controller has not created the Secrets for a state of {0} pieces")]
    NoPieces(usize),
    #[error("the state is larger than the limit of {} MiB, {} MiB compressed or some 40,000 resource blocks", MAX_UNPACKED >> 20, MAX_PACKED >> 20)]
    TooLarge,
    #[error("the engine wrote a state that does not continue the stored one")]
    Foreign,
}

impl<'a, S: Store> Keeper<'a, S> {
    pub fn new(
        store: &'a S,
        reporter: &'a Reporter,
        stop: &'a Stop,
        found: &Content,
        workspace: &Workspace,
    ) -> Self {
        let file = workspace.state_file();
        let errored_file = workspace.errored_file();
        let seen = if found.torn {
            None
        } else {
            file.metadata().and_then(|metadata| Ok((metadata.modified()?, metadata.len()))).ok()
        };
        Self {
            store,
            reporter,
            stop,
            file,
            errored_file,
            version: found.summary.version.clone(),
            seen,
            pace: Pace::new(Tally::default()),
            trouble: None,
        }
    }

    /// Returns only when the engine has ended and its last state is stored. Until then the file is
    /// the only copy, so the pod stays, and a person can still fetch the file.
    pub async fn keep(mut self, transcript: &RefCell<Transcript>, mut ended: watch::Receiver<bool>) {
        loop {
            let is_last = *ended.borrow();
            let result = self.store_if_changed(transcript, is_last).await;
            match result {
                Err(SaveError::Storage(store::Error::LostRace)) => {}
                Err(trouble) => {
                    let is_permanent = matches!(trouble, SaveError::TooLarge | SaveError::Foreign);
                    if is_permanent {
                        self.stop.request(StopCause::Unsafe);
                    }
                    self.report_save_error(Some(format!(
                        "{trouble}. The only copy is {} in the pod",
                        self.file.display()
                    )))
                    .await;
                    sleep(if is_permanent { RETRY * 10 } else { RETRY }).await;
                }
                Ok(()) => {
                    self.report_save_error(None).await;
                    if is_last {
                        return;
                    }
                    let _ = tokio::time::timeout(TICK, ended.wait_for(|ended| *ended)).await;
                }
            }
        }
    }

    async fn store_if_changed(
        &mut self,
        transcript: &RefCell<Transcript>,
        is_last: bool,
    ) -> Result<(), SaveError> {
        // An engine that cannot write its state file leaves the state here instead.
        if is_last && tokio::fs::try_exists(&self.errored_file).await? {
            self.file = self.errored_file.clone();
        }
        let metadata = tokio::fs::metadata(&self.file).await?;
        let stamp = Some((metadata.modified()?, metadata.len()));
        // Timestamps are coarse, so the final check does not trust them.
        let tally = transcript.borrow().tally;
        if !is_last && (stamp == self.seen || !self.pace.is_due(tally)) {
            return Ok(());
        }
        if metadata.len() > MAX_UNPACKED {
            return Err(SaveError::TooLarge);
        }
        let json = tokio::fs::read(&self.file).await?;
        let pack = move || {
            let is_readable = json.len() <= MAX_OUTLINE || Summary::read(&json[..]).is_some();
            (Version::of(&json).map(|version| (version, is_readable, gzip(&json))), json)
        };
        let (packed, json) = tokio::task::spawn_blocking(pack).await.map_err(std::io::Error::other)?;
        // The engine truncates the file and rewrites it in place, and may be killed in between.
        let Some((version, is_readable, packed)) = packed else { return Ok(()) };
        let packed = packed?;
        if !version.continues(&self.version) {
            return Err(SaveError::Foreign);
        }
        if packed.len() > MAX_PACKED || !is_readable {
            return Err(SaveError::TooLarge);
        }
        self.save(packed.into()).await?;
        transcript.borrow_mut().creations.record_stored(&json);
        if version != self.version {
            info!("stored the state at serial {}", version.serial);
        }
        (self.version, self.seen, self.pace) = (version, stamp, Pace::new(tally));
        Ok(())
    }

    /// The record requests pieces only while the state is waiting for pieces.
    async fn save(&self, packed: Arc<[u8]>) -> Result<(), SaveError> {
        let deadline = Instant::now() + PIECES_TIMEOUT;
        while let Saving::NeedsPieces(count) = self.store.save_state(packed.clone()).await? {
            if Instant::now() > deadline {
                return Err(SaveError::NoPieces(count));
            }
            self.reporter.update(|record| record.pieces = count);
            sleep(TICK).await;
        }
        self.reporter.update(|record| record.pieces = 0);
        Ok(())
    }

    async fn report_save_error(&mut self, trouble: Option<String>) {
        if trouble == self.trouble {
            return;
        }
        if let Some(trouble) = &trouble {
            warn!("the state is not saved: {trouble}");
        }
        if self.store.record_not_saved(trouble.as_deref()).await.is_ok() {
            self.trouble = trouble;
        }
    }
}
