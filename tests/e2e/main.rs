//! Scenarios against the Helm-installed image on a real cluster. `make scenarios` runs them.
//!
//! Each scenario has its own namespace, and ends with `finish`, which checks the invariants of all scenarios.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod admission;
mod approval;
mod argocd;
mod backends;
mod basics;
mod chaos;
mod cli;
mod connection;
mod console;
mod controls;
mod deletion;
mod dependencies;
mod drift;
mod failures;
mod git;
mod handover;
mod history;
mod interruptions;
mod kubevela;
mod leaks;
mod limits;
mod lint;
mod long;
mod moving;
mod moving_in;
mod outside_checks;
mod policies;
mod previews;
mod providers;
mod quotas;
mod races;
mod references;
mod resources;
mod safe_defaults;
mod schema;
mod set_rights;
mod shared_outputs;
mod sources;
mod state;
mod steering;
mod support;
mod tenancy;
mod terragrunt;
mod unrecorded;
mod values;
mod whole;
