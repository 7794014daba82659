//! Hiding known values in text that the engine produced.

mod encodings;
mod sensitive;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::names::Names;
use super::names::dictionary::Dictionary;
use crate::model::module::Declarations;
use crate::model::run::inputs::{Inputs, Recipe};
use crate::model::source::{git_credentials, oci};

#[derive(Clone, Default)]
pub struct Mask(Dictionary);

impl Mask {
    /// Every credential that a run is given.
    pub fn for_run(inputs: &Inputs) -> Self {
        let work = &inputs.work;
        let mut mask = Self::default();
        work.access.credentials.values().chain(work.recipe.env.values()).for_each(|value| mask.hide(value));
        for (path, content) in &work.files {
            match serde_json::from_slice(&content.0) {
                Ok(json @ Value::Object(_)) => mask.hide_all(&json),
                _ if path.ends_with("/username") => {}
                _ if !path.starts_with(git_credentials::DIRECTORY) && !path.starts_with(oci::DIRECTORY) => {}
                _ => mask.hide(&String::from_utf8_lossy(&content.0)),
            }
        }
        work.recipe.source.git().into_iter().for_each(|module| mask.hide_login(&module.url));
        for (name, value) in inputs.state.external.iter().flat_map(|external| &external.backend.settings) {
            if !["bucket", "key", "region", "schema_name"].contains(&name.as_str()) {
                mask.hide_all(value);
            }
        }
        mask
    }

    /// With no declarations, every variable counts as sensitive.
    pub fn hide_variables(&mut self, recipe: &Recipe, declared: Option<&Declarations>) {
        let is_sensitive = |name: &String| {
            recipe.sensitive.contains(name)
                || declared.is_none_or(|declared| {
                    declared.variables.get(name).is_some_and(|variable| variable.sensitive)
                })
        };
        recipe
            .variables
            .iter()
            .filter(|(name, _)| is_sensitive(name))
            .for_each(|(_, value)| self.hide_all(&value.to_tree()));
    }

    /// Hides the quoted values in a module's file. The file need not be valid HCL.
    pub fn hide_literals(&mut self, text: &str) {
        for line in text.lines() {
            // What is quoted before the first `=` or `(` is a label or a key.
            let start = if line.trim_start().starts_with('"') { Some(0) } else { line.find(['=', '(']) };
            let quoted = line[start.unwrap_or(line.len())..].split('"').skip(1).step_by(2);
            quoted.flat_map(|value| value.split(['$', '{', '}'])).for_each(|literal| self.hide(literal));
        }
    }

    /// Hides a URL's user name and password, since either may be a token, and the URL's query.
    fn hide_login(&mut self, url: &str) {
        let Some((_, rest)) = url.split_once("://") else { return };
        let login = rest.split('/').next().and_then(|authority| authority.rsplit_once('@'));
        let secrets =
            login.into_iter().flat_map(|(login, _)| login.split(':')).chain(rest.split('?').skip(1));
        for secret in secrets {
            self.0.add(secret);
            self.0.add(&percent_decode_str(secret).decode_utf8_lossy());
        }
    }

    pub fn hide(&mut self, secret: &str) {
        secret.lines().map(str::trim).chain([secret]).for_each(|form| self.0.add(form));
        secret.lines().for_each(|line| self.hide_login(line));
    }

    /// For a value as it is given to a variable, which is JSON unless it is a string.
    pub fn hide_input(&mut self, text: &str) {
        self.hide_all(&serde_json::from_str(text).unwrap_or_else(|_| text.into()));
    }

    pub fn hide_all(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.hide(text),
            Value::Number(number) => self.hide(&number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.hide_all(item)),
            Value::Object(fields) => fields.values().for_each(|field| self.hide_all(field)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// Hides the outputs and attributes that a state marks as sensitive.
    pub fn hide_sensitive_in(&mut self, json: &[u8]) {
        sensitive::for_each(json, |value| self.hide_all(value));
    }

    /// Values that overlap are hidden as one.
    pub fn apply(&self, text: &str, names: &Names) -> String {
        let found = encodings::find(&self.0, text.as_bytes()).into_iter();
        let whole =
            found.map(|place| text.floor_char_boundary(place.start)..text.ceil_char_boundary(place.end));
        let places = names.exposures(text, whole.collect());
        let mut masked = String::new();
        let mut done = 0;
        for place in places {
            if place.start >= done {
                masked.extend([&text[done..place.start], "(hidden)"]);
            }
            done = done.max(place.end);
        }
        masked + &text[done..]
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
    use serde_json::json;

    use super::*;

    impl Mask {
        fn over(&self, text: &str) -> String {
            self.apply(text, &Names::default())
        }
    }

    #[test]
    fn addresses_and_the_engines_words_stay_whole_around_a_hidden_word() {
        let mut mask = Mask::default();
        let mut names = Names::default();
        mask.hide_all(&json!(["postgres", "value", "admin"]));
        let role = json!({"addr": "postgresql_role.postgres", "resource_type": "postgresql_role", "resource_name": "postgres"});
        names.note(&serde_json::from_value(role).unwrap());
        for (text, expected) in [
            ("# postgresql_role.postgres will be created", None),
            (r#"+ resource "postgresql_role" "postgres" {"#, None),
            ("Installing provider hashicorp/postgresql v1", None),
            ("Output refers to sensitive values", None),
            ("Invalid value for input variable", None),
            ("\n      + admin_option = true", None),
            ("\n      + name = \"postgres\"", Some("\n      + name = \"(hidden)\"")),
            ("user postgres, db_postgres_1 or xadmin", Some("user (hidden), db_(hidden)_1 or x(hidden)")),
            ("got \"value\"", Some("got \"(hidden)\"")),
        ] {
            assert_eq!(mask.apply(text, &names), expected.unwrap_or(text));
        }
    }

    #[test]
    fn a_secret_is_hidden_whole_quoted_or_line_by_line() {
        let mut mask = Mask::default();
        mask.hide_all(&json!({"a": ["token", "token-and-more"], "b": "first\"line\nsecond line", "c": "on"}));
        assert_eq!(mask.over("on token-and-more, token"), "on (hidden), (hidden)");
        assert_eq!(mask.over(r#"got "first\"line\nsecond line""#), r#"got "(hidden)""#);
        assert_eq!(mask.over("near second line"), "near (hidden)");
    }

    #[test]
    fn the_login_in_a_url_is_hidden_on_its_own() {
        let mut mask = Mask::default();
        mask.hide("postgres://me:hunter%402@db/name");
        assert_eq!(mask.over("db refuses hunter@2 and hunter%402"), "db refuses (hidden) and (hidden)");
    }

    #[test]
    fn what_a_state_calls_sensitive_is_hidden() {
        let instance = json!({"attributes": {"result": "hunter2", "id": "visible"},
                              "sensitive_attributes": [[{"type": "get_attr", "value": "result"}]]});
        let outputs = json!({"a": {"value": "swordfish", "sensitive": true}, "b": {"value": "public"}});
        let mut mask = Mask::default();
        mask.hide_sensitive_in(
            json!({"outputs": outputs, "resources": [{"instances": [instance]}]}).to_string().as_bytes(),
        );
        assert_eq!(mask.over("hunter2 visible swordfish public"), "(hidden) visible (hidden) public");
    }

    #[test]
    fn of_an_attribute_only_the_sensitive_part_is_hidden_unless_its_path_cannot_be_followed() {
        let attribute = |name| json!({"type": "get_attr", "value": name});
        let key = |index| json!({"type": "index", "value": index});
        let paths = json!([
            [
                attribute("list"),
                key(json!({"value": 1, "type": "number"})),
                key(json!({"value": "k", "type": "string"}))
            ],
            [attribute("open"), attribute("k")],
            [attribute("set"), key(json!({"value": {"k": "fourth"}, "type": ["object", {"k": "string"}]}))],
        ]);
        let attributes = json!({
            "list": ["public", {"k": "first", "other": "public"}],
            "open": {"value": {"k": "second", "other": "public"}, "type": ["object", {"k": "string"}]},
            "set": [{"k": "third"}, {"k": "fourth"}],
        });
        let state = json!({"resources": [{"instances": [{"attributes": attributes, "sensitive_attributes": paths}]}]});
        let mut mask = Mask::default();
        mask.hide_sensitive_in(state.to_string().as_bytes());
        assert_eq!(
            mask.over("public string first second third fourth"),
            "public string".to_owned() + &" (hidden)".repeat(4)
        );
    }

    #[test]
    fn a_secret_is_hidden_in_a_url_in_json_and_in_base64() {
        let mut mask = Mask::default();
        mask.hide("a<b \"c\"+d/${é}??>");
        for form in [
            "a%3Cb+%22c%22%2Bd%2F%24%7B%C3%A9%7D%3F%3F%3E",
            "a%3cb%20%22c%22+d/$%7Bé%7D??%3E",
            r#"a\u003cb \"c\"+d\/${\u00e9}??\u003e"#,
            r#"a<b \"c\"+d/$${é}??>"#,
            r#"a\\u003cb \\\"c\\\"+d/$${é}??\\u003e"#,
        ] {
            assert_eq!(mask.over(&format!("is {form}.")), "is (hidden).");
        }
        for before in ["", "u", "u:"] {
            for plain in ["a<b \"c\"+d/${é}??>", r#"a\u003cb \"c\"+d/${é}??>"#] {
                for alphabet in [BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD] {
                    let masked = mask.over(&format!("x/{}", alphabet.encode([before, plain].concat())));
                    assert!(
                        masked.trim_end_matches('=').ends_with("(hidden)") && masked.len() <= 14,
                        "{masked}"
                    );
                }
            }
        }
    }

    #[test]
    fn many_secrets_and_long_ones_are_hidden_in_a_long_text() {
        let mut mask = Mask::default();
        let count = 20_000;
        let mut secrets: Vec<_> = (0..count).map(|n| format!("common-start-{n}-end")).collect();
        secrets.push("x".repeat(100_000));
        secrets.iter().for_each(|secret| mask.hide(secret));
        assert!(mask.over(&secrets.join("\n")) == vec!["(hidden)"; count + 1].join("\n"));
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded(500))]

        #[test]
        fn a_secret_is_hidden_whatever_surrounds_it(before in crate::testing::awkward_text(), within in crate::testing::awkward_text(), after in crate::testing::awkward_text()) {
            let (secret, mut mask) = (format!("hunter2{within}"), Mask::default());
            mask.hide(&secret);
            mask.hide_literals(&format!("{before}\nkey = \"swordfish\"\n{after}"));
            assert!(!["hunter2", "swordfish"].iter().any(|word| mask.over(&format!("{before}{secret}{after}swordfish")).contains(word)));
        }
    }
}
