//! Naming whoever has caused a run.

use super::facts::Facts;
use crate::api::names::AUTHOR;
use crate::api::{Configuration, ConfigurationSpec};
use crate::model::ledger::{Ledger, Run};
use crate::model::run::author::{Author, AuthorAction, Proof};
use crate::model::run::cause::Cause;
use crate::model::run::record::Record;

/// Whoever has set the `reconcile` annotation.
pub fn requester(facts: &Facts, configuration: &Configuration) -> Option<Author> {
    name(facts, AuthorAction::Request, configuration.requester(), configuration.request_manager())
}

/// For a run that starts now.
pub fn of_new_run(facts: &Facts, ledger: &Ledger, causes: &[Cause]) -> Vec<Author> {
    let Some(configuration) = &facts.observed.configuration else { return Vec::new() };
    let mut authors = Vec::new();
    if causes.iter().any(|cause| is_an_edit(cause, &configuration.spec)) {
        authors.extend(name(
            facts,
            AuthorAction::Edit,
            configuration.annotation(AUTHOR),
            configuration.spec_manager(),
        ));
    }
    if causes.contains(&Cause::Request) {
        authors.extend(ledger.request.by.clone());
    }
    authors
}

/// Only the run has the commit.
pub fn of_commit(run: &Run, record: &Record) -> Option<Author> {
    if !run.causes.iter().any(Cause::brings_new_code) {
        return None;
    }
    let name = record.commit_author.as_deref()?;
    Some(Author::new(AuthorAction::Commit, name, Proof::Unproven))
}

/// An input also changes when a Secret, a ConfigMap, a Flux source or a dependency does.
fn is_an_edit(cause: &Cause, spec: &ConfigurationSpec) -> bool {
    let is_in_the_spec = |input: &String| match input.split_once('.') {
        Some(("variable", name)) => {
            spec.variables_from.is_none()
                || spec.variable.as_ref().is_some_and(|values| values.contains_key(name))
        }
        Some(("JobEnv", name)) => spec.env_sources().all(|(from_elsewhere, _)| from_elsewhere != name),
        _ if input == "module" => {
            spec.source.as_ref().is_none_or(|source| source.oci.is_some() || source.registry.is_some())
        }
        _ => true,
    };
    match cause {
        Cause::InputsChanged { inputs } => inputs.iter().any(is_in_the_spec),
        other => *other == Cause::Created,
    }
}

fn name(facts: &Facts, deed: AuthorAction, user: Option<&str>, manager: Option<&str>) -> Option<Author> {
    let proof = if facts.observed.requests.are_authors_proven { Proof::Proven } else { Proof::Unproven };
    match user {
        Some(user) => Some(Author::new(deed, user, proof)),
        None => Some(Author::new(deed, manager?, Proof::FieldManager)),
    }
}
