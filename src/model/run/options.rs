//! The options that a request sets for one run, and the annotations that set them.

use serde::{Deserialize, Serialize};

use super::creation::Creation;
use crate::api::Operation;
use crate::api::names::{IMPORT, REFRESH_ONLY, REPLACE, STATE_MV, STATE_RM, TARGET, UPGRADE_PROVIDERS};
use crate::model::addresses::{addresses, can_import, first_word};
use crate::model::invalid::{Checked, Invalid, parse};

/// Each of these annotations goes with the `reconcile` annotation, and applies to one request.
pub const ANNOTATIONS: [&str; 7] =
    [REPLACE, UPGRADE_PROVIDERS, TARGET, REFRESH_ONLY, IMPORT, STATE_MV, STATE_RM];

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Options {
    pub replace: Vec<String>,
    pub upgrade_providers: bool,
    /// The plan covers only these addresses, and what they depend on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub target: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<Task>,
}

/// Work on the state alone, in place of an apply. A task is tried once. `Show` only reads, and so runs as a Preview.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Task {
    Refresh,
    Import {
        address: String,
        id: String,
    },
    StateMove {
        from: String,
        to: String,
    },
    StateRemove {
        addresses: Vec<String>,
    },
    Show {
        address: String,
    },
    /// Imports what a killed run has created and the state lacks. No annotation requests this task.
    Recover {
        resources: Vec<Creation>,
    },
}

impl Task {
    pub fn operation(&self) -> Operation {
        match self {
            Self::Refresh => Operation::Refresh,
            Self::Import { .. } | Self::Recover { .. } => Operation::Import,
            Self::StateMove { .. } => Operation::StateMove,
            Self::StateRemove { .. } => Operation::StateRemove,
            Self::Show { .. } => Operation::Show,
        }
    }
}

impl Options {
    /// `annotation` gives the value of each of the [`ANNOTATIONS`] that counts.
    pub fn parse<'a>(annotation: impl Fn(&str) -> Option<&'a str>) -> Checked<Self> {
        fn read<T>(
            key: &str,
            text: Option<&str>,
            parser: fn(&str) -> Result<T, String>,
        ) -> Checked<Option<T>> {
            parse(&format!("The annotation {key}"), text, parser)
        }
        let flag = |key| read(key, annotation(key), flag).map(Option::unwrap_or_default);
        let list = |key| read(key, annotation(key), addresses).map(Option::unwrap_or_default);
        let tasks = [
            flag(REFRESH_ONLY)?.then_some(Task::Refresh),
            read(IMPORT, annotation(IMPORT), import)?,
            read(STATE_MV, annotation(STATE_MV), state_move)?,
            read(STATE_RM, annotation(STATE_RM), addresses)?.map(|addresses| Task::StateRemove { addresses }),
        ];
        let mut tasks = tasks.into_iter().flatten();
        let options = Self {
            replace: list(REPLACE)?,
            upgrade_providers: flag(UPGRADE_PROVIDERS)?,
            target: list(TARGET)?,
            task: tasks.next(),
        };
        let is_sound = match &options.task {
            None => true,
            Some(task) => {
                let has_stray_targets = !options.target.is_empty() && *task != Task::Refresh;
                tasks.next().is_none()
                    && options.replace.is_empty()
                    && !options.upgrade_providers
                    && !has_stray_targets
            }
        };
        let conflict = || {
            let present: Vec<_> = ANNOTATIONS.into_iter().filter(|key| annotation(key).is_some()).collect();
            Invalid::new(format!("The annotations {} cannot serve one request.", present.join(" and ")))
        };
        is_sound.then_some(options).ok_or_else(conflict)
    }

    /// The value of each of the [`ANNOTATIONS`] that asks for these options.
    pub fn annotations(&self) -> [(&'static str, Option<String>); 7] {
        let list = |addresses: &[String]| (!addresses.is_empty()).then(|| addresses.join(", "));
        let task = match &self.task {
            None | Some(Task::Show { .. } | Task::Recover { .. }) => None,
            Some(Task::Refresh) => Some((REFRESH_ONLY, "true".into())),
            Some(Task::Import { address, id }) => Some((IMPORT, format!("{address} {id}"))),
            Some(Task::StateMove { from, to }) => Some((STATE_MV, format!("{from} {to}"))),
            Some(Task::StateRemove { addresses }) => Some((STATE_RM, addresses.join(", "))),
        };
        ANNOTATIONS.map(|key| match key {
            REPLACE => (key, list(&self.replace)),
            UPGRADE_PROVIDERS => (key, self.upgrade_providers.then(|| "true".into())),
            TARGET => (key, list(&self.target)),
            _ => (key, task.clone().filter(|entry| entry.0 == key).map(|entry| entry.1)),
        })
    }

    /// Whether the annotation `key` asks for any of these options.
    pub fn has(&self, key: &str) -> bool {
        self.annotations().iter().any(|(name, value)| *name == key && value.is_some())
    }
}

fn flag(text: &str) -> Result<bool, String> {
    text.parse().map_err(|_| "expected true or false".into())
}

fn import(text: &str) -> Result<Task, String> {
    let (address, id) = first_word(text);
    let task = can_import(address, id).then(|| Task::Import { address: address.into(), id: id.into() });
    task.ok_or_else(|| "expected a resource address, a space, and the id of what to import".into())
}

fn state_move(text: &str) -> Result<Task, String> {
    match addresses(text).map(<[String; 2]>::try_from) {
        Ok(Ok([from, to])) => Ok(Task::StateMove { from, to }),
        _ => Err("expected the old address, a space, and the new one".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(annotations: &[(&str, &'static str)]) -> Result<Options, String> {
        Options::parse(|key| annotations.iter().find(|entry| entry.0 == key).map(|entry| entry.1))
            .map_err(|error| error.message)
    }

    #[test]
    fn each_option_is_read_from_its_annotation_and_written_back() {
        let task = |task| Options { task: Some(task), ..Options::default() };
        let import = |address: &str, id: &str| task(Task::Import { address: address.into(), id: id.into() });
        for (key, text, expected) in [
            (
                TARGET,
                "a.b, module.c",
                Options { target: vec!["a.b".into(), "module.c".into()], ..Options::default() },
            ),
            (REFRESH_ONLY, "true", task(Task::Refresh)),
            (IMPORT, r#"a.b["x y"] an id, with spaces"#, import(r#"a.b["x y"]"#, "an id, with spaces")),
            (IMPORT, "a.b -5,-9,9", import("a.b", "-5,-9,9")),
            (STATE_MV, "a.b a.c[0]", task(Task::StateMove { from: "a.b".into(), to: "a.c[0]".into() })),
            (STATE_RM, "a.b, a.c", task(Task::StateRemove { addresses: vec!["a.b".into(), "a.c".into()] })),
        ] {
            assert_eq!(read(&[(key, text)]).as_ref(), Ok(&expected));
            let written: Vec<_> =
                expected.annotations().into_iter().filter(|entry| entry.1.is_some()).collect();
            assert_eq!(written, [(key, Some(text.into()))]);
        }
    }

    #[test]
    fn what_makes_no_request_is_named() {
        for (annotations, words) in [
            (&[(IMPORT, "a.b")][..], "and the id"),
            (&[(IMPORT, "a.b --version")], "and the id"),
            (&[(IMPORT, "-state=a.b id")], "and the id"),
            (&[(STATE_MV, "a.b")], "and the new one"),
            (&[(STATE_RM, "-state=other.tfstate")], "resource addresses"),
            (&[(TARGET, ",")], "resource addresses"),
            (&[(REFRESH_ONLY, "yes")], "true or false"),
            (&[(STATE_RM, "a.b"), (IMPORT, "a.b id")], "cannot serve one request"),
            (&[(STATE_RM, "a.b"), (TARGET, "a.b")], "cannot serve one request"),
            (&[(REFRESH_ONLY, "true"), (REPLACE, "a.b")], "cannot serve one request"),
        ] {
            let message = read(annotations).unwrap_err();
            assert!(message.contains(words), "{message}");
        }
        assert!(read(&[(REFRESH_ONLY, "true"), (TARGET, "a.b")]).is_ok());
    }
}
