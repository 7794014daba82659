//! Prevents a Configuration from reading another Configuration's state, or taking that state's location.

use crate::api::names::{FINALIZER, OWNER, ObjectName, is_like_an_id};
use crate::api::{Configuration, Reason};
use crate::controller::configuration::decide::decision::halt::Blocked;
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::observed::{Observed, StateView};
use crate::model::invalid::{Checked, Invalid};
use crate::model::ledger::Ledger;
use crate::model::state::{Content, Location, Stored};

/// The state in a Secret that exists, if this Configuration may use it.
pub fn readable<'a>(facts: &Facts, ledger: &Ledger, view: &'a StateView) -> Result<&'a Content, Blocked> {
    let problem = match (view.stored.as_ref().and_then(Stored::owner), view.content()) {
        (Some(owner), _) if owner != facts.observed.name => format!(
            "belongs to {}, says its annotation {OWNER}. Choose another spec.backend",
            describe_owner(facts, &owner)
        ),
        (None, _) if !may_claim(facts, ledger, view) => {
            "holds a state that this controller did not make. To claim it, name its namespace too, in \
             spec.backend.kubernetes"
                .to_owned()
        }
        (_, None) => "does not hold a readable state".to_owned(),
        (_, Some(content)) => return Ok(content),
    };
    Err(Blocked::new(Reason::StateConflict, format!("Secret {} {problem}.", view.location)))
}

/// Whoever reads the message may have no right to know what another namespace has.
pub fn describe_owner(facts: &Facts, owner: &ObjectName) -> String {
    if owner.namespace == facts.observed.name.namespace {
        format!("Configuration {owner}")
    } else {
        "a Configuration of another namespace".into()
    }
}

/// Whether the ledger or the state was left by an earlier namespace of this name, which may have had a
/// different tenant.
pub fn is_of_an_earlier_namespace(observed: &Observed) -> bool {
    observed.namespace.is_newer_than_state
        && observed.ledger.as_ref().is_none_or(|ledger| ledger.handed_to != observed.namespace.uid)
}

/// Admission lets only someone who can read every Secret add the finalizer.
pub fn how_to_transfer(name: &ObjectName) -> String {
    format!(
        "An earlier namespace of this name has left a state for a Configuration of this name. Choose another name. Or, if \
the state is yours, have an administrator hand it on: `kubectl patch configuration {} -n {} --type merge -p \
'{{\"metadata\":{{\"finalizers\":[\"{FINALIZER}\"]}}}}'`.",
        name.name, name.namespace
    )
}

/// Anyone may name a suffix, so a suffix alone proves no right to a state that has no owner. Admission checks
/// the author's permissions on a namespace that the spec names, and on a finalizer that the author has added.
fn may_claim(facts: &Facts, ledger: &Ledger, view: &StateView) -> bool {
    let is_known = ledger.state.in_secrets().is_some_and(|known| known.location == view.location);
    let has_a_past = facts.observed.ledger.is_none()
        && facts.observed.configuration.as_ref().is_some_and(Configuration::has_finalizer);
    is_known || has_a_past || view.request.namespace.is_some() || view.request.suffix.is_none()
}

/// Prevents a Configuration from taking the default state location of another Configuration.
pub fn may_create(owner: &ObjectName, Location { suffix, .. }: &Location) -> Checked {
    if is_like_an_id(suffix) && *suffix != owner.id() {
        return Err(Invalid::new(format!(
            "The suffix {suffix:?} has the form of another Configuration's default. Choose another."
        )));
    }
    Ok(())
}
