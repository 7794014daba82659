//! Paths as Terragrunt computes them, for a checkout in an imaginary directory.

use super::value::GAP;
use crate::model::tree;

/// No path that a repository spells out can lead here.
pub const ROOT: &str = "/\u{1}";
const MAX_PATH: usize = 1024;

#[derive(Debug, PartialEq)]
pub enum Located {
    /// From the repository's root.
    At(String),
    /// Somewhere in or below this directory.
    Below(String),
    Outside,
}

pub fn absolute(path: &str) -> String {
    if path.is_empty() { ROOT.into() } else { format!("{ROOT}/{path}") }
}

/// Where `pattern` leads from `directory`.
pub fn locate(directory: &str, pattern: &str) -> Located {
    let (known, rest) = match pattern.split_once(GAP) {
        _ if pattern.len() > MAX_PATH => return Located::Below(String::new()),
        Some(("", _)) => return Located::Below(String::new()),
        Some((_, rest)) if rest.contains("..") => return Located::Below(String::new()),
        Some((start, rest)) => (if start == ROOT { start } else { tree::parent(start) }, Some(rest)),
        None => (pattern, None),
    };
    let whole = if pattern.starts_with('/') {
        clean(known)
    } else {
        clean(&format!("{}/{known}", absolute(directory)))
    };
    match whole.strip_prefix(ROOT).filter(|path| path.is_empty() || path.starts_with('/')) {
        Some(path) if rest.is_some() => Located::Below(path.trim_start_matches('/').into()),
        Some(path) => Located::At(path.trim_start_matches('/').into()),
        None => Located::Outside,
    }
}

/// With no `.`, `//`, or `..` that can be resolved.
pub fn clean(path: &str) -> String {
    let is_absolute = path.starts_with('/');
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !["", "."].contains(part)) {
        match parts.last() {
            Some(last) if part == ".." && *last != ".." => drop(parts.pop()),
            None if part == ".." && is_absolute => {}
            _ => parts.push(part),
        }
    }
    match (is_absolute, parts.join("/")) {
        (true, path) => format!("/{path}"),
        (false, path) if path.is_empty() => ".".into(),
        (false, path) => path,
    }
}

/// The way from one of the repository's directories to another.
pub fn relative(from: &str, to: &str) -> String {
    let [from, to] = [from, to].map(|path| Vec::from_iter(path.split_terminator('/')));
    let shared = from.iter().zip(&to).take_while(|(one, other)| one == other).count();
    clean(&[vec![".."; from.len() - shared], to[shared..].to_vec()].concat().join("/"))
}

/// Whether a source is to be downloaded, by the forms that Terragrunt's downloader knows.
pub fn is_remote(source: &str) -> bool {
    let first = source.split('/').next().unwrap_or_default();
    let is_a_host = first.contains('.') && !first.starts_with('.');
    !source.starts_with('/') && (is_a_host || first.contains([':', '@']))
}
