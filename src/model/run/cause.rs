//! Why a run was started.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::inputs::Recipe;
use crate::text;

const MAX_NAMED: usize = 20;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(tag = "type")]
pub enum Cause {
    /// Nothing has been applied yet.
    Created,
    /// These inputs differ from the last apply's. Only names, such as `variable.size`, and never values.
    InputsChanged {
        inputs: Vec<String>,
    },
    NewCommit,
    Drift,
    /// An annotation or a Preview requested the run.
    Request,
    /// The previous run failed with the same inputs.
    Retry,
    Deletion,
    /// The time for a drift check had come.
    Schedule,
    /// The last apply did not finish, or its result can no longer be relied on.
    Recovery,
}

impl Cause {
    pub fn brings_new_code(&self) -> bool {
        match self {
            Self::InputsChanged { inputs } => inputs.iter().any(|name| name == "module"),
            other => matches!(other, Self::Created | Self::NewCommit),
        }
    }
    /// `None` if the two recipes are the same.
    pub fn between(old: &Recipe, new: &Recipe) -> Option<Self> {
        let Recipe {
            engine,
            source,
            variables,
            env,
            provider,
            region,
            backend,
            typed,
            sensitive,
            var_files,
            engine_version,
            units,
        } = new;
        let whole = [
            ("module", *source != old.source),
            ("engine", *engine != old.engine),
            ("engineVersion", *engine_version != old.engine_version),
            ("varFiles", *var_files != old.var_files),
            ("providerRef", *provider != old.provider),
            ("region", *region != old.region),
            ("backend", *backend != old.backend),
        ];
        let mut changed = differing_keys(&old.variables, variables);
        changed.extend(typed.symmetric_difference(&old.typed));
        changed.extend(sensitive.symmetric_difference(&old.sensitive));
        let mut inputs: Vec<_> = (whole.iter().filter(|input| input.1).map(|input| input.0.to_owned()))
            .chain(changed.iter().map(|name| format!("variable.{name}")))
            .chain(differing_keys(&old.env, env).iter().map(|name| format!("JobEnv.{name}")))
            .chain(differing_keys(&old.units, units).iter().map(|path| format!("outputs of {path}")))
            .map(|name| text::line(&name, 100))
            .collect();
        if inputs.len() > MAX_NAMED {
            let more = inputs.drain(MAX_NAMED..).count();
            inputs.push(format!("{more} more"));
        }
        (!inputs.is_empty()).then_some(Self::InputsChanged { inputs })
    }
}

fn differing_keys<'a, V: PartialEq>(
    old: &'a BTreeMap<String, V>,
    new: &'a BTreeMap<String, V>,
) -> BTreeSet<&'a String> {
    old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key)).collect()
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::InputsChanged { inputs } => return write!(f, "changed {}", text::list(inputs, 3)),
            Self::Created => "created",
            Self::NewCommit => "new commit",
            Self::Drift => "drift",
            Self::Request => "request",
            Self::Retry => "retry",
            Self::Deletion => "deletion",
            Self::Schedule => "schedule",
            Self::Recovery => "recovery",
        })
    }
}
