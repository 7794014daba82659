//! The ConfigurationSet for a checkout with many root modules.

mod atlantis;
mod backends;
mod layers;
mod projects;
mod stages;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use self::atlantis::{Atlantis, Project};
use super::checkout::Checkout;
use super::draft::Draft;
use super::{access, engine, state, unit};
use crate::api::names::{self, ObjectName};
use crate::api::{ConfigurationSet, Engine};
use crate::cli::args::RootModule;
use crate::model::module::Declarations;
use crate::model::module::outline::is_module_file;
use crate::model::set::catalog::{self, Catalog};
use crate::model::set::identity::{Identity, slug};
use crate::model::set::template::Template;
use crate::model::spec::placement::{self, Wanted};
use crate::model::terragrunt::{STACK_FILE, UNIT_FILE};
use crate::model::tree::{self, Tree};
use crate::view::error::{Error, Result, fail};
use crate::{module_directory, text};

/// Whether the directory is meant as a whole repository, and not as one module.
pub fn is_meant(checkout: &Checkout) -> Result<bool> {
    let has_atlantis = atlantis::FILE_NAMES.iter().any(|name| checkout.directory.join(name).exists());
    let has_modules = checkout.files.iter().any(|file| {
        file.starts_with(&checkout.directory) && is_module_file(tree::file_name(&file.to_string_lossy()))
    });
    let has_terragrunt = |name: &&str| {
        checkout.files.iter().any(|file| file.starts_with(&checkout.directory) && file.ends_with(name))
    };
    if [UNIT_FILE, STACK_FILE].iter().any(has_terragrunt) {
        let (here, units) = (checkout.relative(&checkout.directory), unit::all(&checkout.tree()?));
        let is_below = |path: &String| tree::ancestors(path).skip(1).any(|above| above == here);
        if units.contains_key(&here) || units.keys().any(is_below) {
            return Ok(has_atlantis || !units.contains_key(&here));
        }
    }
    Ok(has_modules && (has_atlantis || module_directory::read(&checkout.directory, true)?.is_empty()))
}

pub fn draft(checkout: &Checkout, args: &RootModule, namespace: &str) -> Result<Draft> {
    if !args.var_file.is_empty() || args.no_var_file || args.workspace.is_some() {
        return fail("--var-file, --no-var-file and --workspace are for one root module");
    }
    let of_directory = slug(&checkout.directory.file_name().unwrap_or_default().to_string_lossy());
    let name = ObjectName::new(namespace, args.name.clone().unwrap_or(of_directory));
    if !names::is_dns_label(&name.name) || !(namespace.is_empty() || names::is_dns_label(namespace)) {
        return fail(format!(
            "{:?} cannot name a ConfigurationSet; choose with --name and -n",
            name.seen_from("")
        ));
    }
    if checkout.reference.commit.is_some() {
        return fail("the checkout is on no branch, and a set must follow one");
    }
    let mut template = checkout.source()?;
    template["requireApproval"] = json!("Always");
    let blanks = access::add(&mut template, &args.access, namespace)?;
    let mut draft = Draft {
        name,
        spec: json!({"template": {"spec": template}}),
        blanks,
        notes: Vec::new(),
        commands: Vec::new(),
    };
    if checkout.directory != checkout.root {
        draft.spec["include"] = json!([layers::pattern(&checkout.relative(&checkout.directory))]);
    }

    let tree = checkout.tree()?;
    let atlantis = if checkout.directory == checkout.root { Atlantis::read(&checkout.root)? } else { None };
    let atlantis = atlantis.unwrap_or(Atlantis { discovers: true, ..Atlantis::default() });
    let discovered = list(&draft, &tree)?;
    projects::select(&mut draft.spec, &atlantis, &discovered, &tree);
    leave_out_cloud_modules(&mut draft, &tree)?;
    let catalog = list(&draft, &tree)?;
    if catalog.entries.is_empty() {
        return fail(
            [&["there is no root module in git there.".to_owned()], &catalog.notes[..]].concat().join(" "),
        );
    }
    let (projects, lost) = projects::pair(&atlantis, &catalog);
    draft.notes.extend(atlantis.notes().chain(lost));
    add_engines_and_backends(&mut draft, checkout, args, &catalog, &projects)?;
    projects::carry_over(&mut draft.spec, &draft.name.name, &catalog, &projects);
    let stages = Some(projects::stages(&projects)).filter(|stages| !stages.is_empty());
    for stage in stages.unwrap_or_else(|| stages::guess(catalog.entries.keys())) {
        layers::push(&mut draft.spec["stages"], stage);
    }
    review(&mut draft, checkout, &tree)?;
    Ok(draft)
}

fn as_set(draft: &Draft) -> Result<ConfigurationSet> {
    let spec = serde_json::from_value(draft.spec.clone()).map_err(std::io::Error::other)?;
    Ok(ConfigurationSet::new(&draft.name.name, spec))
}

fn list(draft: &Draft, tree: &Tree) -> Result<Catalog> {
    Ok(members_of(&as_set(draft)?, tree)?.1)
}

fn members_of(set: &ConfigurationSet, tree: &Tree) -> Result<(Template, Catalog)> {
    let template = Template::new(set).map_err(|invalid| Error::Failed(invalid.message))?;
    let catalog = Catalog::new(tree, &template).map_err(|too_many| Error::Failed(too_many.to_string()))?;
    Ok((template, catalog))
}

fn leave_out_cloud_modules(draft: &mut Draft, tree: &Tree) -> Result {
    let catalog = list(draft, tree)?;
    let mut modules = tree.modules();
    modules.retain(|directory, module| {
        module.outline.backend.as_ref().is_some_and(|backend| backend.type_ == "cloud")
            && catalog.at(directory).next().is_some()
    });
    for directory in modules.keys() {
        layers::push(&mut draft.spec["exclude"], json!(layers::pattern(directory)));
        draft
            .notes
            .push(format!("{directory} has a cloud block, and is excluded until its state is in a backend."));
    }
    Ok(())
}

fn declarations(directory: &Path, engine: Engine) -> Result<Declarations> {
    let files = module_directory::read(directory, engine == Engine::OpenTofu)?;
    Ok(Declarations::read_files(files.iter().map(|(name, text)| (&**name, &**text))))
}

fn add_engines_and_backends(
    draft: &mut Draft,
    checkout: &Checkout,
    args: &RootModule,
    catalog: &Catalog,
    projects: &BTreeMap<Identity, &Project>,
) -> Result {
    let [mut engines, mut versions, mut backends] = [const { BTreeMap::<Identity, Value>::new() }; 3];
    let tree = checkout.tree()?;
    let units = unit::all(&tree);
    let usual_engine = unit::usual_engine(&checkout.root, &units);
    for member in catalog.entries.keys() {
        let (project, of_unit) = (projects.get(member), units.get(&member.path));
        let directory = checkout.root.join(&member.path);
        let named = project.and_then(|project| project.engine).or(args.engine);
        let engine = match (named, of_unit) {
            (Some(engine), _) => engine,
            (None, Some(found)) => unit::engine(&checkout.root, &member.path, found)?.unwrap_or(usual_engine),
            (None, None) => engine::choose(&checkout.root, &directory)?,
        };
        // A run finds every other kind of pin by itself.
        let version = project.and_then(|project| project.version.clone());
        let version = version.or_else(|| engine::of_tool_versions(&checkout.root, &directory, engine));
        let of_project = project.map_or(&[][..], |project| &project.backend_config);
        let given = backends::Settings { directory: &directory, of_project, of_all: &args.backend_config };
        let backend = match of_unit {
            Some(found) => unit::backend(&tree, &member.path, found),
            None => backends::of_member(
                draft,
                member,
                declarations(&directory, engine)?.backend.as_deref(),
                &given,
            )?,
        };
        engines.insert(member.clone(), json!(engine));
        versions.insert(member.clone(), json!(version.unwrap_or_default()));
        backends.insert(member.clone(), backend);
    }
    if !args.backend_config.is_empty() {
        let without = backends.iter().filter(|(_, backend)| **backend == json!({"fromModule": true}));
        let without = Vec::from_iter(without.map(|(member, _)| member.to_string()));
        draft.notes.extend((!without.is_empty()).then(|| {
            format!("These have none of the files of --backend-config: {}.", text::list(&without, 5))
        }));
    }
    layers::assign(&mut draft.spec, &["engine"], &engines, &Value::Null);
    layers::assign(&mut draft.spec, &["engineVersion"], &versions, &json!(""));
    layers::assign(&mut draft.spec, &["backend"], &backends, &json!({}));
    Ok(())
}

/// Adds notes about what the finished set would do.
fn review(draft: &mut Draft, checkout: &Checkout, tree: &Tree) -> Result {
    let set = as_set(draft)?;
    let (template, catalog) = members_of(&set, tree)?;
    draft.notes.push(format!("The set has {}.", text::count(catalog.entries.len(), "member")));
    draft.notes.extend_from_slice(&catalog.notes);
    let mut problems = BTreeMap::<String, Vec<String>>::new();
    for (member, entry) in &catalog.entries {
        let sharing = entry
            .shares_state_with
            .as_ref()
            .map(|_| format!("{} This command takes those as --backend-config.", catalog::SHARED_STATE));
        let spec = catalog::trial_spec(&template, member, entry);
        let invalid =
            spec.ok().and_then(|spec| placement::wanted(&ObjectName::new("any", "any"), &spec, "any").err());
        let problem = entry.problem.clone().or(sharing).or(invalid.map(|invalid| invalid.message));
        problem.into_iter().for_each(|problem| problems.entry(problem).or_default().push(member.to_string()));
    }
    draft
        .notes
        .extend(problems.iter().map(|(problem, members)| format!("{}: {problem}", text::list(members, 5))));

    let LocalStates { files, missing } = local_states(&set, checkout)?;
    if !missing.is_empty() {
        draft.notes.push(format!(
            "These have no state here, so their first plans will create everything: {}.",
            text::list(&missing, 10)
        ));
    }
    if !files.is_empty() {
        let here = text::shell_word(&checkout.root.to_string_lossy());
        draft.commands.push(format!("kubectl tf state push -f MANIFEST -C {here}{}", draft.namespace_flag()));
    }
    if checkout.is_unpublished()? {
        draft.notes.push("The checkout has changes that are not pushed, which the set will not see.".into());
    }
    Ok(())
}

/// For the members whose state will be in Secrets.
pub struct LocalStates {
    /// By the member's name.
    pub files: BTreeMap<String, PathBuf>,
    /// Those with no state in the checkout.
    pub missing: Vec<String>,
}

pub fn local_states(set: &ConfigurationSet, checkout: &Checkout) -> Result<LocalStates> {
    let tree = checkout.tree()?;
    let ((template, catalog), units) = (members_of(set, &tree)?, unit::all(&tree));
    let mut states = LocalStates { files: BTreeMap::new(), missing: Vec::new() };
    for (member, entry) in catalog.entries.iter().filter(|(_, entry)| entry.problem.is_none()) {
        let Ok(spec) = catalog::trial_spec(&template, member, entry) else { continue };
        let Ok(Wanted::Secret((_, place))) = placement::wanted(&ObjectName::new("any", "any"), &spec, "any")
        else {
            continue;
        };
        let directory = checkout.root.join(&member.path);
        let file = match units.get(&member.path) {
            Some(found) => unit::local_state(checkout, &tree, &member.path, found)?,
            None => {
                let declared = declarations(&directory, spec.engine.unwrap_or_default())?;
                // Of several environments, none can claim the directory's own state.
                Some(directory.join(state::local_state(
                    &declared,
                    &BTreeMap::new(),
                    member.environment.as_deref(),
                )?))
            }
        };
        let Some(file) = file else { continue };
        match (state::holds_a_state(&file)?, place == Default::default()) {
            (true, true) => _ = states.files.insert(member.name(&template.set.name), file),
            (true, false) => {
                return fail(format!(
                    "the set names a Secret for the state of {member}; apply the set, and push that state by itself"
                ));
            }
            (false, _) => states.missing.push(member.to_string()),
        }
    }
    Ok(states)
}
