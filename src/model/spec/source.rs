//! Which source a spec names, and the files in it that are inputs.

use std::time::Duration;

use crate::api::{ConfigurationSpec, SourceSpec, duration, non_empty};
use crate::model::data::DataKind;
use crate::model::invalid::{Checked, Invalid, invalid, parse};
use crate::model::source::watched_paths::glob;
use crate::model::source::{Object, Source, flux, git, oci, path, registry};

const MAX_MODULE: usize = 1024 * 1024;

/// The contents of a ConfigMap, a Secret or a Flux source are not filled in yet.
pub fn of(spec: &ConfigurationSpec) -> Checked<Source> {
    super::validation::readable(spec)?;
    if [&spec.hcl, &spec.json].into_iter().flatten().any(|text| text.len() > MAX_MODULE) {
        return invalid(format!("The module is over the limit of {} MiB. Put it in git.", MAX_MODULE >> 20));
    }
    // A blank module is valid HCL, and applying it would destroy everything.
    let written = |field| non_empty(field).filter(|text| !text.trim().is_empty());
    let directory =
        || path::within("spec.path", non_empty(&spec.path).unwrap_or_default()).map_err(at("path"));
    match (written(&spec.hcl), written(&spec.json), written(&spec.remote), &spec.source) {
        (Some(hcl), None, None, None) => Ok(Source::Hcl(hcl.into())),
        (None, Some(json), None, None) => Ok(Source::Json(json.into())),
        (None, None, Some(url), None) => {
            let options = spec.git.clone().unwrap_or_default();
            let module = git::Module::new(url, directory()?, &spec.git_ref.clone().unwrap_or_default())?;
            let submodules = options.submodules == Some(true);
            let lfs = options.lfs == Some(true);
            Ok(Source::Git(git::Module { submodules, lfs, ..module }))
        }
        (None, None, None, Some(source)) => from_source_spec(source, directory()?).map_err(at("source")),
        (None, None, None, None) => {
            invalid("The spec has no module. Set spec.hcl, spec.remote or spec.source.")
        }
        _ => invalid("Only one of spec.hcl, spec.JSON, spec.remote and spec.source may be set."),
    }
}

fn from_source_spec(source: &SourceSpec, path: String) -> Result<Source, String> {
    let object = |kind, name: &str| match path.as_str() {
        "" => Ok(Source::Object(Object {
            kind,
            name: name.into(),
            files: Default::default(),
            revision: String::new(),
        })),
        _ => Err(format!("A {kind:?} has no directories, so spec.path cannot be set")),
    };
    match (&source.oci, &source.registry, &source.config_map_ref, &source.secret_ref, &source.flux_ref) {
        (Some(artifact), None, None, None, None) => oci::Module::new(artifact, path).map(Source::Oci),
        (None, Some(module), None, None, None) => registry::Module::new(module, &path).map(Source::Registry),
        (None, None, Some(config_map), None, None) => object(DataKind::ConfigMap, &config_map.name),
        (None, None, None, Some(secret), None) => object(DataKind::Secret, &secret.name),
        (None, None, None, None, Some(reference)) => {
            Ok(Source::Flux(flux::Module { reference: reference.clone(), path, artifact: None }))
        }
        _ => {
            Err("spec.source must have exactly one of oci, registry, configMapRef, secretRef and fluxRef"
                .into())
        }
    }
}

pub fn var_files(spec: &ConfigurationSpec, source: &Source) -> Checked<Vec<String>> {
    let files = paths("spec.varFiles", &spec.var_files).map_err(at("varFiles"))?;
    if !files.is_empty() && source.file().is_some() {
        return Err(at("varFiles")(
            "spec.varFiles needs spec.remote or spec.source. Use spec.variable".into(),
        ));
    }
    Ok(files)
}

pub fn watch_paths(spec: &ConfigurationSpec) -> Checked<Vec<String>> {
    let written = spec.git.as_ref().map_or(&None, |git| &git.watch_paths);
    let patterns = paths("spec.git.watchPaths", written).map_err(at("git"))?;
    for (index, pattern) in patterns.iter().enumerate() {
        glob(pattern)
            .map_err(|why| at("git")(format!("spec.git.watchPaths[{index}] is no valid glob: {why}")))?;
    }
    Ok(patterns)
}

/// `None` if there is nothing to poll.
pub fn poll_interval(spec: &ConfigurationSpec) -> Checked<Option<Duration>> {
    let text = spec.git.as_ref().and_then(|git| non_empty(&git.poll_interval));
    let interval =
        parse("spec.git.pollInterval", text, duration::interval).map_err(|error| error.at(&["git"]))?;
    let can_move = || {
        of(spec).is_ok_and(|source| {
            source.git().is_some_and(|module| !matches!(module.revision, git::Revision::Commit(_)))
        })
    };
    Ok(interval.filter(|interval| !interval.is_zero() && can_move()))
}

fn paths(field: &str, written: &Option<Vec<String>>) -> Result<Vec<String>, String> {
    written
        .iter()
        .flatten()
        .enumerate()
        .map(|(index, entry)| path::within(&format!("{field}[{index}]"), entry))
        .collect()
}

fn at(field: &'static str) -> impl Fn(String) -> Invalid {
    move |why| Invalid::new(why + ".").at(&[field])
}
