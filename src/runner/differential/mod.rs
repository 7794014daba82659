//! The promise that a module gives the same result here as with `terraform apply` or `tofu apply`.
//!
//! Each case goes through its lifecycle twice: [`direct`]ly with the engine, and through the runner's
//! steps ([`ours`]). The engines, their providers and git are real; there is no pod and no cluster.
//! [`failures`] has the runs that must end otherwise than they would on a laptop, and [`outcomes`] what runs report.

/// Makes a test of each row on one current engine, and one test of all rows on every other build.
/// All rows on both engines would take `make check` past its two minutes.
macro_rules! table {
    ($($name:ident: $case:expr;)*) => {
        $(
            #[tokio::test]
            async fn $name() {
                let case = $case;
                let builds = super::current_builds(stringify!($name), &case);
                super::compare(*builds.first().expect("no engine has this"), &case).await;
            }
        )*

        #[tokio::test]
        #[ignore = "`make test-long` runs it"]
        async fn on_the_other_engine() {
            let rows = [$((stringify!($name), $case)),*];
            super::compare_all(&rows, |name, case| super::current_builds(name, case).split_off(1)).await;
        }

        #[tokio::test]
        #[ignore = "`make test-long` runs it"]
        async fn on_the_oldest_engines() {
            let rows = [$((stringify!($name), $case)),*];
            super::compare_all(&rows, |_, case| case.builds(super::Build::OLDEST)).await;
        }
    };
}

mod approvals;
mod case;
mod direct;
mod failures;
mod init;
mod machine;
mod ours;
mod outcomes;
mod plans;
mod policies;
mod providers;
mod reviews;
mod state;
mod tasks;
mod terragrunt;
mod values;

use std::collections::BTreeMap;

use serde_json::Value;

use self::case::Case;
use self::direct::Direct;
use self::machine::Build;
use self::ours::Ours;
use crate::api::Operation;

/// What a run has left.
#[derive(Debug, PartialEq)]
struct Result {
    outputs: BTreeMap<String, Value>,
    resources: usize,
    /// Empty if the state is encrypted.
    addresses: Vec<String>,
    /// The content of the files that the module has made in `$CLOUD`, by name.
    cloud: BTreeMap<String, String>,
}

/// How many resources a plan adds, changes and destroys. `None` if the plan would do nothing at all.
type Counts = Option<[u32; 3]>;

/// The current engines that can run a row. Each engine comes first for about half of the rows.
fn current_builds(name: &str, case: &Case) -> Vec<Build> {
    let mut builds = Build::CURRENT;
    builds.rotate_left(name.len() % 2);
    case.builds(builds)
}

async fn compare_all(rows: &[(&str, Case)], builds: impl Fn(&str, &Case) -> Vec<Build>) {
    let mut runs = 0;
    for (name, case) in rows {
        for build in builds(name, case) {
            println!("{name}");
            compare(build, case).await;
            runs += 1;
        }
    }
    assert!(runs > 0);
}

async fn compare(build: Build, case: &Case) {
    let first = case.for_build(build);
    let edited = first.edited();
    let direct = Direct::new(build);
    let mut ours = Ours::new(build).await;
    let created = direct.apply(&first);
    assert_eq!(ours.apply(&first).await, created, "{build:?}: create");
    assert!(!created.outputs.is_empty(), "{build:?}: the case shows nothing");
    let planned = direct.plan(&first);
    assert_eq!(ours.plan(Operation::Apply, &first).await, planned, "{build:?}: second run");

    direct.machine.cause_drift();
    ours.machine.cause_drift();
    // Only a provider can notice drift.
    let planned = if direct.has_providers() { direct.plan(&first) } else { planned };
    assert_eq!(ours.plan(Operation::Check, &first).await, planned, "{build:?}: check");

    let changed = direct.apply(&edited);
    assert_eq!(ours.apply(&edited).await, changed, "{build:?}: edit");
    assert_ne!(changed, created, "{build:?}: the edit changes nothing");
    assert_eq!(ours.destroy(&edited).await, direct.destroy(&edited), "{build:?}: destroy");
}

fn values_of(outputs: &Value) -> BTreeMap<String, Value> {
    outputs
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, output)| (name.clone(), output["value"].clone()))
        .collect()
}
