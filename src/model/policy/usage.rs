//! What a module uses, and whether the rules allow that at all.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::pattern::Patterns;
use super::rules::{self, RuleSet};
use crate::api::{Allowed, PolicyResult};
use crate::model::plan::PlanJson;
use crate::model::source::Source;
use crate::model::terragrunt::unit::{Findings, Place};
use crate::text;

/// An address with no host stands for each engine's own registry.
const OWN_REGISTRIES: [&str; 2] = ["registry.terraform.io/", "registry.opentofu.org/"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    pub sources: BTreeSet<String>,
    pub providers: BTreeSet<String>,
    pub provisioners: BTreeSet<String>,
    pub images: BTreeSet<String>,
    /// Where Terragrunt's commands are.
    commands: BTreeSet<String>,
}

impl Usage {
    /// The usage that is known without fetching anything.
    pub fn of_spec(source: &Source, image: Option<&str>) -> Self {
        let source = match source {
            Source::Hcl(_) | Source::Json(_) | Source::Object(_) => "inline".into(),
            Source::Flux(_) => "flux".into(),
            Source::Git(module) => module.url.clone(),
            Source::Oci(module) => format!("oci://{}", module.repository),
            Source::Registry(module) => module.address.clone(),
        };
        let mut usage = Self { images: image.map(str::to_owned).into_iter().collect(), ..Self::default() };
        usage.sources.insert(plain_source(&source));
        usage
    }

    /// The usage that `show -json` reports, which lacks the root module's own source.
    pub fn of_plan(plan: &PlanJson) -> serde_json::Result<Self> {
        let configuration: Value = plan.section("configuration")?;
        let mut usage = Self::default();
        fields(&configuration["provider_config"])
            .filter_map(|provider| provider["full_name"].as_str())
            .for_each(|address| usage.add_provider(address));
        let mut modules = vec![&configuration["root_module"]];
        while let Some(module) = modules.pop() {
            let provisioners =
                items(&module["resources"]).flat_map(|resource| items(&resource["provisioners"]));
            usage.provisioners.extend(
                provisioners.filter_map(|provisioner| Some(provisioner["type"].as_str()?.to_owned())),
            );
            for call in fields(&module["module_calls"]) {
                usage.add_call(call["source"].as_str().unwrap_or_default());
                modules.push(&call["module"]);
            }
        }
        Ok(usage)
    }

    /// `source` is the source of a `module` block. A local module has the same origin as its caller.
    pub fn add_call(&mut self, source: &str) {
        if !source.is_empty() && !source.starts_with("./") && !source.starts_with("../") {
            self.sources.insert(plain_source(source));
        }
    }

    /// Terragrunt's hooks and `run_cmd` run commands, as this provisioner does.
    pub fn add_terragrunt(&mut self, findings: &Findings) {
        self.provisioners.extend((!findings.commands.is_empty()).then(|| "local-exec".into()));
        self.commands.extend(findings.commands.keys().map(ToString::to_string));
        self.add_unknown_commands(&findings.unknown_configs);
        let unknown = || "that only Terragrunt can compute".into();
        self.sources.extend(
            findings.downloads.iter().map(|source| source.as_deref().map_or_else(unknown, plain_source)),
        );
    }

    /// Some of Terragrunt's variables replace a unit's source, or name a command. Each has an older name too.
    pub fn add_terragrunt_settings(&mut self, env: &BTreeMap<String, String>) {
        for (name, value) in env.iter().filter(|(_, value)| !value.is_empty()) {
            match name.strip_prefix("TG_").or_else(|| name.strip_prefix("TERRAGRUNT_")) {
                Some("SOURCE") => self.sources.extend([plain_source(value)]),
                Some("SOURCE_MAP") => {
                    let pairs = value.replace("?ref=", "?");
                    let replacements = pairs.split(',').filter_map(|pair| pair.split_once('='));
                    self.sources.extend(replacements.map(|(_, source)| plain_source(source.trim())));
                }
                Some("AUTH_PROVIDER_CMD") => {
                    self.provisioners.insert("local-exec".into());
                    self.commands.insert(name.clone());
                }
                _ => {}
            }
        }
    }

    /// For places at which Terragrunt reads a file that is not known.
    pub fn add_unknown_commands(&mut self, places: &BTreeSet<Place>) {
        self.provisioners.extend((!places.is_empty()).then(|| "local-exec".into()));
        self.commands.extend(places.iter().map(|place| format!("whatever {place} reads")));
    }

    pub fn extend(&mut self, other: Self) {
        self.sources.extend(other.sources);
        self.providers.extend(other.providers);
        self.provisioners.extend(other.provisioners);
        self.commands.extend(other.commands);
        self.images.extend(other.images);
    }

    pub fn add_provider(&mut self, address: &str) {
        if !address.starts_with("terraform.io/builtin/") {
            self.providers.insert(without_own_registry(address).to_lowercase());
        }
    }

    pub fn judge(&self, sets: &[RuleSet]) -> Vec<PolicyResult> {
        let rules = sets.iter().flat_map(|set| set.rules.iter().map(move |rule| (set, rule)));
        let results = rules.filter_map(|(set, rule)| {
            let refused = self.find_disallowed(rule.allowed.as_ref()?);
            let message = rules::message(rule, "That is not among what the rule allows.");
            (!refused.is_empty()).then(|| set.result(&rule.name, rule.effect, message, refused))
        });
        results.collect()
    }

    fn find_disallowed(&self, allowed: &Allowed) -> Vec<String> {
        type Spelling = fn(&str) -> String;
        let kinds: [(_, _, _, Spelling); 4] = [
            ("source", &self.sources, &allowed.sources, plain_source),
            ("provider", &self.providers, &allowed.providers, |address| {
                without_own_registry(address).to_lowercase()
            }),
            ("provisioner", &self.provisioners, &allowed.provisioners, str::to_owned),
            ("image", &self.images, &allowed.images, str::to_owned),
        ];
        let mut refused = Vec::new();
        for (kind, used, patterns, spell) in kinds {
            let Some(patterns) = patterns else { continue };
            let is_allowed =
                |name: &String| match Patterns::new(patterns.iter().map(|pattern| spell(pattern.trim()))) {
                    all if has_parent_segment(name) => all.matches_any(".."),
                    all => all.matches_any(name),
                };
            refused.extend(used.iter().filter(|name| !is_allowed(name)).map(|name| format!("{kind} {name}")));
        }
        for name in
            refused.iter_mut().filter(|name| *name == "provisioner local-exec" && !self.commands.is_empty())
        {
            *name +=
                &format!(" (Terragrunt's commands in {})", text::list(&Vec::from_iter(&self.commands), 3));
        }
        refused
    }
}

/// `platform/../other` must not match `platform/*`.
fn has_parent_segment(name: &str) -> bool {
    percent_encoding::percent_decode_str(name)
        .decode_utf8_lossy()
        .split(['/', '\\'])
        .any(|segment| segment == "..")
}

/// One spelling for the ways to write a source, and none of its secrets: with no `git::`, login, query,
/// `//directory` or `.git`, and with `user@host:path` as an `ssh://` URL.
fn plain_source(source: &str) -> String {
    let source = source.split(['?', '#']).next().unwrap_or_default();
    let is_getter = |prefix: &str| prefix.chars().all(|c| c.is_ascii_alphanumeric());
    let source =
        source.split_once("::").filter(|(prefix, _)| is_getter(prefix)).map_or(source, |(_, rest)| rest);
    let (scheme, rest) = match (source.split_once("://"), source.split_once(':')) {
        (Some((scheme, rest)), _) => (format!("{scheme}://"), rest.to_owned()),
        (None, Some((host, path))) if host.contains('@') => {
            ("ssh://".into(), format!("{host}/{}", path.trim_start_matches('/')))
        }
        (None, _) => (String::new(), without_own_registry(source).to_owned()),
    };
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let host = authority.rsplit('@').next().unwrap_or_default();
    let path = if has_parent_segment(path) { path } else { path.split("//").next().unwrap_or_default() };
    format!("{scheme}{host}{}", path.trim_end_matches('/').trim_end_matches(".git"))
}

fn without_own_registry(address: &str) -> &str {
    OWN_REGISTRIES.iter().find_map(|registry| address.strip_prefix(registry)).unwrap_or(address)
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn fields(object: &Value) -> impl Iterator<Item = &Value> {
    object.as_object().into_iter().flat_map(|entries| entries.values())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_is_allowed_however_it_is_spelt_and_no_other_passes_for_it() {
        let sources = ["https://git.test/platform/*", "git@git.test:ops/db.git", "acme/*/aws"];
        let allowed = Allowed { sources: Some(sources.map(Into::into).into()), ..Allowed::default() };
        for (source, refused_as) in [
            ("./local", None),
            ("git::https://ci:secret@git.test/platform/vpc.git//modules/a?ref=v1", None),
            ("git::ssh://git@git.test/ops/db", None),
            ("registry.terraform.io/acme/vpc/aws//modules/a", None),
            ("https://ci:secret@git.test/other/a?sshkey=secret", Some("https://git.test/other/a")),
            ("https://git.test.evil.test/platform/a", Some("https://git.test.evil.test/platform/a")),
            ("https://git.test@evil.test/platform/a", Some("https://evil.test/platform/a")),
            ("https://evil.test?@git.test/platform/a", Some("https://evil.test")),
            ("https://git.test/platform/%2e%2e/other/a", Some("https://git.test/platform/%2e%2e/other/a")),
            ("https://git.test/platform/a//../../other", Some("https://git.test/platform/a//../../other")),
            ("evil.test/acme/vpc/aws", Some("evil.test/acme/vpc/aws")),
        ] {
            let mut usage = Usage::default();
            usage.add_call(source);
            assert_eq!(
                usage.find_disallowed(&allowed),
                Vec::from_iter(refused_as.map(|name| format!("source {name}")))
            );
        }
    }

    #[test]
    fn an_unset_list_allows_anything_and_an_empty_one_nothing() {
        let mut usage = Usage { provisioners: ["local-exec".into()].into(), ..Usage::default() };
        ["registry.opentofu.org/hashicorp/aws", "terraform.io/builtin/terraform", "evil.test/hashicorp/aws"]
            .into_iter()
            .for_each(|address| usage.add_provider(address));
        let providers = Allowed {
            providers: Some(vec!["registry.terraform.io/HashiCorp/*".into()]),
            ..Allowed::default()
        };
        assert_eq!(usage.find_disallowed(&providers), ["provider evil.test/hashicorp/aws"]);
        assert_eq!(
            usage.find_disallowed(&Allowed { provisioners: Some(Vec::new()), ..Allowed::default() }),
            ["provisioner local-exec"]
        );
    }
}
