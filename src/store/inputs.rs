//! The stored form of a run's [`Inputs`].

use std::ops::Not;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::api::Operation;
use crate::model::key::Key;
use crate::model::module::providers::Pins;
use crate::model::plan::approval_rule::ApprovalRule;
use crate::model::run::engines::Engines;
use crate::model::run::inputs::{
    External, InSecrets, Inputs, PolicyRules, ProviderCache, PullRequestInputs, ReviewInputs, SetupInputs,
    StateInputs, TerragruntInputs, TimeLimits, Work,
};
use crate::model::run::options::Options;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct InputsV1 {
    run: String,
    operation: Operation,
    work: Work,
    is_github_blocked: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    binds_region: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<InSecrets>,
    #[serde(skip_serializing_if = "Option::is_none")]
    external: Option<External>,
    pins: Pins,
    #[serde(default, skip_serializing_if = "Engines::is_empty")]
    engines: Engines,
    #[serde(default, skip_serializing_if = "is_default")]
    terragrunt: TerragruntInputs,
    #[serde(skip_serializing_if = "Option::is_none")]
    provider_cache: Option<ProviderCache>,
    gate: ApprovalRule,
    #[serde(default, skip_serializing_if = "PolicyRules::is_empty")]
    guard: PolicyRules,
    #[serde(skip_serializing_if = "Option::is_none")]
    head_to_merge: Option<String>,
    #[serde(default, skip_serializing_if = "Not::not")]
    plans_destroy: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    fingerprint_key: Option<Key>,
    #[serde(default, skip_serializing_if = "Not::not")]
    refuses_module_backend: bool,
    options: Options,
    timeout: Duration,
    grace: Duration,
}

fn is_default(inputs: &TerragruntInputs) -> bool {
    *inputs == TerragruntInputs::default()
}

impl<'de> Deserialize<'de> for Inputs {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = InputsV1::deserialize(deserializer)?;
        Ok(Self {
            run: stored.run,
            operation: stored.operation,
            work: stored.work,
            options: stored.options,
            setup: SetupInputs {
                pins: stored.pins,
                engines: stored.engines,
                terragrunt: stored.terragrunt,
                provider_cache: stored.provider_cache,
                is_github_blocked: stored.is_github_blocked,
                binds_region: stored.binds_region,
            },
            state: StateInputs {
                in_secrets: stored.state,
                external: stored.external,
                refuses_module_backend: stored.refuses_module_backend,
            },
            review: ReviewInputs { approval: stored.gate, policies: stored.guard },
            pull_request: PullRequestInputs {
                head_to_merge: stored.head_to_merge,
                plans_destroy: stored.plans_destroy,
                fingerprint_key: stored.fingerprint_key,
            },
            limits: TimeLimits { timeout: stored.timeout, grace: stored.grace },
        })
    }
}

impl Serialize for Inputs {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { run, operation, work, options, setup, state, review, pull_request, limits } = self.clone();
        let stored = InputsV1 {
            run,
            operation,
            work,
            options,
            pins: setup.pins,
            engines: setup.engines,
            terragrunt: setup.terragrunt,
            provider_cache: setup.provider_cache,
            is_github_blocked: setup.is_github_blocked,
            binds_region: setup.binds_region,
            state: state.in_secrets,
            external: state.external,
            refuses_module_backend: state.refuses_module_backend,
            gate: review.approval,
            guard: review.policies,
            head_to_merge: pull_request.head_to_merge,
            plans_destroy: pull_request.plans_destroy,
            fingerprint_key: pull_request.fingerprint_key,
            timeout: limits.timeout,
            grace: limits.grace,
        };
        stored.serialize(serializer)
    }
}
