//! Finding the objects of our kinds among a file's documents, and checking each.

use std::sync::LazyLock;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;

use super::finding::Finding;
use super::node::{Content, Node};
use super::{configuration, metadata, policy, read, rules, schema, set};
use crate::api::crd;

static CRDS: LazyLock<Vec<CustomResourceDefinition>> = LazyLock::new(crd::all);

#[derive(Default)]
pub struct Outcome {
    /// How many objects of our kinds there are.
    pub checked: usize,
    /// The kind of the objects to keep in `manifests`.
    pub wanted: Option<&'static str>,
    pub manifests: Vec<Value>,
    pub findings: Vec<Finding>,
    /// For each object of our kinds, its line and a text such as `Configuration shop/database`.
    pub identities: Vec<(u64, String)>,
    /// Objects of any kind.
    pub objects: usize,
    /// The lines of documents that are not objects.
    pub strays: Vec<u64>,
}

/// A file that was only found in a directory may be no manifest at all, such as a chart's values.
pub fn check(text: &str, is_named: bool) -> Outcome {
    check_into(Outcome::default(), text, is_named)
}

pub fn check_into(mut outcome: Outcome, text: &str, is_named: bool) -> Outcome {
    let mut warnings = Vec::new();
    let refusal = read::documents(text, &mut warnings, |document| outcome.document(document)).err();
    // A warning from parsing may explain the other findings, so those warnings come first.
    outcome.findings = warnings.into_iter().chain(outcome.findings).chain(refusal).collect();
    if is_named || outcome.checked > 0 {
        let message = "This is not a Kubernetes object, which needs an apiVersion and a kind.";
        outcome.findings.extend(outcome.strays.iter().map(|line| Finding::error(*line, message)));
    }
    if outcome.objects == 0 && outcome.strays.is_empty() && !outcome.findings.iter().any(Finding::is_error) {
        let finding = if is_named { Finding::error } else { Finding::warning };
        outcome.findings.push(finding(1, "The file has no objects."));
    }
    outcome
}

impl Outcome {
    fn document(&mut self, document: &Node) {
        let (api_version, kind) = type_of(document);
        let Some(Content::List(items)) = document.get("items").map(|node| &node.content) else {
            return self.object(document, api_version, kind);
        };
        if api_version.is_empty() || kind.is_empty() {
            self.strays.push(document.line);
        }
        for item in items {
            match type_of(item) {
                // The API server omits the type from the items of a list that holds only one type.
                ("", "") => self.object(item, api_version, kind.trim_end_matches("List")),
                (_, "List") => self.findings.push(Finding::error(item.line, "A List cannot hold a List.")),
                (api_version, kind) => self.object(item, api_version, kind),
            }
        }
    }

    fn object(&mut self, object: &Node, api_version: &str, kind: &str) {
        let (group, version) = api_version.split_once('/').unwrap_or_default();
        let crd = CRDS.iter().find(|crd| crd.spec.names.kind == kind && crd.spec.group == group);
        let schema = crd.and_then(|definition| {
            crd::schema(definition.spec.versions.iter().find(|served| served.name == version)?)
        });
        let Some(schema) = schema else {
            let is_meant = CRDS.iter().any(|crd| {
                strsim::osa_distance(&crd.spec.group, group) <= 2
                    || (api_version.is_empty() && crd.spec.names.kind == kind)
            });
            if is_meant {
                let message = format!("There is no kind {kind:?} in {api_version:?}.");
                self.findings.push(Finding::error(object.line, message));
            } else if api_version.is_empty() || kind.is_empty() {
                self.strays.push(object.line);
            } else {
                self.objects += 1;
            }
            return;
        };
        self.objects += 1;
        self.checked += 1;
        if let Some(metadata) = object.get("metadata")
            && let Some(name) = metadata.text_of("name")
        {
            let namespace =
                metadata.text_of("namespace").map(|namespace| format!("{namespace}/")).unwrap_or_default();
            self.identities.push((object.line, format!("{kind} {namespace}{name}")));
        }
        let mut found = schema::check(object, schema, "");
        if !found.iter().any(Finding::is_error) {
            found.extend(rules::check(object, schema));
            let is_wanted = self.wanted == Some(kind);
            self.manifests.extend(is_wanted.then(|| object.value()));
            match kind {
                // The requested run checks the module and its values better than lint can.
                "Configuration" if !is_wanted => found.extend(configuration::check(object)),
                "ConfigurationSet" => found.extend(set::check(object)),
                "ConfigurationPolicy" if found.is_empty() => found.extend(policy::check(object)),
                _ => {}
            }
        }
        self.findings.extend(metadata::check(object).into_iter().chain(found));
    }
}

fn type_of(object: &Node) -> (&str, &str) {
    (object.text_of("apiVersion").unwrap_or_default(), object.text_of("kind").unwrap_or_default())
}
