//! The fields that say where a Configuration's module comes from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::duration;
use super::names::NAME_PATTERN;
use super::pull_request::PullRequestOptions;
use super::wiring::LocalReference;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct GitRef {
    /// A branch name.
    pub branch: Option<String>,
    /// A tag name. It wins over `branch`.
    pub tag: Option<String>,
    /// A commit hash. It wins over `tag` and `branch`.
    pub commit: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GitOptions {
    /// Fetch the repository's submodules, and theirs.
    pub submodules: Option<bool>,
    /// Fetch the files that are kept in Git LFS.
    pub lfs: Option<bool>,
    /// How often to look for a new commit, such as `1m`. One that touches `path`, a local module that it
    /// calls, a file of `varFiles` or `watchPaths` starts a run. Unset or `0s` means never.
    #[serde(default)]
    #[schemars(schema_with = "duration::interval_schema")]
    pub poll_interval: Option<String>,
    /// Further files, directories or globs, from the repository's root, whose change starts a run.
    #[schemars(length(max = 50), inner(length(min = 1, max = 512)))]
    pub watch_paths: Option<Vec<String>>,
    /// Plan each pull request that touches any of those, and show the plan there. It needs `pollInterval`.
    pub pull_requests: Option<PullRequestOptions>,
    /// Written by a ConfigurationSet. While it is set, runs use its commit and the Configuration follows no branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Rollout>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Rollout {
    /// The last commit that has reached the member's stage and touches the member. Another one starts a run.
    /// Unset means that none has yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64), pattern("^([0-9a-f]{40}|[0-9a-f]{64})$"))]
    pub commit: Option<String>,
    /// What has become of `path` in the repository. While it is set, a plan with changes waits for approval.
    /// `Removed` has the effect of a deletion.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub directory: Option<DirectoryChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum DirectoryChange {
    Renamed,
    PossiblyRenamed,
    Removed,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "[has(self.oci), has(self.registry), has(self.configMapRef), has(self.secretRef), \
             has(self.fluxRef)].exists_one(given, given)",
    "message": "exactly one of oci, registry, configMapRef, secretRef and fluxRef must be set",
}]))]
pub struct SourceSpec {
    /// An artifact in an OCI registry, in OpenTofu's module format or in Flux's.
    pub oci: Option<OciSource>,
    /// A module in a Terraform or OpenTofu registry.
    pub registry: Option<RegistrySource>,
    /// Each key of this ConfigMap is a file of the module.
    pub config_map_ref: Option<LocalReference>,
    /// Each key of this Secret is a file of the module.
    pub secret_ref: Option<LocalReference>,
    /// The artifact of a Flux source in this namespace. It needs the chart's `flux.enabled`.
    pub flux_ref: Option<FluxReference>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.tag) != has(self.digest)",
    "message": "exactly one of tag and digest must be set",
}]))]
pub struct OciSource {
    /// The repository, such as `oci://ghcr.io/acme/network`.
    #[schemars(length(max = 512))]
    pub url: String,
    /// A tag. Each apply takes what it names by then.
    #[schemars(length(max = 128))]
    pub tag: Option<String>,
    /// A manifest's digest, `sha256:` and 64 hexadecimal digits.
    #[schemars(length(max = 135))]
    pub digest: Option<String>,
    /// A Secret with `.dockerconfigjson`, or `username` and `password`; and optionally `ca.crt`.
    pub secret_ref: Option<LocalReference>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct RegistrySource {
    /// The module's address, such as `terraform-aws-modules/vpc/aws`.
    #[schemars(length(max = 512))]
    pub module: String,
    /// A version or a constraint, such as `~> 5.1`. Each apply takes the newest that fits. Unset means any.
    #[schemars(length(max = 128))]
    pub version: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct FluxReference {
    /// The object's kind.
    pub kind: FluxKind,
    /// The object's name.
    #[schemars(length(max = 253), pattern(NAME_PATTERN))]
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum FluxKind {
    GitRepository,
    #[serde(rename = "OCIRepository")]
    OciRepository,
    Bucket,
}

impl FluxKind {
    pub const ALL: [Self; 3] = [Self::GitRepository, Self::OciRepository, Self::Bucket];

    pub fn name(self) -> &'static str {
        match self {
            Self::GitRepository => "GitRepository",
            Self::OciRepository => "OCIRepository",
            Self::Bucket => "Bucket",
        }
    }
}
