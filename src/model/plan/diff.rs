//! The changes of a plan, as a run stores them.

use serde::{Deserialize, Serialize};

use super::attributes::{Attribute, Side};
use crate::api::Plan;
use crate::model::gzip::gzip;
use crate::text;

#[derive(Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Diff {
    /// The most destructive comes first.
    pub changes: Vec<DiffEntry>,
    pub failed_checks: Vec<FailedCheck>,
    /// What the run adds to the plan, such as the results of policies.
    pub notes: String,
    /// There was no room for all attributes, or all changes.
    pub is_cut: bool,
}

#[derive(Debug, PartialEq, Deserialize, Serialize)]
pub struct DiffEntry {
    pub action: DiffAction,
    pub address: String,
    /// Such as why the resource is replaced, or where it is moved from.
    pub notes: Vec<String>,
    /// The attributes that change.
    pub attributes: Vec<Attribute>,
}

/// The most destructive comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum DiffAction {
    Destroy,
    Replace,
    /// The old object leaves the state and stays as it is, and a new one is made.
    ForgetAndCreate,
    Forget,
    /// An action that a later engine has added.
    Other,
    Invoke,
    Update,
    Create,
    Import,
    Move,
    Read,
    Output,
    /// The resource has changed outside the engine.
    Drift,
}

#[derive(Debug, PartialEq, Deserialize, Serialize)]
pub struct FailedCheck {
    pub address: String,
    pub problems: Vec<String>,
}

impl Diff {
    /// Whether any attribute that changes is sensitive.
    pub fn has_sensitive_values(&self) -> bool {
        let mut attributes = self.changes.iter().flat_map(|change| &change.attributes);
        attributes.any(|attribute| attribute.before == Side::Sensitive || attribute.after == Side::Sensitive)
    }
    /// Gzipped, in at most `room` bytes. The least destructive changes lose their attributes first, and then
    /// are dropped.
    pub fn pack(mut self, room: usize) -> std::io::Result<Vec<u8>> {
        let mut with_attributes = self.changes.len();
        loop {
            let packed = gzip(&serde_json::to_vec(&self)?)?;
            let is_bare = self.changes.is_empty() && self.notes.is_empty() && self.failed_checks.is_empty();
            if packed.len() <= room || is_bare {
                return Ok(packed);
            }
            self.is_cut = true;
            if with_attributes > 0 {
                with_attributes /= 2;
                self.changes.iter_mut().skip(with_attributes).for_each(|change| change.attributes.clear());
            } else {
                self.changes.truncate(self.changes.len() / 2);
                self.failed_checks.truncate(self.failed_checks.len() / 2);
                self.notes.truncate(self.notes.floor_char_boundary(self.notes.len() / 2));
            }
        }
    }
}

impl DiffAction {
    /// Adds a change of this kind to the counts, as the engines do.
    pub(super) fn count_in(self, plan: &mut Plan, address: &str) {
        plan.add += u32::from(matches!(self, Self::Create | Self::Replace | Self::ForgetAndCreate));
        plan.change += u32::from(matches!(self, Self::Update | Self::Other));
        plan.destroy += u32::from(matches!(self, Self::Destroy | Self::Replace));
        plan.forget += u32::from(matches!(self, Self::Forget | Self::ForgetAndCreate));
        if self != Self::Read && plan.addresses.len() < Plan::MAX_ADDRESSES {
            plan.addresses.push(text::line(address, 200));
        }
    }
}
