//! Fields that are set and have no effect.
//!
//! Most are inherited from kubevela/terraform-controller, and giving them an effect now would change running
//! Configurations. So the fields are reported instead.

use crate::api::{BackendType, ConfigurationSpec, GitOptions, GitRef, non_empty};

/// The message for a backend that is described while no backend is selected.
pub fn unselected_backend(spec: &ConfigurationSpec) -> Option<String> {
    spec.backend.as_ref().filter(|backend| {
        backend.backend_type.is_none() && !has_text(&backend.inline) && backend.from_module != Some(true)
    })?;
    let type_ = described_backends(spec).into_iter().next()?;
    Some(format!("spec.backend.{type_} has no effect without `backendType: {type_}`."))
}

/// A message for each ignored field, with the name of the spec field that contains it.
pub fn fields(spec: &ConfigurationSpec) -> Vec<(&'static str, String)> {
    let mut found = Vec::from_iter(unselected_backend(spec).map(|sentence| ("backend", sentence)));
    let mut add = |is_ignored: bool, field, path: &str, why: &str| {
        found.extend(is_ignored.then(|| (field, format!("spec.{path} has no effect {why}."))));
    };
    if let Some(backend) = spec.backend.as_ref().filter(|backend| {
        backend.backend_type.is_some() || has_text(&backend.inline) || backend.from_module == Some(true)
    }) {
        let selected =
            backend.backend_type.map(|type_| if type_ == BackendType::S3 { "s3" } else { "kubernetes" });
        let why = if selected.is_some() {
            "with this backendType"
        } else {
            "beside spec.backend.inline or fromModule"
        };
        for type_ in described_backends(spec) {
            add(Some(type_) != selected, "backend", &format!("backend.{type_}"), why);
        }
        add(has_text(&backend.secret_suffix), "backend", "backend.secretSuffix", why);
    }
    let names_a_revision =
        |git_ref: &GitRef| [&git_ref.branch, &git_ref.tag, &git_ref.commit].into_iter().any(has_text);
    let is_inline = !has_text(&spec.remote);
    let why = "without spec.remote";
    add(
        is_inline && spec.source.is_none() && non_empty(&spec.path).is_some_and(|path| path != "."),
        "path",
        "path",
        why,
    );
    add(
        is_inline && spec.git.as_ref().is_some_and(|options| *options != GitOptions::default()),
        "git",
        "git",
        why,
    );
    if !is_inline && let Some(git) = &spec.git {
        let is_polled = has_text(&git.poll_interval);
        let is_pinned = spec.git_ref.as_ref().is_some_and(|git_ref| has_text(&git_ref.commit));
        add(is_polled && is_pinned, "git", "git.pollInterval", "with spec.gitRef.commit");
        add(
            !is_polled && git.watch_paths.is_some(),
            "git",
            "git.watchPaths",
            "without spec.git.pollInterval",
        );
    }
    add(is_inline && spec.git_ref.as_ref().is_some_and(names_a_revision), "gitRef", "gitRef", why);

    // KubeVela gives every Configuration the Provider `default`.
    let names_a_provider =
        spec.provider_ref.as_ref().is_some_and(|provider| !["", "default"].contains(&&*provider.name));
    let has_none = spec.provider().is_none();
    let why = "with spec.inlineCredentials";
    add(has_none && names_a_provider, "providerRef", "providerRef", why);
    add(has_none && has_text(&spec.custom_region), "customRegion", "customRegion", why);
    add(has_none && has_text(&spec.region), "region", "region", why);
    found
}

/// The backend types whose blocks are not empty. Clients written in Go send empty blocks.
fn described_backends(spec: &ConfigurationSpec) -> Vec<&'static str> {
    let Some(backend) = &spec.backend else { return Vec::new() };
    let kubernetes = backend
        .kubernetes
        .as_ref()
        .filter(|block| !block.secret_suffix.is_empty() || has_text(&block.namespace));
    let s3 = backend.s3.as_ref().filter(|block| !block.bucket.is_empty() || !block.key.is_empty());
    kubernetes.map(|_| "kubernetes").into_iter().chain(s3.map(|_| "s3")).collect()
}

fn has_text(field: &Option<String>) -> bool {
    non_empty(field).is_some_and(|text| !text.trim().is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_field_with_no_effect_is_named_and_no_other() {
        let s3 = json!({"bucket": "b", "key": "k"});
        let kubernetes = json!({"secret_suffix": "s"});
        for (spec, expected) in [
            (json!({"backend": {"kubernetes": kubernetes}}), &["backend.kubernetes"][..]),
            (json!({"backend": {"secretSuffix": "s", "s3": s3}}), &["backend.s3"]),
            (
                json!({"backend": {"backendType": "s3", "s3": s3, "kubernetes": kubernetes}}),
                &["backend.kubernetes"],
            ),
            (
                json!({"backend": {"inline": "b", "s3": s3, "secretSuffix": "s"}}),
                &["backend.s3", "backend.secretSuffix"],
            ),
            (json!({"backend": {"secretSuffix": "s", "s3": {"bucket": "", "key": ""}}, "gitRef": {}}), &[]),
            (json!({"path": "a", "gitRef": {"tag": "v1"}}), &["path", "gitRef"]),
            (json!({"remote": "r", "path": "a", "customRegion": "r"}), &[]),
            (
                json!({"inlineCredentials": true, "providerRef": {"name": "aws"}, "region": "r"}),
                &["providerRef", "region"],
            ),
            (json!({"inlineCredentials": true, "providerRef": {"name": "default"}}), &[]),
        ] {
            let found = fields(&serde_json::from_value(spec.clone()).unwrap());
            let named: Vec<_> = found
                .iter()
                .map(|(_, sentence)| sentence["spec.".len()..].split(' ').next().unwrap())
                .collect();
            assert_eq!(named, expected, "{spec}");
        }
    }
}
