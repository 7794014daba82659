//! The write that gives a member the fields and the commit that it should have.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::api::names::{AUTHOR, ENVIRONMENT, MEMBER, SET, STAGE};
use crate::api::{ApprovalPolicy, Json, Rollout};
use crate::controller::set::observed::Observed;
use crate::model::set::catalog::Entry;
use crate::model::set::fields::{self, Digests, Fields};
use crate::model::set::identity::Identity;
use crate::model::set::member::{Member, MemberRecord};

const PATH: &str = "/spec/path";
const ROLLOUT: &str = "/spec/git/rollout";
const APPROVAL: &str = "/spec/requireApproval";

#[derive(Clone, Debug)]
pub enum Write {
    Create {
        name: String,
        /// As text, since a decision may have thousands.
        object: Json,
    },
    /// The operations of a JSON patch.
    Update {
        member: Arc<Member>,
        operations: Vec<Value>,
    },
    Delete(Arc<Member>),
}

impl Write {
    pub fn name(&self) -> &str {
        match self {
            Self::Create { name, .. } => name,
            Self::Update { member, .. } | Self::Delete(member) => &member.name,
        }
    }
}

/// What a member should be.
pub struct Desired<'a> {
    pub identity: &'a Identity,
    pub entry: &'a Entry,
    /// The directory that the member was made for.
    pub first_path: &'a str,
    /// From the template. Someone's edit of one of these stays.
    pub fields: Fields,
    pub rollout: Rollout,
    /// Whether `rollout.commit` is known to have the files of `entry`.
    pub has_the_content: bool,
}

impl Desired<'_> {
    pub fn create(mut self, observed: &Observed, name: &str) -> Write {
        self.leave_deletable();
        let written =
            self.fields.iter().map(|(pointer, value)| (pointer.clone(), fields::digest(value))).collect();
        let own = self.own_fields(observed, &MemberRecord::default(), written);
        self.fields.extend(own.into_iter().filter_map(|(pointer, value)| Some((pointer, value?))));
        Write::Create { name: name.into(), object: Json::from(&fields::to_object(&self.fields)) }
    }

    /// Also returns the fields that keep someone else's value.
    pub fn update(mut self, observed: &Observed, member: &Arc<Member>) -> (Option<Write>, Vec<String>) {
        if !member.has_run() {
            self.leave_deletable();
        }
        let merge = fields::merge(&self.fields, &member.fields, &self.replaceable(observed, member));
        let mut changes = merge.changes;
        changes.extend(self.own_fields(observed, &member.record, merge.written));
        (update(member, changes), merge.edited)
    }

    /// A member that no commit has reached has nothing to protect, and is removed if its directory vanishes.
    fn leave_deletable(&mut self) {
        if self.rollout.commit.is_none() {
            self.fields.remove("/spec/deletionProtection");
        }
    }

    /// The values that the set may replace: in the main, those that it has written.
    fn replaceable(&self, observed: &Observed, member: &Member) -> Digests {
        let mut digests = member.record.written.clone();
        let is_adopted = member.set.as_ref() != Some(&observed.template.set.name);
        if is_adopted {
            digests.clear();
        }
        // A path differs only in its spelling, or by a rename.
        let taken_over =
            [PATH].into_iter().chain([APPROVAL, "/spec/git/pollInterval"].into_iter().filter(|_| is_adopted));
        for pointer in taken_over.filter(|pointer| self.fields.contains_key(*pointer)) {
            digests.extend(member.fields.get(pointer).map(|live| (pointer.to_owned(), live.clone())));
        }
        // Lowering it needs a right, which only an edit of this very set has been checked for.
        let is_same_member = Some(&member.record.set) == observed.set.metadata.uid.as_ref()
            && member.was_written_for(&self.identity.path);
        let wanted = self.fields.get(APPROVAL).and_then(|value| serde_json::from_value(value.clone()).ok());
        if !is_same_member && member.approval > wanted.or(Some(ApprovalPolicy::Never)) {
            digests.remove(APPROVAL);
        }
        digests
    }

    /// The fields that only the set may write. `None` for one that must be absent.
    fn own_fields(
        &self,
        observed: &Observed,
        before: &MemberRecord,
        written: Digests,
    ) -> BTreeMap<String, Option<Value>> {
        let entry = self.entry;
        let mut record = MemberRecord {
            set: observed.set.metadata.uid.clone().unwrap_or_default(),
            first_path: Some(self.first_path.into()),
            path: Some(self.identity.path.clone()),
            written,
            ..before.clone()
        };
        if self.has_the_content {
            (record.content, record.shape) = (entry.content.clone(), entry.shape.clone());
            // A workspace stays an environment without its file.
            record.var_file =
                entry.environment.var_file.clone().filter(|_| entry.environment.workspace.is_none());
        }
        let label = |key| fields::pointer("/metadata/labels", key);
        let stage = observed.template.stages.get(entry.stage).map(|stage| json!(stage.name));
        [
            (label(SET), Some(json!(observed.template.set.name))),
            (label(STAGE), stage),
            (label(ENVIRONMENT), self.identity.environment.as_ref().map(|name| json!(name))),
            (fields::pointer("/metadata/annotations", MEMBER), Some(json!(json!(record).to_string()))),
            (ROLLOUT.into(), Some(json!(self.rollout))),
        ]
        .into()
    }
}

/// Changes nothing else.
pub fn set_rollout(member: &Arc<Member>, rollout: &Rollout) -> Option<Write> {
    update(member, [(ROLLOUT.into(), Some(json!(rollout)))].into())
}

fn update(member: &Arc<Member>, mut changes: BTreeMap<String, Option<Value>>) -> Option<Write> {
    // Whoever has made the last edit is not the author of this one.
    let is_changed = |pointer: &String, value: &Option<Value>| {
        value.as_ref().map(fields::digest).as_ref() != member.fields.get(pointer)
    };
    if changes.iter().any(|(pointer, value)| pointer.starts_with("/spec/") && is_changed(pointer, value)) {
        changes.insert(fields::pointer("/metadata/annotations", AUTHOR), None);
    }
    changes.retain(|pointer, value| is_changed(pointer, value));
    let operations = fields::patch(&changes, &member.fields);
    (!operations.is_empty()).then(|| Write::Update { member: member.clone(), operations })
}
