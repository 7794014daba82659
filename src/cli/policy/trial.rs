//! `policy test`: evaluates policies against a plan, with no cluster.

use serde_json::json;

use crate::api::{ConfigurationPolicy, Operation, PolicyEffect};
use crate::cli::args::{Format, Trial};
use crate::cli::{lint, plan, terminal};
use crate::evaluator;
use crate::model::plan::PlanJson;
use crate::model::policy::change::Change;
use crate::model::policy::usage::Usage;
use crate::model::policy::{Policy, results};
use crate::view::error::{Error, Result, fail};

pub async fn test(trial: &Trial, output: Option<Format>) -> Result {
    let mut policies = Vec::new();
    for file in &trial.files {
        for manifest in lint::manifests(file, "ConfigurationPolicy")? {
            let object: ConfigurationPolicy = serde_json::from_value(manifest)
                .map_err(|error| Error::Failed(format!("{} cannot be read: {error}", file.display())))?;
            policies.push(Policy::new(&object));
        }
    }
    let not_a_plan = |why: &str| format!("{why}. Make it with `terraform show -json PLAN >plan.json`");
    let json =
        terminal::read_json(&trial.plan).map_err(|error| Error::Failed(not_a_plan(&error.to_string())))?;
    let Some(plan) = PlanJson::parse(json.as_bytes()).ok().filter(PlanJson::is_a_plan) else {
        return fail(not_a_plan(&format!("{} is not a plan", trial.plan.display())));
    };
    let changes = Change::all_in(&plan);
    if plan.has_errored() {
        return fail(format!(
            "{} is of a plan that has failed, and so may lack changes",
            trial.plan.display()
        ));
    }

    let sets: Vec<_> = policies.iter().filter_map(Policy::rule_set).collect();
    let operation = if trial.destroy { Operation::Destroy } else { Operation::Apply };
    let mut found = Usage::of_plan(&plan).map_err(std::io::Error::other)?.judge(&sets);
    found.extend(evaluator::judge(&sets, &changes, operation, |_| trial.monthly_cost_change).await?);
    if sets.iter().any(|set| !set.checks.is_empty()) {
        terminal::note("warning: outside checks run only in a cluster, and are left out");
    }
    let effect = results::strictest(&found);
    match output {
        Some(format) => {
            terminal::data(format, &json!({"effect": effect, "items": results::strictest_first(&found)}))
        }
        None => plan::print(&results::text(&found)),
    }?;
    match effect {
        Some(PolicyEffect::Deny) => fail("the plan is denied"),
        Some(PolicyEffect::RequireApproval) => Err(Error::NeedsApproval("the plan needs approval".into())),
        Some(PolicyEffect::Warn) | None => Ok(()),
    }
}
