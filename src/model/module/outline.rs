//! What a file says about its module's place in a repository: what it calls, where its state is, and whose state
//! it reads.

use std::collections::BTreeMap;

use super::lexer::{Lexer, Token};
use super::statements::{self, Head};

/// Each setting as it is written, with `${…}` where the engine would compute it.
pub type Settings = BTreeMap<String, String>;

/// Stands for a value that is no string.
pub const COMPUTED: &str = "${}";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outline {
    /// The `source` of each module call that is a path.
    pub local_modules: Vec<String>,
    pub backend: Option<StateAddress>,
    /// From `terraform_remote_state`.
    pub remote_states: Vec<StateAddress>,
    /// The address of each resource and module call.
    pub addresses: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct StateAddress {
    /// The backend's type, or `cloud`.
    pub type_: String,
    pub settings: Settings,
    pub workspace: Option<String>,
}

/// Whether an engine reads the file of this name as a part of its directory's module.
pub fn is_module_file(name: &str) -> bool {
    let stem = name.strip_suffix(".json").unwrap_or(name);
    !name.starts_with('.') && (stem.ends_with(".tf") || stem.ends_with(".tofu"))
}

impl Outline {
    /// Of a file that is malformed, only the start counts. The engine reports what is wrong with it.
    pub fn read(file_name: &str, text: &str) -> Self {
        let mut outline = Self::default();
        statements::read(file_name, text, &mut |path, head| match *path {
            ["terraform", "backend", type_] | ["terraform", type_ @ "cloud"] => {
                outline.backend = Some(StateAddress { type_: type_.into(), ..StateAddress::default() });
            }
            ["terraform", "backend", _, setting] if let Some(backend) = &mut outline.backend => {
                let value = if let Head::Quoted(text) = head { text } else { COMPUTED };
                backend.settings.insert(setting.into(), value.into());
            }
            ["module", _, "source"]
                if let Head::Quoted(source) = head
                    && (source.starts_with("./") || source.starts_with("../")) =>
            {
                outline.local_modules.push(source.into());
            }
            ["module", _] | ["resource", _, _] => outline.addresses.push(path.join(".")),
            _ => {}
        });
        if !file_name.ends_with(".json") && text.contains("terraform_remote_state") {
            outline.remote_states = remote_states(text);
        }
        outline
    }

    /// Adds another file of the same module.
    pub fn extend(&mut self, other: &Self) {
        self.local_modules.extend_from_slice(&other.local_modules);
        self.backend = other.backend.clone().or(self.backend.take());
        self.remote_states.extend_from_slice(&other.remote_states);
        self.addresses.extend_from_slice(&other.addresses);
    }
}

fn remote_states(text: &str) -> Vec<StateAddress> {
    let mut tokens = Lexer::new(text);
    let mut found = Vec::new();
    let mut previous = Token::Newline;
    while let Some(token) = tokens.next() {
        if let (
            Token::Word("data"),
            Token::Quoted("terraform_remote_state") | Token::Word("terraform_remote_state"),
        ) = (previous, token)
        {
            let mut settings = settings_of_block(&mut tokens);
            let type_ = settings.remove("backend").unwrap_or_default();
            found.push(StateAddress { type_, workspace: settings.remove("workspace"), settings });
        }
        previous = token;
    }
    found
}

/// The first value of each name in the next block, however deeply it is nested there.
fn settings_of_block(tokens: &mut Lexer) -> Settings {
    let mut settings = Settings::new();
    let mut depth = 0_usize;
    let mut previous = [Token::Newline; 2];
    for token in tokens {
        if let [Token::Word(name) | Token::Quoted(name), Token::Equals] = previous {
            let value = if let Token::Quoted(text) = token { text } else { COMPUTED };
            settings.entry(name.into()).or_insert_with(|| value.into());
        }
        match token {
            Token::Open(_) => depth += 1,
            Token::Close if depth <= 1 => break,
            Token::Close => depth -= 1,
            _ => {}
        }
        previous = [previous[1], token];
    }
    settings
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &str = r#"
        terraform {
          backend "s3" {
            key    = "prod/app"
            bucket = var.bucket
          }
        }
        module "near" { source = "../modules/app" }
        module "far" { source = "acme/app/aws" }
        # data "terraform_remote_state" "not" { backend = "gcs" }
        data "terraform_remote_state" "network" {
          backend   = "s3"
          workspace = terraform.workspace
          config    = { "key" = "${var.env}/network", region = local.region }
        }
        resource "null_resource" "a" { key = "other" }
    "#;

    #[test]
    fn a_file_gives_its_calls_its_backend_and_the_states_that_it_reads() {
        let outline = Outline::read("main.tf", MODULE);
        assert_eq!(outline.local_modules, ["../modules/app"]);
        assert_eq!(outline.addresses, ["module.near", "module.far", "resource.null_resource.a"]);
        let backend = outline.backend.unwrap();
        assert_eq!((&*backend.settings["key"], &*backend.settings["bucket"]), ("prod/app", COMPUTED));
        let [read] = &outline.remote_states[..] else { panic!("{:?}", outline.remote_states) };
        assert_eq!((&*read.type_, read.workspace.as_deref()), ("s3", Some(COMPUTED)));
        assert_eq!(read.settings["key"], "${var.env}/network");
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let saved = format!("\u{feff}{}", MODULE.replace('\n', "\r\n"));
        assert_eq!(Outline::read("main.tf", &saved), Outline::read("main.tf", MODULE));
    }
}
