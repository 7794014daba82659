//! One file of Terragrunt's, parsed.

use std::ops::Range;

use hcl::edit::structure::{Block, Body};

pub const UNIT_FILE: &str = "terragrunt.hcl";
/// Terragrunt prefers this to [`UNIT_FILE`].
pub const JSON_FILE: &str = "terragrunt.hcl.json";
pub const STACK_FILE: &str = "terragrunt.stack.hcl";
pub const VALUES_FILE: &str = "terragrunt.values.hcl";
/// Where Terragrunt copies a unit's module to, within the unit's directory.
pub const CACHE: &str = ".terragrunt-cache";
/// Where a stack puts its units, within its own directory.
pub const GENERATED: &str = ".terragrunt-stack";

/// Whether Terragrunt writes the file or directory of this name, as opposed to reading it.
pub fn is_own_file(name: &str) -> bool {
    const RECORDS: [&str; 7] = [
        ".terragrunt-init-required",
        ".terragrunt-module-manifest",
        ".terragrunt-null-vars.auto.tfvars.json",
        ".terragrunt-source-manifest",
        ".terragrunt-source-version",
        ".terragrunt-stack-manifest",
        ".terragrunt-stack-origin",
    ];
    [CACHE, GENERATED].contains(&name) || RECORDS.contains(&name)
}

pub struct Config {
    pub body: Body,
    /// The offset of each line break.
    breaks: Vec<usize>,
}

impl Config {
    /// An error is the line at which the text stops being HCL.
    pub fn parse(text: &str) -> Result<Self, usize> {
        let body = hcl::edit::parser::parse_body(text).map_err(|error| error.location().line())?;
        Ok(Self { body, breaks: text.match_indices('\n').map(|(offset, _)| offset).collect() })
    }

    pub fn line(&self, span: Option<Range<usize>>) -> usize {
        1 + self.breaks.partition_point(|offset| *offset < span.clone().unwrap_or_default().start)
    }
}

pub fn label(block: &Block) -> &str {
    block.labels.first().map_or("", |label| label.as_str())
}

/// The text with a replacement at each of these places. Every line keeps its number.
pub fn with_replacements(text: &str, mut replacements: Vec<(Range<usize>, &str)>) -> String {
    replacements.sort_by_key(|(place, _)| place.start);
    let (mut edited, mut done) = (String::new(), 0);
    for (place, replacement) in replacements {
        if let Some((before, old)) = text.get(done..place.start).zip(text.get(place.clone())) {
            edited.extend([before, replacement].into_iter().chain(old.matches('\n')));
            done = place.end;
        }
    }
    edited + text.get(done..).unwrap_or_default()
}
