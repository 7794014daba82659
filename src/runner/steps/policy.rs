//! Evaluating a run's policies: first on what the module uses, and then on what the plan would do.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Steps;
use crate::api::{self, Reason};
use crate::model::gzip::gzip;
use crate::model::module;
use crate::model::module::providers::Pins;
use crate::model::policy::change::Change;
use crate::model::policy::checks::{self, CheckResult, Expected};
use crate::model::policy::rules::RuleSet;
use crate::model::policy::usage::Usage;
use crate::model::policy::{redaction, results};
use crate::runner::error::Abort;
use crate::runner::source::Tree;
use crate::runner::store::{Store, retry};
use crate::runner::workspace::Workspace;
use crate::store::checks::MAX_PLAN;
use crate::{evaluator, module_directory};

const POLL: Duration = Duration::from_secs(1);
/// How much longer than the slowest check the controller may take to report on all checks.
const CONTROLLER_GRACE: Duration = Duration::from_secs(120);

impl<S: Store> Steps<'_, S> {
    /// Before `init` only the root module is known. After `init`, `pins` has the providers; none has run yet.
    pub(super) fn judge_usage(
        &self,
        tree: &Tree,
        workspace: &Workspace,
        pins: Option<&Pins>,
    ) -> Result<(), Abort> {
        let sets = &self.inputs.review.policies.rule_sets;
        if sets.iter().flat_map(|set| &set.rules).all(|rule| rule.allowed.is_none()) {
            return Ok(());
        }
        let mut usage = self.usage_of_spec();
        let mut files = vec![workspace.files.clone()];
        if let Some(pins) = pins {
            pins.addresses().for_each(|address| usage.add_provider(address));
            for (source, directory) in tree.called_modules() {
                usage.add_call(&source);
                files.push(module_directory::read(
                    &directory,
                    self.inputs.work.recipe.engine == api::Engine::OpenTofu,
                )?);
            }
        }
        for (name, text) in files.iter().flatten() {
            // The engine explains an invalid file best. But a file that the engine accepts must be checked.
            let unreadable = || Vec::from_iter(pins.map(|_| format!("that {name} may have")));
            usage.provisioners.extend(module::provisioners(name, text).unwrap_or_else(unreadable));
        }
        self.judge_uses(usage)
    }

    pub(super) fn usage_of_spec(&self) -> Usage {
        Usage::of_spec(&self.inputs.work.recipe.source, self.inputs.work.image.as_deref())
    }

    /// Judges what Terragrunt uses too.
    pub(super) fn judge_uses(&self, mut usage: Usage) -> Result<(), Abort> {
        usage.extend(self.unit_usage.borrow().clone());
        self.results.replace(usage.judge(&self.inputs.review.policies.rule_sets));
        self.stop_if_denied()
    }

    pub(super) fn stop_if_denied(&self) -> Result<(), Abort> {
        results::denial(&self.results.borrow())
            .map_or(Ok(()), |why| Err(Abort::failed(Reason::PolicyDenied, why)))
    }

    /// `plan` is the output of `show -json`; a state edit has none. Returns the text shown beside the plan.
    pub(super) async fn judge_changes(
        &self,
        changes: &[Change],
        plan: Option<&[u8]>,
    ) -> Result<String, Abort> {
        let sets = &self.inputs.review.policies.rule_sets;
        let mut results = self.results.take();
        let mut reports = Vec::new();
        if let Some(plan) = plan
            && self.inputs.review.policies.has_checks()
        {
            reports = self.stop.unless_stopped(self.run_checks(plan)).await?;
            results.extend(sets.iter().flat_map(|set| set.judge_checks(&reports)));
        }
        let cost = |set: &RuleSet| set.monthly_cost_change(&reports);
        let by_rules = async { Ok(evaluator::judge(sets, changes, self.inputs.operation, cost).await?) };
        results.extend(self.stop.unless_stopped(by_rules).await?);

        let cost = sets.iter().filter_map(cost).reduce(f64::max).map(|change| format!("{change:+.2}"));
        let cost_line =
            cost.as_ref().map(|change| format!("Monthly cost change: {change}\n\n")).unwrap_or_default();
        let text = format!("\n{cost_line}{}{}", results::text(&results), checks::text(&reports));
        self.reporter.update(|record| {
            let plan = record.plan.get_or_insert_default();
            (plan.policy_results, plan.monthly_cost_change) = (results::brief(&results), cost);
        });
        self.results.replace(results);
        Ok(text)
    }

    /// The controller runs the checks, in separate pods.
    async fn run_checks(&self, plan: &[u8]) -> Result<Vec<CheckResult>, Abort> {
        let all = || {
            self.inputs
                .review
                .policies
                .rule_sets
                .iter()
                .flat_map(|set| set.checks.iter().map(move |check| (set, check)))
        };
        let fail_all = |why: String| {
            let report = |(set, check): (&RuleSet, &Expected)| CheckResult {
                policy: set.policy.clone(),
                check: check.name.clone(),
                failure: Some(why.clone()),
                ..CheckResult::default()
            };
            Ok(all().map(report).collect())
        };
        let Ok(mut json) = serde_json::from_slice(plan) else {
            return fail_all("The plan is nested too deeply to be checked.".into());
        };
        redaction::redact(&mut json, &|text| self.mask.borrow().apply(text, &self.transcript.borrow().names));
        let packed = gzip(json.to_string().as_bytes())?;
        if packed.len() > MAX_PLAN {
            return fail_all(format!(
                "The plan is over the limit of {} KiB compressed for checks.",
                MAX_PLAN >> 10
            ));
        }
        self.transcript.borrow_mut().begin("checks");
        retry::with_retries(|| self.store.hand_to_checks(&packed)).await?;
        self.reporter.update(|record| record.awaits_checks = true);
        self.reporter.save(self.store).await?;
        let deadline = Instant::now()
            + all().map(|(_, check)| check.timeout).max().unwrap_or_default()
            + CONTROLLER_GRACE;
        while Instant::now() < deadline {
            sleep(POLL).await;
            if let Some(reports) = retry::with_retries(|| self.store.reports_of_checks()).await? {
                self.reporter.update(|record| record.awaits_checks = false);
                return Ok(reports);
            }
        }
        let why = "The controller has not reported on the outside checks.";
        if all().all(|(set, _)| set.is_audit) {
            fail_all(why.into())
        } else {
            Err(Abort::failed(Reason::Interrupted, why))
        }
    }
}
