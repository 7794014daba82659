//! What an approval covers: the inputs and the account, besides the plan's changes and code, which only the
//! run can see.

use crate::controller::configuration::decide::candidate::RunSpec;
use crate::controller::configuration::decide::facts::Facts;
use crate::model::ledger::Ledger;
use crate::model::run::account::Account;
use crate::model::run::inputs::Recipe;
use crate::model::run::kind::RunKind;
use crate::model::spec::files;

/// The digest stays the same when credentials are rotated, and when the source is at another revision.
pub fn digest(facts: &Facts, ledger: &Ledger, spec: &RunSpec) -> String {
    let work = &spec.work;
    let Recipe {
        source: _,
        provider: _,
        region: _,
        engine,
        variables,
        env,
        backend,
        typed,
        sensitive,
        var_files,
        engine_version,
        units,
    } = &work.recipe;
    let inputs = (engine, variables, env, backend, typed, sensitive, var_files, engine_version);
    let engine_settings: Vec<_> = work.files.iter().filter(|(path, _)| files::can_run_code(path)).collect();

    // A pull request's plan stands for what the Configuration's own Provider would apply.
    let access = match (&spec.kind, &facts.provider) {
        (RunKind::PullRequest(_), Some(Ok(offer))) => &offer.access,
        _ => &work.access,
    };
    // A destroy has the credentials of the last apply, and its Provider may be gone.
    let provider =
        if spec.kind == RunKind::Destroy { None } else { facts.observed.references.provider.as_ref() };
    let credentials_source = provider.and_then(|view| Some(&view.provider.as_ref()?.spec.credentials));
    let runner =
        facts.observed.configuration.as_ref().and_then(|configuration| configuration.spec.runner.as_ref());
    let identity = (
        Account::of(&work.recipe, access),
        credentials_source,
        Vec::from_iter(access.credentials.keys()),
        &access.service_account,
        runner.and_then(|runner| runner.service_account_name.as_ref()),
    );
    let digest = ledger.key.digest(&(inputs, engine_settings, &work.image, identity));
    if units.is_empty() { digest } else { ledger.key.digest(&(digest, units)) }
}
