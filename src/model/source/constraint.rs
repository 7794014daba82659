//! Version constraints, in the syntax of `required_version`.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use semver::{Prerelease, Version};

/// A version must meet every term. With none, any version does.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Constraint(Vec<Term>);

#[derive(Clone, Debug, PartialEq)]
struct Term {
    operator: &'static str,
    version: Version,
    /// How many of the three numbers were written.
    precision: usize,
    text: String,
    /// From this version on, the term does not count.
    ignored_since: Option<Version>,
}

const OPERATORS: [&str; 7] = ["~>", ">=", "<=", "!=", ">", "<", "="];

impl FromStr for Constraint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let terms = text.split(',').map(|term| Term::parse(term.trim())).collect::<Option<_>>();
        terms
            .map(Self)
            .ok_or_else(|| "expected a version such as 1.9.8, or a constraint such as ~> 1.9.0".into())
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|term| term.text.as_str()).collect::<Vec<_>>().join(", "))
    }
}

impl Constraint {
    pub fn allows(&self, version: &Version) -> bool {
        self.0.iter().all(|term| term.allows(version))
    }

    pub fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    /// Limits the constraint to versions before `version`. `version` and all later ones are allowed.
    pub fn ignored_since(mut self, version: &Version) -> Self {
        self.0.iter_mut().for_each(|term| term.ignored_since = Some(version.clone()));
        self
    }

    /// The constraint with every term counting for every version.
    pub fn as_written(&self) -> Self {
        Self(self.0.iter().map(|term| Term { ignored_since: None, ..term.clone() }).collect())
    }

    /// Whether a term rules out `version` and all earlier ones.
    pub fn requires_newer_than(&self, version: &Version) -> bool {
        self.0.iter().any(|term| match term.operator {
            "=" | ">=" | ">" | "~>" => term.version >= *version && !term.allows(version),
            _ => false,
        })
    }

    /// Whether a term rules out `version` and all later ones.
    pub fn requires_older_than(&self, version: &Version) -> bool {
        self.binding_terms().any(|term| match term.operator {
            "=" | "<=" | "<" | "~>" => term.version <= *version && !term.allows(version),
            _ => false,
        })
    }

    /// Whether one term names an exact version that another rules out.
    pub fn contradicts_itself(&self) -> bool {
        self.binding_terms().any(|term| term.operator == "=" && !self.allows(&term.version))
    }

    /// The terms that count for every version.
    fn binding_terms(&self) -> impl Iterator<Item = &Term> {
        self.0.iter().filter(|term| term.ignored_since.is_none())
    }

    /// The exact version that the constraint names, if any.
    pub fn exact(&self) -> Option<&Version> {
        self.0.iter().find(|term| term.operator == "=").map(|term| &term.version)
    }
}

impl Term {
    fn parse(text: &str) -> Option<Self> {
        let written =
            OPERATORS.into_iter().find_map(|operator| Some((operator, text.strip_prefix(operator)?)));
        let (operator, rest) = written.unwrap_or(("=", text));
        let rest = rest.trim_start().trim_start_matches('v');
        let (numbers, pre) = rest.split_once('-').unwrap_or((rest, ""));
        let numbers: Vec<u64> =
            numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let number = |index: usize| numbers.get(index).copied().unwrap_or(0);
        let version =
            Version { pre: Prerelease::new(pre).ok()?, ..Version::new(number(0), number(1), number(2)) };
        (numbers.len() <= 3).then(|| Self {
            operator,
            version,
            precision: numbers.len(),
            text: text.into(),
            ignored_since: None,
        })
    }

    fn allows(&self, version: &Version) -> bool {
        if self
            .ignored_since
            .as_ref()
            .is_some_and(|first| (version.major, version.minor) >= (first.major, first.minor))
        {
            return true;
        }
        let order = version.cmp_precedence(&self.version);
        let start = |version: &Version| [version.major, version.minor][..self.precision - 1].to_vec();
        match self.operator {
            "~>" => order != Ordering::Less && start(version) == start(&self.version),
            ">=" => order.is_ge(),
            "<=" => order.is_le(),
            "!=" => order.is_ne(),
            ">" => order.is_gt(),
            "<" => order.is_lt(),
            _ => order.is_eq(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constraint_tells_on_which_side_of_a_version_it_lies() {
        let version = Version::new(1, 9, 0);
        for (texts, expected) in [
            (&["1.9.1", "> 1.9", ">= 1.10, < 2", "~> 1.10"][..], (true, false)),
            (&["1.8.9", "< 1.9", ">= 1, <= 1.8", "~> 1.8.0", "~> 0.15"], (false, true)),
            (&["1.9.0", "!= 1.9.0", "~> 1.8", ">= 1.9", "<= 1.9"], (false, false)),
        ] {
            for text in texts {
                let constraint: Constraint = text.parse().unwrap();
                let found =
                    (constraint.requires_newer_than(&version), constraint.requires_older_than(&version));
                assert_eq!(found, expected, "{text}");
            }
        }
    }

    #[test]
    fn each_operator_means_what_it_does_to_the_engines() {
        let versions = ["1.8.9", "1.9.0", "1.9.8", "1.10.0", "2.0.0"];
        for (text, expected) in [
            ("1.9.8", "1.9.8"),
            (" v1.9.8\r\n", "1.9.8"),
            ("= 1.9", "1.9.0"),
            ("~> 1.9.0", "1.9.0 1.9.8"),
            ("~>1.9", "1.9.0 1.9.8 1.10.0"),
            (">= 1.9.8, < 2", "1.9.8 1.10.0"),
            ("> 1.8.9, <= 1.10.0, != 1.9.0", "1.9.8 1.10.0"),
            (">= 2.0.0-beta1", "2.0.0"),
        ] {
            let constraint: Constraint = text.parse().unwrap();
            let allowed: Vec<_> =
                versions.into_iter().filter(|version| constraint.allows(&version.parse().unwrap())).collect();
            assert_eq!(allowed.join(" "), expected, "{text}");
        }
        for text in ["", "latest", "^1.9", "1.9.x", "1.2.3.4", ">= 1,", "1.9 1.10"] {
            assert!(text.parse::<Constraint>().is_err(), "{text}");
        }
    }
}
