//! The API reference page, rendered from the CRDs.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps,
};

use super::crd;

/// Fields whose types are documented elsewhere, most of them by Kubernetes.
const BUILT_IN: [&str; 13] = [
    "spec.checks[].env",
    "spec.checks[].resources",
    "spec.namespaceSelector",
    "spec.allowedNamespaces",
    "spec.configurationSpec",
    "spec.selector",
    "spec.template.spec",
    "spec.overrides[].spec",
    "spec.runner.affinity",
    "spec.runner.imagePullSecrets",
    "spec.runner.resources",
    "spec.runner.tolerations",
    "status.conditions",
];

pub fn markdown() -> String {
    let intro = "# API reference\n\n<!-- Generated from src/api by `make generate`. -->\n\n\
                 `kubectl explain` shows the same text.\n";
    crd::all().iter().map(resource).fold(intro.to_owned(), |page, section| page + &section)
}

fn resource(crd: &CustomResourceDefinition) -> String {
    let Some(root) = crd.spec.versions.first().and_then(crd::schema) else { return String::new() };
    let versions: Vec<_> =
        crd.spec.versions.iter().map(|version| format!("`{}/{}`", crd.spec.group, version.name)).collect();
    let fields = crd::fields(root);
    let mut text = format!(
        "\n## {}\n\n{}\n\nServed as {}.\n\n| Field | Type | Description |\n|---|---|---|\n",
        crd.spec.names.kind,
        root.description.as_deref().unwrap_or_default(),
        versions.join(" and "),
    );
    for (path, field) in &fields {
        let Some((parent, name)) = path.rsplit_once('.') else { continue };
        if BUILT_IN.iter().any(|built_in| parent.starts_with(built_in)) {
            continue;
        }
        let parent = fields.iter().find(|(path, _)| path == parent && path.starts_with("spec"));
        let required = parent
            .iter()
            .flat_map(|(_, schema)| schema.required.iter().flatten())
            .any(|required_name| required_name == name);
        let required = if required { " Required." } else { "" };
        let default =
            field.default.as_ref().map(|value| format!(" Default: `{}`.", value.0)).unwrap_or_default();
        let description = field.description.as_deref().unwrap_or_default();
        text += &format!("| `{path}` | {} | {description}{required}{default} |\n", type_name(field));
    }
    text
}

fn type_name(field: &JSONSchemaProps) -> String {
    match (&field.enum_, crd::element(field)) {
        (Some(values), _) => values
            .iter()
            .filter_map(|value| value.0.as_str())
            .map(|value| format!("`{value}`"))
            .collect::<Vec<_>>()
            .join(", "),
        (_, Some(("[]", item))) => format!("list of {}", type_name(item)),
        (_, Some((_, value))) => format!("map of {}", type_name(value)),
        _ => field.type_.clone().unwrap_or_default(),
    }
}
