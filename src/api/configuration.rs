//! The `Configuration` resource.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, ManagedFieldsEntry};
use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::backend::Backend;
use super::duration;
use super::environment::EnvSource;
use super::json::{Json, free_form};
use super::names::{self, ObjectName};
use super::pull_request::PullRequestOptions;
use super::reason::Reason;
use super::runner::RunnerSpec;
use super::source::{DirectoryChange, GitOptions, GitRef, Rollout, SourceSpec};
use super::status::{ConfigurationStatus, RunStatus};
use super::window::Window;
use super::wiring::{ConfigurationReference, ConnectionSecretReference, SharedOutputs, VariablesSource};

/// What to run, with which inputs, and where the results go.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "terraform.core.oam.dev",
    version = "v1beta2",
    kind = "Configuration",
    doc = "A Terraform module and its inputs. The controller applies it in a Job whenever they change, \
           and destroys what it made when the Configuration is deleted.",
    namespaced,
    status = "ConfigurationStatus",
    derive = "PartialEq",
    shortname = "conf",
    selectable = ".status.attention",
    shortname = "terraform-conf",
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name": "Drifted", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Drifted\")].status", "priority": 1}"#,
    printcolumn = r#"{"name": "Apply", "type": "string", "jsonPath": ".status.apply.state", "priority": 1}"#,
    printcolumn = r#"{"name": "Destroy", "type": "string", "jsonPath": ".status.destroy.state", "priority": 1}"#,
    printcolumn = r#"{"name": "Message", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].message", "priority": 1}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ConfigurationSpec {
    /// The module, in HCL. It reaches the engine byte for byte as `main.tf`.
    pub hcl: Option<String>,
    /// The module in Terraform's JSON syntax, instead of `hcl`.
    #[serde(rename = "JSON")]
    pub json: Option<String>,
    /// The URL of a git repository that holds the module, instead of `hcl`: `https://`, `http://`,
    /// `ssh://`, `git://` or `user@host:path`.
    pub remote: Option<String>,
    /// Where else the module comes from, instead of `hcl` or `remote`.
    pub source: Option<SourceSpec>,
    /// The module's directory within `remote` or `source`. Unset means its root.
    pub path: Option<String>,
    /// The revision of `remote` to use. Unset means its default branch.
    pub git_ref: Option<GitRef>,
    /// What to fetch of `remote`, and whether to follow its commits.
    pub git: Option<GitOptions>,
    /// The program that runs the module. Unset means the chart's `engine`.
    pub engine: Option<Engine>,
    /// A version or a constraint, such as `~> 1.9.0`, for the engine. Unset means the
    /// image's own, unless `required_version`, `.terraform-version` or `.opentofu-version` rules that out.
    /// If neither the image nor the chart's `engines` has a version that fits, the run downloads one from the
    /// engine's releases, unless the chart forbids that.
    #[schemars(length(max = 128))]
    pub engine_version: Option<String>,
    /// Variables files, from the root of the source. Later ones win, and `variablesFrom` and `variable`
    /// win over all.
    #[schemars(length(max = 50), inner(length(min = 1, max = 512)))]
    pub var_files: Option<Vec<String>>,
    /// Values for the module's input variables. Those it does not declare are ignored.
    #[serde(default)]
    #[schemars(schema_with = "free_form")]
    pub variable: Option<BTreeMap<String, Json>>,
    /// Values from Secrets and ConfigMaps in this namespace, and from other Configurations' outputs.
    /// Later entries win, and `variable` wins over all.
    #[schemars(length(max = 200))]
    pub variables_from: Option<Vec<VariablesSource>>,
    /// Configurations that are applied before this one, and destroyed after it.
    #[schemars(length(max = 200))]
    pub depends_on: Option<Vec<ConfigurationReference>>,
    /// Which outputs the Configurations of other namespaces may read. Unset means none.
    #[schemars(length(max = 20))]
    pub share_outputs: Option<Vec<SharedOutputs>>,
    /// Which plans wait for approval: `Destructive` means those that delete, replace or forget a resource. Unset means
    /// the chart's `requireApproval`; its `minimumApproval` is a floor. Lowering it needs the verb `approve`.
    pub require_approval: Option<ApprovalPolicy>,
    /// How often to look for drift and new commits, such as `30m`. `0s` means never. Unset means
    /// the chart's `checkInterval`.
    #[serde(default)]
    #[schemars(schema_with = "duration::interval_schema")]
    pub check_interval: Option<String>,
    /// What becomes of drift or a new commit: it is only reported, or it is applied. Unset means
    /// the chart's `drift`.
    pub drift: Option<DriftPolicy>,
    /// What follows when a killed run has left resources that are not in the state and cannot be imported: the
    /// next run creates them again, or waits for a person. Unset means the chart's `onUnrecordedResources`.
    pub on_unrecorded_resources: Option<UnrecordedPolicy>,
    /// An apply or a destroy starts only within one of these, and within those of its policies.
    #[schemars(length(max = 20))]
    pub windows: Option<Vec<Window>>,

    /// Start no apply and no check. A deletion still destroys.
    pub suspend: Option<bool>,
    /// How long one run may take before it is stopped gracefully, such as `45m`. Unset means the
    /// chart's `runner.timeout`; its `runner.maxTimeout` is a ceiling.
    #[serde(default)]
    #[schemars(schema_with = "duration::timeout_schema")]
    pub timeout: Option<String>,
    /// Environment variables for the engine. They win over the Provider's credentials. A value may be
    /// `{valueFrom: {secretKeyRef: {name, key}}}`, or the same with `configMapKeyRef`.
    #[serde(default, rename = "JobEnv")]
    #[schemars(schema_with = "free_form")]
    pub job_env: Option<BTreeMap<String, Json>>,
    /// The Provider that supplies credentials. Unset means `default` in the namespace `default`.
    pub provider_ref: Option<ProviderReference>,
    /// Use no Provider: the module needs no credentials, or brings its own.
    pub inline_credentials: Option<bool>,
    /// The cloud region. Unset means that of the last apply, or before the first one the Provider's.
    pub custom_region: Option<String>,
    /// The older name of `customRegion`, used when that is unset.
    pub region: Option<String>,
    /// The Secret that receives the module's outputs.
    pub write_connection_secret_to_ref: Option<ConnectionSecretReference>,
    /// Destroy the infrastructure when the Configuration is deleted. If false, the state is kept,
    /// and a new Configuration of the same name picks it up.
    #[schemars(extend("default" = true))]
    pub delete_resource: Option<bool>,
    /// Finish a deletion whatever stands in its way. Nothing is destroyed and the state is kept.
    pub force_delete: Option<bool>,
    /// Refuse deletion of this Configuration.
    pub deletion_protection: Option<bool>,
    /// Where the state is stored. A change moves the state or is refused.
    pub backend: Option<Backend>,
    /// The workspace, for a state in an external backend. Unset means `default`.
    #[schemars(length(max = 90))]
    pub workspace: Option<String>,
    /// The pod that runs the engine. A change starts no run, but retries a failed one.
    pub runner: Option<RunnerSpec>,
    /// A Secret with credentials for `remote` and for the modules that it calls: `ssh-privatekey`
    /// and `known_hosts`; or `token`; or `username` and `password`; or `githubAppID`, `githubAppInstallationID` and
    /// `githubAppPrivateKey`.
    pub git_credentials_secret_reference: Option<Reference>,
    /// A Secret with the key `credentials.tfrc.json`, for private registries.
    pub terraform_credentials_secret_reference: Option<Reference>,
    /// A ConfigMap with the key `.terraformrc`.
    #[serde(rename = "terraformRCConfigMapReference")]
    pub terraform_rc_config_map_reference: Option<Reference>,
    /// A ConfigMap whose keys are programs named `terraform-credentials-<name>`.
    pub terraform_credentials_helper_config_map_reference: Option<Reference>,

    /// The fields that could not be decoded, and so look unset.
    #[serde(skip)]
    pub unreadable: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[value(rename_all = "lower")]
pub enum Engine {
    #[default]
    Terraform,
    OpenTofu,
}

impl Engine {
    pub fn program(self) -> &'static str {
        match self {
            Self::Terraform => "terraform",
            Self::OpenTofu => "tofu",
        }
    }

    /// The file in which version managers look for a version.
    pub fn version_file(self) -> &'static str {
        match self {
            Self::Terraform => ".terraform-version",
            Self::OpenTofu => ".opentofu-version",
        }
    }
}

/// Ordered by how much needs approval.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Deserialize,
    Serialize,
    JsonSchema,
    clap::ValueEnum,
)]
#[value(rename_all = "verbatim")]
pub enum ApprovalPolicy {
    #[default]
    Never,
    Destructive,
    Always,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema, clap::ValueEnum)]
#[value(rename_all = "verbatim")]
pub enum DriftPolicy {
    Report,
    Correct,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema, clap::ValueEnum)]
#[value(rename_all = "verbatim")]
pub enum UnrecordedPolicy {
    Recreate,
    Wait,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ProviderReference {
    /// The Provider's name.
    pub name: String,
    /// The Provider's namespace. Unset means `default`. If this namespace has a Provider of that name too, a new
    /// Configuration must say which it means.
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct Reference {
    /// The object's name.
    pub name: Option<String>,
    /// The object's namespace. Unset means the Configuration's own.
    pub namespace: Option<String>,
}

/// An optional text field's value. Clients written in Go send `""` for a field that is unset.
pub fn non_empty(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}

impl ConfigurationSpec {
    /// The Provider in use, if any.
    pub fn provider(&self) -> Option<ObjectName> {
        if self.inline_credentials == Some(true) {
            return None;
        }
        let reference = self.provider_ref.as_ref();
        let namespace = reference.and_then(|reference| non_empty(&reference.namespace));
        let name = reference.map(|reference| reference.name.as_str()).filter(|name| !name.is_empty());
        Some(ObjectName::new(namespace.unwrap_or("default"), name.unwrap_or("default")))
    }

    /// The Configurations that this one depends on. `own` is this Configuration's namespace.
    pub fn dependencies(&self, own: &str) -> BTreeSet<ObjectName> {
        let named = self.depends_on.iter().flatten().map(|reference| reference.object_name(own));
        named.chain(self.producers(own)).collect()
    }

    /// The dependencies whose outputs this Configuration reads.
    pub fn producers(&self, own: &str) -> BTreeSet<ObjectName> {
        let wired = self.variables_from.iter().flatten().filter_map(|source| source.output_ref.as_ref());
        let watched = self
            .depends_on
            .iter()
            .flatten()
            .filter(|reference| reference.watch_outputs == Some(true) || reference.unit.is_some());
        wired
            .map(|reference| reference.producer(own))
            .chain(watched.map(|reference| reference.object_name(own)))
            .collect()
    }

    pub fn pull_requests(&self) -> Option<&PullRequestOptions> {
        self.git.as_ref()?.pull_requests.as_ref()
    }

    pub fn rollout(&self) -> Option<&Rollout> {
        self.git.as_ref()?.rollout.as_ref()
    }

    pub fn directory_change(&self) -> Option<DirectoryChange> {
        self.rollout()?.directory
    }

    /// The Secrets in the Configuration's namespace whose content is an input.
    pub fn input_secrets(&self) -> BTreeSet<String> {
        let source = self.source.as_ref().and_then(|source| source.secret_ref.as_ref());
        let others = source.map(|reference| reference.name.as_str()).into_iter().chain(self.backend_secret());
        let named = self.variables_from.iter().flatten().filter_map(VariablesSource::secret).chain(others);
        let of_env = self.env_sources().filter_map(|(_, source)| match source {
            EnvSource::SecretKeyRef(reference) => Some(reference.name),
            EnvSource::ConfigMapKeyRef(_) => None,
        });
        named.map(str::to_owned).chain(of_env).collect()
    }

    /// The ConfigMaps in the Configuration's namespace whose content is an input.
    pub fn input_config_maps(&self) -> BTreeSet<String> {
        let source =
            self.source.as_ref().and_then(|source| Some(source.config_map_ref.as_ref()?.name.as_str()));
        let named =
            self.variables_from.iter().flatten().filter_map(VariablesSource::config_map).chain(source);
        let of_env = self.env_sources().filter_map(|(_, source)| match source {
            EnvSource::ConfigMapKeyRef(reference) => Some(reference.name),
            EnvSource::SecretKeyRef(_) => None,
        });
        named.map(str::to_owned).chain(of_env).collect()
    }

    /// The entries of `JobEnv` that have a valid `valueFrom`, as far as the limit allows.
    pub fn env_sources(&self) -> impl Iterator<Item = (&String, EnvSource)> {
        let entries = self.job_env.iter().flatten();
        entries.filter_map(|(name, value)| Some((name, EnvSource::of(value)?.ok()?))).take(EnvSource::MAX)
    }

    pub fn backend_secret(&self) -> Option<&str> {
        Some(&self.backend.as_ref()?.config.as_ref()?.secret_ref.as_ref()?.name)
    }

    pub fn retains_connection_secret(&self) -> bool {
        self.write_connection_secret_to_ref.as_ref().is_some_and(|reference| reference.retain == Some(true))
    }

    /// `own` is the Configuration's namespace.
    pub fn connection_secret(&self, own: &str) -> Option<ObjectName> {
        let reference =
            self.write_connection_secret_to_ref.as_ref().filter(|reference| !reference.name.is_empty())?;
        Some(ObjectName::new(non_empty(&reference.namespace).unwrap_or(own), &reference.name))
    }
}

impl Configuration {
    pub fn dependencies(&self) -> BTreeSet<ObjectName> {
        self.spec.dependencies(&self.namespace().unwrap_or_default())
    }

    /// The connection Secret that the status names, or else the one that the spec asks for.
    pub fn connection_secret(&self) -> Option<ObjectName> {
        let wanted = self.spec.connection_secret(&self.namespace().unwrap_or_default())?;
        let shown = self.status.as_ref().and_then(|status| status.connection_secret.as_ref()?.parse().ok());
        shown.or(Some(wanted))
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations().get(key).map(|text| text.trim()).filter(|text| !text.is_empty())
    }

    /// Whether the `reconcile` annotation was last written by `kubectl tf`.
    pub fn is_requested_by_the_plugin(&self) -> bool {
        self.request_manager() == Some(names::PLUGIN)
    }

    /// The user who claims to have written the current value of the `reconcile` annotation.
    pub fn requester(&self) -> Option<&str> {
        self.annotation(names::REQUESTED_BY)?
            .strip_suffix(self.annotation(names::RECONCILE)?)?
            .strip_suffix(' ')
    }

    /// The field manager that has written the `reconcile` annotation.
    pub fn request_manager(&self) -> Option<&str> {
        self.manager_of(names::RECONCILE)
    }

    /// Of the field managers that own a part of the spec, the last one to write.
    pub fn spec_manager(&self) -> Option<&str> {
        self.manager_of("spec")
    }

    /// Reading a Configuration cuts `managedFields` down to one entry for each of these two fields.
    fn manager_of(&self, field: &str) -> Option<&str> {
        let owns =
            |entry: &&ManagedFieldsEntry| entry.fields_v1.as_ref().is_some_and(|fields| fields.0 == field);
        self.managed_fields().iter().find(owns)?.manager.as_deref()
    }

    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.status.as_ref()?.conditions.iter().find(|condition| condition.type_ == type_)
    }

    /// `Ready`, if it describes the current generation.
    pub fn readiness(&self) -> Option<&Condition> {
        self.condition("Ready").filter(|condition| condition.observed_generation == self.metadata.generation)
    }

    /// The reason of [`Self::readiness`].
    pub fn reason(&self) -> Option<Reason> {
        serde_json::from_value(self.readiness()?.reason.as_str().into()).ok()
    }

    pub fn runs(&self) -> &[RunStatus] {
        self.status.as_ref().map_or(&[], |status| &status.runs)
    }

    /// The Configuration that an annotation names. A bare name is one in this namespace.
    pub fn named_by(&self, key: &str) -> Option<Result<ObjectName, String>> {
        let text = self.annotation(key)?;
        let own = self.namespace().unwrap_or_default();
        Some(if text.contains('/') { text.parse() } else { format!("{own}/{text}").parse() })
    }

    pub fn has_finalizer(&self) -> bool {
        self.finalizers().iter().any(|finalizer| finalizer == names::FINALIZER)
    }

    /// Whether this Configuration is waiting to take another's place. The finalizer is added after the move.
    pub fn is_arriving(&self) -> bool {
        self.annotation(names::MOVED_FROM).is_some() && !self.has_finalizer() && !self.is_deleted()
    }

    pub fn is_leaving(&self) -> bool {
        self.annotation(names::MOVE_TO).is_some() && self.has_finalizer() && !self.is_forced()
    }

    /// A member whose directory has vanished counts as deleted. Unlike a deletion, that can be undone.
    pub fn is_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
            || self.spec.directory_change() == Some(DirectoryChange::Removed)
    }

    pub fn is_forced(&self) -> bool {
        self.is_deleted() && self.spec.force_delete == Some(true)
    }

    /// The annotation exists because KubeVela drops spec fields that it does not know. Any value
    /// but `false` protects, so that a misspelt one errs on the safe side.
    pub fn is_protected(&self) -> bool {
        self.spec.deletion_protection == Some(true)
            || self
                .annotation(names::DELETION_PROTECTION)
                .is_some_and(|value| !value.eq_ignore_ascii_case("false"))
    }
}
