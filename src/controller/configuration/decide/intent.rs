//! What a run would do if it were started now.

use std::collections::BTreeMap;
use std::time::Duration;

use super::policy::Policy;
use super::{Pass, Step, Verdict, external, order, request, wiring};
use crate::api::{Approval, Configuration, Operation, Reason, RunnerSpec, given};
use crate::model::inputs::{Access, Files, Options, Recipe, Work};
use crate::model::module::backend::Backend;
use crate::model::spec::credentials::AZURE_WORKLOAD_IDENTITY;
use crate::model::spec::{self, validation};

/// What the spec asks for. The recipe can be told, and found applied, even if no run could start.
pub struct Wish {
    pub recipe: Recipe,
    /// Whether the dependencies are settled.
    pub order: Step,
    access: Step<Access>,
    files: Step<Files>,
    image: Option<String>,
}

impl Wish {
    pub fn of(pass: &Pass, configuration: &Configuration) -> Step<Self> {
        let (spec, mut recipe) = (&configuration.spec, unwired(pass, configuration)?);
        order::rule_out_a_cycle(pass, spec)?;
        let order = order::settled(pass, spec);
        wiring::fill(pass, spec, &order, &mut recipe)?;
        let files = pass.seen.files.clone().map_err(|why| Verdict::new(Reason::ReferenceNotFound, why));
        Ok(Self { recipe, order, access: access(pass, configuration), files, image: image(configuration) })
    }

    pub fn work(&self) -> Step<Work> {
        let work = Work {
            recipe: self.recipe.clone(),
            access: self.access.clone()?,
            files: self.files.clone()?,
            image: self.image.clone(),
            commit: None,
        };
        self.order.clone().map(|()| work)
    }
}

/// The recipe with no variables yet.
fn unwired(pass: &Pass, configuration: &Configuration) -> Step<Recipe> {
    let offered = pass.seen.provider.iter().flatten().next().map(|offer| offer.region.as_str());
    Ok(spec::recipe(
        &pass.seen.name,
        &configuration.spec,
        pass.settings.engine,
        pass.ledger.region().or(offered),
    )?)
}

fn image(configuration: &Configuration) -> Option<String> {
    configuration.spec.runner.as_ref()?.image.clone()
}

fn access(pass: &Pass, configuration: &Configuration) -> Step<Access> {
    match &pass.seen.provider {
        None => Ok(Access::default()),
        Some(Ok(offer)) => Ok(offer.access.clone()),
        Some(Err(why)) => {
            let is_implied = configuration.spec.provider_ref.is_none();
            let hint = if is_implied {
                " Set spec.providerRef to use another, or spec.inlineCredentials to use none."
            } else {
                ""
            };
            Err(Verdict::new(Reason::ProviderNotReady, format!("{why}.{hint}")))
        }
    }
}

/// Rotated credentials start no run, but a destroy must have the last ones seen.
pub fn refresh_credentials(pass: &mut Pass) {
    let (Some(configuration), Some(retained)) = (&pass.seen.configuration, &mut pass.ledger.retained) else {
        return;
    };
    // Credentials for another account would find nothing, and call that destroyed.
    let offered =
        pass.seen.provider.as_ref().filter(|_| retained.recipe.provider == configuration.spec.provider());
    match offered {
        Some(Ok(offer)) => retained.access = offer.access.clone(),
        // The files are code too, and none that is new may meet credentials that are no longer offered.
        _ if retained.recipe.provider.is_some() => return,
        _ => {}
    }
    let url = |source: &crate::model::module::Source| source.git().map(|module| module.url.clone());
    let is_same_remote =
        validation::source(&configuration.spec).is_ok_and(|it| url(&it) == url(&retained.recipe.source));
    if let Some(files) = pass.seen.files.as_ref().ok().filter(|files| is_same_remote && !files.is_empty()) {
        retained.files.clone_from(files);
    }
}

pub struct Intent {
    pub operation: Operation,
    pub work: Work,
    /// `None` for a state in Secrets.
    pub backend: Option<Backend>,
    pub approval: Approval,
    pub options: Options,
    pub timeout: Duration,
    pub namespace: String,
    pub pod: RunnerSpec,
    /// Equal for two intents exactly when one would end as the other did.
    pub attempt: String,
}

impl Intent {
    pub fn apply(pass: &Pass, configuration: &Configuration, wish: &Wish) -> Step<Self> {
        let work = wish.work()?;
        let defaults = &pass.settings.runner;
        let has_own_image = work.image.is_some() || defaults.pod.image.is_some();
        validation::work(&work, has_own_image || defaults.env.iter().any(|it| it.name.starts_with("TF_")))?;
        Self::new(pass, Operation::Apply, work, configuration)
    }

    pub fn check(pass: &Pass, configuration: &Configuration, wish: &Wish) -> Step<Self> {
        Self::new(pass, Operation::Check, wish.work()?, configuration)
    }

    /// Destroys with what was last applied, unless the spec was edited to mend a failing destroy.
    pub fn destroy(pass: &Pass, configuration: &Configuration) -> Step<Self> {
        // Its dependencies may be on their way out as well.
        let wish = || Wish::of(pass, configuration).map(|wish| Wish { order: Ok(()), ..wish });
        let is_edited =
            pass.ledger.doomed.as_ref().is_some_and(|doomed| *doomed != Self::doom(pass, configuration));
        let Some(retained) = &pass.ledger.retained else {
            return Self::new(pass, Operation::Destroy, wish()?.work()?, configuration);
        };
        let mut work = retained.clone();
        // The ledger knows best where the state is by now.
        work.recipe.backend = None;
        if is_edited {
            let wish = wish()?;
            // Credentials that were taken away serve only what they were given for.
            if wish.recipe.provider != retained.recipe.provider || pass.seen.is_provider_withheld {
                work.access = wish.access?;
            }
            work.commit.take_if(|_| wish.recipe.source != retained.recipe.source);
            (work.recipe, work.files, work.image) = (wish.recipe, wish.files?, wish.image);
        }
        Self::new(pass, Operation::Destroy, work, configuration)
    }

    /// The value for `Ledger::doomed`. It leaves out what others may change, or delete.
    pub fn doom(pass: &Pass, configuration: &Configuration) -> String {
        let spec = &configuration.spec;
        let own =
            (unwired(pass, configuration).ok(), &spec.variable, &spec.variables_from, image(configuration));
        pass.ledger.key.digest(&(own, request::token(configuration)))
    }

    fn new(pass: &Pass, operation: Operation, work: Work, configuration: &Configuration) -> Step<Self> {
        let (namespace, pod) = pod(pass, operation, &work, configuration)?;
        let Policy { approval, timeout, .. } = Policy::of(pass, configuration)?;
        let backend = external::backend(pass, work.recipe.backend.as_ref());
        let has_options = match operation {
            Operation::Apply => true,
            Operation::Check => pass.ledger.awaiting.is_some(),
            Operation::Destroy => false,
        };
        let options = if has_options { pass.ledger.options.clone() } else { Options::default() };
        let attempt = pass.ledger.key.digest(&(
            operation,
            &work,
            &backend,
            approval,
            timeout,
            &namespace,
            &pod,
            &pass.settings.image,
        ));
        Ok(Self { operation, work, backend, approval, options, timeout, namespace, pod, attempt })
    }
}

/// Where the pod runs, and how.
fn pod(
    pass: &Pass,
    operation: Operation,
    work: &Work,
    configuration: &Configuration,
) -> Step<(String, RunnerSpec)> {
    let (own, settings) = (&pass.seen.name.namespace, pass.settings);
    let mut namespace = settings.job_namespace(own);
    let mut asked =
        RunnerSpec { image: work.image.clone(), ..configuration.spec.runner.clone().unwrap_or_default() };
    let named = given(&asked.service_account_name).map(str::to_owned).or(work.access.service_account.clone());
    validation::service_account(named.as_deref())?;
    let inherited = pass
        .ledger
        .predecessor
        .as_ref()
        .and_then(|it| it.account.as_ref())
        .filter(|it| it.name.namespace == namespace);
    asked.service_account_name = named.clone().or(inherited.map(|it| it.name.name.clone()));

    if operation == Operation::Destroy && namespace == own && pass.seen.namespace_is_deleted {
        // A dying namespace admits no pod. In ours, the pod gets nothing that could lend it an identity.
        let inherited = inherited.filter(|it| it.is_annotated).map(|it| it.name.name.clone());
        if let Some(account) = named.or(inherited).or(settings.runner.pod.service_account_name.clone()) {
            let message = format!(
                "The destroy must run as ServiceAccount {own}/{account}, but that namespace is being deleted. \
                 Set spec.forceDelete to let go: the infrastructure stays, and so does its state."
            );
            return Err(Verdict::new(Reason::ReferenceNotFound, message));
        }
        namespace = &settings.own_namespace;
        asked = RunnerSpec { image: asked.image, resources: asked.resources, ..RunnerSpec::default() };
    }
    let defaults = settings.upstream.complete(settings.runner.pod.clone(), work.recipe.engine);
    let mut pod = over(asked, defaults);
    if pod.service_account_name.is_some() && work.access.credentials.contains_key(AZURE_WORKLOAD_IDENTITY) {
        // Azure's webhook gives a token only to a pod that asks for one.
        pod.labels
            .get_or_insert_default()
            .entry("azure.workload.identity/use".into())
            .or_insert("true".into());
    }
    Ok((namespace.to_owned(), pod))
}

fn over(asked: RunnerSpec, defaults: RunnerSpec) -> RunnerSpec {
    let merge =
        |below: Option<BTreeMap<_, _>>, above| Some(below.into_iter().chain(above).flatten().collect());
    let text = |above: &Option<String>, below| given(above).or(given(below)).map(str::to_owned);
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
