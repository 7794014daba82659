//! What the infrastructure was made with.

use std::collections::BTreeMap;

use semver::Version;
use serde::{Deserialize, Serialize};

use crate::model::module::backend::Backend;
use crate::model::module::outputs::{self, Outputs};
use crate::model::module::providers::Pins;
use crate::model::run::account;
use crate::model::run::inputs::Work;
use crate::model::run::record::AwsRegion;
use crate::model::source::Source;
use crate::model::source::git::Url;
use crate::text;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Deployed {
    /// The work of the last run that may have begun applying. A destroy uses this work, and not the spec.
    pub work: Option<Work>,
    /// Possible credentials were removed from `work` when the Configuration was deleted and its state kept.
    pub is_redacted: bool,
    /// The revision of the last apply of the whole module, if applies with targets have followed.
    pub revision_before_targets: Option<String>,
    /// The versions of the module's providers.
    pub pins: Pins,
    pub engine_version: Option<Version>,
    /// `engine_version` came from the engine's releases, and not from the image or the chart.
    pub engine_was_downloaded: bool,
    /// The module is a Terragrunt unit.
    pub is_unit: bool,
    /// The type of the module's own backend, which runs override.
    pub overridden_backend: Option<String>,
    /// `None` if the resources may have been made in the cluster's region, and no run has determined the
    /// region since.
    pub aws_region: Option<AwsRegion>,
    /// `None` if the Configuration has no dependencies.
    pub consumed: Option<Consumed>,
}

/// The dependencies' outputs that the applied infrastructure agrees with.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Consumed {
    /// The digest of `variablesFrom` and `dependsOn`.
    pub wiring: String,
    /// The digest of each dependency's outputs, by name. The name includes the namespace if that differs.
    #[serde(rename = "stamps")]
    pub outputs: BTreeMap<String, Option<String>>,
}

impl Deployed {
    /// The work, if a run can be made with it.
    pub fn whole_work(&self) -> Option<&Work> {
        if self.is_redacted { None } else { self.work.as_ref() }
    }

    /// Keeps the fields that identify the source, account and region of the infrastructure.
    pub(super) fn redact(&mut self) {
        let Some(Work { recipe, access, files, .. }) = &mut self.work else { return };
        self.is_redacted = true;
        files.clear();
        access.credentials.retain(|name, _| account::is_selector(name));
        recipe.env.retain(|name, _| account::is_selector(name));
        recipe.variables.clear();
        recipe.units.clear();
        recipe.backend.iter_mut().for_each(Backend::remove_credentials);
        match &mut recipe.source {
            Source::Hcl(text) | Source::Json(text) => text.clear(),
            Source::Object(object) => object.files.clear(),
            Source::Git(module)
                if Url::parse(&module.url).is_ok_and(|url| url.is_web() && url.userinfo.is_some()) =>
            {
                module.url.clear()
            }
            Source::Git(_) | Source::Oci(_) | Source::Registry(_) | Source::Flux(_) => {}
        }
    }

    /// Terragrunt passes a sensitive output on as a plain value. So an output that repeats one is marked here.
    pub fn mark_secrets_of_units(&self, outputs: &mut Outputs) {
        let given = self.work.iter().flat_map(|work| work.recipe.units.values().flatten());
        outputs::mark_repeats(outputs, given.flat_map(Outputs::values).filter(|output| output.sensitive));
    }

    /// The region that the infrastructure is in.
    pub fn region(&self) -> Option<&str> {
        self.work.as_ref()?.recipe.region.as_deref()
    }

    /// How the account of `work` differs from the one that the infrastructure is in, if it does.
    pub fn differences_in_account(&self, work: &Work) -> Option<String> {
        let differences = work.account().differences_from(&self.work.as_ref()?.account());
        (!differences.is_empty()).then(|| text::list(&differences, 3))
    }

    pub fn last_whole_revision(&self) -> Option<&String> {
        self.revision_before_targets.as_ref().or(self.revision())
    }

    /// The exact revision of the source, if it has revisions.
    pub fn revision(&self) -> Option<&String> {
        self.work.as_ref()?.revision.as_ref()
    }
}
