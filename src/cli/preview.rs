//! `plan --fresh`, `diff` and `state show`. Each creates a Preview, waits for the run, and deletes the Preview.

use std::path::Path;
use std::time::Duration;

use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use super::session::Session;
use super::{lint, logs, plan, terminal};
use crate::api::names::{self, ObjectName};
use crate::api::{Configuration, Preview, PreviewStatus};
use crate::model::run::history::{Part, PastRun};
use crate::store::meta::Meta;
use crate::store::{objects, previews};
use crate::view::error::{Error, Result, fail};
use crate::view::report::ReportSecret;

pub async fn plan(session: &Session, name: &str, timeout: Option<Duration>) -> Result {
    let configuration = session.configuration(name).await?;
    let (run, text) = run_preview(session, &configuration, json!({}), timeout).await?;
    session.print(&plan::data(run.number, run.plan.as_ref(), &text), || plan::print(&text))
}

pub async fn diff(session: &Session, file: &Path, timeout: Option<Duration>) -> Result {
    let manifests = lint::manifests(file, "Configuration")?;
    let mut items = Vec::new();
    for manifest in &manifests {
        let metadata = &manifest["metadata"];
        let name =
            session.name_in(metadata["namespace"].as_str(), metadata["name"].as_str().unwrap_or_default())?;
        let configuration = session.configuration_named(&name).await?;
        let spec = Some(&manifest["spec"]).filter(|spec| !spec.is_null()).cloned().unwrap_or(json!({}));
        let (run, text) =
            run_preview(session, &configuration, json!({"configurationSpec": spec}), timeout).await?;
        if session.output.is_none() {
            terminal::note(&format!("With {}, Configuration {name} would do this:", file.display()));
            plan::print(&text)?;
        }
        let mut item = plan::data(run.number, run.plan.as_ref(), &text);
        (item["namespace"], item["name"], item["hasChanges"]) =
            (name.namespace.into(), name.name.into(), run.has_changes.into());
        items.push(item);
    }
    session.print(&json!({"items": items}), || Ok(()))
}

pub async fn show(session: &Session, name: &str, address: &str, timeout: Option<Duration>) -> Result {
    let configuration = session.configuration(name).await?;
    let (run, text) = run_preview(session, &configuration, json!({"showAddress": address}), timeout).await?;
    session.print(&json!({"run": run.number, "address": address, "text": text}), || {
        terminal::say(text.trim_end())
    })
}

/// Returns the run and the text of its result.
async fn run_preview(
    session: &Session,
    configuration: &Configuration,
    mut spec: Value,
    timeout: Option<Duration>,
) -> Result<(PastRun, String)> {
    // No run is started whose result the user could not read.
    ReportSecret::of(session, configuration).await?;
    spec["configuration"] = configuration.name_any().into();
    let metadata = json!({"generateName": format!("{}-", names::fit(&configuration.name_any(), 50))});
    let manifest = json!({"apiVersion": Preview::api_version(&()), "kind": "Preview", "metadata": metadata, "spec": spec});
    let name =
        session.create::<Preview>(&configuration.namespace().unwrap_or_default(), &manifest, false).await?;

    // Removing a Preview also ends its run.
    let finished = tokio::select! {
        finished = finished(session, &name) => finished,
        () = tokio::time::sleep(timeout.unwrap_or(Duration::MAX)) => fail("the time is up"),
        _ = tokio::signal::ctrl_c() => fail("interrupted"),
    };
    objects::remove::<Meta<Preview>>(&session.client, &name).await?;
    let status = finished?;
    let Some(ready) = status.conditions.first() else { return fail("the Preview has no result") };
    match status.run {
        Some(number) if ready.status == "True" => {
            let report = ReportSecret::of(session, configuration).await?;
            Ok((report.run(number)?, report.text(number, Part::Plan, &[])?))
        }
        Some(number) => {
            let command = ObjectName::of(&configuration.metadata).command(&format!("logs --run {number}"));
            fail(format!("{}: {} See {command}", ready.reason, ready.message))
        }
        None => fail(format!("{}: {}", ready.reason, ready.message)),
    }
}

async fn finished(session: &Session, name: &ObjectName) -> Result<PreviewStatus> {
    let mut shown = String::new();
    loop {
        tokio::time::sleep(logs::POLL).await;
        let preview = match previews::get(&session.client, name).await {
            Err(error) if error.is_transient() => continue,
            found => found?.ok_or_else(|| Error::Failed(format!("someone has deleted Preview {name}")))?,
        };
        match (preview.current_status(), preview.readiness()) {
            (Some(status), _) if status.finished_at.is_some() => return Ok(status.clone()),
            (_, Some(ready)) if ready.message != shown => {
                terminal::note(&ready.message);
                shown.clone_from(&ready.message);
            }
            _ => {}
        }
    }
}
