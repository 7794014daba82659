//! Which changes do not need an immediate reconcile.
//!
//! A run changes its pod, Job, record, lock and state many times, and the watches also report each reconcile's
//! own writes. Nobody waits for the resulting reconciles, so those are delayed a little, and most then merge
//! with a reconcile that somebody does wait for. No change is dropped.

use std::collections::HashMap;
use std::time::Duration;

use kube::api::ObjectMeta;

use crate::api::ResourceKind;
use crate::api::names::{FINALIZER, ObjectName, URGENT};
use crate::controller::kernel::watch::key::{ObjectKey, stable_hash};
use crate::model::state::lock::NOT_SAVED;

/// `runs` is how many runs are under way, if this Configuration has one. The run's end triggers a reconcile
/// anyway. Until then all runs together get about two reconciles a second, so a busy cluster gets no busier.
pub fn routine_delay(runs: Option<usize>) -> Duration {
    Duration::from_secs(runs.map_or(1, |runs| (runs as u64 / 2).clamp(3, 10)))
}

#[derive(Default)]
pub struct Debouncer {
    /// A hash of what each Configuration's author last asked for.
    last_edits: HashMap<ObjectKey, u64>,
}

impl Debouncer {
    /// The Configuration for which this change is routine. The change is not routine for any other
    /// Configuration, such as a dependant.
    pub fn routine_for(
        &mut self,
        kind: ResourceKind,
        object: &ObjectMeta,
        exists: bool,
    ) -> Option<ObjectName> {
        let name = ObjectName::of(object);
        let is_marked = |annotation| {
            object.annotations.as_ref().is_some_and(|annotations| annotations.contains_key(annotation))
        };
        match kind {
            ResourceKind::Configuration => {
                let key = ObjectKey::new(ResourceKind::Configuration, &name);
                let ObjectMeta { uid, generation, annotations, deletion_timestamp, .. } = object;
                let edit = stable_hash(&(uid, generation, annotations, deletion_timestamp));
                let last =
                    if exists { self.last_edits.insert(key, edit) } else { self.last_edits.remove(&key) };
                let has_finalizer =
                    object.finalizers.iter().flatten().any(|finalizer| finalizer == FINALIZER);
                (exists && has_finalizer && last == Some(edit)).then_some(name)
            }
            _ if !exists || is_marked(URGENT) || is_marked(NOT_SAVED) => None,
            _ => ObjectName::owner_of(object).or_else(|| ObjectName::publisher_of(object)),
        }
    }

    /// For when deletions may have been missed. Costs each Configuration at most one early reconcile.
    pub fn forget(&mut self) {
        self.last_edits = HashMap::new();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_an_annotation_and_a_deletion_are_urgent_and_a_status_is_not() {
        let mut debouncer = Debouncer::default();
        let kind = ResourceKind::Configuration;
        let mut object = ObjectMeta { finalizers: Some(vec![FINALIZER.into()]), ..ObjectMeta::default() };
        let changes: [fn(&mut ObjectMeta); 4] = [
            |object| object.uid = Some("new".into()),
            |object| object.generation = Some(2),
            |object| object.annotations = Some([("a".into(), "b".into())].into()),
            |object| object.deletion_timestamp = Some(jiff::Timestamp::UNIX_EPOCH.into()),
        ];
        for change in changes {
            change(&mut object);
            assert_eq!(debouncer.routine_for(kind, &object, true), None);
            assert!(debouncer.routine_for(kind, &object, true).is_some());
        }
        assert_eq!(
            debouncer.routine_for(kind, &ObjectMeta { finalizers: None, ..object.clone() }, true),
            None
        );
        assert_eq!((debouncer.routine_for(kind, &object, false), debouncer.last_edits.len()), (None, 0));
    }

    #[test]
    fn of_a_runs_objects_only_a_marked_record_or_lock_and_whatever_goes_are_urgent() {
        let owner = ObjectName::new("n", "c");
        let routine_for =
            |object, exists| Debouncer::default().routine_for(ResourceKind::Secret, &object, exists);
        let connection = ObjectMeta { labels: Some(owner.connection_labels()), ..ObjectMeta::default() };
        assert_eq!(routine_for(connection, true).as_ref(), Some(&owner));
        assert_eq!(routine_for(owner.mark(&owner.ledger("home")), true).as_ref(), Some(&owner));
        assert_eq!(routine_for(owner.mark(&owner.ledger("home")), false), None);
        for mark in [URGENT, NOT_SAVED] {
            let mut object = owner.mark(&owner.record("home"));
            assert_eq!(routine_for(object.clone(), true).as_ref(), Some(&owner));
            object.annotations.get_or_insert_default().insert(mark.into(), "true".into());
            assert_eq!(routine_for(object, true), None);
        }
        assert_eq!(routine_for(ObjectMeta::default(), true), None);
    }
}
