//! Making a plan, showing it, and deciding whether it may be applied.

use std::collections::BTreeSet;

use k8s_openapi::ByteString;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::engine::{Engine, HAS_CHANGES};
use super::mask::Mask;
use super::workspace::Workspace;
use super::{Halt, external};
use crate::api::{Approval, Operation, Reason};
use crate::storage::document::gzip;
use crate::storage::inputs::{Gate, Inputs};
use crate::storage::record::Record;
use crate::storage::tfstate::MAX_UNPACKED;

const MAX_READABLE: u64 = 16 * 1024 * 1024;

/// Returns whether there is anything to apply.
pub async fn make(
    engine: &Engine<'_>,
    workspace: &Workspace,
    inputs: &Inputs,
    reason: Reason,
) -> Result<bool, Halt> {
    let variables = format!("-var-file={}", workspace.variables_file().display());
    let out = format!("-out={}", workspace.plan_file());
    let replace: Vec<_> =
        inputs.options.replace.iter().map(|address| format!("-replace={address}")).collect();
    let mut args = vec!["plan", "-json", "-detailed-exitcode", &variables, &out];
    match inputs.operation {
        Operation::Apply => args.extend(replace.iter().map(String::as_str).chain([external::LOCK_TIMEOUT])),
        Operation::Destroy => args.extend(["-destroy", external::LOCK_TIMEOUT]),
        // A check keeps nobody out, and can be killed at any time.
        Operation::Check => args.push("-lock=false"),
    }
    let (mut exposing, mut has_met_a_lock) = (BTreeSet::new(), false);
    loop {
        let failure = match engine.step(reason, &args).await {
            Ok(status) => return Ok(status.code() == Some(HAS_CHANGES)),
            Err(failure) => failure,
        };
        // A module cannot know that we made a variable sensitive, so its outputs follow suit.
        let before = exposing.len();
        exposing.extend(engine.transcript.borrow().exposing_outputs());
        match &inputs.external {
            _ if exposing.len() > before && !inputs.work.recipe.sensitive.is_empty() => {
                workspace.make_sensitive("output", exposing.iter())?;
            }
            Some(state) if !std::mem::replace(&mut has_met_a_lock, true) => {
                external::deal_with_lock(engine, state, failure).await?;
            }
            _ => return Err(failure),
        }
    }
}

/// The plan as the engine shows it, gzipped, and cut short if it would not fit the record.
pub async fn readable(
    engine: &Engine<'_>,
    workspace: &Workspace,
    mask: &Mask,
    reason: Reason,
) -> Result<ByteString, Halt> {
    let shown = engine.output(reason, &["show", "-no-color", &workspace.plan_file()], MAX_READABLE).await?;
    let mut text = mask.apply(&String::from_utf8_lossy(&shown));
    loop {
        let packed = gzip(text.as_bytes())?;
        if packed.len() <= Record::MAX_PART {
            return Ok(ByteString(packed));
        }
        text.truncate(text.floor_char_boundary(text.len() * 3 / 4));
        text += "\n\n(The plan is too long, and is cut here.)\n";
    }
}

/// The plan's id, if the plan needs an approval that it does not have.
pub async fn awaited(
    engine: &Engine<'_>,
    workspace: &Workspace,
    gate: &Gate,
    reason: Reason,
) -> Result<Option<String>, Halt> {
    if gate.policy == Approval::Never {
        return Ok(None);
    }
    let json = engine.output(reason, &["show", "-json", &workspace.plan_file()], MAX_UNPACKED).await?;
    let changes: Changes =
        serde_json::from_slice(&json).map_err(|_| Halt::failed(reason, "The plan cannot be read."))?;
    Ok(changes.awaited(gate))
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Changes {
    resource_changes: Vec<Value>,
    output_changes: serde_json::Map<String, Value>,
}

impl Changes {
    fn awaited(mut self, gate: &Gate) -> Option<String> {
        // What stays as it is may still differ from one refresh to the next.
        let does =
            |change: &Value, action| change["actions"].as_array().is_some_and(|it| it.contains(&action));
        self.output_changes.retain(|_, change| !does(change, "no-op".into()));
        self.resource_changes.retain(|it| {
            !does(&it["change"], "no-op".into())
                || !it["previous_address"].is_null()
                || !it["change"]["importing"].is_null()
        });
        let destroys = |it: &Value| it["mode"] != "data" && does(&it["change"], "delete".into());
        let is_needed = gate.policy == Approval::Always || self.resource_changes.iter().any(destroys);
        let id = format!("{:.12}", gate.key.digest(&self));
        Some(id).filter(|id| is_needed && gate.approved.as_ref() != Some(id))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn id(policy: Approval, changes: Value) -> Option<String> {
        let changes: Changes = serde_json::from_value(json!({"resource_changes": changes})).unwrap();
        changes.awaited(&Gate { policy, key: Default::default(), approved: None })
    }

    fn change(actions: &[&str], after: u8) -> Value {
        json!({"mode": "managed", "change": {"actions": actions, "after": after}})
    }

    #[test]
    fn only_a_deletion_or_a_replacement_is_destructive() {
        for (actions, expected) in [
            (&["create"][..], false),
            (&["update"], false),
            (&["forget"], false),
            (&["delete"], true),
            (&["create", "delete"], true),
        ] {
            assert_eq!(
                id(Approval::Destructive, json!([change(actions, 0)])).is_some(),
                expected,
                "{actions:?}"
            );
        }
    }

    #[test]
    fn an_id_depends_on_what_changes_and_on_nothing_else() {
        let id = |changed, unchanged| {
            id(Approval::Always, json!([change(&["update"], changed), change(&["no-op"], unchanged)]))
        };
        assert_eq!(id(1, 1), id(1, 2));
        assert_ne!(id(1, 1), id(2, 1));
    }
}
