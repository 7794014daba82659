//! The overall effect of a plan's policy results, and how the results are shown.

use std::cmp::Reverse;

use crate::api::{PolicyEffect, PolicyResult};
use crate::text;

const MAX_IN_STATUS: usize = 20;
const MAX_ADDRESSES_IN_STATUS: usize = 10;
const MAX_ADDRESSES_IN_TEXT: usize = 200;

/// `None` if no result has an enforced effect.
pub fn strictest(results: &[PolicyResult]) -> Option<PolicyEffect> {
    results.iter().filter_map(PolicyResult::enforced).max()
}

pub fn strictest_first(results: &[PolicyResult]) -> Vec<&PolicyResult> {
    let mut sorted: Vec<_> = results.iter().collect();
    sorted.sort_by_key(|result| Reverse((result.enforced(), result.effect)));
    sorted
}

/// Cut to the size that status has room for.
pub fn brief(results: &[PolicyResult]) -> Vec<PolicyResult> {
    let cut = |result: &PolicyResult| PolicyResult {
        policy: text::line(&result.policy, 253),
        rule: text::line(&result.rule, 63),
        message: text::line(&result.message, 600),
        addresses: result
            .addresses
            .iter()
            .take(MAX_ADDRESSES_IN_STATUS)
            .map(|address| text::line(address, 200))
            .collect(),
        ..*result
    };
    strictest_first(results).into_iter().take(MAX_IN_STATUS).map(cut).collect()
}

/// Sentences about the first few results that are `wanted`. `None` if there are none.
pub fn describe(results: &[PolicyResult], wanted: impl Fn(&PolicyResult) -> bool) -> Option<String> {
    let mut sentences: Vec<_> =
        brief(results).iter().filter(|result| wanted(result)).map(ToString::to_string).collect();
    if sentences.len() > 3 {
        sentences.truncate(3);
        sentences.push("There are more.".into());
    }
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

/// `None` unless a rule or a check denies.
pub fn denial(results: &[PolicyResult]) -> Option<String> {
    Some(format!("Denied by {}", describe(results, |result| result.enforced() == Some(PolicyEffect::Deny))?))
}

/// Sentences about the results that block nothing. `None` if there are no such results.
pub fn warnings(results: &[PolicyResult]) -> Option<String> {
    let warnings = describe(results, |result| result.enforced() == Some(PolicyEffect::Warn))
        .map(|sentences| format!("Warning from {sentences}"));
    let audited = describe(results, |result| result.audit).map(|sentences| format!("Audited by {sentences}"));
    warnings.into_iter().chain(audited).reduce(|a, b| format!("{a} {b}"))
}

/// The lines that follow a plan.
pub fn text(results: &[PolicyResult]) -> String {
    let mut lines = vec![
        if results.is_empty() { "Policy: all rules and checks pass." } else { "Policy results:" }.to_owned(),
    ];
    for result in strictest_first(results) {
        lines.push(format!("  {}: {}/{}: {}", result.verdict(), result.policy, result.rule, result.message));
        let shown = result
            .addresses
            .iter()
            .take(MAX_ADDRESSES_IN_TEXT)
            .map(|address| format!("      {}", text::line(address, 500)));
        let more = (result.count as usize).saturating_sub(shown.len());
        lines.extend(shown.chain((more > 0).then(|| format!("      and {more} more"))));
    }
    lines.join("\n") + "\n"
}
