//! Making a plan, showing it, and finding its id.

use std::collections::BTreeSet;

use k8s_openapi::ByteString;

use super::changes::Changes;
use super::engine::{Engine, HAS_CHANGES};
use super::error::Halt;
use super::external;
use super::mask::Mask;
use super::workspace::Workspace;
use crate::api::{Approval, Operation, Reason};
use crate::model::gzip::gzip;
use crate::model::inputs::{ApprovalRule, Inputs};
use crate::model::record::Record;
use crate::model::tfstate::MAX_UNPACKED;

const MAX_READABLE: u64 = 16 * 1024 * 1024;

/// Returns whether there is anything to apply.
pub async fn make(
    engine: &Engine<'_>,
    workspace: &Workspace,
    inputs: &Inputs,
    reason: Reason,
) -> Result<bool, Halt> {
    let out = format!("-out={}", workspace.plan_file());
    let replace: Vec<_> =
        inputs.options.replace.iter().map(|address| format!("-replace={address}")).collect();
    let mut args = vec!["-json", "-detailed-exitcode", &out];
    args.extend(replace.iter().map(String::as_str));
    match inputs.operation {
        Operation::Apply => args.push(external::LOCK_TIMEOUT),
        Operation::Destroy => args.extend(["-destroy", external::LOCK_TIMEOUT]),
        // A check keeps nobody out, and can be killed at any time.
        Operation::Check => args.push("-lock=false"),
    }
    let (mut exposing, mut has_met_a_lock) = (BTreeSet::new(), false);
    let status = loop {
        let failure = match engine.step(reason, "plan", &args).await {
            Ok(status) => break status,
            Err(failure) => failure,
        };
        // A module cannot know that we made a variable sensitive, so its outputs follow suit.
        let before = exposing.len();
        exposing.extend(
            engine.transcript.borrow().errors().filter_map(|it| it.exposing_output(&workspace.files)),
        );
        match &inputs.external {
            _ if exposing.len() > before && !inputs.work.recipe.sensitive.is_empty() => {
                workspace.make_sensitive("output", exposing.iter())?;
            }
            Some(state) if !std::mem::replace(&mut has_met_a_lock, true) => {
                external::deal_with_lock(engine, state, failure).await?;
            }
            _ => return Err(failure),
        }
    };
    if status.code() != Some(HAS_CHANGES) {
        return Ok(false);
    }
    let names_a_change = !engine.transcript.borrow().plan.addresses.is_empty();
    Ok(names_a_change || !changes(engine, workspace, reason).await?.is_empty())
}

/// The plan as the engine shows it, gzipped, and cut short if it would not fit the record.
pub async fn readable(
    engine: &Engine<'_>,
    workspace: &Workspace,
    mask: &Mask,
    reason: Reason,
) -> Result<ByteString, Halt> {
    let shown = engine.output(reason, "show", &["-no-color", &workspace.plan_file()], MAX_READABLE).await?;
    let mut text = mask.apply(&String::from_utf8_lossy(&shown), &engine.transcript.borrow().names);
    loop {
        let packed = gzip(text.as_bytes())?;
        if packed.len() <= Record::MAX_PART {
            return Ok(ByteString(packed));
        }
        text.truncate(text.floor_char_boundary(text.len() * 3 / 4));
        text += "\n\n(The plan is too long, and is cut here.)\n";
    }
}

/// The plan's id, if the gate's policy asks for an approval of it.
pub async fn id(
    engine: &Engine<'_>,
    workspace: &Workspace,
    gate: &ApprovalRule,
    reason: Reason,
) -> Result<Option<String>, Halt> {
    if gate.policy == Approval::Never {
        return Ok(None);
    }
    Ok(changes(engine, workspace, reason).await?.id(gate))
}

async fn changes(engine: &Engine<'_>, workspace: &Workspace, reason: Reason) -> Result<Changes, Halt> {
    let json = engine.output(reason, "show", &["-json", &workspace.plan_file()], MAX_UNPACKED).await?;
    Changes::read(&json).map_err(|_| Halt::failed(reason, "The plan cannot be read."))
}
