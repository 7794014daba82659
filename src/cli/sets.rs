//! `status` for a ConfigurationSet, and `promote`.

use kube::ResourceExt;
use serde_json::json;

use super::session::Session;
use super::terminal::{self, BOLD, NOTABLE, Span};
use super::{fleet, status};
use crate::api::names::{ObjectName, SET, STAGE};
use crate::api::{Configuration, ConfigurationSet, Reason, SetReason, StageStatus};
use crate::text;
use crate::view::error::{Error, Result, fail};
use crate::view::sets;
use crate::view::status::attention;

/// So that the stages stay on the screen.
const MAX_MEMBERS_SHOWN: usize = 30;

/// Shows the Configuration of this name, or else the set.
pub async fn show_either(session: &Session, name: &str) -> Result {
    match status::one(session, name).await {
        Err(missing @ Error::NotFound(_)) => show(session, name).await.map_err(|error| match error {
            Error::NotFound(_) | Error::Forbidden(_) => missing,
            other => other,
        }),
        shown => shown,
    }
}

pub async fn show(session: &Session, name: &str) -> Result {
    let set = &sets::get(session, &session.name(name)).await?;
    let mut members = sets::members(session, set, None).await?;
    let position = |member: &Configuration| {
        set.stages().iter().position(|stage| Some(&stage.name) == member.labels().get(STAGE))
    };
    members.sort_by_key(position);
    let mut data = sets::summary(set);
    data["members"] = json!(Vec::from_iter(members.iter().map(status::summary)));
    session.print(&data, || {
        let name = ObjectName::of(&set.metadata);
        let status = set.status.clone().unwrap_or_default();
        let next = next_step(set).map(|step| Span(BOLD, step));
        let fields = [
            ("Set", Some(Span(BOLD, name.to_string()))),
            ("Status", Some(status::set_health(set))),
            ("Why", set.readiness().map(|ready| ready.message.as_str().into())),
            ("Next", next),
            ("Commit", status.commit.map(|commit| format!("{commit} is the newest").into())),
        ];
        let notes = status.notes.into_iter().map(|note| ("Note", Some(Span(NOTABLE, note))));
        status::print_fields(fields.into_iter().chain(notes))?;
        if !set.stages().is_empty() {
            terminal::say("")?;
            terminal::table(
                &["STAGE", "COMMIT", "APPLIED", "NEXT", "STATUS", "MESSAGE"],
                set.stages().iter().map(stage_row).collect(),
            )?;
        }
        show_members(&name, &members)
    })
}

/// Of a large set, only those that are not applied.
fn show_members(set: &ObjectName, members: &[Configuration]) -> Result {
    let is_notable = |member: &&Configuration| {
        members.len() <= MAX_MEMBERS_SHOWN
            || member.reason() != Some(Reason::Applied)
            || attention(member).is_some()
    };
    let shown = Vec::from_iter(members.iter().filter(is_notable).take(MAX_MEMBERS_SHOWN));
    if !shown.is_empty() {
        terminal::say("")?;
        let row = |member: &&Configuration| {
            let stage = member.labels().get(STAGE).cloned().unwrap_or_default();
            [stage.into()].into_iter().chain(fleet::row(member).into_iter().skip(1)).collect()
        };
        terminal::table(&[&["STAGE"], &fleet::HEADER[1..]].concat(), shown.iter().map(row).collect())?;
    }
    if shown.len() < members.len() {
        let all = format!("kubectl tf status -n {} -l {SET}={}", set.namespace, set.name);
        terminal::note(&format!("For all {} members: {all}", members.len()));
    }
    Ok(())
}

fn next_step(set: &ConfigurationSet) -> Option<String> {
    let ObjectName { namespace, name } = ObjectName::of(&set.metadata);
    let stage = set.stages().iter().find(|stage| stage.reason.to_string() == sets::reason(set))?;
    let options = format!("-n {namespace} --stage {}", stage.name);
    match stage.reason {
        SetReason::AwaitingApproval => {
            Some(format!("Review its plans and approve them: kubectl tf approve --set {name} {options}"))
        }
        SetReason::AwaitingPromotion => {
            Some(format!("Let the commit in: kubectl tf promote {name} {options}"))
        }
        _ => None,
    }
}

fn short(commit: &Option<String>) -> Span {
    commit.as_ref().map_or("-".into(), |commit| format!("{commit:.12}").into())
}

fn stage_row(stage: &StageStatus) -> Vec<Span> {
    let message = if stage.reason == SetReason::Applied { "" } else { &stage.message };
    vec![
        stage.name.as_str().into(),
        short(&stage.commit),
        format!("{}/{}", stage.applied, stage.members).into(),
        short(&stage.next_commit),
        status::set_reason(stage.reason),
        text::line(message, 100).into(),
    ]
}

pub async fn promote(session: &Session, name: &str, stage: Option<&str>, expected: Option<&str>) -> Result {
    let set = sets::get(session, &session.name(name)).await?;
    let (stage, commit) = sets::promotable(&set, stage)?;
    if let Some(expected) = expected.filter(|expected| expected.len() < 7 || !commit.starts_with(expected)) {
        return fail(format!("the commit that waits is {commit}, not {expected}"));
    }
    let now = stage.commit.as_ref().map(|commit| format!(", which is at {commit:.12}")).unwrap_or_default();
    session.confirm(&format!("Promote commit {commit} to stage {}{now}?", stage.name))?;
    sets::promote(session, &set, &stage.name, commit).await?;
    terminal::say(format!("Promoted commit {commit} to stage {}.", stage.name))
}
