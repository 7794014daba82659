//! Keeping the connection Secret equal to the outputs of the last apply that succeeded.

use std::collections::BTreeMap;

use super::effect::Effect;
use super::{Pass, Step, Verdict, invalid};
use crate::api::{Configuration, Reason};
use crate::model::data::{Data, MAX_SECRET};
use crate::model::ledger::Published;
use crate::model::module::outputs::{Outputs, secret_key};
use crate::model::outline::MAX_OUTPUTS;
use crate::model::record::Record;
use crate::model::state::Content;
use crate::model::tfstate::{MAX_OUTPUT_COUNT, Summary};
use crate::text;

pub fn publish(pass: &mut Pass, configuration: &Configuration, content: Option<&Content>) -> Step {
    let Some(outputs) = current(pass, content)? else { return Ok(()) };
    pass.ledger.stamp = Some(pass.ledger.key.digest(&outputs));
    pass.outputs = Some(outputs.clone());
    let wanted = configuration.spec.connection_secret();
    // A mistyped name must not cost the workloads the Secret that they have.
    if wanted.as_ref().is_some_and(|name| !name.is_valid()) {
        return Ok(());
    }
    if !pass.owns_connection {
        let message = format!(
            "Secret {} exists and is not this Configuration's, so it is left alone. Delete it, or name another in \
             spec.writeConnectionSecretToRef.",
            wanted.map(|name| name.to_string()).unwrap_or_default()
        );
        return Err(Verdict::new(Reason::SecretConflict, message));
    }
    if let Some(former) = pass.ledger.published.take_if(|it| Some(&it.secret) != wanted.as_ref()) {
        pass.emit(Effect::Unpublish(former.secret));
    }
    let Some(secret) = wanted else { return Ok(()) };
    let retain = configuration.spec.retains_connection_secret();

    let data: Data =
        outputs.iter().map(|(name, it)| (secret_key(name), it.text.clone().into_bytes())).collect();
    let size: usize = data.values().map(Vec::len).sum();
    if size > MAX_SECRET {
        return invalid(format!(
            "The outputs have {size} bytes, and a Secret holds {MAX_SECRET}. Make them smaller."
        ));
    }
    let renamed = outputs.keys().filter(|name| secret_key(name) != **name);
    let renamed: Vec<_> = renamed.map(|name| format!("{name} as {}", secret_key(name))).collect();
    if !renamed.is_empty() {
        pass.notes.push(format!("The connection Secret has output {}.", text::list(&renamed, 5)));
    }
    pass.ledger.published = Some(Published { secret: secret.clone(), digest: digest(pass, &data), retain });
    if pass.seen.connection.as_ref().is_none_or(|found| found.data != data) {
        pass.last.push(Effect::Publish { secret, data });
    }
    Ok(())
}

fn current(pass: &mut Pass, content: Option<&Content>) -> Step<Option<Outputs>> {
    let readable = content.map(|it| &it.summary).filter(|it| it.resources.is_some());
    match readable {
        _ if !pass.ledger.has_outputs || (content.is_none() && pass.ledger.external.is_none()) => Ok(None),
        _ if pass.ledger.half_applied.is_some() && pass.ledger.has_kept_outputs => {
            Ok(pass.kept_outputs.clone())
        }
        _ if pass.ledger.half_applied.is_some() => Ok(pass.seen.last_good_outputs.clone()),
        Some(Summary { outputs: None, .. }) => invalid(format!(
            "The outputs are over the limit of {} MiB, or of {MAX_OUTPUT_COUNT} in number. Make them smaller.",
            MAX_OUTPUTS >> 20
        )),
        Some(summary) => Ok(summary.outputs.clone()),
        None if !pass.ledger.has_kept_outputs => invalid(format!(
            "The outputs are over the limit of {} KiB compressed for an external or encrypted state. Make them smaller.",
            Record::MAX_PART / 1024
        )),
        None => {
            // Their Secret was deleted, and only a run can fetch them again.
            pass.ledger.applied.take_if(|_| pass.kept_outputs.is_none());
            Ok(pass.kept_outputs.clone())
        }
    }
}

/// During a run the state's outputs are a mix of old and new. They are published only if the
/// Secret has been deleted or edited, and so has nothing better.
pub fn repair(pass: &mut Pass, configuration: &Configuration) {
    let Some(published) = &pass.ledger.published else { return };
    let is_intact =
        pass.seen.connection.as_ref().is_some_and(|found| digest(pass, &found.data) == published.digest);
    if is_intact || configuration.spec.connection_secret().as_ref() != Some(&published.secret) {
        return;
    }
    let content = pass.seen.state.as_ref().and_then(|site| site.content());
    let content = content.filter(|it| {
        pass.ledger.state.as_ref().is_some_and(|known| it.summary.version.continues(&known.version))
    });
    if let Err(problem) = publish(pass, configuration, content) {
        pass.notes.push(problem.message);
    }
}

pub fn digest(pass: &Pass, data: &Data) -> String {
    let text: BTreeMap<_, _> =
        data.iter().map(|(key, value)| (key, String::from_utf8_lossy(value))).collect();
    pass.ledger.key.digest(&text)
}
