//! Making a plan, and showing it to people and to programs.

use std::collections::BTreeSet;

use k8s_openapi::ByteString;

use crate::api::{Operation, Reason};
use crate::model::gzip::gzip;
use crate::model::plan::PlanJson;
use crate::model::run::inputs::Inputs;
use crate::model::run::record::Record;
use crate::model::run::report;
use crate::model::state::tfstate::MAX_UNPACKED;
use crate::runner::engine::{Engine, HAS_CHANGES};
use crate::runner::error::Abort;
use crate::runner::state::external;
use crate::runner::workspace::Workspace;

const MAX_READABLE: u64 = 16 * 1024 * 1024;

/// Returns whether the engine sees anything to apply.
pub async fn make(
    engine: &Engine<'_>,
    workspace: &Workspace,
    inputs: &Inputs,
    reason: Reason,
) -> Result<bool, Abort> {
    let out = format!("-out={}", workspace.plan_file());
    let flags = |flag: &str, addresses: &[String]| {
        addresses.iter().map(|address| format!("-{flag}={address}")).collect::<Vec<_>>()
    };
    let addresses =
        [flags("replace", &inputs.options.replace), flags("target", &inputs.options.target)].concat();
    let mut args = vec!["-json", "-detailed-exitcode", &out];
    args.extend(addresses.iter().map(String::as_str));
    args.extend(inputs.plans_destroy().then_some("-destroy"));
    args.extend((inputs.operation == Operation::Refresh).then_some("-refresh-only"));
    // A check or a preview takes no state lock, and can be killed at any time.
    args.push(if inputs.operation.writes_state() { external::LOCK_TIMEOUT } else { "-lock=false" });

    let mut exposing = BTreeSet::new();
    let mut has_handled_lock = false;
    let status = loop {
        let failure = match engine.step(reason, "plan", &args).await {
            Ok(status) => break status,
            Err(failure) => failure,
        };
        // A module cannot know that we made a variable sensitive, so outputs that expose it are marked too.
        let before = exposing.len();
        exposing.extend(
            engine.transcript.borrow().errors().filter_map(|error| error.exposing_output(&workspace.files)),
        );
        match &inputs.state.external {
            _ if exposing.len() > before && !inputs.work.recipe.sensitive.is_empty() => {
                workspace.make_sensitive("output", exposing.iter())?;
            }
            Some(state) if !std::mem::replace(&mut has_handled_lock, true) => {
                external::handle_lock_error(engine, state, failure).await?;
            }
            _ => return Err(failure),
        }
    };
    Ok(status.code() == Some(HAS_CHANGES))
}

/// The plan as the engine shows it to people.
pub async fn readable(engine: &Engine<'_>, workspace: &Workspace, reason: Reason) -> Result<String, Abort> {
    let shown = engine.output(reason, "show", &["-no-color", &workspace.plan_file()], MAX_READABLE).await?;
    Ok(String::from_utf8_lossy(&shown).into_owned())
}

/// The resources that the state lists and the engine has not found.
pub async fn missing_resources(
    engine: &Engine<'_>,
    workspace: &Workspace,
    operation: Operation,
    reason: Reason,
) -> Result<Vec<String>, Abort> {
    let mut file = workspace.plan_file();
    // A destroy plan silently omits missing resources.
    if operation == Operation::Destroy {
        file += "-refresh";
        engine.output(reason, "plan", &["-refresh-only", "-lock=false", &format!("-out={file}")], 0).await?;
    }
    let json = engine.output(reason, "show", &["-json", &file], MAX_UNPACKED).await?;
    Ok(PlanJson::parse(&json).map_err(|_| unreadable(reason))?.missing_resources())
}

/// The note shown below a plan that is made in another account.
pub fn describe_orphans(addresses: &[String]) -> String {
    if addresses.is_empty() {
        return String::new();
    }
    let lines: String = addresses.iter().map(|address| format!("  {address}\n")).collect();
    format!(
        "\nThese were made in another account or region. They would stay there, and nothing would manage them:\n\n{lines}"
    )
}

/// Gzips both texts. If they would not fit in the record, the longer text is truncated.
pub fn pack(mut plan: String, mut beside: String) -> Result<ByteString, Abort> {
    loop {
        let packed = gzip([&*plan, &beside].concat().as_bytes())?;
        if packed.len() <= Record::MAX_PART {
            return Ok(ByteString(packed));
        }
        let longer = if plan.len() >= beside.len() { &mut plan } else { &mut beside };
        longer.truncate(longer.floor_char_boundary(longer.len() * 3 / 4));
        *longer += report::CUT;
    }
}

pub async fn json(engine: &Engine<'_>, workspace: &Workspace, reason: Reason) -> Result<Vec<u8>, Abort> {
    engine.output(reason, "show", &["-json", &workspace.plan_file()], MAX_UNPACKED).await
}

/// The decoder's own message could quote the plan.
pub fn unreadable(reason: Reason) -> Abort {
    Abort::failed(reason, "The plan cannot be read.")
}
