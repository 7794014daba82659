//! What can be wrong with a policy that fits the schema. The policy's windows are checked when they are read.

use std::collections::BTreeSet;

use kube::core::Selector;

use super::expression::Evaluator;
use crate::api::{ConfigurationPolicySpec, Rule, Scope, duration};

pub fn check(spec: &ConfigurationPolicySpec) -> Result<(), String> {
    if let Some(Err(error)) = spec.namespace_selector.clone().map(Selector::try_from) {
        return Err(format!("spec.namespaceSelector is not a valid selector: {error}."));
    }
    let mut names = BTreeSet::new();
    let evaluator = Evaluator::new()?;
    let mut is_new = |field: &str, name| {
        if names.insert(name) {
            Ok(())
        } else {
            Err(format!("{field}.name is {name:?}, like that of another rule or check."))
        }
    };
    for (index, rule) in spec.rules.iter().enumerate() {
        let field = format!("spec.rules[{index}]");
        is_new(&field, &rule.name)?;
        check_rule(rule, &evaluator).map_err(|why| format!("{field}{why}."))?;
    }
    for (index, check) in spec.checks.iter().enumerate() {
        let field = format!("spec.checks[{index}]");
        is_new(&field, &check.name)?;
        if let Some(Err(why)) = check.timeout.as_deref().map(duration::timeout) {
            return Err(format!("{field}.timeout is not valid: {why}."));
        }
    }
    let approvers = spec
        .approvers
        .as_ref()
        .filter(|approvers| approvers.groups.is_empty() && !approvers.users.is_empty());
    if approvers.is_some_and(|approvers| {
        BTreeSet::from_iter(&approvers.users).len() < approvers.count.unwrap_or(1) as usize
    }) {
        return Err("spec.approvers.count is more than there are users.".into());
    }
    Ok(())
}

/// An error message is worded to be appended to the rule's path.
fn check_rule(rule: &Rule, evaluator: &Evaluator) -> Result<(), String> {
    let Rule { match_, when, scope, max_changes, allowed, on_unknown, .. } = rule;
    let is_about_changes = match_.is_some() || when.is_some() || scope.is_some() || max_changes.is_some();
    match (allowed, when, scope) {
        (Some(_), ..) if is_about_changes => {
            Err(".allowed cannot go with match, when, scope or maxChanges".into())
        }
        (Some(allowed), ..) if *allowed == Default::default() => {
            Err(".allowed needs sources, providers, provisioners or images".into())
        }
        (_, None, _) if on_unknown.is_some() => Err(".onUnknown needs when".into()),
        (_, None, Some(Scope::Plan)) => Err(".scope is Plan, which needs when".into()),
        (_, _, Some(Scope::Plan)) if max_changes.is_some() => {
            Err(".maxChanges cannot go with the scope Plan".into())
        }
        (_, Some(when), _) => evaluator
            .compile(when, scope.unwrap_or(Scope::Resource))
            .map(drop)
            .map_err(|why| format!(".when {why}")),
        (_, None, _) => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::model::policy::Policy;

    #[test]
    fn each_mistake_is_named_by_its_field() {
        let rule = |mut rule: Value| {
            (rule["name"], rule["effect"]) = (json!("r"), json!("Deny"));
            json!({"rules": [rule]})
        };
        let window = |from: &str, to: &str, zone: &str| json!({"windows": [{"from": from, "to": to, "timeZone": zone}]});
        let check = json!({"name": "r", "image": "i", "effect": "Warn"});
        for (spec, words) in [
            (rule(json!({"when": "after.size >"})), "spec.rules[0].when is not valid CEL, at line 1"),
            (rule(json!({"when": "afte.size > 1"})), "spec.rules[0].when uses afte, which is none of"),
            (
                rule(json!({"when": "after.size > 1", "scope": "Plan"})),
                "uses after, which is none of changes",
            ),
            (rule(json!({"when": "after.name.beginsWith('a')"})), "calls beginsWith, which is no function"),
            (rule(json!({"when": "(".repeat(1000)})), "is not valid CEL"),
            (rule(json!({"when": "[{1:".repeat(500)})), "is not valid CEL"),
            (rule(json!({"when": "1+".repeat(1000) + "1"})), "is not valid CEL"),
            (rule(json!({"when": "after".to_owned() + &".a".repeat(1000)})), "is not valid CEL"),
            (rule(json!({"when": "after.name.matches('(')"})), "has a regular expression that is not valid"),
            (rule(json!({"scope": "Plan"})), "spec.rules[0].scope"),
            (rule(json!({"onUnknown": "Deny"})), "spec.rules[0].onUnknown"),
            (rule(json!({"allowed": {}})), "spec.rules[0].allowed needs"),
            (rule(json!({"allowed": {"images": []}, "maxChanges": 1})), "spec.rules[0].allowed cannot"),
            (json!({"checks": [check, check]}), "spec.checks[1].name"),
            (json!({"approvers": {"users": ["a", "a"], "count": 2}}), "spec.approvers.count"),
            (window("9am", "17:00", "UTC"), "spec.windows[0].from is \"9am\""),
            (window("24:00", "17:00", "UTC"), "spec.windows[0].from"),
            (window("09:00", "24:01", "UTC"), "spec.windows[0].to"),
            (window("09:00", "09:00", "UTC"), "spec.windows[0].to is the same as from"),
            (window("09:00", "17:00", "Berlin"), "spec.windows[0].timeZone is \"Berlin\""),
            (
                json!({"freezes": [{"from": "2027-02-01T00:00:00Z", "to": "2027-01-01T00:00:00Z"}]}),
                "spec.freezes[0].to",
            ),
            (
                json!({"freezes": [{"from": "2027-02-01T00:00:00Z", "to": "9999-12-31T23:59:59Z"}]}),
                "spec.freezes[0].to",
            ),
        ] {
            let problem = Policy::from_json("p", spec).problem.unwrap_or_default();
            assert!(problem.contains(words), "{problem:?} lacks {words:?}");
        }
        for when in [
            "after.tags.all(k, v, v != '')",
            "math.greatest(1, 2) > 1",
            "type(after.a) == string",
            "after.?a.orValue(1) > 1",
        ] {
            assert_eq!(Policy::from_json("p", rule(json!({"when": when}))).problem, None);
        }
    }
}
