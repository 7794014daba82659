//! Keeping the connection Secret equal to the state's outputs.

use std::collections::BTreeMap;

use super::validation::invalid;
use super::{Effect, Pass, Step, Verdict};
use crate::api::{Configuration, Reason};
use crate::module::outputs::secret_key;
use crate::storage::ledger::Published;
use crate::storage::objects::MAX_SECRET;
use crate::storage::state::Content;
use crate::text;

type Data = BTreeMap<String, Vec<u8>>;

pub fn publish(pass: &mut Pass, configuration: &Configuration, content: Option<&Content>) -> Step {
    let wanted = configuration.spec.connection_secret();
    // A mistyped name must not cost the workloads the Secret that they have.
    if wanted.as_ref().is_some_and(|name| !name.is_valid()) {
        return Ok(());
    }
    let Some(summary) = content.map(|it| &it.summary).filter(|_| pass.ledger.has_outputs) else {
        return Ok(());
    };
    if summary.resources.is_none() && wanted.is_some() {
        return invalid("The state is encrypted, so its outputs cannot be read for the connection Secret.");
    }
    pass.outputs = Some(summary.outputs.clone());
    if pass.seen.connection.as_ref().is_some_and(|found| !found.is_ours) {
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

    let data: Data =
        summary.outputs.iter().map(|(name, it)| (secret_key(name), it.text.clone().into_bytes())).collect();
    let size: usize = data.values().map(Vec::len).sum();
    if size > MAX_SECRET {
        return invalid(format!(
            "The outputs have {size} bytes, and a Secret holds {MAX_SECRET}. Make them smaller."
        ));
    }
    let renamed = summary.outputs.keys().filter(|name| secret_key(name) != **name);
    let renamed: Vec<_> = renamed.map(|name| format!("{name} as {}", secret_key(name))).collect();
    if !renamed.is_empty() {
        pass.notes.push(format!("The connection Secret has output {}.", text::list(&renamed, 5)));
    }
    pass.ledger.published = Some(Published { secret: secret.clone(), digest: digest(pass, &data) });
    if pass.seen.connection.as_ref().is_none_or(|found| found.data != data) {
        pass.last.push(Effect::Publish { secret, data });
    }
    Ok(())
}

/// During a run the state's outputs are a mix of old and new. They are published only if the
/// Secret has been deleted or edited, and so has nothing better.
pub fn repair(pass: &mut Pass, configuration: &Configuration) {
    let (Some(published), Some(known)) = (&pass.ledger.published, &pass.ledger.state) else { return };
    let is_intact =
        pass.seen.connection.as_ref().is_some_and(|found| digest(pass, &found.data) == published.digest);
    if is_intact || configuration.spec.connection_secret().as_ref() != Some(&published.secret) {
        return;
    }
    let content = pass.seen.state.as_ref().and_then(|site| site.content());
    let content = content.filter(|content| content.summary.version.continues(&known.version));
    if let Err(problem) = publish(pass, configuration, content) {
        pass.notes.push(problem.message);
    }
}

fn digest(pass: &Pass, data: &Data) -> String {
    let text: BTreeMap<_, _> =
        data.iter().map(|(key, value)| (key, String::from_utf8_lossy(value))).collect();
    pass.ledger.key.digest(&text)
}
