//! Which policies apply to a Configuration, and whether their windows are open.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use serde::Serialize;

use super::cluster::Cluster;
use super::error::Result;
use crate::api::{Configuration, ConfigurationPolicy};
use crate::model::policy::selected::SelectedPolicies;
use crate::model::policy::{Policy, approvers, schedule};
use crate::store::objects;

/// The policies that apply to a Configuration now.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PolicyStanding {
    pub policies: Vec<Summary>,
    /// `None` if an apply may start at any time.
    pub window: Option<WindowState>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub name: String,
    pub enforced: bool,
    /// `namespace` or `Provider`.
    pub selected_by: &'static str,
    pub rules: Vec<String>,
    pub checks: Vec<String>,
    pub approvers: Option<String>,
    /// Why the policy's own schedule is closed now.
    pub closed: Option<String>,
    pub problem: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WindowState {
    pub open: bool,
    pub next_opening: Option<Timestamp>,
    pub message: String,
}

impl PolicyStanding {
    pub async fn of(cluster: &Cluster, configuration: &Configuration) -> Result<Self> {
        let all =
            objects::list(&Api::<ConfigurationPolicy>::all(cluster.client.clone()), ListParams::default())
                .await?;
        let all: Vec<_> = all.iter().map(Policy::new).collect();
        let namespace = Api::<Namespace>::all(cluster.client.clone())
            .get_metadata(&configuration.namespace().unwrap_or_default())
            .await?;
        let labels = namespace.labels();
        let providers = Vec::from_iter(configuration.spec.provider());
        let guardrails = SelectedPolicies::new(
            &all,
            labels,
            &providers,
            configuration.spec.windows.as_deref().unwrap_or_default(),
        );

        let schedules = guardrails.schedules();
        let now = Timestamp::now();
        let opening = schedule::next_opening(&schedules, now);
        let why_closed = schedule::why_closed(&schedules, now);
        let window = (!schedules.is_empty()).then(|| WindowState {
            open: why_closed.is_none(),
            next_opening: if why_closed.is_some() {
                opening.as_ref().map(|opening| opening.start)
            } else {
                None
            },
            message: why_closed.unwrap_or_else(|| {
                match opening.map(|opening| opening.end).filter(|end| *end < Timestamp::MAX) {
                    Some(end) => format!("An apply may start until at least {end:.0}."),
                    None => "An apply may start.".into(),
                }
            }),
        });
        let summary = |policy: &&Policy| Summary {
            name: policy.name.clone(),
            enforced: policy.is_enforced(),
            selected_by: if policy.selects(labels, &[]) { "namespace" } else { "Provider" },
            rules: policy
                .spec
                .rules
                .iter()
                .map(|rule| format!("{} ({:?})", rule.name, rule.effect))
                .collect(),
            checks: policy
                .spec
                .checks
                .iter()
                .map(|check| format!("{} ({:?})", check.name, check.effect))
                .collect(),
            approvers: policy.spec.approvers.as_ref().map(|required| {
                let but = if required.exclude_author == Some(true) { ", but not the author" } else { "" };
                format!("{} of {}{but}", required.count.unwrap_or(1), approvers::describe(required))
            }),
            closed: policy.schedule.why_closed(now),
            problem: policy.problem.clone(),
        };
        Ok(Self { policies: guardrails.policies.iter().map(summary).collect(), window })
    }
}
