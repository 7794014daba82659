//! Runs that are asked for with the `reconcile` annotation, and the options that go with one.
//!
//! An option such as `replace` serves one run. Its annotation stays on the object afterwards, so
//! the ledger remembers which have been used.

use std::collections::BTreeMap;

use super::effect::Effect;
use super::policy::read;
use super::{Pass, Step};
use crate::api::Configuration;
use crate::api::names::{RECONCILE, REPLACE, UPGRADE_PROVIDERS};
use crate::controller::reporting::notice::Notice;
use crate::model::inputs::{Options, Recipe};
use crate::model::spec::addresses;
use crate::text;

/// The value of the `reconcile` annotation.
pub fn token(configuration: &Configuration) -> Option<String> {
    configuration.annotation(RECONCILE).map(|text| text::line(text, 256))
}

/// Makes a run due if the `reconcile` annotation has a new value. No run may be under way.
pub fn take(pass: &mut Pass, configuration: &Configuration) -> Step {
    let digest = |key: &str| Some((key.to_owned(), pass.ledger.key.digest(&configuration.annotation(key)?)));
    let present: BTreeMap<_, _> = [REPLACE, UPGRADE_PROVIDERS].into_iter().filter_map(digest).collect();
    // With no note of what was used, whatever stands beside a handled request counts as used.
    let unnoted = || if pass.ledger.handled.is_some() { present.clone() } else { BTreeMap::new() };
    let mut used = pass.ledger.used_options.clone().unwrap_or_else(unnoted);
    used.retain(|key, digest| present.get(key) == Some(digest));

    let Some(token) = token(configuration).filter(|it| pass.ledger.handled.as_ref() != Some(it)) else {
        pass.ledger.used_options = pass.ledger.handled.is_some().then_some(used);
        return Ok(());
    };
    // `kubectl tf run` sets or removes every option, and an option that is still due is not used up.
    let Options { replace, upgrade_providers } = &pass.ledger.options;
    let is_due = |key: &str| if key == REPLACE { !replace.is_empty() } else { *upgrade_providers };
    used.retain(|key, _| !configuration.is_requested_by_the_plugin() && !is_due(key));
    let flag = |text: &str| text.parse::<bool>().map_err(|_| "expected true or false".to_owned());
    let option = |key| {
        (format!("The annotation {key}"), configuration.annotation(key).filter(|_| !used.contains_key(key)))
    };
    let options = Options {
        replace: read(option(REPLACE), addresses)?.unwrap_or_default(),
        upgrade_providers: read(option(UPGRADE_PROVIDERS), flag)?.unwrap_or_default(),
    };
    for key in used.keys() {
        let message = format!(
            "The annotation {key} has served its run, and is ignored. To use it again, remove it first."
        );
        pass.last.push(Effect::Announce(Notice::normal("OptionIgnored", message)));
    }
    let ledger = &mut pass.ledger;
    (ledger.handled, ledger.used_options) = (Some(token), Some(present));
    (ledger.options, ledger.options_for) = (options, None);
    (ledger.applied, ledger.correcting, ledger.failure, ledger.awaiting) = (None, None, None, None);
    Ok(())
}

/// Options are for the inputs that they were asked with. They lapse when those change.
pub fn tie_options_to(pass: &mut Pass, recipe: &Recipe) {
    let ledger = &mut pass.ledger;
    if ledger.options == Options::default() {
        ledger.options_for = None;
        return;
    }
    let digest = ledger.key.digest(recipe);
    if *ledger.options_for.get_or_insert_with(|| digest.clone()) != digest {
        (ledger.options, ledger.options_for) = (Options::default(), None);
        let message = "The inputs changed before the requested replacement or upgrade was applied, so it is \
                       dropped. Ask again if it is still wanted.";
        pass.last.push(Effect::Announce(Notice::warning("OptionIgnored", message.into())));
    }
}
