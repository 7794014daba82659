//! Each feature through each interface, on an input of the usual size and on one ten times as large.

mod configurations;
mod repositories;

use kube::Client;

use crate::page::Page;
use crate::scenarios::cluster::run;
use crate::support::*;

const GROWTH: usize = 10;
/// How often a command or a screen is timed. Runs are timed once.
const ROUNDS: usize = 5;

/// The times for one input of one size.
struct Trial<'a> {
    client: &'a Client,
    page: &'a Page,
    size: usize,
    seconds: Vec<(String, f64)>,
}

/// `only` is a word from the title of the one input to time.
pub async fn measure(only: &str) {
    let client = &Client::try_default().await.unwrap();
    create_namespace(client, NAMESPACE).await;
    let page = &Page::sign_in().await;
    let trials = |title: &'static str, size: usize| {
        let sizes = if title.contains(only) { vec![size, size * GROWTH] } else { Vec::new() };
        (
            title,
            Vec::from_iter(sizes.into_iter().map(|size| Trial { client, page, size, seconds: Vec::new() })),
        )
    };
    compare(trials("outputs", 200), configurations::outputs).await;
    compare(trials("KiB of compressed state", 780), configurations::state).await;
    compare(trials("files in a repository", 2000), repositories::files).await;
    compare(trials("open pull requests", 20), repositories::pull_requests).await;
    compare(trials("links in a chain", 20), configurations::chain).await;
}

async fn compare((title, mut trials): (&str, Vec<Trial<'_>>), time: impl AsyncFn(&mut Trial)) {
    for trial in &mut trials {
        time(trial).await;
    }
    let [small, large] = &trials[..] else { return };
    heading(&format!("{} and {} {title}", small.size, large.size));
    for ((what, small), (_, large)) in small.seconds.iter().zip(&large.seconds) {
        row(&format!("{what}: {small:.2} s and {large:.2} s"), large / small, "×", Some(GROWTH as f64));
    }
}

impl Trial<'_> {
    async fn time<T>(&mut self, what: &str, work: impl Future<Output = T>) -> T {
        let (seconds, result, _) = settled(work).await;
        self.seconds.push((what.into(), seconds));
        result
    }

    /// The command's output must contain `expected`.
    async fn time_plugin(&mut self, verb: &str, arguments: &str, expected: &str) {
        let line = format!("{} {verb} {arguments} -n {NAMESPACE}", setting("PLUGIN"));
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            let (seconds, output) = timed(run(&line)).await;
            assert!(output.contains(expected), "`{line}` does not print {expected}");
            rounds.push(seconds);
        }
        self.seconds.push((format!("`kubectl tf {verb}`"), median(&rounds)));
    }

    /// Until the Configuration's overview shows `expected`.
    async fn time_console(&mut self, name: &str, expected: &str) {
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            self.page.open(&format!("/configurations/{NAMESPACE}/{name}")).await;
            let is_shown = format!("document.body.textContent.includes({expected:?})");
            rounds.push(self.page.painted("0", &is_shown).await / 1000.0);
        }
        self.page.browser.open("about:blank").await;
        self.seconds.push(("the console's overview".into(), median(&rounds)));
    }
}
