//! Which engine versions a run is offered, and which version the run has chosen.
//!
//! Only a run can choose, since only a run has the module. The pod gets the version that the run is likely to
//! need. A run that needs a version from another image is withdrawn, and the next run's pod gets that version.

use semver::Version;

use crate::controller::configuration::decide::candidate::RunSpec;
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::decide::{pull_requests, record};
use crate::model::ledger::{Deployed, Ledger};
use crate::model::run::engines::{Engines, Offer};
use crate::model::run::inputs::TerragruntInputs;
use crate::model::run::record::Record;
use crate::model::run::tool::Tool;
use crate::model::source::constraint::Constraint;

/// Also returns the offer whose image the pod is to copy the engine from.
pub fn for_run(facts: &Facts, ledger: &Ledger, spec: &RunSpec) -> (Engines, Option<Offer>) {
    let recipe = &spec.work.recipe;
    let offered: Vec<_> =
        facts.settings.engines.iter().filter(|offer| offer.engine == recipe.engine.into()).cloned().collect();
    let kept = match &ledger.deployed.work {
        Some(work) if work.recipe.engine == recipe.engine => ledger.deployed.engine_version.clone(),
        Some(_) => None,
        None => ledger.runs.engine_version.clone(),
    };
    let is_applied = match &ledger.deployed.work {
        Some(work) => work.recipe.engine == recipe.engine,
        // kubevela/terraform-controller has applied the module, and reads no version file.
        None => ledger.upstream.is_some(),
    };
    let named = recipe
        .engine_version
        .as_deref()
        .and_then(|version| version.parse::<Constraint>().ok()?.exact().cloned());
    let likely =
        named.or(pull_requests::lacked_engine(ledger, &spec.kind)).or(ledger.runs.engine_version.clone());
    let copied = offered
        .iter()
        .find(|offer| offer.image().is_some() && Some(&offer.version) == likely.as_ref())
        .cloned();
    let engines = Engines {
        offered,
        kept,
        copied: copied.as_ref().map(|offer| offer.version.clone()),
        is_applied,
        was_downloaded: is_applied && ledger.deployed.engine_was_downloaded,
        releases: facts.settings.releases(recipe.engine.into()),
    };
    (engines, copied)
}

pub fn for_terragrunt(facts: &Facts, ledger: &Ledger) -> TerragruntInputs {
    let offered =
        facts.settings.engines.iter().filter(|offer| offer.engine == Tool::Terragrunt).cloned().collect();
    TerragruntInputs {
        versions: Engines {
            offered,
            releases: facts.settings.releases(Tool::Terragrunt),
            ..Engines::default()
        },
        was_not_used: ledger.was_applied_without_terragrunt(),
    }
}

/// Records the engine of a run that has begun to apply.
pub fn record_applied(deployed: &mut Deployed, record: &Record) {
    if let Some(version) = record::engine_version(record) {
        deployed.engine_version = Some(version);
        deployed.engine_was_downloaded = record.engine_was_downloaded;
    }
}

/// The version that the next run is likely to need. A pod that never started may have failed to get the
/// version that was chosen last.
pub fn likely_after(ledger: &Ledger, record: &Record) -> Option<Version> {
    let former =
        if record.pod.is_some() { &ledger.runs.engine_version } else { &ledger.deployed.engine_version };
    record::engine_version(record).or(former.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ledger_tells_whether_the_last_apply_downloaded_its_engine() {
        let mut deployed = Deployed::default();
        for (version, engine_was_downloaded, expected) in [
            (Some("1.5.7"), true, ("1.5.7", true)),
            (None, false, ("1.5.7", true)),
            (Some("1.9.8"), false, ("1.9.8", false)),
        ] {
            let record = Record {
                engine_version: version.map(Into::into),
                engine_was_downloaded,
                ..Record::default()
            };
            record_applied(&mut deployed, &record);
            assert_eq!(
                (&deployed.engine_version, deployed.engine_was_downloaded),
                (&expected.0.parse().ok(), expected.1)
            );
        }
    }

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
