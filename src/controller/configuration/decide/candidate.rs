//! A run that is due, before the gates have been checked.

use std::time::Duration;

use kube::ResourceExt;

use super::decision::halt::{Halt, Step, Waiting};
use super::desired::preferences::Preferences;
use super::desired::{self, DesiredState, commit_order, pod};
use super::facts::Facts;
use super::provider::Unavailable;
use super::state::external;
use super::unrecorded;
use crate::api::names::{ObjectName, SET};
use crate::api::{ApprovalPolicy, Configuration, Operation, Reason, RunnerSpec};
use crate::controller::configuration::observed::FluxView;
use crate::model::ledger::Ledger;
use crate::model::module::Declarations;
use crate::model::module::backend::Backend;
use crate::model::policy::rules::RuleSet;
use crate::model::run::account::Account;
use crate::model::run::inputs::{Recipe, Work};
use crate::model::run::kind::RunKind;
use crate::model::run::options::Options;
use crate::model::spec::{placement, validation};

pub struct Candidate {
    pub kind: RunKind,
    /// Whether every dependency is ready and up to date.
    pub dependencies: Result<(), Waiting>,
    /// What the run would be, or why that cannot be determined.
    pub spec: Step<RunSpec>,
}

/// Everything that a run is given, except what the ledger knows of the state.
pub struct RunSpec {
    pub kind: RunKind,
    pub work: Work,
    /// `None` for a state in Secrets.
    pub backend: Option<Backend>,
    /// As in [`crate::model::run::inputs::StateInputs`].
    pub refuses_module_backend: bool,
    /// The commit that was rolled out, or that the dependencies have passed. The run fetches this commit, since the branch may have moved.
    pub commit: Option<String>,
    /// The URL of the run's Flux artifact, for as long as Flux has the artifact.
    pub artifact_url: Option<String>,
    pub approval: ApprovalPolicy,
    pub rule_sets: Vec<RuleSet>,
    /// The run's Provider, if different from the Configuration's.
    pub other_provider: Option<ObjectName>,
    pub options: Options,

    pub timeout: Duration,
    pub namespace: String,
    pub pod: RunnerSpec,
    /// A digest that is equal for two runs exactly when one would end as the other did.
    pub attempt: String,
}

impl Candidate {
    /// The task that is asked for or is due, or else an apply.
    pub fn change(
        facts: &Facts,
        ledger: &Ledger,
        configuration: &Configuration,
        desired: &DesiredState,
    ) -> Self {
        if let Some(recovery) = Self::recovery(facts, ledger, configuration) {
            return recovery;
        }
        let kind = ledger
            .request
            .options
            .task
            .as_ref()
            .map_or(RunKind::Apply, |task| RunKind::Task(task.operation()));
        let spec = valid_work(facts, desired)
            .and_then(|work| RunSpec::new(facts, ledger, configuration, &kind, work));
        let commit = match kind {
            RunKind::Apply => commit_order::commit_to_apply(facts, ledger, &configuration.spec),
            _ => Ok(None),
        };
        let spec =
            spec.map(|spec| RunSpec { commit: commit.clone().unwrap_or_default().or(spec.commit), ..spec });
        Self { kind, dependencies: desired.dependencies.clone().and(commit.map(drop)), spec }
    }

    pub fn drift_check(
        facts: &Facts,
        ledger: &Ledger,
        configuration: &Configuration,
        desired: &DesiredState,
    ) -> Self {
        let work = desired.work().map_err(Halt::from);
        let spec =
            work.and_then(|work| RunSpec::new(facts, ledger, configuration, &RunKind::DriftCheck, work));
        Self { kind: RunKind::DriftCheck, dependencies: desired.dependencies.clone(), spec }
    }

    /// The destroy, or a task that was requested to help the destroy. Neither waits for dependencies, which may
    /// be being deleted as well.
    pub fn destroy(facts: &Facts, ledger: &Ledger, configuration: &Configuration) -> Self {
        if let Some(recovery) = Self::recovery(facts, ledger, configuration) {
            return recovery;
        }
        let task = if ledger.deletion.destroy.spec().is_some() {
            ledger.request.options.task.as_ref()
        } else {
            None
        };
        let kind = task.map_or(RunKind::Destroy, |task| RunKind::Task(task.operation()));
        let work = work_to_destroy(facts, ledger, configuration);
        let spec = work.and_then(|work| RunSpec::new(facts, ledger, configuration, &kind, work));
        Self { kind, dependencies: Ok(()), spec }
    }

    /// A recovery uses the module and the values of the killed run, whatever the spec says now.
    fn recovery(facts: &Facts, ledger: &Ledger, configuration: &Configuration) -> Option<Self> {
        let task = unrecorded::recovery(ledger)?;
        let work = without_backend(ledger.deployed.whole_work()?.clone());
        let spec = RunSpec::new(facts, ledger, configuration, &RunKind::Recovery, work).map(|spec| RunSpec {
            attempt: ledger.key.digest(&(&spec.attempt, &task)),
            options: Options { task: Some(task), ..Options::default() },
            ..spec
        });
        Some(Self { kind: RunKind::Recovery, dependencies: Ok(()), spec })
    }
}

pub fn valid_work(facts: &Facts, desired: &DesiredState) -> Step<Work> {
    let work = desired.work()?;
    let defaults = &facts.settings.runner;
    let has_own_image = work.image.is_some() || defaults.pod.image.is_some();
    validation::work(
        &work,
        has_own_image || defaults.env.iter().any(|variable| variable.name.starts_with("TF_")),
    )?;
    Ok(work)
}

/// For the work of an earlier run. The ledger has the current location of the state.
pub fn without_backend(mut work: Work) -> Work {
    work.recipe.backend = None;
    work
}

/// The work of the last apply, unless the spec was edited after the destroy began, to fix a failing destroy.
fn work_to_destroy(facts: &Facts, ledger: &Ledger, configuration: &Configuration) -> Step<Work> {
    let Some(mut work) = ledger.deployed.whole_work().cloned().map(without_backend) else {
        return Ok(DesiredState::of(facts, ledger, configuration)?.work()?);
    };
    if ledger.deletion.destroy.spec().is_some_and(|first| first != spec_digest(facts, ledger, configuration))
    {
        let desired = DesiredState::of(facts, ledger, configuration)?;
        // Credentials that were taken away must not serve a module that they were not given for.
        let is_withheld = matches!(facts.provider, Some(Err(Unavailable { is_withheld: true, .. })));
        let is_other_account = desired.recipe.provider != work.recipe.provider
            || desired
                .access
                .as_ref()
                .is_ok_and(|access| Account::of(&desired.recipe, access) != work.account());
        if is_other_account || is_withheld {
            work.access = desired.access?;
        }
        // The state may have moved to a backend block that the last applied revision does not have.
        let has_moved =
            ledger.deployed.work.as_ref().is_some_and(|deployed| !is_from_module(&deployed.recipe))
                && is_from_module(&desired.recipe);
        if has_moved || desired.recipe.source != work.recipe.source {
            work.revision = None;
        }
        (work.recipe, work.files, work.image) = (desired.recipe, desired.files?, desired.image);
    }
    Ok(work)
}

fn is_from_module(recipe: &Recipe) -> bool {
    recipe.backend.as_ref().is_some_and(|backend| backend.from_module)
}

/// Detects an edit of a deleted Configuration. The digest leaves out the objects that the spec refers to,
/// which others may change or delete.
pub fn spec_digest(facts: &Facts, ledger: &Ledger, configuration: &Configuration) -> String {
    let spec = &configuration.spec;
    let recipe = desired::recipe_without_variables(facts, ledger, configuration);
    let own = (recipe.ok(), &spec.variable, &spec.variables_from, desired::image(configuration));
    ledger.key.digest(&(own, facts.requested_run()))
}

/// `None` for a run that has a revision of its own, or takes the newest.
fn rolled_out_commit(
    ledger: &Ledger,
    configuration: &Configuration,
    kind: &RunKind,
    work: &Work,
) -> Result<Option<String>, Waiting> {
    if configuration.spec.rollout().is_none() || kind.pull_request().is_some() || work.revision.is_some() {
        return Ok(None);
    }
    if ledger.source.pinned.is_some() || configuration.is_deleted() {
        return Ok(ledger.source.pinned.clone());
    }
    let set =
        configuration.labels().get(SET).map_or("its set".into(), |set| format!("ConfigurationSet {set}"));
    let message = format!("No commit has reached it yet. The status of {set} says what its stage waits for.");
    Err(Waiting::new(Reason::AwaitingRollout, message))
}

impl RunSpec {
    pub fn operation(&self) -> Operation {
        self.kind.operation()
    }

    /// Puts the run under the policies of `provider` as well as those of the Configuration that `facts` describes.
    pub fn use_provider(&mut self, facts: &Facts, provider: Option<ObjectName>) {
        let own =
            facts.observed.configuration.as_ref().and_then(|configuration| configuration.spec.provider());
        self.other_provider = provider.filter(|name| Some(name) != own.as_ref());
        self.rule_sets = facts.policies_with(self.other_provider.as_ref()).rule_sets();
    }

    pub fn new(
        facts: &Facts,
        ledger: &Ledger,
        configuration: &Configuration,
        kind: &RunKind,
        work: Work,
    ) -> Step<Self> {
        let operation = kind.operation();
        let commit = rolled_out_commit(ledger, configuration, kind, &work)?;
        let (namespace, pod) = pod::pod(facts, ledger, configuration, operation, &work)?;
        let Preferences { approval, timeout, .. } = Preferences::of(configuration, facts.settings)?;
        // A preview looks at a state where it is, whatever backend the spec asks for.
        let stays = operation.is_preview() && ledger.state.in_secrets().is_some();
        let backend =
            if stays { None } else { external::backend(facts, ledger, work.recipe.backend.as_ref()) };
        let has_options = match kind {
            RunKind::Apply | RunKind::Task(_) | RunKind::Recovery => true,
            // A drift check must make the same plan as the run whose plan waits, or it would withdraw that plan.
            RunKind::DriftCheck => ledger.sync.waiting_plan().is_some(),
            RunKind::Destroy | RunKind::Preview(..) | RunKind::PullRequest(_) => false,
        };
        let options = if has_options { ledger.request.options.clone() } else { Options::default() };
        let image = &facts.settings.image;
        let mut attempt =
            ledger.key.digest(&(operation, &work, &backend, approval, timeout, &namespace, &pod, image));
        if !options.target.is_empty() || options.task.is_some() {
            attempt = ledger.key.digest(&(attempt, &options.target, &options.task));
        }
        let is_backend_chosen = placement::is_chosen(&configuration.spec);
        if is_backend_chosen {
            attempt = ledger.key.digest(&(attempt, is_backend_chosen));
        }
        let refuses_module_backend = !is_backend_chosen
            && !ledger.may_have_made_something()
            && !backend.as_ref().is_some_and(|backend| backend.from_module);
        if refuses_module_backend {
            placement::refuse_module_backend(Declarations::read(&work.recipe.source).as_ref())?;
        }
        let rule_sets = facts.policies.rule_sets();
        if !rule_sets.is_empty() {
            attempt = ledger.key.digest(&(attempt, &rule_sets, facts.policies.checks()));
        }
        let artifact_url = match &facts.observed.references.flux {
            FluxView::Found(flux) if work.recipe.source.artifact() == Some(&flux.artifact.digest) => {
                Some(flux.url.clone())
            }
            _ => None,
        };
        Ok(Self {
            refuses_module_backend,
            commit,
            artifact_url,
            kind: kind.clone(),
            work,
            backend,
            approval,
            rule_sets,
            other_provider: None,
            options,

            timeout,
            namespace,
            pod,
            attempt,
        })
    }
}
