//! A run that is due, before the gates have had their say.

use std::time::Duration;

use crate::api::{Approval, Configuration, Operation, RunnerSpec};
use crate::controller::configuration::decide::desired::policy::Policy;
use crate::controller::configuration::decide::desired::{self, DesiredState, pod};
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::decide::halt::{Halt, Step, Waiting};
use crate::controller::configuration::decide::provider::Unavailable;
use crate::controller::configuration::decide::state::external;
use crate::model::inputs::{Options, Work};
use crate::model::ledger::Ledger;
use crate::model::module::backend::Backend;
use crate::model::spec::validation;

pub struct Candidate {
    pub operation: Operation,
    /// Whether every dependency is ready and up to date.
    pub dependencies: Result<(), Waiting>,
    /// What the run would be, or why that cannot be told.
    pub spec: Step<RunSpec>,
}

/// All that a run is given, but for what the ledger knows of the state.
pub struct RunSpec {
    pub operation: Operation,
    pub work: Work,
    /// `None` for a state in Secrets.
    pub backend: Option<Backend>,
    pub approval: Approval,
    pub options: Options,
    pub timeout: Duration,
    pub namespace: String,
    pub pod: RunnerSpec,
    /// A digest that is equal for two runs exactly when one would end as the other did.
    pub attempt: String,
}

impl Candidate {
    pub fn apply(
        facts: &Facts,
        ledger: &Ledger,
        configuration: &Configuration,
        desired: &DesiredState,
    ) -> Self {
        let validated = |work: Work| {
            let defaults = &facts.settings.runner;
            let has_own_image = work.image.is_some() || defaults.pod.image.is_some();
            validation::work(
                &work,
                has_own_image || defaults.env.iter().any(|it| it.name.starts_with("TF_")),
            )?;
            Ok(work)
        };
        let work = desired.work().map_err(Halt::from).and_then(validated);
        let spec = work.and_then(|work| RunSpec::new(facts, ledger, configuration, Operation::Apply, work));
        Self { operation: Operation::Apply, dependencies: desired.dependencies.clone(), spec }
    }

    pub fn check(
        facts: &Facts,
        ledger: &Ledger,
        configuration: &Configuration,
        desired: &DesiredState,
    ) -> Self {
        let work = desired.work().map_err(Halt::from);
        let spec = work.and_then(|work| RunSpec::new(facts, ledger, configuration, Operation::Check, work));
        Self { operation: Operation::Check, dependencies: desired.dependencies.clone(), spec }
    }

    /// It does not wait for its dependencies, which may be on their way out as well.
    pub fn destroy(facts: &Facts, ledger: &Ledger, configuration: &Configuration) -> Self {
        let work = work_to_destroy(facts, ledger, configuration);
        let spec = work.and_then(|work| RunSpec::new(facts, ledger, configuration, Operation::Destroy, work));
        Self { operation: Operation::Destroy, dependencies: Ok(()), spec }
    }
}

/// That of the last apply, unless the spec was edited after destroying began, to mend a failing destroy.
fn work_to_destroy(facts: &Facts, ledger: &Ledger, configuration: &Configuration) -> Step<Work> {
    let Some(mut work) = ledger.deployed.work.clone() else {
        return Ok(DesiredState::of(facts, ledger, configuration)?.work()?);
    };
    // The ledger knows best where the state is by now.
    work.recipe.backend = None;
    if ledger.deletion.destroy.spec().is_some_and(|first| first != spec_digest(facts, ledger, configuration))
    {
        let desired = DesiredState::of(facts, ledger, configuration)?;
        // Credentials that were taken away must not serve a module that they were not given for.
        let is_withheld = matches!(facts.offer, Some(Err(Unavailable { is_withheld: true, .. })));
        if desired.recipe.provider != work.recipe.provider || is_withheld {
            work.access = desired.access?;
        }
        work.revision.take_if(|_| desired.recipe.source != work.recipe.source);
        (work.recipe, work.files, work.image) = (desired.recipe, desired.files?, desired.image);
    }
    Ok(work)
}

/// Tells an edit of a deleted Configuration. It leaves out the objects that the spec refers to, which
/// others may change or delete.
pub fn spec_digest(facts: &Facts, ledger: &Ledger, configuration: &Configuration) -> String {
    let (spec, recipe) =
        (&configuration.spec, desired::recipe_without_variables(facts, ledger, configuration));
    let own = (recipe.ok(), &spec.variable, &spec.variables_from, desired::image(configuration));
    ledger.key.digest(&(own, facts.requested_run()))
}

impl RunSpec {
    fn new(
        facts: &Facts,
        ledger: &Ledger,
        configuration: &Configuration,
        operation: Operation,
        work: Work,
    ) -> Step<Self> {
        let (namespace, pod) = pod::pod(facts, ledger, configuration, operation, &work)?;
        let Policy { approval, timeout, .. } = Policy::of(configuration, facts.settings)?;
        let backend = external::backend(facts, ledger, work.recipe.backend.as_ref());
        let has_options = match operation {
            Operation::Apply => true,
            // It must make the same plan as the run whose plan waits, or it would withdraw that.
            Operation::Check => ledger.sync.awaiting_approval().is_some(),
            Operation::Destroy => false,
        };
        let options = if has_options { ledger.request.options.clone() } else { Options::default() };
        let image = &facts.settings.image;
        let attempt =
            ledger.key.digest(&(operation, &work, &backend, approval, timeout, &namespace, &pod, image));
        Ok(Self { operation, work, backend, approval, options, timeout, namespace, pod, attempt })
    }
}
