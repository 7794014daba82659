//! The outer blocks and attributes of a module's file, in either syntax.
//!
//! Each block or attribute is reported with the names that lead to it, such as `variable`, `size`, `default`.
//! Nothing is evaluated, and no tree is built.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::lexer::{Lexer, Token};

/// Enough for the settings of a backend.
const USUAL_DEPTH: usize = 4;
/// In JSON syntax, the strings that are taken as they are written.
const LITERALS: [&str; 5] = ["opentofu", "path", "required_version", "source", "workspace_dir"];

/// How a value begins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Head<'a> {
    /// The body of a block, or a list or object.
    Nested,
    /// A keyword, a function's name, or in JSON syntax the first word of a string.
    Word(&'a str),
    /// A string, as it is written. In JSON syntax, only one of [`LITERALS`].
    Quoted(&'a str),
    Other,
}

pub type Visit<'v> = dyn FnMut(&[&str], Head) + 'v;

/// Returns whether the file seems well-formed. If not, the engine will report what is wrong.
pub fn read(file_name: &str, text: &str, visit: &mut Visit) -> bool {
    read_to_depth(USUAL_DEPTH, file_name, text, visit)
}

/// The kind of each provisioner. `None` if the file seems malformed.
pub fn provisioners(file_name: &str, text: &str) -> Option<Vec<String>> {
    let mut kinds = Vec::new();
    let mut visit = |path: &[&str], _: Head| match *path {
        ["resource", _, _, "provisioner", kind] | ["removed", "provisioner", kind] => {
            kinds.push(kind.to_owned())
        }
        // OpenTofu runs these commands as early as `init`.
        ["terraform", "encryption", "key_provider" | "method", "external", ..] => {
            kinds.push("local-exec".into())
        }
        _ => {}
    };
    read_to_depth(5, file_name, text, &mut visit).then_some(kinds)
}

/// The type and name of each resource that has a provisioner or triggers an action. `None` if the file may
/// have such a resource, and seems malformed.
pub fn resources_with_side_effects(file_name: &str, text: &str) -> Option<Vec<(String, String)>> {
    let mut resources = Vec::new();
    let mut visit = |path: &[&str], _: Head| {
        if let ["resource", type_, name, "provisioner", ..]
        | ["resource", type_, name, "lifecycle", "action_trigger"] = *path
        {
            resources.push((type_.to_owned(), name.to_owned()));
        }
    };
    let may_have_one = text.contains("provisioner") || text.contains("action_trigger");
    (!may_have_one || read_to_depth(5, file_name, text, &mut visit)).then_some(resources)
}

/// Nothing with a path of more than `depth` names is reported.
fn read_to_depth(depth: usize, file_name: &str, text: &str, visit: &mut Visit) -> bool {
    if !file_name.ends_with(".json") {
        return read_hcl(text, &mut |path, head| {
            if path.len() <= depth {
                visit(path, head);
            }
        });
    }
    let file = serde_json::from_str(text.trim_start_matches('\u{feff}'));
    file.map(|file| read_json(depth, &[], file, visit)).is_ok()
}

/// The variables that a variables file assigns, if the file seems well-formed.
pub fn assigned_names(file_name: &str, text: &str) -> Option<Vec<String>> {
    let mut names = Vec::new();
    let is_whole = read(file_name, text, &mut |path, _| {
        if let [name] = path {
            names.push((*name).to_owned());
        }
    });
    is_whole.then_some(names)
}

fn read_hcl(text: &str, visit: &mut Visit) -> bool {
    let mut tokens = Lexer::new(text).peekable();
    // `path` has the names of the enclosing blocks and then of this statement. `block_lengths` has how many
    // of the names belong to the blocks.
    let mut path = Vec::new();
    let mut block_lengths = Vec::new();
    while let Some(token) = tokens.next() {
        match token {
            Token::Word(name) | Token::Quoted(name) => {
                path.push(name);
                continue;
            }
            Token::Open('{') => {
                visit(&path, Head::Nested);
                block_lengths.push(path.len());
            }
            Token::Equals => match skip_expression(&mut tokens) {
                Some(head) => visit(&path, head),
                None => return false,
            },
            Token::Close if block_lengths.pop().is_some() => {}
            Token::Newline => {}
            _ => return false,
        }
        path.truncate(block_lengths.last().copied().unwrap_or(0));
    }
    block_lengths.is_empty()
}

/// Stops before the end of the line or of the block. `None` if the expression never ends.
fn skip_expression<'a>(tokens: &mut std::iter::Peekable<Lexer<'a>>) -> Option<Head<'a>> {
    let mut head = None;
    let mut depth = 0_usize;
    while let Some(token) =
        tokens.next_if(|token| depth > 0 || !matches!(token, Token::Newline | Token::Close))
    {
        head = head.or(match token {
            Token::Open('(') | Token::Newline => None,
            Token::Open(_) => Some(Head::Nested),
            Token::Word(word) => Some(Head::Word(word)),
            Token::Quoted(text) => Some(Head::Quoted(text)),
            _ => Some(Head::Other),
        });
        match token {
            Token::Open(_) => depth += 1,
            Token::Close => depth -= 1,
            Token::Unterminated => return None,
            _ => {}
        }
    }
    if depth == 0 { head } else { None }
}

/// An array stands for several blocks, a name may be repeated, and `//` names a comment.
fn read_json(depth: usize, path: &[&str], value: &RawValue, visit: &mut Visit) {
    let objects = serde_json::from_str::<Vec<&RawValue>>(value.get()).unwrap_or_else(|_| vec![value]);
    let properties =
        objects.into_iter().filter_map(|object| serde_json::from_str::<Properties>(object.get()).ok());
    for (name, value) in properties.flat_map(|object| object.0).filter(|(name, _)| name != "//") {
        let path = [path, &[&name]].concat();
        let text = value.get();
        let mut words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let string =
            if LITERALS.contains(&name.as_str()) { serde_json::from_str::<String>(text).ok() } else { None };
        let head = match &string {
            Some(string) => Head::Quoted(string),
            None if text.starts_with(['{', '[']) => Head::Nested,
            None => words.next().map_or(Head::Other, Head::Word),
        };
        visit(&path, head);
        if path.len() < depth {
            read_json(depth, &path, value, visit);
        }
    }
}

/// A JSON object in which a name may occur more than once.
struct Properties<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Properties<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Properties<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(property) = map.next_entry()? {
            self.0.push(property);
        }
        Ok(self)
    }
}

/// The name of the block that an engine's error places at this byte of a file.
///
/// In HCL the byte is where the block's type begins. In JSON the byte is the brace after the name.
pub fn name_of_block_at(file_name: &str, text: &str, byte: usize) -> Option<String> {
    let (before, after) = text.split_at_checked(byte)?;
    if file_name.ends_with(".json") {
        let before = before.trim_end_matches(|c: char| c.is_whitespace() || matches!(c, ':' | '['));
        return serde_json::from_str(&before[before.strip_suffix('"')?.rfind('"')?..]).ok();
    }
    match Lexer::new(after).nth(1)? {
        Token::Word(name) | Token::Quoted(name) => Some(name.to_owned()),
        _ => None,
    }
}
