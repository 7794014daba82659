//! The promise that a module gives the same result here as with `terraform apply` or `tofu apply`.
//!
//! Each case goes through its life twice: [`direct`]ly with the engine, and through the runner's
//! steps ([`ours`]). The engines, their providers and git are real; there is no pod and no cluster.
//! [`failures`] has the runs that must end otherwise than they would on a laptop.

/// Makes a test of each row on the current engines, and one of all rows on the oldest.
macro_rules! table {
    ($($name:ident: $case:expr;)*) => {
        $(
            #[tokio::test]
            async fn $name() {
                assert!(super::compare(&$case, super::Build::CURRENT).await > 0, "no engine has this");
            }
        )*

        #[tokio::test]
        #[ignore = "`make test-long` runs it"]
        async fn on_the_oldest_engines() {
            let mut runs = 0;
            $(
                println!(stringify!($name));
                runs += super::compare(&$case, super::Build::OLDEST).await;
            )*
            assert!(runs > 0);
        }
    };
}

mod case;
mod direct;
mod failures;
mod init;
mod machine;
mod ours;
mod plans;
mod state;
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

/// How many resources a plan adds, changes and destroys. `None` if it would do nothing at all.
type Counts = Option<[u32; 3]>;

/// Returns how many of `builds` have the case's feature.
async fn compare(case: &Case, builds: [Build; 2]) -> usize {
    let runs: Vec<_> = builds.into_iter().filter_map(|build| Some((build, case.for_build(build)?))).collect();
    for (build, first) in runs.iter().cloned() {
        let edited = first.edited();
        let (direct, mut ours) = (Direct::new(build), Ours::new(build).await);
        let created = direct.apply(&first);
        assert_eq!(ours.apply(&first).await, created, "{build:?}: create");
        assert!(!created.outputs.is_empty(), "{build:?}: the case shows nothing");
        assert_eq!(ours.plan(Operation::Apply, &first).await, direct.plan(&first), "{build:?}: second run");

        direct.machine.cause_drift();
        ours.machine.cause_drift();
        assert_eq!(ours.plan(Operation::Check, &first).await, direct.plan(&first), "{build:?}: check");

        let changed = direct.apply(&edited);
        assert_eq!(ours.apply(&edited).await, changed, "{build:?}: edit");
        assert_ne!(changed, created, "{build:?}: the edit changes nothing");
        assert_eq!(ours.destroy(&edited).await, direct.destroy(&edited), "{build:?}: destroy");
    }
    runs.len()
}

fn values_of(outputs: &Value) -> BTreeMap<String, Value> {
    outputs.as_object().into_iter().flatten().map(|(name, it)| (name.clone(), it["value"].clone())).collect()
}
