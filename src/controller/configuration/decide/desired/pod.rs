//! Where a run's pod goes, and what it looks like.

use std::collections::BTreeMap;

use crate::api::{Configuration, Operation, Reason, RunnerSpec, non_empty};
use crate::controller::configuration::decide::decision::halt::{Step, Waiting};
use crate::controller::configuration::decide::facts::Facts;
use crate::model::ledger::Ledger;
use crate::model::run::inputs::Work;
use crate::model::run::rules::Writes;
use crate::model::spec::credentials::AZURE_WORKLOAD_IDENTITY;
use crate::model::spec::validation;

/// Returns the namespace and the pod.
pub fn pod(
    facts: &Facts,
    ledger: &Ledger,
    configuration: &Configuration,
    operation: Operation,
    work: &Work,
) -> Step<(String, RunnerSpec)> {
    let own = &facts.observed.name.namespace;
    let settings = facts.settings;
    let mut namespace = settings.job_namespace(own);
    let mut asked =
        RunnerSpec { image: work.image.clone(), ..configuration.spec.runner.clone().unwrap_or_default() };
    let named =
        non_empty(&asked.service_account_name).map(str::to_owned).or(work.access.service_account.clone());
    validation::service_account(named.as_deref())?;
    let inherited = ledger
        .upstream
        .as_ref()
        .and_then(|upstream| upstream.account.as_ref())
        .filter(|account| account.name.namespace == namespace);
    asked.service_account_name = named.clone().or(inherited.map(|account| account.name.name.clone()));

    if (operation == Operation::Destroy || (operation.writes() == Writes::State && facts.is_deleted()))
        && namespace == own
        && facts.observed.namespace.is_deleted
    {
        // A namespace that is being deleted admits no pod, so the destroy runs in the controller's namespace.
        // There the tenant must not choose a ServiceAccount, labels or anything else that could lend an identity.
        let inherited =
            inherited.filter(|account| account.is_annotated).map(|account| account.name.name.clone());
        if let Some(account) = named.or(inherited).or(settings.runner.pod.service_account_name.clone()) {
            let message = format!(
                "The destroy must run as ServiceAccount {own}/{account}, but that namespace is being deleted. \
                 Set spec.forceDelete to let go: the infrastructure stays, and so does its state."
            );
            return Err(Waiting::new(Reason::ReferenceNotFound, message).into());
        }
        namespace = &settings.own_namespace;
        asked = RunnerSpec { image: asked.image, resources: asked.resources, ..RunnerSpec::default() };
    }
    let defaults = settings.upstream.complete(settings.runner.pod.clone(), work.recipe.engine);
    let mut pod = with_defaults(asked, defaults);
    if pod.service_account_name.is_some() && work.access.credentials.contains_key(AZURE_WORKLOAD_IDENTITY) {
        // Azure's webhook gives a token only to a pod that asks for one.
        pod.labels
            .get_or_insert_default()
            .entry("azure.workload.identity/use".into())
            .or_insert("true".into());
    }
    Ok((namespace.to_owned(), pod))
}

fn with_defaults(asked: RunnerSpec, defaults: RunnerSpec) -> RunnerSpec {
    let merge =
        |below: Option<BTreeMap<_, _>>, above| Some(below.into_iter().chain(above).flatten().collect());
    let text = |above: &Option<String>, below| non_empty(above).or(non_empty(below)).map(str::to_owned);
    RunnerSpec {
        image: text(&asked.image, &defaults.image),
        service_account_name: text(&asked.service_account_name, &defaults.service_account_name),
        priority_class_name: text(&asked.priority_class_name, &defaults.priority_class_name),
        resources: asked.resources.or(defaults.resources),
        node_selector: asked.node_selector.or(defaults.node_selector),
        tolerations: asked.tolerations.or(defaults.tolerations),
        affinity: asked.affinity.or(defaults.affinity),
        image_pull_secrets: asked.image_pull_secrets.or(defaults.image_pull_secrets),
        labels: merge(defaults.labels, asked.labels),
        annotations: merge(defaults.annotations, asked.annotations),
    }
}
