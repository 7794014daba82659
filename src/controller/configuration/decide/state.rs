//! Making sure, between runs, that the stored state is the one that was left there.

use super::effect::Effect;
use super::{Pass, Step, Verdict, external, history, invalid, lock, placement, relocation};
use crate::api::names::{ABANDON_STATE, OWNER, STATE_FINALIZER, is_like_an_id};
use crate::api::{Configuration, Reason};
use crate::controller::configuration::observed::StateView;
use crate::controller::reporting::notice::Notice;
use crate::model::gzip::gzip;
use crate::model::ledger::KnownState;
use crate::model::spec::placement::Wanted;
use crate::model::state::{Content, Location, Stored, piece_count};
use crate::model::tfstate::Version;

pub struct Secured<'a> {
    /// `None` if there has never been any state.
    pub content: Option<&'a Content>,
    /// Whether the lock is free. That matters only to a pass that would touch the state.
    pub lock: Step,
}

/// With no ledger, a Configuration that has run before must at least find its state. Nothing is
/// written until it does, so a backup can be restored in any order.
pub fn rule_out_a_lost_past(pass: &mut Pass, configuration: &Configuration) -> Step {
    let has_a_past =
        configuration.has_finalizer() || configuration.status.as_ref().is_some_and(|it| it.backend.is_some());
    if !has_a_past {
        return Ok(());
    }
    // No lineage is known. The UID stands in, so that the annotation does not outlive a restore.
    let uid = configuration.metadata.uid.as_deref().unwrap_or_default();
    if pass.annotation(ABANDON_STATE) == Some(uid) {
        return Ok(());
    }
    let wanted = placement::wanted(&pass.seen.name, &configuration.spec, pass.settings)?;
    let was_in_secrets =
        configuration.status.iter().flat_map(|it| &it.backend).any(|it| it.secret_name.is_some());
    let location = match (external::backend(pass, None).filter(|_| !was_in_secrets), wanted) {
        (_, Wanted::External(backend)) | (Some(backend), _) => {
            external::expect_a_state(pass, backend);
            return Ok(());
        }
        (None, Wanted::Secret((location, _))) => location,
    };
    match pass.seen.state.as_ref().and_then(|site| Some((site, site.stored.as_ref()?))) {
        Some((site, stored)) => readable(pass, site, stored).map(drop),
        None => Err(Verdict::new(
            Reason::StateMissing,
            format!(
                "This Configuration has been managed before, but there is no state in Secret {location}. Restore it. \
                 To start afresh instead, set the annotation {ABANDON_STATE}={uid}."
            ),
        )),
    }
}

pub fn secure<'a>(pass: &mut Pass<'a>) -> Step<Secured<'a>> {
    let destination = pass.seen.destination.as_ref().map(|site| &site.location);
    if let Some(location) = pass.ledger.discarded.take_if(|it| Some(&*it) != destination) {
        pass.emit(Effect::RemoveState(location));
        return Err(pass.look_again("Removing a state that is no longer used."));
    }
    if let Some(known) = pass.ledger.external.clone() {
        let abandon = take_abandon_request(pass);
        external::secure(pass, &known, abandon)?;
        return Ok(Secured { content: None, lock: Ok(()) });
    }
    let Some(site) = &pass.seen.state else { return Ok(Secured { content: None, lock: Ok(()) }) };
    let lock = lock::free(pass, site);
    if site.stored.as_ref().is_some_and(|stored| stored.content.is_none()) {
        // Whoever holds the lock may be halfway through a write.
        lock.clone()?;
    }
    relocation::follow_if_moved(pass, site)?;

    let abandon = take_abandon_request(pass);
    let content = verify(pass, site).map_err(|problem| give_up_or_stop(pass, site, problem, abandon))?;
    if let (Some(stored), Some(content)) = (&site.stored, content) {
        maintain(pass, site, stored, content, lock.is_ok());
        history::keep(pass, content);
        relocation::move_if_asked(pass, site, content, &lock)?;
    }
    Ok(Secured { content, lock })
}

/// The value of the annotation, the first time that it is seen.
fn take_abandon_request(pass: &mut Pass) -> Option<String> {
    let asked = pass.annotation(ABANDON_STATE).map(|it| crate::text::line(it, 100));
    let is_new = std::mem::replace(&mut pass.ledger.abandoned, asked.clone()) != asked;
    asked.filter(|_| is_new)
}

fn verify<'a>(pass: &mut Pass, site: &'a StateView) -> Step<Option<&'a Content>> {
    let Some(stored) = &site.stored else {
        let missing =
            || Verdict::new(Reason::StateMissing, format!("The state in Secret {} is gone.", site.location));
        let is_expected =
            pass.ledger.state.as_ref().is_some_and(|it| it.in_use || pass.seen.destination.is_some());
        return if is_expected { Err(missing()) } else { Ok(None) };
    };
    let content = readable(pass, site, stored)?;
    let (found, has_resources) = (&content.summary.version, !content.summary.is_provably_empty());
    let was_behind = pass.seen.ledger.as_ref().and_then(|it| it.state.as_ref()).is_some_and(|it| it.behind);
    let known = pass
        .ledger
        .state
        .get_or_insert_with(|| KnownState { unverified: has_resources, ..fresh(site, found) });
    if !found.continues(&known.version) {
        let message = format!(
            "The state in Secret {} has {found}, but was left with {}.",
            site.location, known.version
        );
        return Err(Verdict::new(Reason::StateConflict, message));
    }
    // A later serial than at the time of the loss means that someone has pushed the lost file.
    known.behind &= !(was_behind && found.serial > known.version.serial);
    // No apply has begun on it, so someone else has put them there.
    known.unverified |= has_resources && !known.in_use;
    known.in_use |= has_resources;
    if std::mem::replace(&mut known.version, found.clone()) != *found {
        // The plan was made for another state.
        pass.ledger.awaiting = None;
    }
    if known.behind {
        let message =
            format!("A run ended without saving its state, so Secret {} is behind reality.", site.location);
        return Err(Verdict::new(Reason::StateNotSaved, message));
    }
    Ok(Some(content))
}

pub fn readable<'a>(pass: &Pass, site: &StateView, stored: &'a Stored) -> Step<&'a Content> {
    let problem = match (stored.owner().filter(|owner| *owner != pass.seen.name), &stored.content) {
        (Some(owner), _) => format!(
            "belongs to Configuration {owner}, says its annotation {OWNER}. Choose another spec.backend"
        ),
        (None, _) if stored.owner().is_none() && !may_claim(pass, site) => {
            "holds a state that this controller did not make. To claim it, name its namespace too, in \
             spec.backend.kubernetes"
                .to_owned()
        }
        (None, None) => "does not hold a readable state".to_owned(),
        (None, Some(content)) => return Ok(content),
    };
    Err(Verdict::new(Reason::StateConflict, format!("Secret {} {problem}.", site.location)))
}

/// Anyone may name a suffix. The author's rights are checked on a namespace that the spec names,
/// and on a finalizer that the controller did not add.
fn may_claim(pass: &Pass, site: &StateView) -> bool {
    let is_known = pass.ledger.state.as_ref().is_some_and(|known| known.location == site.location);
    let has_a_past = pass.seen.ledger.is_none()
        && pass.seen.configuration.as_ref().is_some_and(Configuration::has_finalizer);
    is_known || has_a_past || site.request.namespace.is_some() || site.request.suffix.is_none()
}

/// Keeps one Configuration from taking the place that another would get by default.
pub fn rule_out_squatting(pass: &Pass, site: &StateView) -> Step {
    let suffix = &site.location.suffix;
    if is_like_an_id(suffix) && *suffix != pass.seen.name.id() {
        return invalid(format!(
            "The suffix {suffix:?} has the form of another Configuration's default. Choose another."
        ));
    }
    Ok(())
}

/// Forgets a state in trouble if nothing was ever in it, or if the user says so. Otherwise stops.
fn give_up_or_stop(pass: &mut Pass, site: &StateView, problem: Verdict, abandon: Option<String>) -> Verdict {
    let Some(known) = pass.ledger.state.clone() else { return problem };
    let lineage = crate::text::line(&known.version.lineage, 64);
    if known.in_use && abandon.as_ref() != Some(&lineage) {
        let backup = history::newest(pass)
            .map(|secret| format!(" (the last copy is in Secret {secret})"))
            .unwrap_or_default();
        let is_spent = pass.annotation(ABANDON_STATE) == Some(&lineage);
        let again = if is_spent { " It has acted once already, so remove it first." } else { "" };
        let message = format!(
            "{} Nothing runs until the right state is restored{backup}. To go on with whatever is there instead, \
             set the annotation {ABANDON_STATE}={lineage}.{again}",
            problem.message
        );
        return Verdict { message, ..problem };
    }
    if known.in_use {
        let message = format!("Gave up the state with {}, as the annotation asks.", known.version);
        pass.emit(Effect::Announce(Notice::warning("StateAbandoned", message)));
    }
    pass.ledger.forget_state();
    if site.stored.as_ref().is_some_and(|stored| stored.content.is_none()) {
        pass.ledger.discarded = Some(site.location.clone());
    }
    pass.look_again("Starting afresh.")
}

fn maintain(pass: &mut Pass, site: &StateView, stored: &Stored, content: &Content, is_unlocked: bool) {
    let (at, count) = (&site.location, piece_count(content.packed.len()));
    let is_marked = |piece: &kube::api::ObjectMeta| {
        let has_labels = at
            .labels()
            .iter()
            .all(|(key, value)| piece.labels.as_ref().and_then(|it| it.get(key)) == Some(value));
        let is_protected = piece.finalizers.iter().flatten().any(|it| it == STATE_FINALIZER);
        has_labels && (is_protected || piece.deletion_timestamp.is_some())
    };
    if stored.owner().is_none() || !stored.pieces.iter().take(count).all(is_marked) {
        pass.emit(Effect::ClaimState { at: at.clone(), count });
    }
    if is_unlocked && !content.torn && (stored.staged > 0 || stored.pieces.len() > count) {
        let seen = stored.pieces.first().and_then(|base| base.resource_version.clone());
        pass.emit(Effect::TrimState { at: at.clone(), count, seen });
    }
    if stored.is_deleted() {
        pass.notes.push(format!(
            "Secret {at} is being deleted, and only a finalizer keeps it. Change spec.backend to move it."
        ));
    }
}

/// A state that lists no resources need not move to an external backend, and gives way to any there.
pub fn discard_if_empty(pass: &mut Pass, content: Option<&Content>) -> Step {
    let is_empty = content.is_some_and(|it| it.summary.is_provably_empty());
    match pass.ledger.state.clone().filter(|known| !known.in_use || is_empty) {
        Some(known) => Err(discard(pass, known.location)),
        None => Ok(()),
    }
}

pub fn discard(pass: &mut Pass, location: Location) -> Verdict {
    pass.ledger.forget_state();
    pass.ledger.discarded = Some(location);
    pass.look_again("Removing a state that is no longer used.")
}

/// The first run needs a valid state to exist, since the runner may not create Secrets.
pub fn seed_if_absent(pass: &mut Pass) -> Step {
    let Some(site) = pass.seen.state.as_ref().filter(|site| site.stored.is_none()) else { return Ok(()) };
    rule_out_squatting(pass, site)?;
    let hex = pass.ledger.key.digest(&("lineage", &pass.seen.fresh_key));
    let lineage = [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &hex[part]).join("-");
    let known = pass.ledger.state.get_or_insert_with(|| fresh(site, &Version { lineage, serial: 0 }));
    let packed = gzip(&known.version.empty_state())
        .or_else(|error| invalid(format!("No state can be made: {error}.")))?;
    // Noted first, so that it is found again wherever the spec may point by then.
    pass.commit();
    pass.emit(Effect::CreateState { at: site.location.clone(), packed: packed.into() });
    Ok(())
}

pub fn fresh(site: &StateView, version: &Version) -> KnownState {
    let (location, request) = (site.location.clone(), site.request.clone());
    KnownState {
        location,
        request,
        version: version.clone(),
        in_use: false,
        unverified: false,
        behind: false,
    }
}
