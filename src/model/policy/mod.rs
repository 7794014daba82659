//! What a ConfigurationPolicy means. The controller, the runner and the CLI all evaluate policies with this
//! code.

pub mod approvers;
pub mod change;
pub mod checks;
pub mod expression;
mod pattern;
pub mod redaction;
pub mod results;
pub mod rules;
pub mod schedule;
pub mod selected;
pub mod usage;
mod validation;

use std::collections::BTreeMap;

use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};

use self::rules::RuleSet;
use self::schedule::Schedule;
use crate::api::names::ObjectName;
use crate::api::{ConfigurationPolicy, ConfigurationPolicySpec, Enforcement};

/// A ConfigurationPolicy that has been checked.
#[derive(Clone, Debug)]
pub struct Policy {
    pub name: String,
    pub spec: ConfigurationPolicySpec,
    /// The first thing that is wrong with the policy, as a sentence that begins with the field.
    pub problem: Option<String>,
    pub schedule: Schedule,
}

impl Policy {
    pub fn new(object: &ConfigurationPolicy) -> Self {
        let name = object.name_any();
        let spec = object.spec.clone();
        let schedule = Schedule::new(&format!("ConfigurationPolicy {name}"), &spec.windows, &spec.freezes);
        let problem = validation::check(&spec).err().or(schedule.as_ref().err().cloned());
        Self { name, spec, problem, schedule: schedule.unwrap_or_default() }
    }

    pub fn is_enforced(&self) -> bool {
        self.spec.enforcement != Some(Enforcement::Audit)
    }

    /// An invalid selector selects every namespace, so that a mistake exempts no namespace from the policy.
    pub fn selects(&self, namespace_labels: &BTreeMap<String, String>, providers: &[ObjectName]) -> bool {
        let selector = self.spec.namespace_selector.clone().map(Selector::try_from);
        let mut named = self
            .spec
            .provider_refs
            .iter()
            .map(|provider| ObjectName::new(&provider.namespace, &provider.name));
        selector.is_some_and(|parsed| parsed.map_or(true, |selector| selector.matches(namespace_labels)))
            || named.any(|provider| providers.contains(&provider))
    }

    /// The part of the policy that a run is given. `None` if there is nothing to give.
    pub fn rule_set(&self) -> Option<RuleSet> {
        let ConfigurationPolicySpec { rules, checks, .. } = &self.spec;
        (self.problem.is_none() && rules.len() + checks.len() > 0).then(|| RuleSet {
            policy: self.name.clone(),
            is_audit: !self.is_enforced(),
            rules: rules.clone(),
            checks: checks.iter().map(checks::Expected::of).collect(),
        })
    }
}

#[cfg(test)]
impl Policy {
    pub fn from_json(name: &str, spec: serde_json::Value) -> Self {
        Self::new(&ConfigurationPolicy::new(name, serde_json::from_value(spec).unwrap()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_policy_selects_by_namespace_or_by_provider_and_a_bad_selector_selects_all() {
        let prod = json!({"matchLabels": {"env": "prod"}});
        let aws = json!([{"namespace": "default", "name": "aws"}]);
        let bad = json!({"matchExpressions": [{"key": "env", "operator": "Is"}]});
        for (spec, expected) in [
            (json!({"namespaceSelector": prod}), [true, false, false]),
            (json!({"providerRefs": aws}), [false, true, false]),
            (json!({"namespaceSelector": prod, "providerRefs": aws}), [true, true, false]),
            (json!({"namespaceSelector": {}}), [true; 3]),
            (json!({"namespaceSelector": bad}), [true; 3]),
        ] {
            let policy = Policy::from_json("p", spec.clone());
            let selects = |(env, provider): (&str, &str)| {
                policy.selects(&[("env".into(), env.into())].into(), &[ObjectName::new(provider, "aws")])
            };
            assert_eq!(
                [("prod", "own"), ("dev", "default"), ("dev", "own")].map(selects),
                expected,
                "{spec}"
            );
        }
    }
}
