//! Evaluating the rules against a plan's changes. The rules' expressions are evaluated elsewhere.

use serde::{Deserialize, Serialize};

use super::change::Change;
use super::checks::{CheckResult, Expected};
use super::expression::Answer;
use super::pattern::Patterns;
use crate::api::{Action, Match, OnUnknown, PolicyEffect, PolicyResult, Rule, Scope};
use crate::text;

/// The part of one policy that a run is given.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RuleSet {
    pub policy: String,
    pub is_audit: bool,
    pub rules: Vec<Rule>,
    pub checks: Vec<Expected>,
}

impl RuleSet {
    /// A check with no report has failed.
    pub fn judge_checks(&self, reports: &[CheckResult]) -> Vec<PolicyResult> {
        let result = |check: &Expected| {
            let report =
                reports.iter().find(|report| report.policy == self.policy && report.check == check.name);
            let failure =
                report.map_or(Some("The check has not run.".into()), |report| report.failure.clone())?;
            Some(self.result(&check.name, check.effect, failure, Vec::new()))
        };
        self.checks.iter().filter_map(result).collect()
    }

    /// The sum of what this policy's checks have reported. A policy's checks never affect another's rules.
    pub fn monthly_cost_change(&self, reports: &[CheckResult]) -> Option<f64> {
        reports
            .iter()
            .filter(|report| report.policy == self.policy)
            .filter_map(|report| report.monthly_cost_change)
            .reduce(|a, b| a + b)
    }

    pub fn result(
        &self,
        rule: &str,
        effect: PolicyEffect,
        message: String,
        addresses: Vec<String>,
    ) -> PolicyResult {
        let policy = self.policy.clone();
        let count = addresses.len().try_into().unwrap_or(u32::MAX);
        PolicyResult { policy, rule: rule.into(), effect, audit: self.is_audit, message, addresses, count }
    }

    pub fn about_changes(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(|rule| rule.allowed.is_none())
    }

    /// `answers` has one answer for each of the `matched` changes, or one for all if the scope is `Plan`.
    pub fn judge(&self, rule: &Rule, matched: &[&Change], answers: &[Answer]) -> Vec<PolicyResult> {
        let is_whole = rule.scope == Some(Scope::Plan);
        let answered = |wanted: fn(&Answer) -> bool| -> Vec<_> {
            let found = answers.iter().enumerate().filter(|(_, answer)| wanted(answer));
            found.map(|(index, _)| if is_whole { None } else { matched.get(index) }).collect()
        };
        let result = |effect, remark: &str, about: &[Option<&&Change>]| {
            let addresses = about.iter().flatten().map(|change| change.address.clone()).collect();
            self.result(&rule.name, effect, message(rule, remark), addresses)
        };
        let sure = answered(|answer| *answer == Answer::Yes);
        let unknown = answered(|answer| *answer == Answer::Unknown);
        let limit = rule.max_changes.unwrap_or(0) as usize;
        let mut results = Vec::new();
        if let Some(Answer::Error(why)) = answers.iter().find(|answer| matches!(answer, Answer::Error(_))) {
            let failed = answered(|answer| matches!(answer, Answer::Error(_)));
            results.push(result(
                PolicyEffect::Deny,
                &format!("Its expression cannot be evaluated: {why}."),
                &failed,
            ));
        }
        if sure.len() > limit {
            let remark = rule
                .max_changes
                .map(|_| format!("The plan has {} such changes, and the limit is {limit}.", sure.len()));
            results.push(result(rule.effect, &remark.unwrap_or_default(), &sure));
        }
        if let Some(effect) = on_unknown(rule)
            && !unknown.is_empty()
            && sure.len() + unknown.len() > limit
        {
            results.push(result(
                effect,
                "It depends on a value that is not known before the apply.",
                &unknown,
            ));
        }
        results
    }
}

/// The rule's own message, and then `remark`.
pub fn message(rule: &Rule, remark: &str) -> String {
    match rule
        .message
        .as_deref()
        .map(|message| text::line(message, 300))
        .filter(|message| !message.is_empty())
    {
        Some(own) => format!("{} {remark}", text::sentence(&own)).trim_end().into(),
        None if remark.is_empty() => "The rule matches.".into(),
        None => remark.into(),
    }
}

fn on_unknown(rule: &Rule) -> Option<PolicyEffect> {
    match rule.on_unknown {
        None => Some(rule.effect.min(PolicyEffect::RequireApproval)),
        Some(OnUnknown::Allow) => None,
        Some(OnUnknown::Warn) => Some(PolicyEffect::Warn),
        Some(OnUnknown::RequireApproval) => Some(PolicyEffect::RequireApproval),
        Some(OnUnknown::Deny) => Some(PolicyEffect::Deny),
    }
}

/// The indices of the changes that fit the rule's `match`.
pub fn matching(rule: &Rule, changes: &[Change]) -> Vec<usize> {
    let Match { types, addresses, actions } = rule.match_.clone().unwrap_or_default();
    let [types, addresses] =
        [types, addresses].map(|patterns| (!patterns.is_empty()).then(|| Patterns::new(patterns)));
    let is_wanted =
        |action: &Action| if actions.is_empty() { *action != Action::Read } else { actions.contains(action) };
    let fits = |change: &Change| {
        change.actions.iter().any(is_wanted)
            && change.identities().any(|(address, type_)| {
                types.as_ref().is_none_or(|patterns| patterns.matches_any(type_))
                    && addresses.as_ref().is_none_or(|patterns| patterns.matches_any(address))
            })
    };
    changes.iter().enumerate().filter(|(_, change)| fits(change)).map(|(index, _)| index).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::policy::expression::Answer::{Error, No, Unknown, Yes};

    fn rule(mut fields: Value) -> Rule {
        fields["name"] = json!("r");
        fields.as_object_mut().unwrap().entry("effect").or_insert(json!("Deny"));
        serde_json::from_value(fields).unwrap()
    }

    fn changes() -> [Change; 3] {
        [
            (Action::Delete, "aws_db.a"),
            (Action::Create, "module.m.aws_vm.b[0]"),
            (Action::Read, "data.aws_db.c"),
        ]
        .map(|(action, address)| Change::of_state(action, address))
    }

    #[test]
    fn a_change_must_fit_every_list_of_the_match() {
        for (fields, expected) in [
            (json!({}), &[0, 1][..]),
            (json!({"types": ["aws_d*"]}), &[0]),
            (json!({"types": ["aws_d"]}), &[]),
            (json!({"types": ["aws_db"], "actions": ["create", "read"]}), &[2]),
            (json!({"addresses": ["module.m.*[0]"]}), &[1]),
        ] {
            assert_eq!(matching(&rule(json!({"match": fields})), &changes()), expected, "{fields}");
        }
    }

    #[test]
    fn a_change_still_fits_by_the_address_and_the_type_that_it_is_moved_from() {
        let previous_address = Some("module.database.aws_db.a".into());
        let moved =
            [Change { previous_address, ..Change::of_state(Action::Replace, "module.db.other_db.a") }];
        let fields = json!({"match": {"addresses": ["module.database.*"], "types": ["aws_db"]}});
        assert_eq!(matching(&rule(fields), &moved), [0]);
    }

    #[test]
    fn an_error_denies_and_an_unknown_value_needs_approval_unless_the_rule_says_otherwise() {
        let set = RuleSet { policy: "p".into(), is_audit: false, rules: Vec::new(), checks: Vec::new() };
        for (fields, answers, expected) in [
            (json!({}), vec![No, No], &[][..]),
            (json!({}), vec![Yes, Unknown], &["Deny 1", "RequireApproval 1"]),
            (json!({"effect": "Warn"}), vec![Unknown, Unknown], &["Warn 2"]),
            (json!({"effect": "Warn"}), vec![No, Error("x".into())], &["Deny 1"]),
            (json!({"onUnknown": "Allow"}), vec![Unknown], &[]),
            (json!({"onUnknown": "Deny", "effect": "Warn"}), vec![Unknown], &["Deny 1"]),
            (json!({"maxChanges": 2}), vec![Yes, Yes], &[]),
            (json!({"maxChanges": 2}), vec![Yes, Unknown], &[]),
            (json!({"maxChanges": 2}), vec![Yes, Yes, Unknown], &["RequireApproval 1"]),
            (json!({"maxChanges": 2}), vec![Yes, Yes, Yes], &["Deny 3"]),
            (json!({"scope": "Plan"}), vec![Yes], &["Deny 0"]),
        ] {
            let results = set.judge(&rule(fields.clone()), &Vec::from_iter(&changes()), &answers);
            let found =
                Vec::from_iter(results.iter().map(|result| format!("{} {}", result.verdict(), result.count)));
            assert_eq!(found, expected, "{fields} {answers:?}");
        }
    }
}
