//! `outputs`.

use super::session::Session;
use super::terminal::{self, NOTABLE, Span};
use crate::api::{OutputStatus, Reason};
use crate::model::state::output_listing::OutputListing;
use crate::text;
use crate::view::error::{Result, fail};
use crate::view::outputs::ConnectionSecret;

pub async fn show(session: &Session, name: &str, key: Option<&str>, show_sensitive: bool) -> Result {
    let configuration = session.configuration(name).await?;
    let OutputListing { mut outputs, left_out } = crate::view::outputs::all(session, &configuration).await?;
    if let Some(count) = left_out {
        terminal::note(&format!("warning: {count} more outputs are only in the connection Secret"));
    }
    if let Some(key) = key {
        let names: Vec<_> = outputs.keys().cloned().collect();
        outputs.retain(|name, _| name == key);
        match outputs.get(key) {
            None if left_out.is_some() => {
                let secret = ConnectionSecret::of(session, &configuration).await?;
                let value = if show_sensitive { secret.value(key) } else { None };
                let unknown = "it is not among the outputs that are listed; pass --show-sensitive to look in the Secret";
                return value.map_or_else(|| fail(unknown), |value| terminal::raw(value.as_bytes()));
            }
            None => return fail(format!("there is no output {key:?} among [{}]", text::list(&names, 20))),
            Some(output) if output.sensitive.is_some() && !show_sensitive => {
                return fail("it is sensitive; pass --show-sensitive");
            }
            Some(_) => {}
        }
    }
    if configuration.reason() != Some(Reason::Applied) {
        terminal::note(&format!(
            "It is {}, so these may be out of date.",
            crate::cli::status::health(&configuration).1
        ));
    }

    let is_wanted = |output: &OutputStatus| {
        (output.sensitive.is_some() && show_sensitive) || (output.omitted.is_some() && key.is_some())
    };
    if outputs.values().any(is_wanted) {
        let secret = ConnectionSecret::of(session, &configuration).await?;
        for (name, output) in outputs.iter_mut().filter(|(_, output)| is_wanted(output)) {
            output.value = secret.value(name);
        }
    }
    session.print(&outputs, || match key.and_then(|key| outputs.get(key)) {
        Some(OutputStatus { value: Some(value), .. }) => terminal::raw(value.as_bytes()),
        Some(_) => fail("the connection Secret does not have it; see spec.writeConnectionSecretToRef.keys"),
        None => {
            let value = |output: &OutputStatus| match (&output.value, output.sensitive) {
                (Some(value), _) => value.replace('\n', "\\n").into(),
                (None, Some(_)) => Span(NOTABLE, "(sensitive)".into()),
                (None, None) => Span(NOTABLE, "(large; ask for it by name)".into()),
            };
            terminal::table(
                &["NAME", "VALUE"],
                outputs.iter().map(|(name, output)| vec![name.into(), value(output)]).collect(),
            )
        }
    })
}
