//! `make bench`. Each suite prints a table of its figures beside their targets.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod latency;
mod scale;
mod stand_in;
mod support;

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
        ["scale", count] => scale::measure(count.parse().unwrap()).await,
        _ => panic!("run the benchmarks with `make bench`"),
    }
}
