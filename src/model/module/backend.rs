//! A `backend` block.

use std::collections::BTreeMap;

use hcl::edit::visit::Visit;
use hcl::eval::{Context, Evaluate};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::Engine;
use crate::api::names::{ObjectName, is_dns_label};

const MAX_TEXT: usize = 16 * 1024;
/// The settings of the common backends that say where a state is, and can hold no credential.
const LOCATING_SETTINGS: [&str; 12] = [
    "bucket",
    "container_name",
    "dynamodb_table",
    "endpoints",
    "key",
    "path",
    "prefix",
    "region",
    "resource_group_name",
    "schema_name",
    "storage_account_name",
    "workspace_key_prefix",
];

/// A backend's settings may hold credentials, so only the type is ever shown.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Backend {
    #[serde(rename = "type")]
    pub type_: String,
    pub settings: BTreeMap<String, Value>,
    /// The block is the module's own, and `settings` only add to that block.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub from_module: bool,
    /// `None` is the default workspace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<String>,
}

impl Backend {
    pub fn new(type_: impl Into<String>, settings: BTreeMap<String, Value>) -> Self {
        Self { type_: type_.into(), settings, ..Self::default() }
    }

    /// Only a run can determine this backend's type, so messages call it "the module's own backend".
    pub fn of_the_module(settings: BTreeMap<String, Value>) -> Self {
        Self { from_module: true, ..Self::new("module's own", settings) }
    }

    /// Reads one `backend` block, bare or inside a `terraform` block.
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::evaluate(text, &Context::new())
    }

    /// Reads a block in which `${namespace}`, `${name}` and `${id}` refer to `owner`.
    pub fn from_template(text: &str, owner: &ObjectName) -> Result<Self, String> {
        let mut context = Context::new();
        context.declare_var("namespace", owner.namespace.as_str());
        context.declare_var("name", owner.name.as_str());
        context.declare_var("id", owner.id());
        Self::evaluate(text, &context)
    }

    fn evaluate(text: &str, context: &Context) -> Result<Self, String> {
        if text.len() > MAX_TEXT {
            return Err(format!("is over the limit of {} KiB", MAX_TEXT / 1024));
        }
        let body = hcl::edit::parser::parse_body(text.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("is not valid HCL (line {})", error.location().line()))?;
        let mut computation = Computation(false);
        computation.visit_body(&body);
        if computation.0 {
            return Err("uses `for` or an operator".into());
        }
        let body = hcl::Body::from(body);
        let block =
            only_block(&body)
                .and_then(|block| {
                    if block.identifier() == "terraform" { only_block(block.body()) } else { Some(block) }
                })
                .filter(|block| block.identifier() == "backend");
        let Some((block, [label])) = block.map(|block| (block, block.labels())) else {
            return Err("must be one block such as `backend \"s3\" { … }`, and nothing else".into());
        };
        if !is_dns_label(&label.as_str().replace('_', "-")) {
            return Err("names no type of backend".into());
        }
        let type_ = label.as_str().to_owned();
        Ok(Self::new(type_, settings(block.body(), context)?))
    }

    pub fn remove_credentials(&mut self) {
        self.settings.retain(|name, value| value.is_boolean() || LOCATING_SETTINGS.contains(&name.as_str()));
    }

    pub fn text(&self, setting: &str) -> Option<&str> {
        self.settings.get(setting)?.as_str()
    }

    /// A module's file with this block.
    pub fn to_file(&self, engine: Engine) -> String {
        escape_templates(&json!({"terraform": {"backend": {&self.type_: self.settings}}}), engine)
    }

    /// A file for `-backend-config`.
    pub fn to_config_file(&self, engine: Engine) -> String {
        escape_templates(&json!(self.settings), engine)
    }
}

/// OpenTofu evaluates templates in a backend's settings, also in JSON syntax.
fn escape_templates(file: &Value, engine: Engine) -> String {
    match engine {
        Engine::Terraform => file.to_string(),
        Engine::OpenTofu => file.to_string().replace("${", "$${").replace("%{", "%%{"),
    }
}

/// Whether the HCL has a loop or a binary operator. A few nested loops evaluate to gigabytes, and `1 % 0`
/// panics.
struct Computation(bool);

impl Visit for Computation {
    fn visit_for_expr(&mut self, _: &hcl::edit::expr::ForExpr) {
        self.0 = true;
    }

    fn visit_binary_op(&mut self, _: &hcl::edit::expr::BinaryOp) {
        self.0 = true;
    }

    fn visit_for_directive(&mut self, _: &hcl::edit::template::ForDirective) {
        self.0 = true;
    }
}

fn only_block(body: &hcl::Body) -> Option<&hcl::Block> {
    match &body.0[..] {
        [hcl::Structure::Block(block)] => Some(block),
        _ => None,
    }
}

fn settings(body: &hcl::Body, context: &Context) -> Result<BTreeMap<String, Value>, String> {
    let setting = |structure: &hcl::Structure| match structure {
        hcl::Structure::Block(block) => {
            Ok((block.identifier().into(), json!(settings(block.body(), context)?)))
        }
        hcl::Structure::Attribute(attribute) => {
            let value =
                attribute.expr().evaluate(context).ok().and_then(|value| serde_json::to_value(value).ok());
            let error_message = || format!("uses a variable or a function in {}", attribute.key());
            Ok((attribute.key().into(), value.ok_or_else(error_message)?))
        }
    };
    body.iter().map(setting).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_block_is_read_bare_or_wrapped_and_however_it_was_saved() {
        let bare =
            "backend \"remote\" {\n  port = 1\n  map = { a = true }\n  workspaces {\n name = \"w\"\n}\n}\n";
        let expected = json!({"type": "remote", "settings": {"port": 1, "map": {"a": true}, "workspaces": {"name": "w"}}});
        for text in [bare.to_owned(), format!("\u{feff}terraform {{\n{bare}}}").replace('\n', "\r\n")] {
            assert_eq!(json!(Backend::parse(&text).unwrap()), expected);
        }
    }

    #[test]
    fn a_complaint_quotes_no_value() {
        for (text, expected) in [
            ("backend \"pg\" {\nurl = \"hunter2\n}", "not valid HCL"),
            ("backend \"pg\" { url = \"hunter2${var.x}\" }", "function in url"),
            ("backend \"a\" {}\nbackend \"b\" {}", "one block"),
            ("backend {}", "one block"),
            ("backend \"hunter2 !\" {}", "no type"),
            ("password = \"hunter2\"", "one block"),
        ] {
            let error_message = Backend::parse(text).unwrap_err();
            assert!(
                error_message.contains(expected) && !error_message.contains("hunter2"),
                "{error_message}"
            );
        }
    }

    #[test]
    fn a_template_gets_the_names_of_its_configuration() {
        let backend = Backend::from_template(
            "backend s3 { key = \"${namespace}/${name}\" }",
            &ObjectName::new("a", "b"),
        );
        assert_eq!(backend.unwrap().text("key"), Some("a/b"));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn a_string_arrives_as_it_was_written(text in "[ -#&-~\n\u{e9}]{0,20}") {
            let backend = Backend::parse(&format!("backend \"s3\" {{ key = {} }}", json!(text))).unwrap();
            let file: Value = serde_json::from_str(&backend.to_file(Engine::Terraform)).unwrap();
            prop_assert_eq!(&file["terraform"]["backend"]["s3"]["key"], &json!(text));
        }
    }
}
