//! Where a run acts: the cloud account and the region, as far as these are known without asking the cloud.

use std::collections::BTreeMap;

use serde::Serialize;

use super::inputs::{Access, Recipe, Work};
use crate::api::names::ObjectName;
use crate::text;

/// The environment variables that choose an account or a server, besides those that end in `_REGION`. Unlike a key
/// or a token, none of them changes when credentials are rotated.
const SELECTORS: [&str; 11] = [
    "ARM_SUBSCRIPTION_ID",
    "ARM_TENANT_ID",
    "AWS_PROFILE",
    "AWS_ROLE_ARN",
    "GOOGLE_CLOUD_PROJECT",
    "GOOGLE_PROJECT",
    "HW_REGION_NAME",
    "KUBE_HOST",
    "UCLOUD_PROJECT_ID",
    "VAULT_ADDR",
    "VSPHERE_SERVER",
];

pub fn is_selector(variable: &str) -> bool {
    SELECTORS.contains(&variable) || variable.ends_with("_REGION")
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Account<'a> {
    provider: Option<&'a ObjectName>,
    region: &'a str,
    /// The selectors' values come from credentials, so no message shows the values.
    selectors: BTreeMap<&'a str, &'a str>,
}

impl Work {
    pub fn account(&self) -> Account<'_> {
        Account::of(&self.recipe, &self.access)
    }
}

impl<'a> Account<'a> {
    pub fn of(recipe: &'a Recipe, access: &'a Access) -> Self {
        let env = access.credentials.iter().chain(&recipe.env);
        let selectors = env
            .map(|(name, value)| (name.as_str(), value.as_str()))
            .filter(|(name, value)| !value.is_empty() && is_selector(name));
        Self {
            provider: recipe.provider.as_ref(),
            region: recipe.region.as_deref().unwrap_or_default(),
            selectors: selectors.collect(),
        }
    }

    /// A clause for each way in which this differs from `before`, such as `the region is "west", and was "east"`.
    pub fn differences_from(&self, before: &Self) -> Vec<String> {
        let mut clauses = Vec::new();
        if self.provider != before.provider {
            let [now, was] =
                [self, before].map(|account| account.provider.map_or("none".into(), ToString::to_string));
            clauses.push(format!("the Provider is {now}, and was {was}"));
        }
        if self.region != before.region {
            let [now, was] = [self, before].map(|account| text::line(account.region, 64));
            clauses.push(format!("the region is {now:?}, and was {was:?}"));
        }
        let mut either = before.selectors.clone();
        either.extend(&self.selectors);
        let changed = either.keys().filter(|name| self.selectors.get(*name) != before.selectors.get(*name));
        clauses.extend(changed.map(|name| format!("{} has changed", text::line(name, 64))));
        clauses
    }
}
