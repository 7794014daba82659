//! Keeping status and the connection Secret equal to the outputs of the last apply that succeeded.

use std::collections::{BTreeMap, BTreeSet};

use super::decision::draft::Draft;
use super::decision::effect::OutputsEffect;
use super::decision::halt::{Blocked, Step};
use super::facts::Facts;
use crate::api::{Configuration, Reason};
use crate::model::data::Data;
use crate::model::invalid::{Checked, Invalid};
use crate::model::key::Key;
use crate::model::ledger::{Ledger, OutputsRecord, Published};
use crate::model::module::outputs::{self, Outputs, secret_key};
use crate::model::run::record::Record;
use crate::model::spec::connection;
use crate::model::state::Content;
use crate::model::state::outline::MAX_OUTPUTS;
use crate::model::state::tfstate::{MAX_OUTPUT_COUNT, Summary};
use crate::text;

enum Current<'a> {
    /// The outputs in the status and in the connection Secret stay as they are.
    Unknown,
    Known(&'a Outputs),
    /// The Secret that kept the outputs was deleted, and only a run can fetch the outputs again.
    Lost,
}

pub fn publish(
    facts: &Facts,
    draft: &mut Draft,
    configuration: &Configuration,
    content: Option<&Content>,
) -> Step {
    let mut outputs = match current(facts, &draft.ledger, draft.kept_outputs.as_ref(), content)? {
        Current::Unknown => return Ok(()),
        Current::Known(outputs) => outputs.clone(),
        Current::Lost => {
            draft.ledger.sync.applied.invalidate();
            return Ok(());
        }
    };
    draft.ledger.outputs.digest = Some(outputs::digest(&draft.ledger.key, &outputs));
    draft.ledger.deployed.mark_secrets_of_units(&mut outputs);
    draft.outputs = Some(outputs.clone());
    write_connection(facts, draft, configuration, &outputs)
}

fn current<'a>(
    facts: &Facts<'a>,
    ledger: &Ledger,
    kept: Option<&'a Outputs>,
    content: Option<&'a Content>,
) -> Checked<Current<'a>> {
    let OutputsRecord { exist, half_applied, are_kept, .. } = &ledger.outputs;
    let if_known = |outputs: Option<&'a Outputs>| Ok(outputs.map_or(Current::Unknown, Current::Known));
    let readable = content.map(|stored| &stored.summary).filter(|summary| summary.resources.is_some());
    match readable {
        _ if !exist || (content.is_none() && ledger.state.external().is_none()) => Ok(Current::Unknown),
        _ if half_applied.is_some() && *are_kept => if_known(kept),
        _ if half_applied.is_some() => if_known(facts.observed.outputs.last_good.as_ref()),
        Some(Summary { outputs: Some(outputs), .. }) => Ok(Current::Known(outputs)),
        Some(Summary { outputs: None, .. }) => Err(Invalid::new(format!(
            "The outputs are over the limit of {} MiB, or of {MAX_OUTPUT_COUNT} in number. Make them smaller.",
            MAX_OUTPUTS >> 20
        ))),
        None if *are_kept => Ok(kept.map_or(Current::Lost, Current::Known)),
        None => Err(Invalid::new(format!(
            "The outputs are over the limit of {} KiB compressed for an external or encrypted state. Make them smaller.",
            Record::MAX_PART / 1024
        ))),
    }
}

fn write_connection(
    facts: &Facts,
    draft: &mut Draft,
    configuration: &Configuration,
    outputs: &Outputs,
) -> Step {
    let wanted = facts.connection_secret();
    // A mistyped name must not remove the Secret that workloads already use.
    if wanted.as_ref().is_some_and(|name| !name.is_valid()) {
        return Ok(());
    }
    if !draft.owns_connection {
        let message = format!(
            "Secret {} exists and is not this Configuration's, so it is left alone. Delete it, or name another in \
             spec.writeConnectionSecretToRef.",
            wanted.map(|name| name.to_string()).unwrap_or_default()
        );
        return Err(Blocked::new(Reason::SecretConflict, message).into());
    }
    if let Some(former) =
        draft.ledger.outputs.published.take_if(|published| Some(&published.secret) != wanted.as_ref())
    {
        draft.emit(OutputsEffect::Unpublish(former.secret));
    }
    let (Some(secret), Some(reference)) = (wanted, &configuration.spec.write_connection_secret_to_ref) else {
        return Ok(());
    };
    let content = connection::Content::of(reference, outputs, &draft.ledger.outputs.nulls)?;
    let renamed = outputs.keys().filter(|name| reference.keys.is_none() && secret_key(name) != **name);
    let renamed: Vec<_> = renamed.map(|name| format!("{name} as {}", secret_key(name))).collect();
    if !renamed.is_empty() {
        draft.add_to_message(format!("The connection Secret has output {}.", text::list(&renamed, 5)));
    }
    let found = facts.observed.outputs.connection.as_ref().map(|connection| &connection.content);
    let before = draft.ledger.outputs.published.take();
    let (labels, annotations) =
        before.map(|published| (published.labels, published.annotations)).unwrap_or_default();
    let stale_labels = stale(labels, &content.labels, found.map(|existing| &existing.labels));
    let stale_annotations =
        stale(annotations, &content.annotations, found.map(|existing| &existing.annotations));
    draft.ledger.outputs.published = Some(Published {
        secret: secret.clone(),
        digest: digest(&draft.ledger.key, &content.data),
        retain: configuration.spec.retains_connection_secret(),
        labels: content.labels.keys().chain(&stale_labels).cloned().collect(),
        annotations: content.annotations.keys().chain(&stale_annotations).cloned().collect(),
    });
    if found.is_none_or(|existing| !existing.has(&content))
        || !stale_labels.is_empty()
        || !stale_annotations.is_empty()
    {
        draft.defer(OutputsEffect::Publish { secret, content, stale_labels, stale_annotations });
    }
    Ok(())
}

/// The `noted` labels or annotations that the Secret still has, and that are no longer wanted.
fn stale(
    noted: BTreeSet<String>,
    wanted: &BTreeMap<String, String>,
    found: Option<&BTreeMap<String, String>>,
) -> Vec<String> {
    noted
        .into_iter()
        .filter(|name| !wanted.contains_key(name) && found.is_some_and(|entries| entries.contains_key(name)))
        .collect()
}

/// During a run the state's outputs are a mix of old and new. These outputs are published only if the
/// connection Secret has been deleted or edited, and so holds nothing better.
pub fn repair(facts: &Facts, draft: &mut Draft, configuration: &Configuration) {
    let Ledger { key, outputs, state, .. } = &draft.ledger;
    let Some(published) = &outputs.published else { return };
    let is_intact = facts
        .observed
        .outputs
        .connection
        .as_ref()
        .is_some_and(|found| digest(key, &found.content.data) == published.digest);
    if is_intact || facts.connection_secret().as_ref() != Some(&published.secret) {
        return;
    }
    let is_ours = |content: &&Content| {
        state.in_secrets().is_some_and(|known| content.summary.version.continues(&known.version))
    };
    let content = facts.state_content().filter(is_ours);
    if let Err(halt) = publish(facts, draft, configuration, content) {
        draft.add_to_message(halt.message());
    }
}

pub fn digest(key: &Key, data: &Data) -> String {
    let text: BTreeMap<_, _> =
        data.iter().map(|(name, value)| (name, String::from_utf8_lossy(value))).collect();
    key.digest(&text)
}
