//! A version file, while the chart offers no engines and forbids downloads.

use serde_json::json;

use crate::api::{Operation, Reason};
use crate::model::run::record::Outcome;
use crate::runner::differential::case::module;
use crate::runner::differential::failures::{assert_failed, attempt};
use crate::runner::differential::machine::Build;

#[tokio::test]
async fn a_version_file_that_the_images_engine_does_not_fit_stops_a_new_configuration() {
    for build in Build::CURRENT {
        let (major, minor) = build.version();
        let pinned = |text| module("output \"a\" { value = 1 }").file(build.engine.version_file(), text);
        let record = attempt(build, &pinned("1.5.7"), |_| {}).await;
        assert_failed(&record, Reason::InitFailed, &["1.5.7", &format!("{major}.{minor}."), "-version"]);

        let fitting = attempt(build, &pinned(&format!("~> {major}.{minor}.0")), |_| {}).await;
        assert_eq!(fitting.outcome, Some(Outcome::Succeeded));
    }
}

#[tokio::test]
async fn what_was_applied_in_spite_of_its_version_file_keeps_its_engine() {
    let case = module("output \"a\" { value = 1 }").file(".terraform-version", "1.5.7");
    let applied_by = async |version: &str, operation| {
        let engines =
            serde_json::from_value(json!({"offered": [], "kept": version, "isApplied": true})).unwrap();
        attempt(Build::TERRAFORM, &case, |inputs| {
            (inputs.setup.engines, inputs.operation) = (engines, operation)
        })
        .await
    };
    assert_eq!(applied_by("1.15.5", Operation::Apply).await.outcome, Some(Outcome::Succeeded));
    // The version that the file asks for was offered at the time of the apply, and is no longer.
    assert_failed(&applied_by("1.5.7", Operation::Apply).await, Reason::InitFailed, &["1.5.7"]);
    assert_eq!(applied_by("1.5.7", Operation::Destroy).await.outcome, Some(Outcome::Succeeded));
}
