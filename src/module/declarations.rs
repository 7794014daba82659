//! Reading a module's variable and backend declarations.
//!
//! The engine alone judges a module. One that cannot be read here still runs.

use std::collections::BTreeMap;

use hcl::edit::expr::Expression;
use hcl::edit::structure::{Block, Body};
use serde_json::Value;

use super::Source;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Declarations {
    pub variables: BTreeMap<String, Variable>,
    /// The type of the module's own `backend` block, or `cloud`.
    pub backend: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Variable {
    pub shape: Shape,
    pub required: bool,
    pub sensitive: bool,
}

/// As much of a variable's type as decides how a value is passed to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Text,
    /// No type, and no collection as the default.
    Untyped,
    /// A list, set, tuple, map or object, by its type or by its default.
    Collection,
    /// `number`, `bool` or `any`.
    Other,
}

impl Declarations {
    /// `None` for a module in git, too: only the runner has its files.
    pub fn read(source: &Source) -> Option<Self> {
        Self::read_files(source.file()).filter(|_| source.git().is_none())
    }

    /// Takes each file's name and text. An override file is not understood if it has variables.
    pub fn read_files<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Option<Self> {
        let mut all = Self::default();
        for (name, text) in files {
            let text = text.trim_start_matches('\u{feff}');
            let found = if name.ends_with(".json") {
                Self::from_json(&serde_json::from_str(text).ok()?)?
            } else {
                Self::from_hcl(&hcl::edit::parser::parse_body(text).ok()?)
            };
            all.backend = found.backend.or(all.backend);
            for (name, variable) in found.variables {
                all.variables.insert(name, variable).is_none().then_some(())?;
            }
        }
        Some(all)
    }

    fn from_hcl(body: &Body) -> Self {
        let label = |block: &Block| block.labels.first().map(|label| label.as_str().to_owned());
        let variables =
            body.get_blocks("variable").filter_map(|block| Some((label(block)?, variable(&block.body))));
        let backend =
            body.get_blocks("terraform").flat_map(|block| block.body.blocks()).find_map(|block| match block
                .ident
                .as_str()
            {
                "backend" => label(block),
                "cloud" => Some("cloud".to_owned()),
                _ => None,
            });
        Self { variables: variables.collect(), backend }
    }

    /// Gives up on the rarely used form of JSON syntax that has arrays in place of objects.
    fn from_json(module: &Value) -> Option<Self> {
        let mut declarations = Self::default();
        if let Some(variables) = module.as_object()?.get("variable") {
            for (name, body) in variables.as_object()?.iter().filter(|(name, _)| *name != "//") {
                let default = body.as_object()?.get("default");
                let shape = match body["type"].as_str() {
                    Some(text) => shape_of_type(text.split('(').next().unwrap_or_default().trim()),
                    None if default.is_some_and(|it| it.is_array() || it.is_object()) => Shape::Collection,
                    None => Shape::Untyped,
                };
                let variable =
                    Variable { shape, required: default.is_none(), sensitive: body["sensitive"] == true };
                declarations.variables.insert(name.clone(), variable);
            }
        }
        let settings = &module["terraform"];
        let backend = settings["backend"].as_object().and_then(|types| types.keys().next().cloned());
        declarations.backend = backend.or_else(|| settings.get("cloud").map(|_| "cloud".to_owned()));
        Some(declarations)
    }
}

fn variable(body: &Body) -> Variable {
    let value = |name| body.get_attribute(name).map(|attribute| &attribute.value);
    let shape = match (value("type"), value("default")) {
        (Some(type_), _) => shape_of_type(type_name(type_)),
        (None, Some(Expression::Array(_) | Expression::Object(_))) => Shape::Collection,
        (None, _) => Shape::Untyped,
    };
    let sensitive = value("sensitive").is_some_and(|it| it.as_bool() != Some(false));
    Variable { shape, required: value("default").is_none(), sensitive }
}

fn type_name(type_: &Expression) -> &str {
    match type_ {
        Expression::Variable(name) => name.as_str(),
        Expression::FuncCall(call) => call.name.name.as_str(),
        Expression::Parenthesis(inner) => type_name(inner.inner()),
        _ => "any",
    }
}

fn shape_of_type(name: &str) -> Shape {
    match name {
        "string" => Shape::Text,
        "list" | "set" | "tuple" | "map" | "object" => Shape::Collection,
        _ => Shape::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hcl(text: &str) -> Option<Declarations> {
        Declarations::read(&Source::Hcl(text.into()))
    }

    #[test]
    fn the_shape_follows_the_type_or_else_the_default() {
        for (body, shape, required) in [
            ("", Shape::Untyped, true),
            ("type = string", Shape::Text, true),
            ("type = (string)", Shape::Text, true),
            ("default = 3", Shape::Untyped, false),
            ("default = null", Shape::Untyped, false),
            ("default = []", Shape::Collection, false),
            ("default = { a = 1 }", Shape::Collection, false),
            ("type = list", Shape::Collection, true),
            ("type = object({ a = optional(string) })", Shape::Collection, true),
            ("type = number", Shape::Other, true),
            ("type = any\ndefault = []", Shape::Other, false),
        ] {
            let found = hcl(&format!("variable \"v\" {{\n{body}\n}}\n")).unwrap().variables["v"];
            assert_eq!((found.shape, found.required), (shape, required), "{body}");
        }
    }

    #[test]
    fn a_module_saved_on_windows_reads_the_same() {
        let module = "variable \"v\" {\n\ttype = string\n\tsensitive = true\n}\n";
        assert!(hcl(module).unwrap().variables["v"].sensitive);
        assert_eq!(hcl(&format!("\u{feff}{}", module.replace('\n', "\r\n"))), hcl(module));
    }

    #[test]
    fn json_syntax_reads_like_hcl() {
        let json = r#"{"variable": {"a": {"type": "list(string)"}, "b": {"default": "x", "sensitive": true}},
                       "terraform": {"backend": {"s3": {}}}}"#;
        let same = "variable a { type = list(string) }\nvariable b {\ndefault = \"x\"\nsensitive = true\n}\n\
                    terraform {\nbackend \"s3\" {}\n}";
        assert_eq!(hcl(same).unwrap().backend.as_deref(), Some("s3"));
        assert_eq!(Declarations::read(&Source::Json(json.into())), hcl(same));
    }

    #[test]
    fn a_broken_module_is_left_to_the_engine() {
        assert_eq!(hcl("variable \"v\" {"), None);
    }

    #[test]
    fn no_depth_of_expression_overflows_the_stack() {
        for link in
            ["(", "[", "!", "-", "1 + ", "a ? b : ", "\"${", "f(", "{a = ", "a[*].", "a[", "\"%{if a}"]
        {
            for length in [60, 1_000, 100_000] {
                let module = format!("variable v {{}}\nlocals {{\nx = {}a\n}}\n", link.repeat(length));
                assert!(hcl(&module).is_none_or(|found| found.variables.contains_key("v")), "{link}");
            }
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded(500))]

        #[test]
        fn no_string_or_comment_is_taken_for_a_declaration(text in crate::testing::awkward_text()) {
            let quoted = hcl::format::to_string(&hcl::Expression::from(format!("{text}\nvariable \"b\" {{}}"))).unwrap();
            let module = format!("variable \"a\" {{\ndefault = {quoted}\n}}\n/* {text}\nvariable \"c\" {{}} */\n");
            let found = Declarations::read(&Source::Hcl(module));
            assert!(found.is_none_or(|it| it.variables.keys().eq(["a"])));
            assert!(Declarations::read(&Source::Json(text)).is_none_or(|it| it.variables.is_empty()));
        }
    }
}
