//! A run that is due, before the gates have had their say.

use std::time::Duration;

use super::unrecorded;
use crate::api::names::ObjectName;
use crate::api::{ApprovalPolicy, Configuration, Operation, Preview, Reason, RunnerSpec};
use crate::controller::configuration::decide::desired::preferences::Preferences;
use crate::controller::configuration::decide::desired::{self, DesiredState, commit_order, pod};
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::decide::halt::{Halt, Step, Waiting};
use crate::controller::configuration::decide::provider::{self, Unavailable};
use crate::controller::configuration::decide::state::external;
use crate::controller::configuration::observed::FluxView;
use crate::model::account::Account;
use crate::model::addresses;
use crate::model::inputs::{Recipe, Work};
use crate::model::invalid::parse;
use crate::model::ledger::{Ledger, PreviewRef, PullRequestRef};
use crate::model::module::Declarations;
use crate::model::module::backend::Backend;
use crate::model::options::{Options, Task};
use crate::model::policy::rules::RuleSet;
use crate::model::spec::{placement, validation};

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
    /// As in [`crate::model::inputs::Inputs`].
    pub refuses_module_backend: bool,
    /// The commit that its dependencies have passed. It fetches that, since the branch may have moved on.
    pub commit: Option<String>,
    /// Where its Flux artifact is, for as long as Flux has it.
    pub artifact_url: Option<String>,
    pub approval: ApprovalPolicy,
    pub rule_sets: Vec<RuleSet>,
    /// The Provider that it is given, if that is not the Configuration's.
    pub other_provider: Option<ObjectName>,
    pub options: Options,
    pub preview: Option<PreviewRef>,
    pub pull_request: Option<PullRequestRef>,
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
        let operation = ledger.request.options.task.as_ref().map_or(Operation::Apply, Task::operation);
        let spec = valid_work(facts, desired)
            .and_then(|work| RunSpec::new(facts, ledger, configuration, operation, work));
        let commit = match operation {
            Operation::Apply => commit_order::commit_to_apply(facts, ledger, &configuration.spec),
            _ => Ok(None),
        };
        let spec = spec.map(|spec| RunSpec { commit: commit.clone().unwrap_or_default(), ..spec });
        Self { operation, dependencies: desired.dependencies.clone().and(commit.map(drop)), spec }
    }

    /// `configuration` has the Preview's spec, if that has one.
    pub fn preview(facts: &Facts, ledger: &Ledger, configuration: &Configuration, preview: &Preview) -> Self {
        let operation = preview.operation();
        // What made the state can read it, even while the spec is broken.
        let (dependencies, work) =
            match ledger.deployed.whole_work().cloned().filter(|_| operation == Operation::Show) {
                Some(work) => (Ok(()), Ok(without_backend(work))),
                None => match DesiredState::of(facts, ledger, configuration) {
                    Ok(desired) => (desired.dependencies.clone(), valid_work(facts, &desired)),
                    Err(halt) => (Ok(()), Err(halt)),
                },
            };
        let spec = work.and_then(|work| {
            let address =
                parse("spec.showAddress", preview.spec.show_address.as_deref(), addresses::address)?;
            let options =
                Options { task: address.map(|address| Task::Show { address }), ..Options::default() };
            let spec = RunSpec::new(facts, ledger, configuration, operation, work)?;
            Ok(RunSpec { options, preview: Some(PreviewRef::of(preview)), ..spec })
        });
        Self { operation, dependencies, spec }
    }

    /// A plan of what merging `head` would give. It does not wait for dependencies, since it may be the fix for one.
    pub fn pull_request(
        facts: &Facts,
        ledger: &Ledger,
        configuration: &Configuration,
        number: u32,
        head: &str,
    ) -> Self {
        let (operation, provider) = (Operation::Plan, facts.seen.pull_request_provider.as_ref());
        let desired = DesiredState::of(facts, ledger, configuration);
        let spec = desired.and_then(|mut desired| {
            provider
                .iter()
                .try_for_each(|view| provider::unambiguous("spec.git.pullRequests.providerRef", view))?;
            let provider = provider.filter(|view| Some(&view.name) != desired.recipe.provider.as_ref());
            if let Some(view) = provider {
                let offer = provider::offer(view, &facts.seen.name.namespace, facts.settings);
                desired.access = offer
                    .map(|it| it.access)
                    .map_err(|it| Waiting::new(Reason::ProviderNotReady, it.why + "."));
            }
            let mut spec =
                RunSpec::new(facts, ledger, configuration, operation, valid_work(facts, &desired)?)?;
            if let Some(view) = provider {
                // Any other may be an identity that can write.
                spec.pod.service_account_name = spec.work.access.service_account.clone();
                validation::service_account(spec.pod.service_account_name.as_deref())?;
                spec.note_provider(facts, Some(view.name.clone()));
            }
            let branch = ledger.tracked().map(|it| it.commit);
            let basis = ledger.key.digest(&(&spec.attempt, &spec.rule_sets, branch, ledger.runs.applies));
            let has_last_outputs = desired.dependencies.is_err();
            Ok(RunSpec {
                pull_request: Some(PullRequestRef { number, head: head.into(), basis, has_last_outputs }),
                ..spec
            })
        });
        Self { operation, dependencies: Ok(()), spec }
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

    /// The destroy, or a task that was asked for to help one along. It does not wait for its dependencies,
    /// which may be on their way out as well.
    pub fn destroy(facts: &Facts, ledger: &Ledger, configuration: &Configuration) -> Self {
        if let Some(recovery) = Self::recovery(facts, ledger, configuration) {
            return recovery;
        }
        let task = ledger.request.options.task.as_ref().filter(|_| ledger.deletion.destroy.spec().is_some());
        let operation = task.map_or(Operation::Destroy, Task::operation);
        let work = work_to_destroy(facts, ledger, configuration);
        let spec = work.and_then(|work| RunSpec::new(facts, ledger, configuration, operation, work));
        Self { operation, dependencies: Ok(()), spec }
    }

    /// It has the module and the values of the killed run, whatever the spec says by now.
    fn recovery(facts: &Facts, ledger: &Ledger, configuration: &Configuration) -> Option<Self> {
        let (task, work) =
            (unrecorded::recovery(ledger)?, without_backend(ledger.deployed.whole_work()?.clone()));
        let operation = task.operation();
        let spec = RunSpec::new(facts, ledger, configuration, operation, work).map(|spec| RunSpec {
            attempt: ledger.key.digest(&(&spec.attempt, &task)),
            options: Options { task: Some(task), ..Options::default() },
            ..spec
        });
        Some(Self { operation, dependencies: Ok(()), spec })
    }
}

fn valid_work(facts: &Facts, desired: &DesiredState) -> Step<Work> {
    let (work, defaults) = (desired.work()?, &facts.settings.runner);
    let has_own_image = work.image.is_some() || defaults.pod.image.is_some();
    validation::work(&work, has_own_image || defaults.env.iter().any(|it| it.name.starts_with("TF_")))?;
    Ok(work)
}

/// For the work of an earlier run. The ledger knows best where the state is by now.
fn without_backend(mut work: Work) -> Work {
    work.recipe.backend = None;
    work
}

/// That of the last apply, unless the spec was edited after destroying began, to mend a failing destroy.
fn work_to_destroy(facts: &Facts, ledger: &Ledger, configuration: &Configuration) -> Step<Work> {
    let Some(mut work) = ledger.deployed.whole_work().cloned().map(without_backend) else {
        return Ok(DesiredState::of(facts, ledger, configuration)?.work()?);
    };
    if ledger.deletion.destroy.spec().is_some_and(|first| first != spec_digest(facts, ledger, configuration))
    {
        let desired = DesiredState::of(facts, ledger, configuration)?;
        // Credentials that were taken away must not serve a module that they were not given for.
        let is_withheld = matches!(facts.offer, Some(Err(Unavailable { is_withheld: true, .. })));
        let is_other_account = desired.recipe.provider != work.recipe.provider
            || desired
                .access
                .as_ref()
                .is_ok_and(|access| Account::of(&desired.recipe, access) != work.account());
        if is_other_account || is_withheld {
            work.access = desired.access?;
        }
        // The state may have moved to a backend block that the last applied revision does not have.
        let has_moved = ledger.deployed.work.as_ref().is_some_and(|it| !is_from_module(&it.recipe))
            && is_from_module(&desired.recipe);
        work.revision.take_if(|_| has_moved || desired.recipe.source != work.recipe.source);
        (work.recipe, work.files, work.image) = (desired.recipe, desired.files?, desired.image);
    }
    Ok(work)
}

fn is_from_module(recipe: &Recipe) -> bool {
    recipe.backend.as_ref().is_some_and(|it| it.from_module)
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
    pub fn is_a_recovery(&self) -> bool {
        matches!(self.options.task, Some(Task::Recover { .. }))
    }

    /// Puts it under the policies of `provider` as well as under the Configuration's, whose `facts` these are.
    pub fn note_provider(&mut self, facts: &Facts, provider: Option<ObjectName>) {
        let own = facts.seen.configuration.as_ref().and_then(|it| it.spec.provider());
        self.other_provider = provider.filter(|it| Some(it) != own.as_ref());
        self.rule_sets = facts.guardrails_with(self.other_provider.as_ref()).rule_sets();
    }

    fn new(
        facts: &Facts,
        ledger: &Ledger,
        configuration: &Configuration,
        operation: Operation,
        work: Work,
    ) -> Step<Self> {
        let (namespace, pod) = pod::pod(facts, ledger, configuration, operation, &work)?;
        let Preferences { approval, timeout, .. } = Preferences::of(configuration, facts.settings)?;
        // A preview looks at a state where it is, whatever backend the spec asks for.
        let stays = operation.is_preview() && ledger.state.in_secrets().is_some();
        let backend = external::backend(facts, ledger, work.recipe.backend.as_ref()).filter(|_| !stays);
        let has_options = match operation {
            // It must make the same plan as the run whose plan waits, or it would withdraw that.
            Operation::Check => ledger.sync.waiting_plan().is_some(),
            Operation::Destroy => false,
            _ => operation.writes_state(),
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
        let refuses_module_backend = !is_backend_chosen && !ledger.may_have_made_something();
        if refuses_module_backend {
            placement::refuse_module_backend(Declarations::read(&work.recipe.source).as_ref())?;
        }
        let rule_sets = facts.guardrails.rule_sets();
        if !rule_sets.is_empty() {
            attempt = ledger.key.digest(&(attempt, &rule_sets, facts.guardrails.checks()));
        }
        let artifact_url = match &facts.seen.references.flux {
            FluxView::Found(it) if work.recipe.source.artifact() == Some(&it.artifact.digest) => {
                Some(it.url.clone())
            }
            _ => None,
        };
        Ok(Self {
            refuses_module_backend,
            commit: None,
            artifact_url,
            operation,
            work,
            backend,
            approval,
            rule_sets,
            other_provider: None,
            options,
            preview: None,
            pull_request: None,
            timeout,
            namespace,
            pod,
            attempt,
        })
    }
}
