//! Which engine versions a run is offered, and what it has chosen.
//!
//! Only a run can choose, since only it has the module. Its pod is given the version that it is likely to want.
//! If it wants one from another image, it is withdrawn, and the next run's pod has that.

use semver::Version;

use crate::controller::configuration::decide::candidate::RunSpec;
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::decide::{pull_requests, record};
use crate::model::ledger::Ledger;
use crate::model::run::engines::{Engines, Offer};
use crate::model::run::record::Record;
use crate::model::source::constraint::Constraint;

/// Also returns the offer whose image the pod is to copy the engine from.
pub fn for_run(facts: &Facts, ledger: &Ledger, spec: &RunSpec) -> (Engines, Option<Offer>) {
    let recipe = &spec.work.recipe;
    let offered: Vec<_> =
        facts.settings.engines.iter().filter(|it| it.engine == recipe.engine).cloned().collect();
    let kept = match &ledger.deployed.work {
        Some(work) => ledger.deployed.engine_version.clone().filter(|_| work.recipe.engine == recipe.engine),
        None => ledger.runs.engine_version.clone(),
    };
    let is_applied = match &ledger.deployed.work {
        Some(work) => work.recipe.engine == recipe.engine,
        // kubevela/terraform-controller has applied it, and reads no version file.
        None => ledger.upstream.is_some(),
    };
    let named =
        recipe.engine_version.as_deref().and_then(|it| it.parse::<Constraint>().ok()?.exact().cloned());
    let likely =
        named.or(pull_requests::lacked_engine(ledger, &spec.kind)).or(ledger.runs.engine_version.clone());
    let copied =
        offered.iter().find(|it| it.image().is_some() && Some(&it.version) == likely.as_ref()).cloned();
    (Engines { offered, kept, copied: copied.as_ref().map(|it| it.version.clone()), is_applied }, copied)
}

/// The version that the next run is likely to want. A pod that never started may have failed to get the last one.
pub fn likely_after(ledger: &Ledger, record: &Record) -> Option<Version> {
    let former =
        if record.pod.is_some() { &ledger.runs.engine_version } else { &ledger.deployed.engine_version };
    record::engine_version(record).or(former.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_whose_pod_never_started_is_not_given_to_the_next() {
        let mut ledger = Ledger::default();
        let applied = Version::new(1, 5, 7);
        let broken = Version::new(1, 9, 8);
        (ledger.deployed.engine_version, ledger.runs.engine_version) =
            (Some(applied.clone()), Some(broken.clone()));
        assert_eq!(likely_after(&ledger, &Record::default()), Some(applied));
        assert_eq!(
            likely_after(&ledger, &Record { pod: Some("p".into()), ..Record::default() }),
            Some(broken)
        );
    }
}
