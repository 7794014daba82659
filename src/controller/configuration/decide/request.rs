//! Runs that are asked for with the `reconcile` annotation, and the options that go with one.
//!
//! An option such as `replace` serves one run. Its annotation stays on the object afterwards, so
//! the ledger remembers which have been used.

use std::collections::BTreeMap;

use super::desired::policy::parse;
use super::draft::Draft;
use super::facts::Facts;
use crate::api::Configuration;
use crate::api::names::{REPLACE, UPGRADE_PROVIDERS};
use crate::controller::reporting::notice::Notice;
use crate::model::inputs::Options;
use crate::model::invalid::Checked;
use crate::model::ledger::{Ledger, RunRequest};
use crate::model::spec::addresses;

/// The digest of each option's annotation, by its key.
type Digests = BTreeMap<String, String>;

/// Makes a run due if the `reconcile` annotation has a new value. No run may be under way.
pub fn take(facts: &Facts, draft: &mut Draft, configuration: &Configuration) -> Checked {
    let Ledger { key, request, .. } = &mut draft.ledger;
    let digest = |name: &str| Some((name.to_owned(), key.digest(&configuration.annotation(name)?)));
    let present: Digests = [REPLACE, UPGRADE_PROVIDERS].into_iter().filter_map(digest).collect();
    let mut used = used_options(request, &present);

    let Some(token) = facts.requested_run().filter(|it| request.handled.as_ref() != Some(it)) else {
        request.used_options = request.handled.is_some().then_some(used);
        return Ok(());
    };
    // `kubectl tf run` sets or removes every option, and an option that is still due is not used up.
    let Options { replace, upgrade_providers } = &request.options;
    let is_due = |name: &str| if name == REPLACE { !replace.is_empty() } else { *upgrade_providers };
    used.retain(|name, _| !configuration.is_requested_by_the_plugin() && !is_due(name));
    let options = options(configuration, &used)?;

    *request = RunRequest { handled: Some(token), options, options_for: None, used_options: Some(present) };
    draft.ledger.sync.reset();
    for name in used.keys() {
        let message = format!(
            "The annotation {name} has served its run, and is ignored. To use it again, remove it first."
        );
        draft.announce(Notice::normal("OptionIgnored", message));
    }
    Ok(())
}

/// Those of the annotations that are `present` which an earlier request has used.
fn used_options(request: &RunRequest, present: &Digests) -> Digests {
    // Release 0.1.0 kept no such list, so whatever stands beside a request that it handled counts as used.
    let unlisted = request.handled.as_ref().map(|_| present);
    let mut used = request.used_options.as_ref().or(unlisted).cloned().unwrap_or_default();
    used.retain(|name, digest| present.get(name) == Some(digest));
    used
}

fn options(configuration: &Configuration, used: &Digests) -> Checked<Options> {
    let flag = |text: &str| text.parse::<bool>().map_err(|_| "expected true or false".to_owned());
    let unused = |name| configuration.annotation(name).filter(|_| !used.contains_key(name));
    let what = |name| format!("The annotation {name}");
    Ok(Options {
        replace: parse(&what(REPLACE), unused(REPLACE), addresses)?.unwrap_or_default(),
        upgrade_providers: parse(&what(UPGRADE_PROVIDERS), unused(UPGRADE_PROVIDERS), flag)?
            .unwrap_or_default(),
    })
}

/// `recipe` is the digest of the inputs as they are now.
pub fn drop_lapsed_options(draft: &mut Draft, recipe: &str) {
    if draft.ledger.request.tie_options_to(recipe) {
        let message = "The inputs changed before the requested replacement or upgrade was applied, so it is \
                       dropped. Ask again if it is still wanted.";
        draft.announce(Notice::warning("OptionIgnored", message.into()));
    }
}
