//! The files by which a repository leaves units out of `terragrunt run --all`.

use std::collections::BTreeMap;

use globset::GlobMatcher;

use super::paths::{self, Located};
use super::unit::{Exclusion, Place};
use crate::model::source::watched_paths::glob;
use crate::model::tree::{self, EXCLUDES_FILE, FILTERS_FILE, Tree};

/// Each filter is tried on every unit.
const MAX_FILTERS: usize = 1000;

/// By the directory that they are in.
pub struct Filters(BTreeMap<String, Vec<Filter>>);

struct Filter {
    is_negated: bool,
    selector: Selector,
}

enum Selector {
    Path(GlobMatcher),
    Name(GlobMatcher),
    /// Such as one that follows dependencies, or asks git.
    Unknown(Place),
}

impl Filters {
    pub fn of(tree: &Tree) -> Self {
        let mut filters = BTreeMap::<String, Vec<Filter>>::new();
        let mut room = MAX_FILTERS;
        for file in
            tree.files.keys().filter(|file| [EXCLUDES_FILE, FILTERS_FILE].contains(&tree::file_name(file)))
        {
            let lines = (1..).zip(tree.terragrunt_text(file).unwrap_or_default().lines().map(str::trim));
            for (line, text) in lines.filter(|(_, text)| !text.is_empty() && !text.starts_with('#')) {
                let selector =
                    selector(tree::parent(file), text.trim_start_matches('!')).filter(|_| room > 0);
                filters.entry(tree::parent(file).into()).or_default().push(Filter {
                    is_negated: text.starts_with('!') || file.ends_with(EXCLUDES_FILE),
                    selector: selector.unwrap_or(Selector::Unknown(Place { file: file.clone(), line })),
                });
                let Some(left) = room.checked_sub(1) else { break };
                room = left;
            }
        }
        Self(filters)
    }

    pub fn exclusion(&self, unit: &str) -> Exclusion {
        let mut exclusion = Exclusion::No;
        for filters in tree::ancestors(unit).filter_map(|directory| self.0.get(directory)) {
            let mut is_selected = filters.iter().all(|filter| filter.is_negated);
            for Filter { is_negated, selector } in filters {
                let matches = match selector {
                    Selector::Path(glob) => glob.is_match(unit),
                    Selector::Name(glob) => glob.is_match(tree::file_name(unit)),
                    Selector::Unknown(place) => {
                        exclusion = Exclusion::UnknownFilter(place.clone());
                        !is_negated
                    }
                };
                if matches && *is_negated {
                    return Exclusion::Yes;
                }
                is_selected |= matches;
            }
            if !is_selected {
                return Exclusion::Yes;
            }
        }
        exclusion
    }
}

fn selector(directory: &str, text: &str) -> Option<Selector> {
    let braced = text.strip_prefix('{').and_then(|text| text.strip_suffix('}'));
    if text.contains(['=', '|', '[', '^', '!']) || text.contains("...") {
        return None;
    }
    if braced.is_none() && !text.contains('/') {
        return Some(Selector::Name(glob(text).ok()?.compile_matcher()));
    }
    let Located::At(path) = paths::locate(&globset::escape(directory), braced.unwrap_or(text)) else {
        return None;
    };
    Some(Selector::Path(glob(&path).ok()?.compile_matcher()))
}
