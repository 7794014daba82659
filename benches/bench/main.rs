//! `make bench`. Each suite prints a table of its figures beside their targets.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod aws;
mod bare;
mod console;
mod controller;
mod fleet;
mod large_inputs;
mod large_runs;
mod latency;
mod page;
mod peers;
mod policy;
mod processes;
mod pull_requests;
mod scale;
mod sets;
mod stand_in;
mod support;
mod terragrunt;

#[allow(unused)]
#[path = "../../tests/e2e/support/mod.rs"]
mod scenarios;

// The stand-in for runs stores through the real code, which the crate does not export.
#[allow(unused)]
#[path = "../../src"]
mod real {
    pub mod api;
    pub mod model;
    pub mod store;
    pub mod testing;
    pub mod text;
}
#[allow(unused)]
use real::testing;
use real::{api, model, store, text};

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["latency"] => latency::measure().await,
        ["burst"] => latency::burst().await,
        ["aws"] => aws::measure().await,
        ["large-runs"] => large_runs::measure().await,
        ["large-inputs"] => large_inputs::measure(&std::env::var("INPUT").unwrap_or_default()).await,
        ["peers"] => peers::measure().await,
        ["policy"] => policy::measure().await,
        ["pull-requests"] => pull_requests::measure().await,
        ["sets"] => sets::measure().await,
        ["terragrunt"] => terragrunt::measure().await,
        ["console"] => console::measure().await,
        ["fleet"] => fleet::measure().await,
        [count] if let Ok(count) = count.parse() => scale::measure(count).await,
        _ => panic!("run the benchmarks with `make bench`"),
    }
}
