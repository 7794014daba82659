//! A set's spec, checked and ready to be applied to each member.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::environments::Rule;
use super::fields::{self, Fields};
use super::identity::Identity;
use super::placeholders;
pub use super::placeholders::Values;
use super::selector::{Patterns, Selector};
use crate::api::names::{self, ObjectName};
use crate::api::{ConfigurationSet, ConfigurationSpec, GitOptions, MemberTemplate, crd, duration, non_empty};
use crate::model::invalid::{Checked, Invalid, invalid, parse};
use crate::model::spec::source;

/// Multiplied by the number of members, this is what a set can make the controller write.
const MAX_MEMBER_BYTES: usize = 32 * 1024;
const DEFAULT_POLL_INTERVAL: &str = "1m";
const DEFAULT_STAGE: &str = "default";
const OWN_PREFIX: &str = "terraform.core.oam.dev/";

const PROVIDER: &str = "/spec/providerRef";
const INLINE_CREDENTIALS: &str = "/spec/inlineCredentials";

#[derive(Debug)]
pub struct Template {
    pub set: ObjectName,
    /// A spec with only the fields that say which branch to follow, and how.
    pub repository: ConfigurationSpec,
    pub include: Patterns,
    pub exclude: Patterns,
    pub environments: Vec<Rule>,
    /// The last one is for the members that no other matches, and may have none.
    pub stages: Vec<Stage>,
    base: Fields,
    overrides: Vec<(Selector, Fields)>,
}

#[derive(Debug)]
pub struct Stage {
    pub name: String,
    pub delay: Option<Duration>,
    pub requires_promotion: bool,
    /// The spec does not have this stage, which is only for the members that would have none.
    pub is_implied: bool,
    selector: Selector,
}

impl Template {
    pub fn new(set: &ConfigurationSet) -> Checked<Self> {
        let spec = &set.spec;
        let mut base = layer("spec.template", &spec.template, &[]).map_err(at("template"))?;
        // The API server would fill this in, and it would then look like someone's edit.
        base.entry("/spec/deleteResource".into()).or_insert(true.into());
        base.entry("/spec/git/pollInterval".into()).or_insert(DEFAULT_POLL_INTERVAL.into());
        let overrides = spec.overrides.iter().enumerate().map(|(index, written)| {
            let field = format!("spec.overrides[{index}]");
            Ok((
                Selector::new(&field, &written.selector)?,
                layer(&field, &written.template, &crd::NOT_IN_OVERRIDES)?,
            ))
        });
        let environments = spec.environments.iter().enumerate().map(|(index, rule)| Rule::new(index, rule));
        Ok(Self {
            set: ObjectName::of(&set.metadata),
            repository: repository(&base).map_err(at("template"))?,
            include: Patterns::new("spec.include".into(), &spec.include).map_err(at("include"))?,
            exclude: Patterns::new("spec.exclude".into(), &spec.exclude).map_err(at("exclude"))?,
            environments: environments.collect::<Checked<_>>().map_err(at("environments"))?,
            stages: stages(set).map_err(at("stages"))?,
            overrides: overrides.collect::<Checked<_>>().map_err(at("overrides"))?,
            base,
        })
    }

    pub fn covers(&self, directory: &str) -> bool {
        self.include.allows(directory) && !self.exclude.matches(directory)
    }

    /// The index of the member's stage.
    pub fn stage_of(&self, member: &Identity) -> usize {
        self.stages.iter().position(|stage| stage.selector.matches(member)).unwrap_or_default()
    }

    /// Whether the two would be in the same stage, and get the same overrides.
    pub fn treats_alike(&self, one: &Identity, other: &Identity) -> bool {
        self.stage_of(one) == self.stage_of(other)
            && self.overrides.iter().all(|(selector, _)| selector.matches(one) == selector.matches(other))
    }

    /// The template with the member's overrides, and its placeholders filled in. An error is a sentence.
    pub fn render(&self, values: &Values) -> Result<Fields, String> {
        let matching = self.overrides.iter().filter(|(selector, _)| selector.matches(values.identity));
        self.render_with(matching.map(|(_, layer)| layer), values)
    }

    /// The spec of a made-up member with no override, and of one with each. Each comes with the field that it tries.
    pub fn samples(&self) -> impl Iterator<Item = (String, ConfigurationSpec)> {
        let overrides = self.overrides.iter().enumerate();
        let overrides =
            overrides.map(|(index, (_, layer))| (format!("spec.overrides[{index}]"), Some(layer)));
        [("spec.template".to_owned(), None)].into_iter().chain(overrides).filter_map(|(field, layer)| {
            let identity = Identity { path: ["any"; 32].join("/"), environment: Some("any".into()) };
            let values = Values {
                identity: &identity,
                name: "any",
                first_path: &identity.path,
                name_of: &|_| Some("any".into()),
            };
            Some((field, spec_of(&self.render_with(layer.into_iter(), &values).ok()?)?))
        })
    }

    fn render_with<'a>(
        &self,
        layers: impl Iterator<Item = &'a Fields>,
        values: &Values,
    ) -> Result<Fields, String> {
        let mut fields = self.base.clone();
        for layer in layers {
            // That field would win over the Provider.
            if layer.contains_key(PROVIDER) {
                fields.remove(INLINE_CREDENTIALS);
            }
            fields.extend(layer.clone());
        }
        for (pointer, value) in &mut fields {
            placeholders::fill(pointer, value, values)
                .map_err(|why| format!("The set cannot give it {why}."))?;
        }
        if size(&fields) > MAX_MEMBER_BYTES {
            return Err(format!(
                "The set would give it more than {} KiB of fields.",
                MAX_MEMBER_BYTES / 1024
            ));
        }
        Ok(fields)
    }

    /// A sentence for each pattern, override and stage that selects none of these members.
    pub fn unused_selectors<'a>(&self, members: impl Iterator<Item = &'a Identity> + Clone) -> Vec<String> {
        let paths = || members.clone().map(|member| member.path.as_str());
        let mut sentences = self.include.unused(paths());
        let overrides = self.overrides.iter().enumerate();
        let overrides =
            overrides.map(|(index, (selector, _))| (format!("spec.overrides[{index}]"), selector));
        let stages = self.stages.iter().filter(|stage| !stage.is_implied);
        let stages = stages.map(|stage| (format!("Stage {}", stage.name), &stage.selector));
        for (name, selector) in overrides.chain(stages) {
            let unused = selector.paths.unused(paths());
            if unused.is_empty() && !members.clone().any(|member| selector.matches(member)) {
                sentences.push(format!("{name} selects no member."));
            }
            sentences.extend(unused);
        }
        sentences
    }
}

fn at(field: &'static str) -> impl Fn(Invalid) -> Invalid {
    move |error| Invalid::new(error.message).at(&[field])
}

fn size(fields: &Fields) -> usize {
    serde_json::to_vec(fields).map_or(0, |json| json.len())
}

fn layer(field: &str, written: &MemberTemplate, also_absent: &[&str]) -> Checked<Fields> {
    let object = json!(written);
    for absent in crd::NOT_IN_TEMPLATES.iter().chain(also_absent) {
        if object.pointer(&format!("/spec/{}", absent.replace('.', "/"))).is_some() {
            return invalid(format!("{field}.spec cannot have {absent}."));
        }
    }
    // Such annotations ask for runs and approve them.
    let mut keys = written.metadata.labels.keys().chain(written.metadata.annotations.keys());
    if let Some(key) = keys.find(|key| key.starts_with(OWN_PREFIX)) {
        return invalid(format!("{field}.metadata cannot have {key}."));
    }
    let mut fields = fields::flatten(&object);
    fields.retain(|_, value| !value.is_null());
    if size(&fields) > MAX_MEMBER_BYTES {
        let limit = MAX_MEMBER_BYTES / 1024;
        return invalid(format!(
            "{field} is over the limit of {limit} KiB. Put large values in variables files."
        ));
    }
    for (pointer, value) in &fields {
        placeholders::check(pointer, value).map_err(|why| Invalid::new(format!("{field}.{why}.")))?;
    }
    Ok(fields)
}

fn repository(base: &Fields) -> Checked<ConfigurationSpec> {
    let in_template = |error: Invalid| Invalid::new(error.message.replace("spec.", "spec.template.spec."));
    let spec = spec_of(base).ok_or_else(|| Invalid::new("spec.template.spec cannot be read."))?;
    if non_empty(&spec.remote).is_none() {
        return invalid("The set has no repository. Set spec.template.spec.remote.");
    }
    let poll_interval = spec.git.and_then(|git| git.poll_interval);
    let repository = ConfigurationSpec {
        remote: spec.remote,
        git_ref: spec.git_ref,
        git: Some(GitOptions { poll_interval, ..GitOptions::default() }),
        git_credentials_secret_reference: spec.git_credentials_secret_reference,
        ..ConfigurationSpec::default()
    };
    source::of(&repository).map_err(in_template)?;
    if source::poll_interval(&repository).map_err(in_template)?.is_none() {
        return invalid("spec.template.spec.git.pollInterval cannot be 0s: a set must follow its branch.");
    }
    Ok(repository)
}

/// `None` if a field has the wrong type.
pub fn spec_of(fields: &Fields) -> Option<ConfigurationSpec> {
    serde_json::from_value(Value::take(&mut fields::to_object(fields)["spec"])).ok()
}

/// The names of the Configurations in this namespace that a member with these fields depends on.
pub fn dependencies(fields: &Fields, namespace: &str) -> BTreeSet<String> {
    fn read<T: DeserializeOwned>(value: Option<&Value>) -> Option<T> {
        T::deserialize(value?).ok()
    }
    let wiring = ConfigurationSpec {
        depends_on: read(fields.get("/spec/dependsOn")),
        variables_from: read(fields.get("/spec/variablesFrom")),
        ..ConfigurationSpec::default()
    };
    wiring
        .dependencies(namespace)
        .into_iter()
        .filter(|name| name.namespace == namespace)
        .map(|name| name.name)
        .collect()
}

fn stages(set: &ConfigurationSet) -> Checked<Vec<Stage>> {
    let mut stages: Vec<Stage> = Vec::new();
    let catches_all = set.spec.stages.iter().any(|stage| stage.selector == Default::default());
    let rest = (!catches_all).then(|| crate::api::Stage { name: DEFAULT_STAGE.into(), ..Default::default() });
    for (index, written) in set.spec.stages.iter().chain(&rest).enumerate() {
        let field = format!("spec.stages[{index}]");
        let name = &written.name;
        if stages.iter().any(|earlier| earlier.name == *name) {
            return invalid(match name.as_str() {
                DEFAULT_STAGE => {
                    "The stage named default is for all other members, and cannot have a selector.".into()
                }
                _ => format!("Two stages are named {name}."),
            });
        }
        if !names::is_dns_label(name) {
            return invalid(format!("{field}.name must be lower-case letters, digits and '-'."));
        }
        if written.delay.is_some() && written.require_promotion {
            return invalid(format!("Only one of {field}.delay and requirePromotion may be set."));
        }
        stages.push(Stage {
            name: name.clone(),
            delay: parse(&format!("{field}.delay"), written.delay.as_deref(), duration::timeout)?,
            requires_promotion: written.require_promotion,
            is_implied: index == set.spec.stages.len(),
            selector: Selector::new(&field, &written.selector)?,
        });
    }
    Ok(stages)
}
