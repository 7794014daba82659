//! `status`.

use kube::ResourceExt;
use serde_json::{Value, json};

use super::args::Selection;
use super::error::Result;
use super::session::Session;
use super::terminal::{self, BAD, BOLD, GOOD, NOTABLE, PLAIN, Span};
use crate::api::names::ObjectName;
use crate::api::{Configuration, Kind, Reason, RunStatus};
use crate::text;

pub async fn table(session: &Session, selection: &Selection) -> Result {
    let all = session.select(selection).await?;
    session.print(&json!({"items": all.iter().map(summary).collect::<Vec<_>>()}), || {
        if all.is_empty() {
            terminal::note("No Configurations found.");
            return Ok(());
        }
        let skipped = usize::from(!selection.all_namespaces);
        let row = |it: &Configuration| {
            let last_run = it.runs().first().map(|run| terminal::age(run.started_at.0) + " ago");
            let message = message(it).filter(|_| it.reason() != Some(Reason::Applied));
            let cells = [
                it.namespace().unwrap_or_default().into(),
                it.name_any().into(),
                health(it),
                drift(it),
                last_run.unwrap_or("-".into()).into(),
                text::line(message.unwrap_or_default(), 80).into(),
            ];
            cells.into_iter().skip(skipped).collect()
        };
        terminal::table(
            &["NAMESPACE", "NAME", "STATUS", "DRIFT", "LAST RUN", "MESSAGE"][skipped..],
            all.iter().map(row).collect(),
        )
    })
}

pub async fn one(session: &Session, name: &str) -> Result {
    let it = &session.configuration(name).await?;
    let status = it.status.clone().unwrap_or_default();
    session.print(&summary(it), || {
        let drifted = it
            .condition("Drifted")
            .map(|it| Span(if it.status == "True" { NOTABLE } else { PLAIN }, it.message.clone()));
        let state = status.backend.map(|it| match it.namespace.zip(it.secret_name) {
            Some((namespace, name)) => format!("Secret {namespace}/{name}"),
            None => format!("the {} backend", it.type_),
        });
        let fields = [
            ("Name", Some(Span(BOLD, ObjectName::of(&it.metadata).to_string()))),
            ("Status", Some(health(it))),
            ("Why", message(it).map(Span::from)),
            ("Next", next_step(it).map(|step| Span(BOLD, step))),
            ("Drift", drifted),
            ("Plan", status.plan.map(|plan| format!("{plan}{}", plan.origin()).into())),
            ("Commit", status.revision.map(|commit| format!("{commit} was last applied").into())),
            ("State", state.map(Span::from)),
            ("Outputs", it.spec.connection_secret().map(|secret| format!("Secret {secret}").into())),
        ];
        for (label, value) in fields {
            value.map_or(Ok(()), |value| {
                terminal::line([format!("{:9}", format!("{label}:")).into(), value])
            })?;
        }
        if it.runs().is_empty() {
            return Ok(());
        }
        terminal::say("")?;
        terminal::table(
            &["RUN", "OPERATION", "RESULT", "STARTED", "TOOK"],
            it.runs().iter().map(run_row).collect(),
        )
    })
}

/// It leaves out the spec, which may hold secrets.
fn summary(it: &Configuration) -> Value {
    json!({
        "namespace": it.namespace(), "name": it.name_any(), "ready": it.reason() == Some(Reason::Applied),
        "reason": health(it).1, "message": message(it), "next": next_step(it), "status": it.status,
        "connectionSecret": it.spec.connection_secret(),
    })
}

pub fn message(it: &Configuration) -> Option<&str> {
    it.readiness().map(|ready| ready.message.as_str())
}

/// `Pending` until the controller has seen the current spec.
pub fn health(it: &Configuration) -> Span {
    let style = match it.reason().map(Reason::kind) {
        Some(Kind::Ready) => GOOD,
        Some(Kind::Failed | Kind::Blocked) => BAD,
        Some(Kind::Working | Kind::Waiting) | None => NOTABLE,
    };
    Span(style, it.readiness().map_or("Pending".into(), |ready| ready.reason.clone()))
}

fn drift(it: &Configuration) -> Span {
    match it.condition("Drifted") {
        None => "-".into(),
        Some(found) => Span(if found.status == "False" { PLAIN } else { NOTABLE }, found.reason.clone()),
    }
}

fn run_row(run: &RunStatus) -> Vec<Span> {
    let result = match run.result.as_deref() {
        None => Span(NOTABLE, "under way".into()),
        Some(result @ "Succeeded") => Span(GOOD, result.into()),
        Some(result @ ("AwaitingApproval" | "Withdrawn")) => result.into(),
        Some(result) => Span(BAD, result.into()),
    };
    let took = run.finished_at.as_ref().map(|end| terminal::span_of(run.started_at.0, end.0));
    let started = terminal::age(run.started_at.0) + " ago";
    vec![
        run.number.to_string().into(),
        run.operation.to_string().into(),
        result,
        started.into(),
        took.unwrap_or_default().into(),
    ]
}

pub fn command(it: &Configuration, verb: &str) -> String {
    format!("kubectl tf {verb} {} -n {}", it.name_any(), it.namespace().unwrap_or_default())
}

fn next_step(it: &Configuration) -> Option<String> {
    use Reason::*;
    let step = |what: &str, verb: &str| Some(format!("{what}: {}", command(it, verb)));
    let Some(reason) = it.reason() else {
        return Some("If this lasts, check the controller: kubectl tf doctor".into());
    };
    match reason {
        Applied if it.condition("Drifted").is_some_and(|it| it.status == "True") => {
            step(&format!("See what differs with `{}`, and apply it", command(it, "plan")), "run")
        }
        Applied if it.condition("Drifted").is_some_and(|it| it.reason == "CheckFailed") => {
            step("See why the check failed", "logs --check")
        }
        Applied => None,
        Queued | StateNotSaved | SecretConflict | InvalidSpec | DeletionProtected | ReferenceNotFound
        | JobRejected | PodNotStarting => Some(
            if reason == Queued {
                "Nothing; it goes on by itself."
            } else {
                "Mend what is named above; it then goes on by itself."
            }
            .into(),
        ),
        Destroyed | Released => Some("See whose finalizers keep it, in its metadata.".into()),
        Applying | Destroying => step("Follow the run", "logs -f"),
        ProviderNotReady => Some("Create or mend the Provider: kubectl get providers -A -o wide".into()),
        DependencyNotReady if it.is_deleted() => {
            Some(format!("See what depends on it: kubectl tf tree -n {}", it.namespace().unwrap_or_default()))
        }
        DependencyNotReady | DependencyCycle => step("See its dependencies", "tree"),
        AwaitingApproval => step("Review the plan and approve it", "approve"),
        StateLocked => step("If the holder has died, release the lock", "state unlock"),
        Suspended => step("Let it run", "resume"),
        SourceFailed | InitFailed | PlanFailed | ApplyFailed | DestroyFailed | Interrupted | TimedOut => {
            step("Read the engine's output", "logs")
        }
        StateMissing | StateConflict => step("Look for a copy to restore", "state history"),
    }
}
