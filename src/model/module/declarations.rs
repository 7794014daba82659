//! What a module declares: its variables, its backend and the engine versions that it takes.
//!
//! Only the engine validates a module. The declarations found here choose the form of a value and improve
//! messages; every value is passed whether or not its variable is found.

use std::collections::BTreeMap;

use super::statements::{self, Head};
use crate::api::Engine;
use crate::model::source::Source;
use crate::model::source::constraint::Constraint;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Declarations {
    pub variables: BTreeMap<String, Variable>,
    /// The type of the module's own `backend` block, or `cloud`.
    pub backend: Option<String>,
    /// Each `required_version` in a file that both engines read.
    pub required_versions: Vec<String>,
    /// The version constraints in `.tofu` files, and in `language` blocks.
    pub required_tofu_versions: Vec<String>,
    /// The settings of a `local` backend. `None` for a setting that is not a plain string.
    pub local_backend: BTreeMap<String, Option<String>>,
    /// The `source` of each module that this module calls.
    pub module_sources: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Variable {
    type_: Option<Shape>,
    /// The shape that the default gives a variable with no type.
    default: Option<Shape>,
    pub sensitive: bool,
}

impl Variable {
    pub fn shape(self) -> Shape {
        self.type_.or(self.default).unwrap_or(Shape::Untyped)
    }

    pub fn is_required(self) -> bool {
        self.default.is_none()
    }
}

/// The part of a variable's type that decides how a value is passed to the variable.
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
    /// `None` for a module that is plainly broken, or is not inline: only the runner has its files.
    pub fn read(source: &Source) -> Option<Self> {
        let (name, text) = source.file()?;
        let mut found = Self::default();
        found.add_file(name, text).then_some(found)
    }

    /// Takes each file's name and text, in the order of the names.
    pub fn read_files<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut files: Vec<_> = files.into_iter().collect();
        files.sort_by_key(|(name, _)| is_override(name));
        let mut found = Self::default();
        for (name, text) in files {
            found.add_file(name, text);
        }
        found
    }

    /// A constraint that cannot be parsed is left for the engine to report.
    pub fn required_version(&self, engine: Engine) -> Constraint {
        let all = |texts: &[String]| {
            texts.iter().filter_map(|text| text.parse().ok()).fold(Constraint::default(), Constraint::and)
        };
        match engine {
            Engine::Terraform => all(&self.required_versions),
            // Since 1.12, OpenTofu treats the constraint in a `.tf` file as a constraint on Terraform.
            Engine::OpenTofu => all(&self.required_versions)
                .ignored_since(&semver::Version::new(1, 12, 0))
                .and(all(&self.required_tofu_versions)),
        }
    }

    /// What the file sets replaces what earlier files set. Returns whether the file seems well-formed.
    fn add_file(&mut self, name: &str, text: &str) -> bool {
        statements::read(name, text, &mut |path, head| match *path {
            ["terraform", "backend", type_] | ["terraform", type_ @ "cloud"] => {
                self.backend = Some(type_.to_owned());
            }
            ["terraform", "required_version"] if let Head::Quoted(constraint) = head => {
                if is_override(name) {
                    (self.required_versions, self.required_tofu_versions) = Default::default();
                }
                let is_for_tofu = name.trim_end_matches(".json").ends_with(".tofu");
                if is_for_tofu { &mut self.required_tofu_versions } else { &mut self.required_versions }
                    .push(constraint.into());
            }
            ["language", "compatible_with", "opentofu"] if let Head::Quoted(constraint) = head => {
                self.required_tofu_versions.push(constraint.into());
            }
            ["terraform", "backend", "local", setting] => {
                let text = if let Head::Quoted(text) = head { Some(text) } else { None };
                self.local_backend
                    .insert(setting.into(), text.filter(|text| !text.contains("${")).map(Into::into));
            }
            ["module", _, "source"] if let Head::Quoted(source) = head => {
                self.module_sources.push(source.into())
            }
            ["variable", name, ref argument @ ..] => {
                let variable = self.variables.entry(name.to_owned()).or_default();
                match (argument, head) {
                    (["type"], _) => variable.type_ = Some(shape_of_type(head)),
                    (["default"], Head::Nested) => variable.default = Some(Shape::Collection),
                    (["default"], _) => variable.default = Some(Shape::Untyped),
                    (["sensitive"], _) => variable.sensitive = head != Head::Word("false"),
                    _ => {}
                }
            }
            _ => {}
        })
    }
}

fn is_override(file_name: &str) -> bool {
    let stem = file_name.trim_end_matches(".json").rsplit_once('.').map_or("", |(stem, _)| stem);
    stem == "override" || stem.ends_with("_override")
}

fn shape_of_type(type_: Head) -> Shape {
    match type_ {
        Head::Word("string") => Shape::Text,
        Head::Word("list" | "set" | "tuple" | "map" | "object") => Shape::Collection,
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
            assert_eq!((found.shape(), found.is_required()), (shape, required), "{body}");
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
    fn json_may_repeat_a_name_and_have_arrays_of_blocks() {
        let json = r#"{"variable": {"a": {}}, "variable": [{"b": [{"default": []}], "//": "note"}]}"#;
        let same = hcl("variable a {}\nvariable b { default = [] }");
        assert_eq!(Declarations::read(&Source::Json(json.into())), same);
    }

    #[test]
    fn an_override_file_changes_only_what_it_sets_whatever_its_name() {
        let changed = "variable v { default = [] }";
        let base = "variable v {\ndefault = 1\nsensitive = true\n}";
        let merged = hcl("variable v {\ndefault = []\nsensitive = true\n}");
        for name in ["a_override.tf", "override.tofu"] {
            assert_eq!(Some(Declarations::read_files([(name, changed), ("z.tf", base)])), merged);
        }
    }

    #[test]
    fn no_expression_hides_a_declaration_or_adds_one() {
        for expression in [
            "{ for k, v in a : k => v ?\n 1 :\n 2 }",
            "a ?? b |> c",
            "provider::a::b(1, [\n2]...)",
            r#""a${"}${{ b = "\"" }["b"]}"}$${%%{\\""#,
            "\"${a # }\"\n}\"",
            "<<-END\n  \" {\n  variable x {}\n  END OF IT\n  ${<<A\nEND\nA\n}\n  END",
            "1 /* {\n */ // {",
        ] {
            let found = hcl(&format!("locals {{\nx = {expression}\n}}\nvariable v {{}}\n"));
            assert_eq!(found, hcl("variable v {}"), "{expression}");
        }
    }

    #[test]
    fn a_broken_module_is_left_to_the_engine() {
        for module in ["variable v {", "}", "a = \"b\n", "a = <<END\n", "a = [", "/*"] {
            assert_eq!(hcl(module), None, "{module}");
        }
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
            let quoted = serde_json::json!(format!("{text}\nvariable \"b\" {{}}")).to_string();
            let quoted = quoted.replace("${", "$${").replace("%{", "%%{");
            let module = format!("variable \"a\" {{\ndefault = {quoted}\n}}\n/* {text}\nvariable \"c\" {{}} */\n");
            let found = Declarations::read(&Source::Hcl(module));
            assert!(found.unwrap().variables.keys().eq(["a"]));
            assert!(Declarations::read(&Source::Json(text)).is_none_or(|found| found.variables.is_empty()));
        }
    }
}
