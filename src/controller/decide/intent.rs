//! What a run would do if it were started now.

use std::collections::BTreeMap;

use super::{Pass, Step, Verdict, placement, validation};
use crate::api::{Configuration, Operation, Reason, RunnerSpec, given};
use crate::storage::inputs::{Access, Recipe, Work};

/// What the spec asks for. The recipe can be told, and found applied, even with no Provider.
pub struct Wish {
    pub recipe: Recipe,
    access: Step<Access>,
}

impl Wish {
    pub fn of(pass: &Pass, configuration: &Configuration) -> Step<Self> {
        let spec = &configuration.spec;
        let source = validation::source(spec)?;
        validation::references(spec)?;
        placement::wanted(&pass.seen.name, spec, pass.settings)?;
        let region = spec.provider().map(|_| {
            let offered = pass.seen.provider.iter().flatten().next().map(|offer| offer.region.as_str());
            let named = given(&spec.custom_region).or(given(&spec.region));
            named.or(pass.ledger.region()).or(offered).unwrap_or_default().to_owned()
        });
        let recipe = Recipe {
            engine: spec.engine.unwrap_or(pass.settings.engine),
            source,
            variables: spec.variable.clone().unwrap_or_default(),
            env: validation::env(spec)?,
            provider: spec.provider(),
            region,
        };
        Ok(Self { recipe, access: access(pass, configuration) })
    }

    pub fn work(&self) -> Step<Work> {
        Ok(Work { recipe: self.recipe.clone(), access: self.access.clone()? })
    }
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
    let (Some(configuration), Some(Ok(offer))) = (&pass.seen.configuration, &pass.seen.provider) else {
        return;
    };
    // Credentials for another account would find nothing, and call that destroyed.
    if let Some(retained) =
        pass.ledger.retained.as_mut().filter(|it| it.recipe.provider == configuration.spec.provider())
    {
        retained.access = offer.access.clone();
    }
}

pub struct Intent {
    pub operation: Operation,
    pub work: Work,
    pub namespace: String,
    pub pod: RunnerSpec,
    /// Equal for two intents exactly when one would fail as the other did.
    pub attempt: String,
}

impl Intent {
    pub fn apply(pass: &Pass, configuration: &Configuration, wish: &Wish) -> Step<Self> {
        let work = wish.work()?;
        validation::work(&work, pass.seen.declared.as_ref())?;
        Self::new(pass, Operation::Apply, work, configuration)
    }

    /// Destroys with what was last applied, unless the spec was edited to mend a failing destroy.
    pub fn destroy(pass: &Pass, configuration: &Configuration) -> Step<Self> {
        let wish = Wish::of(pass, configuration);
        let is_edited =
            pass.ledger.doomed.as_ref().is_some_and(|doomed| *doomed != Self::doom(pass, configuration));
        let Some(retained) = &pass.ledger.retained else {
            return Self::new(pass, Operation::Destroy, wish?.work()?, configuration);
        };
        let recipe = if is_edited { wish?.recipe } else { retained.recipe.clone() };
        let is_same_provider = recipe.provider == retained.recipe.provider;
        let access = if is_same_provider { retained.access.clone() } else { access(pass, configuration)? };
        Self::new(pass, Operation::Destroy, Work { recipe, access }, configuration)
    }

    /// The value for `Ledger::doomed`.
    pub fn doom(pass: &Pass, configuration: &Configuration) -> String {
        pass.ledger.key.digest(&Wish::of(pass, configuration).ok().map(|wish| wish.recipe))
    }

    fn new(pass: &Pass, operation: Operation, work: Work, configuration: &Configuration) -> Step<Self> {
        let (own, settings) = (&pass.seen.name.namespace, pass.settings);
        let mut asked = configuration.spec.runner.clone().unwrap_or_default();
        asked.service_account_name =
            given(&asked.service_account_name).map(str::to_owned).or(work.access.service_account.clone());
        validation::service_account(asked.service_account_name.as_deref())?;

        let mut namespace = settings.job_namespace(own);
        if operation == Operation::Destroy && namespace == own && pass.seen.namespace_is_deleted {
            // A dying namespace admits no pod. In ours, the pod gets nothing that could lend it an identity.
            if let Some(account) =
                asked.service_account_name.or(settings.runner.pod.service_account_name.clone())
            {
                let message = format!(
                    "The destroy must run as ServiceAccount {own}/{account}, but that namespace is being deleted. \
                     Set spec.forceDelete to let go: the infrastructure stays, and so does its state."
                );
                return Err(Verdict::new(Reason::ReferenceNotFound, message));
            }
            namespace = &settings.home;
            asked = RunnerSpec { image: asked.image, resources: asked.resources, ..RunnerSpec::default() };
        }
        let pod = over(asked, settings.runner.pod.clone());
        let attempt = pass.ledger.key.digest(&(operation, &work, namespace, &pod, &settings.image));
        Ok(Self { operation, work, namespace: namespace.to_owned(), pod, attempt })
    }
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
