//! The functions that units use to compute paths, and those that look at the repository.

use std::ops::Range;

use super::config::UNIT_FILE;
use super::paths::{self, Located};
use super::scope::Scope;
use super::value::{GAP, Value};
use crate::model::tree;

/// With longer lists, a function could take more memory than its result may.
const MAX_PARTS: usize = 256;

/// The engine's functions that read the file at their first argument.
const READ_A_FILE: [&str; 10] = [
    "file",
    "filebase64",
    "filebase64sha256",
    "filebase64sha512",
    "filemd5",
    "fileset",
    "filesha1",
    "filesha256",
    "filesha512",
    "templatefile",
];

/// `None` for a function that is not known here, or arguments that are not known well enough.
pub fn compute(name: &str, arguments: &[Value]) -> Option<Value> {
    let text = |index: usize| arguments.get(index)?.known_text();
    let list = |index: usize| arguments.get(index)?.items().filter(|items| items.len() <= MAX_PARTS);
    let integer = |index: usize| usize::try_from(arguments.get(index)?.known_integer()?).ok();
    Some(match (name, arguments) {
        ("dirname", _) => {
            Value::text(paths::clean(text(0)?.rsplit_once('/').map_or(".", |(start, _)| start)))
        }
        ("basename", _) => Value::text(tree::file_name(text(0)?.trim_end_matches('/'))),
        ("lower", _) => Value::text(text(0).filter(|text| text.is_ascii())?.to_ascii_lowercase()),
        ("upper", _) => Value::text(text(0).filter(|text| text.is_ascii())?.to_ascii_uppercase()),
        ("trimspace", _) => Value::text(text(0)?.trim()),
        ("trimprefix", _) => Value::text(text(0)?.strip_prefix(&text(1)?).unwrap_or(&text(0)?)),
        ("trimsuffix", _) => Value::text(text(0)?.strip_suffix(&text(1)?).unwrap_or(&text(0)?)),
        ("startswith", _) => Value::Bool(text(0)?.starts_with(&text(1)?)),
        ("endswith", _) => Value::Bool(text(0)?.ends_with(&text(1)?)),
        ("strcontains", _) => Value::Bool(text(0)?.contains(&text(1)?)),
        ("tostring", _) => Value::text(text(0)?),
        ("tobool", [value]) => Value::Bool(value.known_bool()?),
        ("replace", _) => {
            // Between slashes, it is a regular expression.
            let old = text(1).filter(|old| !old.is_empty() && (old == "/" || !old.starts_with('/')))?;
            let new = text(2)?;
            Value::concatenation(text(0)?.split(&old).flat_map(|part| [&*new, part]).skip(1))
        }
        ("split", _) => {
            Value::list(text(1)?.split(&text(0).filter(|separator| !separator.is_empty())?).map(Value::text))
        }
        ("join", [_, _]) => {
            let separator = text(0)?;
            Value::concatenation(list(1)?.iter().flat_map(|item| [separator.clone(), item.pattern()]).skip(1))
        }
        ("format", [_, values @ ..]) => format(&text(0)?, values)?,
        ("length", [value @ (Value::List(..) | Value::Map(..))]) => {
            Value::Integer(value.children().count().try_into().ok()?)
        }
        ("element", _) => list(0)?.get(integer(1)?.checked_rem(list(0)?.len())?)?.clone(),
        ("slice", _) => Value::list(list(0)?.get(integer(1)?..integer(2)?)?.to_vec()),
        ("reverse", _) => Value::list(list(0)?.iter().rev().cloned()),
        ("concat", _) if arguments.len() <= MAX_PARTS => {
            Value::list((0..arguments.len()).map(list).collect::<Option<Vec<_>>>()?.concat())
        }
        ("contains", [_, wanted]) => {
            let equal = list(0)?.iter().map(|item| item.equals(wanted)).collect::<Option<Vec<_>>>()?;
            Value::Bool(equal.contains(&true))
        }
        ("lookup", [map, _, default]) => map.entries()?.get(&text(1)?).unwrap_or(default).clone(),
        ("merge", _) if arguments.len() <= MAX_PARTS => {
            let maps = arguments.iter().filter(|map| !matches!(map, Value::Null)).map(Value::entries);
            let entries = maps.collect::<Option<Vec<_>>>()?.into_iter().flatten();
            Value::map(entries.map(|(key, value)| (key, value.clone())))
        }
        _ => return None,
    })
}

/// Knows only `%s`, which is what paths are made with.
fn format(pattern: &str, values: &[Value]) -> Option<Value> {
    let parts = Vec::from_iter(pattern.split("%s"));
    if parts.len() != values.len() + 1 || parts.iter().any(|part| part.contains('%')) {
        return None;
    }
    let inserted = values.iter().map(Value::pattern).chain([String::new()]);
    Some(Value::concatenation(
        parts.iter().zip(inserted).flat_map(|(part, value)| [(*part).to_owned(), value]),
    ))
}

impl Scope<'_, '_> {
    /// `None` if the function is not one of those.
    pub fn call_on_repository(
        &mut self,
        name: &str,
        arguments: &[Value],
        span: Option<Range<usize>>,
    ) -> Option<Value> {
        let first = arguments.first().cloned().unwrap_or_default();
        let directory = self.directory().to_owned();
        let path = |path: &str| Value::text(paths::absolute(path));
        Some(match name {
            "get_terragrunt_dir" => path(&directory),
            "get_original_terragrunt_dir" => path(self.evaluation.directory),
            "get_repo_root" => path(""),
            "get_path_from_repo_root" => Value::text(paths::relative("", &directory)),
            "get_path_to_repo_root" => Value::text(paths::relative(&directory, "")),
            "get_parent_terragrunt_dir" => self.included_directory(&first).map_or(Value::Unknown, path),
            "path_relative_to_include" | "path_relative_from_include" => {
                let Some(included) = self.included_directory(&first) else { return Some(Value::Unknown) };
                let (from, to) =
                    if name.contains("_to_") { (included, &*directory) } else { (&*directory, included) };
                Value::text(paths::relative(from, to))
            }
            "abspath" if first.pattern().starts_with('/') => {
                first.known_text().map_or(first, |text| Value::text(paths::clean(&text)))
            }
            "find_in_parent_folders" => self.find_in_parent_folders(arguments),
            "get_env" => {
                let Some(name) = first.known_text() else { return Some(Value::Unknown) };
                self.evaluation.environment.get(&name).or(arguments.get(1).cloned()).unwrap_or_default()
            }
            "read_terragrunt_config" => self.read_config(&first, arguments.get(1), span),
            "run_cmd" => {
                let place = self.place(span);
                self.evaluation.unit.findings.commands.insert(place, None);
                let directories = [&*directory, self.evaluation.directory];
                arguments.iter().for_each(|argument| self.evaluation.read_paths_in(argument, &directories));
                Value::Unknown
            }
            "read_tfvars_file" | "sops_decrypt_file" | "mark_as_read" | "mark_glob_as_read" => {
                let mut pattern = first.pattern();
                if name == "mark_glob_as_read"
                    && let Some(wildcard) = pattern.find(['*', '?', '[', '{'])
                {
                    pattern = format!("{}{GAP}", if wildcard == 0 { "./" } else { &pattern[..wildcard] });
                }
                self.evaluation.read(&paths::locate(&directory, &pattern));
                if name == "mark_as_read" { first } else { Value::Unknown }
            }
            // The engine's functions count from the file that calls them, also if that is included.
            _ if name == "fileexists" || READ_A_FILE.contains(&name) => {
                let located = paths::locate(tree::parent(self.file), &first.pattern());
                self.evaluation.read(&located);
                let exists =
                    if let Located::At(path) = &located { self.evaluation.files.exists(path) } else { None };
                match (name, exists) {
                    ("fileexists", Some(exists)) => Value::Bool(exists),
                    ("file" | "templatefile", Some(false)) => Value::Error,
                    _ => Value::Unknown,
                }
            }
            _ => return None,
        })
    }

    /// `name` chooses among several includes.
    fn included_directory(&self, name: &Value) -> Option<&str> {
        match self.includes.len() {
            0 => Some(self.directory()),
            1 => self.includes.values().next().map(String::as_str),
            _ => self.includes.get(&name.known_text()?).map(String::as_str),
        }
        .filter(|directory| !directory.contains(GAP))
    }

    fn find_in_parent_folders(&mut self, arguments: &[Value]) -> Value {
        let Some(name) = arguments.first().map_or(Some(String::new()), Value::known_text) else {
            return Value::Unknown;
        };
        let name = format!("./{}", if name.is_empty() { UNIT_FILE } else { &name });
        for directory in tree::ancestors(tree::parent(self.loaded)).skip(1) {
            let located = paths::locate(directory, &name);
            let Located::At(path) = &located else { break };
            match self.evaluation.files.exists(path) {
                Some(true) => return Value::text(paths::absolute(path)),
                // A commit that adds the file here changes the result.
                Some(false) => self.evaluation.read(&located),
                None => return Value::Unknown,
            }
        }
        arguments.get(1).cloned().unwrap_or(Value::Error)
    }
}
