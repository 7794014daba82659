//! Changing a state: ask, take the lock, back up, write.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::value::{RawValue, to_raw_value};

use super::copies;
use super::subject::Subject;
use crate::cli::terminal;
use crate::model::data;
use crate::model::gzip::{gunzip, gzip};
use crate::model::state::lock::Info;
use crate::model::state::tfstate::{MAX_UNPACKED, Summary, Version};
use crate::model::state::{Content, MAX_PACKED};
use crate::store::state::{self, KEY};
use crate::store::state_writer::{self, StateWriter};
use crate::store::{self, lock, objects};
use crate::view::error::{Error, Result, fail};

impl Subject<'_> {
    pub async fn push(&self, json: &str, force: bool) -> Result {
        let Some(new) = Summary::read(json.as_bytes()) else { return fail("the file is not a state") };
        let stored = self.current().await?;
        let is_first = self.is_unused(stored.as_ref());
        let stored = stored.map(|content| content.summary.version);
        let newest = stored
            .filter(|version| version.continues(&self.known.version))
            .unwrap_or(self.known.version.clone());
        if !force && !is_first && !new.version.continues(&newest) {
            return fail(format!(
                "the file has {}, but the state has {}; pass --force if that is meant",
                new.version, newest
            ));
        }
        self.replace(json.as_bytes(), &new).await
    }

    pub async fn restore(&self, number: u32) -> Result {
        let json = copies::read(self.session, self.home, &self.owner, number).await?;
        let Some(copy) = Summary::read(&json[..]) else {
            return fail(format!("there is no copy {number}; see `state history`"));
        };
        self.replace(&json, &copy).await
    }

    /// Whether the state has always been empty. The controller then accepts whichever state it finds next.
    fn is_unused(&self, stored: Option<&Content>) -> bool {
        !self.known.in_use && stored.is_none_or(|content| content.summary.is_blank())
    }

    async fn replace(&self, json: &[u8], new: &Summary) -> Result {
        let client = &self.session.client;
        let at = &self.known.location;
        let old = self.current().await?;
        // With the known lineage and a later serial, the controller accepts the new state as the next one.
        let serials =
            old.iter().map(|content| content.summary.version.serial).chain([self.known.version.serial]);
        let serial = serials.max().unwrap_or(0).saturating_add(1).max(new.version.serial);
        let is_first = self.is_unused(old.as_ref());
        let lineage = self.known.version.lineage.clone();
        let version = if is_first { new.version.clone() } else { Version { lineage, serial } };
        let packed = match new.resources {
            _ if is_first => gzip(json)?,
            Some(_) => gzip(&renumbered(json, &version).map_err(std::io::Error::other)?)?,
            None if new.version.continues(&self.known.version) => gzip(json)?,
            None => {
                return fail(
                    "an encrypted state cannot be given a later serial; write it with OpenTofu itself",
                );
            }
        };
        if packed.len() > MAX_PACKED {
            return fail(format!("the state is over the limit of {} MiB compressed", MAX_PACKED >> 20));
        }
        let count = |summary: Option<&Summary>| {
            summary.map_or("no state".into(), |summary| {
                summary.resources.map_or("an encrypted state".into(), |count| format!("{count} resources"))
            })
        };
        let from = count(old.as_ref().map(|content| &content.summary));
        let to = count(Some(new));
        self.session
            .confirm(&format!("Replace the state of {} ({from}) with this one ({to})?", self.owner))?;

        let now = Timestamp::now();
        let holder = Info {
            id: format!("kubectl-tf-{:x}", now.as_nanosecond()),
            operation: "state push".into(),
            who: format!("kubectl tf, for {}", std::env::var("USER").unwrap_or("a user".into())),
            created: format!("{now:.0}"),
            runner: None,
        };
        objects::ensure(client, &lock::lease(at, &self.owner)).await?;
        let other = match lock::acquire(client, at, &holder).await {
            // The race may have been with our own request, which was repeated.
            Err(store::Error::LostRace) => lock::acquire(client, at, &holder).await,
            result => result,
        };
        if let Some(other) = other? {
            return fail(format!("the state is locked by {}", other.holder()));
        }
        let written = self.write(old.as_ref(), packed).await;
        lock::release(client, at, &holder.id).await?;
        written?;
        let next = match self.ledger.sync.applied.recipe() {
            Some(_) => format!(
                "No run starts until you ask: kubectl tf run {} -n {}",
                self.owner.name, self.owner.namespace
            ),
            None => "The next run plans against it.".into(),
        };
        terminal::say(format!("Stored the state in Secret {at}, at serial {}. {next}", version.serial))
    }

    async fn current(&self) -> Result<Option<Content>> {
        let stored = state::read(&self.session.client, &self.known.location).await?;
        match stored.as_ref().and_then(|stored| stored.owner()).filter(|owner| *owner != self.owner) {
            Some(other) => fail(format!("Secret {} belongs to {other} by now", self.known.location)),
            None => Ok(stored.and_then(|stored| stored.content)),
        }
    }

    /// The caller holds the lock. `old` is the state that the user agreed to replace.
    async fn write(&self, old: Option<&Content>, packed: Vec<u8>) -> Result {
        let client = &self.session.client;
        let at = &self.known.location;
        if self.current().await?.as_ref() != old {
            return Err(Error::Failed("the state has changed meanwhile; try again".into()));
        }
        let mut writer = match old {
            Some(old) => {
                self.back_up(&gunzip(&old.packed, MAX_UNPACKED))?;
                StateWriter::new(client.clone(), at.clone(), old)
            }
            None => {
                objects::ensure(client, &state::piece(at.metadata(&self.owner, 0), &[])).await?;
                let pieces = state::read_pieces(client, &at.piece(0)).await?;
                let unreadable =
                    pieces.iter().filter_map(|piece| data::bytes(piece, KEY)).collect::<Vec<_>>().concat();
                if !unreadable.is_empty() {
                    self.back_up(&unreadable)?;
                }
                StateWriter::over(client.clone(), at.clone(), &pieces)
            }
        };
        let count = writer.pieces_for(packed.len());
        if count > 1 {
            state_writer::add_pieces(client, &self.owner, at, count).await?;
        }
        Ok(writer.write(packed.into()).await?)
    }

    pub async fn unlock(&self, force: bool) -> Result {
        let client = &self.session.client;
        let at = &self.known.location;
        let Some(held) = lock::read(client, at).await? else {
            return terminal::say("The state is not locked.");
        };
        if let Some(why) = &held.not_saved {
            return fail(format!(
                "its holder has a state that is not saved: {why}. Rescue that, and delete the pod or its Node"
            ));
        }
        if held.info.runner.is_some() && !force {
            return fail(format!(
                "the state is locked by {}. The controller releases that once the pod has ended; pass --force if you know better",
                held.holder()
            ));
        }
        self.session.confirm(&format!("Release the lock of {}?", held.holder()))?;
        if let Some(content) = self.current().await? {
            self.back_up(&gunzip(&content.packed, MAX_UNPACKED))?;
        }
        lock::release(client, at, &held.id).await?;
        terminal::say("Released the lock.")
    }

    fn back_up(&self, bytes: &[u8]) -> Result {
        let name = crate::api::names::fit(&self.owner.name, 100);
        let file = PathBuf::from(format!("{name}.{}.tfstate.backup", Timestamp::now().as_millisecond()));
        terminal::write_private(&file, bytes)?;
        terminal::say(format!("Saved the current state as {}.", file.display()))
    }
}

/// Sets the lineage and serial. All other fields keep their text, so that no number loses a digit.
fn renumbered(json: &[u8], version: &Version) -> serde_json::Result<Vec<u8>> {
    let mut fields: BTreeMap<String, Box<RawValue>> = serde_json::from_slice(json)?;
    fields.insert("lineage".into(), to_raw_value(&version.lineage)?);
    fields.insert("serial".into(), to_raw_value(&version.serial)?);
    serde_json::to_vec(&fields)
}
