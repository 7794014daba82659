//! Everything that applies to one Configuration: the policies that select it, and its own windows.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Policy;
use super::rules::RuleSet;
use super::schedule::Schedule;
use crate::api::names::ObjectName;
use crate::api::{OutsideCheck, Window};

pub struct SelectedPolicies<'a> {
    pub policies: Vec<&'a Policy>,
    windows: &'a [Window],
    /// Empty if `windows` are not valid, which makes the spec invalid.
    own_schedule: Schedule,
}

impl<'a> SelectedPolicies<'a> {
    pub fn new(
        all: impl IntoIterator<Item = &'a Policy>,
        namespace_labels: &BTreeMap<String, String>,
        providers: &[ObjectName],
        windows: &'a [Window],
    ) -> Self {
        Self {
            policies: all.into_iter().filter(|policy| policy.selects(namespace_labels, providers)).collect(),
            windows,
            own_schedule: Schedule::of_spec(windows).unwrap_or_default(),
        }
    }

    /// A sentence, if a policy that is enforced is not valid. No run may start then.
    pub fn why_broken(&self) -> Option<String> {
        let broken = self.enforced().find_map(|policy| Some((&policy.name, policy.problem.as_ref()?)));
        broken.map(|(name, problem)| {
            format!("No run starts until ConfigurationPolicy {name} is mended: {problem}")
        })
    }

    pub fn rule_sets(&self) -> Vec<RuleSet> {
        self.policies.iter().filter_map(|policy| policy.rule_set()).collect()
    }

    /// Each check with the name of its policy.
    pub fn checks(&self) -> Vec<(&'a str, &'a OutsideCheck)> {
        let valid = self.policies.iter().filter(|policy| policy.problem.is_none());
        valid
            .flat_map(|policy| policy.spec.checks.iter().map(|check| (policy.name.as_str(), check)))
            .collect()
    }

    /// The schedules that can be closed.
    pub fn schedules(&self) -> Vec<&Schedule> {
        self.enforced()
            .map(|policy| &policy.schedule)
            .chain([&self.own_schedule])
            .filter(|schedule| !schedule.is_empty())
            .collect()
    }

    /// The content of the policies and windows, for detecting a change. `None` if there are none.
    pub fn content(&self) -> Option<impl Serialize> {
        let specs: Vec<_> = self.policies.iter().map(|policy| (&policy.name, &policy.spec)).collect();
        (specs.len() + self.windows.len() > 0).then_some((specs, self.windows))
    }

    fn enforced(&self) -> impl Iterator<Item = &'a Policy> {
        self.policies.iter().copied().filter(|policy| policy.is_enforced())
    }
}
