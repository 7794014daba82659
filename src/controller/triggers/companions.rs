//! The objects that are found through the [`Roster`] or by a fixed name, and the reconciles that they call for.

use std::time::Duration;

use kube::api::ObjectMeta;

use crate::api::names::{NOTIFIER, ObjectName, PUSHED, PUSHES, REVIEWER_ROLE, RunnerKind, STORED_BYTES};
use crate::controller::runtime::context::Context;
use crate::controller::runtime::leader_state::LeaderState;
use crate::controller::runtime::roster::Roster;
use crate::controller::runtime::subject::{Kind, Subject};

/// Many Configurations are often created at once, and their Role need not be written for each.
const REVIEWER_DELAY: Duration = Duration::from_secs(1);

pub fn note(context: &Context, leader: &LeaderState, kind: Kind, object: &ObjectMeta, exists: bool) {
    let (name, settings) = (ObjectName::of(object), &context.settings);
    let is_served = settings.serves(&name.namespace);
    let introduce = |notifier: ObjectName| {
        leader.notifiers.trigger(Some(notifier).filter(|it| !leader.notifiers.interests.knows(it)));
    };
    let owner = ObjectName::owner_of(object);
    let is_of_a_runner = |owner: &ObjectName| {
        [owner.record(&settings.own_namespace), owner.inputs(RunnerKind::Usual, &settings.own_namespace)]
            .contains(&name)
    };
    // One that goes may have lost its annotations.
    if kind == Kind::Secret
        && (!exists || name.name.ends_with("-part-1") || owner.as_ref().is_some_and(is_of_a_runner))
    {
        leader.roster.note_extra(&name, exists);
    }
    match (kind, owner) {
        (Kind::Approval | Kind::Preview, Some(owner)) if is_served => {
            leader.roster.note(kind, &owner, &name.name, exists);
            leader.configurations.trigger([owner]);
        }
        (Kind::Notifier, _) if is_served || name.namespace == settings.own_namespace => {
            leader.roster.note(kind, &Roster::whole(&name.namespace), &name.name, exists);
            introduce(name);
        }
        (Kind::Secret, Some(owner)) if owner.ledger(&settings.own_namespace) == name => {
            let bytes = object.annotations.as_ref().and_then(|all| all.get(STORED_BYTES)?.parse().ok());
            leader.storage.note(&owner.namespace, Subject::new(kind, &name), bytes.filter(|_| exists));
        }
        (Kind::Secret, Some(owner)) if settings.reviewer_roles && is_served && owner.report() == name => {
            let is_news = leader.roster.note(kind, &Roster::whole(&name.namespace), &name.name, exists);
            if is_news {
                update_reviewer_role(leader, &name.namespace);
            }
        }
        (Kind::Secret, None) if name == ObjectName::new(&settings.own_namespace, PUSHES) => {
            leader.note_push(
                object.annotations.as_ref().and_then(|it| it.get(PUSHED)).map_or("", String::as_str),
            );
        }
        // Its Notifier may have been deleted while no controller ran.
        (Kind::Secret, None) if exists => {
            let notifier =
                object.annotations.as_ref().and_then(|it| it.get(NOTIFIER)?.parse::<ObjectName>().ok());
            notifier.filter(|it| it.outbox(&settings.own_namespace) == name).into_iter().for_each(introduce);
        }
        _ => {}
    }
}

/// For a watch that has listed everything anew.
pub fn forget_unlisted(leader: &LeaderState, kind: Kind, is_listed: impl Fn(Subject) -> bool) {
    leader.storage.retain(kind, &is_listed);
    for owner in leader.roster.retain(kind, is_listed) {
        match kind {
            Kind::Approval | Kind::Preview => leader.configurations.trigger([owner]),
            Kind::Secret => update_reviewer_role(leader, &owner.namespace),
            _ => {}
        }
    }
}

fn update_reviewer_role(leader: &LeaderState, namespace: &str) {
    leader.reviewer_roles.trigger_within(REVIEWER_DELAY, [ObjectName::new(namespace, REVIEWER_ROLE)]);
}
