//! Filling in a recipe with the contents of the objects that `spec.source` and `spec.backend.config` name.

use k8s_openapi::ByteString;

use crate::api::{ConfigurationSpec, Reason};
use crate::controller::configuration::decide::decision::halt::{Halt, Step, Waiting};
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::observed::FluxView;
use crate::model::data::DataKind;
use crate::model::invalid::Invalid;
use crate::model::key::Key;
use crate::model::ledger::Ledger;
use crate::model::module::backend::Backend;
use crate::model::run::inputs::Recipe;
use crate::model::source::{Object, Source, digest, flux};

/// If an object is missing, its contents at the last apply are used instead. So an applied Configuration stays
/// `Ready`, and can be destroyed. The inner error then says what a new run waits for.
pub fn fill(
    facts: &Facts,
    ledger: &Ledger,
    spec: &ConfigurationSpec,
    recipe: &mut Recipe,
) -> Step<Result<(), Waiting>> {
    let deployed = ledger.deployed.whole_work().map(|work| &work.recipe);
    let of_source = match (&mut recipe.source, deployed.map(|applied| &applied.source)) {
        (Source::Object(object), last) => {
            let last = if let Some(Source::Object(last)) = last { Some(last) } else { None };
            let last = last.filter(|previous| (previous.kind, &previous.name) == (object.kind, &object.name));
            let found = read_object(facts, ledger, object);
            set_or_use_last(object, found, last.cloned())?
        }
        (Source::Flux(module), last) => {
            let last = if let Some(Source::Flux(last)) = last { Some(last) } else { None };
            let last = last
                .filter(|previous| previous.reference == module.reference)
                .map(|previous| previous.artifact.clone());
            let found = read_artifact(facts, module).map(Some);
            set_or_use_last(&mut module.artifact, found, last)?
        }
        _ => Ok(()),
    };
    let of_backend = match (&mut recipe.backend, spec.backend_secret()) {
        (Some(backend), Some(secret)) => {
            let last =
                deployed.and_then(|applied| applied.backend.clone()).filter(|previous| previous.from_module);
            let found = with_secret(facts, backend, secret);
            set_or_use_last(backend, found, last)?
        }
        _ => Ok(()),
    };
    Ok(of_source.and(of_backend).or_else(|waiting| if facts.is_deleted() { Ok(()) } else { Err(waiting) }))
}

fn set_or_use_last<T>(place: &mut T, found: Step<T>, last: Option<T>) -> Step<Result<(), Waiting>> {
    let (value, result) = match (found, last) {
        (Err(Halt::Waiting(missing)), Some(last)) if missing.reason == Reason::ReferenceNotFound => {
            (last, Err(missing))
        }
        (found, _) => (found?, Ok(())),
    };
    *place = value;
    Ok(result)
}

fn read_object(facts: &Facts, ledger: &Ledger, Object { kind, name, .. }: &Object) -> Step<Object> {
    // A plain digest would let a Secret's content be guessed.
    let (objects, key) = match kind {
        DataKind::Secret => (&facts.observed.references.secrets, ledger.key.clone()),
        DataKind::ConfigMap => (&facts.observed.references.config_maps, Key::default()),
    };
    let data = objects
        .get(name)
        .ok_or_else(|| missing(format!("{kind:?} {name}, which spec.source names, does not exist.")))?;
    let files = data.iter().map(|(name, bytes)| (name.clone(), ByteString(bytes.clone()))).collect();
    Ok(Object {
        kind: *kind,
        name: name.clone(),
        revision: format!("hmac-sha256:{}", key.digest(&files)),
        files,
    })
}

fn read_artifact(facts: &Facts, module: &flux::Module) -> Step<flux::Artifact> {
    let what =
        format!("{} {}, which spec.source names,", module.reference.kind.name(), module.reference.name);
    let found = match &facts.observed.references.flux {
        FluxView::Off => {
            return Err(Invalid::new("spec.source.fluxRef needs the chart's flux.enabled.").into());
        }
        FluxView::Missing => {
            let versions = "an OCIRepository needs Flux 2.6 or later, and a Bucket 2.4";
            return Err(missing(format!(
                "{what} does not exist. If it seems to, Flux is too old: {versions}."
            )));
        }
        FluxView::NoArtifact => {
            return Err(missing(format!("{what} has no artifact. Its own status says why.")));
        }
        FluxView::Found(found) => found,
    };
    let refuse =
        |why: String| Err(Waiting::new(Reason::SourceFailed, format!("{what} has an artifact {why}")).into());
    if found.size > flux::MAX_ARTIFACT {
        return refuse(format!(
            "over the limit of {} MiB. Narrow it with its spec.ignore.",
            flux::MAX_ARTIFACT >> 20
        ));
    }
    if !digest::is_valid(&found.artifact.digest) {
        return refuse("whose digest is not SHA-256, SHA-384 or SHA-512.".into());
    }
    Ok(found.artifact.clone())
}

/// `backend` has the spec's own values, which take precedence over the Secret's.
fn with_secret(facts: &Facts, backend: &Backend, name: &str) -> Step<Backend> {
    let what = format!("Secret {name}, which spec.backend.config names,");
    let data = facts
        .observed
        .references
        .secrets
        .get(name)
        .ok_or_else(|| missing(format!("{what} does not exist.")))?;
    let mut backend = backend.clone();
    for (key, bytes) in data {
        let text = std::str::from_utf8(bytes)
            .map_err(|_| Invalid::new(format!("{what} has no text in its key {key:?}.")))?;
        backend.settings.entry(key.clone()).or_insert(text.trim_start_matches('\u{feff}').trim().into());
    }
    Ok(backend)
}

fn missing(message: String) -> Halt {
    Waiting::new(Reason::ReferenceNotFound, message).into()
}
