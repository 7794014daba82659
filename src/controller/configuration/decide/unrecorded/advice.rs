//! Advice on each resource that the state lacks. The advice includes no command that is known to fail.

use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::decide::record;
use crate::model::ledger::Unrecorded;
use crate::model::run::creation::{Creation, Obstacle};
use crate::model::run::report::UNRECORDED;
use crate::text;

/// How many resources get individual advice in one message.
const MAX_ADVISED: usize = 5;
/// The status truncates a much longer message, perhaps in the middle of a command.
const MAX_BYTES: usize = 2800;

pub fn message(facts: &Facts, Unrecorded { run, failure, resources, is_cut, .. }: &Unrecorded) -> String {
    let why = failure.as_deref().map(|failure| format!(" {}", text::sentence(failure))).unwrap_or_default();
    let more = if *is_cut { " There may be more than can be listed." } else { "" };
    let mut message = format!(
        "Run {run} was cut short.{why}{}{more} Nothing is created again until you have looked.",
        record::describe_unrecorded(resources)
    );
    let end = format!(
        " If any is not imported, go on with `{}`. The key {UNRECORDED}{run} of Secret {} has every id that is known.",
        facts.observed.name.command("run"),
        facts.report_secret(),
    );
    for (index, resource) in resources.iter().enumerate() {
        let advice = advice(facts, resource);
        if index == MAX_ADVISED || message.len() + advice.len() + end.len() > MAX_BYTES {
            message += " Import or delete the others too.";
            break;
        }
        message += &format!(" {advice}");
    }
    message + &end
}

fn advice(facts: &Facts, resource: &Creation) -> String {
    let address = &resource.address;
    let import = |id: Option<&str>| {
        let id = id.map_or("ID".into(), text::shell_word);
        format!("`{} {} {id}`", facts.observed.name.command("import"), text::shell_word(address))
    };
    let by_its_id = import(if resource.is_id_public { resource.import_id() } else { None });
    let by_another = import(None);
    // Nothing can be imported at an address that the state lists.
    let is_taken = resource.import_id().is_none() && !resource.has_no_predecessor;
    match resource.obstacle.or(is_taken.then_some(Obstacle::HasPredecessor)) {
        None => format!("If {address} exists, delete it, or import it with {by_its_id}."),
        Some(Obstacle::Failed) => {
            format!(
                "The import of {address} has failed, as its run's log shows: delete it, or try again with {by_its_id}."
            )
        }
        Some(Obstacle::NeedsOtherId) => format!(
            "{address} is imported by another id than its own: delete it, or give {by_another} the id that its \
             provider's documentation describes."
        ),
        Some(Obstacle::NotFound) => format!(
            "The provider finds nothing by the id of {address}: if it exists, delete it, or give {by_another} the id \
             that its provider's documentation describes."
        ),
        Some(Obstacle::Unsupported) => format!("The provider cannot import {address}: delete it."),
        Some(Obstacle::LosesSecret) => {
            format!("An import of {address} leaves a secret of it null: delete it.")
        }
        Some(Obstacle::WouldBeReplaced) => {
            format!("After an import of {address}, the next plan would replace it: delete it.")
        }
        Some(Obstacle::HasPredecessor) => {
            format!("The state lists what {address} was to replace: if there is a new one, delete that.")
        }
    }
}
