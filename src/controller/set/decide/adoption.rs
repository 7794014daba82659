//! A Configuration that is no member, and already runs one of the set's modules. No member is created beside it,
//! and it becomes a member only if that starts no run.

use std::collections::BTreeSet;

use crate::api::SetReason;
use crate::controller::set::observed::{Hold, Observed, Other};
use crate::model::set::catalog::{Catalog, Entry};
use crate::model::set::fields::{self, Fields, is_one_of};
use crate::model::set::identity::Identity;
use crate::model::set::member::Member;
use crate::model::set::template::Values;
use crate::text;

const WORKSPACE: &str = "/spec/workspace";
/// The fields that say which infrastructure a module makes.
const TARGET: [&str; 12] = [
    "/spec/providerRef",
    "/spec/inlineCredentials",
    "/spec/runner/serviceAccountName",
    "/spec/region",
    "/spec/customRegion",
    "/spec/backend",
    WORKSPACE,
    "/spec/varFiles",
    "/spec/variable/",
    "/spec/variablesFrom",
    "/spec/JobEnv/",
    "/spec/gitRef",
];
/// The further fields whose change starts a run, or gives runs credentials.
const OTHER_INPUTS: [&str; 9] = [
    "/spec/remote",
    "/spec/git/submodules",
    "/spec/git/lfs",
    "/spec/engine",
    "/spec/engineVersion",
    "/spec/gitCredentialsSecretReference",
    "/spec/terraformCredentialsSecretReference",
    "/spec/terraformCredentialsHelperConfigMapReference",
    "/spec/terraformRCConfigMapReference",
];

/// Whether `other`, which has the entry's repository and path, may have made what the entry would.
pub fn may_run(
    observed: &Observed,
    catalog: &Catalog,
    other: &Other,
    identity: &Identity,
    entry: &Entry,
) -> bool {
    let configuration = &other.configuration;
    if other.is_in_another_set {
        return configuration.identity == *identity && has_the_same_target(observed, configuration, entry);
    }
    is_for(configuration, entry) || !catalog.at(&identity.path).any(|(_, entry)| is_for(configuration, entry))
}

fn is_for(configuration: &Member, entry: &Entry) -> bool {
    match (&entry.environment.workspace, &entry.environment.var_file) {
        (Some(workspace), _) => match configuration.fields.get(WORKSPACE) {
            Some(live) => *live == fields::digest(workspace),
            None => workspace == "default",
        },
        (None, Some(file)) => configuration.var_files.contains(file),
        (None, None) => true,
    }
}

/// Two sets may run one repository, such as one for each account.
fn has_the_same_target(observed: &Observed, member: &Member, entry: &Entry) -> bool {
    let identity = &member.identity;
    let set = &observed.template.set.name;
    let name_of = |other: &Identity| Some(other.name(set));
    let values =
        Values { identity, name: &identity.name(set), first_path: &identity.path, name_of: &name_of };
    let wanted = entry.fields(&observed.template, &values).unwrap_or_default();
    let mut pointers =
        wanted.keys().chain(member.fields.keys()).filter(|pointer| is_one_of(pointer, &TARGET));
    !pointers.any(|pointer| fields::differs(&wanted, &member.fields, pointer))
}

/// Returns the commit that the Configuration has applied, if it can become a member now.
pub fn check<'a>(
    observed: &Observed,
    other: &'a Other,
    (identity, entry): (&Identity, &Entry),
    wanted: &Fields,
) -> Result<&'a String, Hold> {
    let configuration = &other.configuration;
    let blocked =
        |why: String| Err(Hold::new(SetReason::MemberBlocked, format!("It runs {identity} already{why}")));
    if let (true, Some(set)) = (other.is_in_another_set, &configuration.set) {
        return blocked(format!(
            ", as a member of ConfigurationSet {set}. Exclude it from one of the two sets."
        ));
    }
    if !observed.set.spec.adopt_existing {
        return blocked(". Set spec.adoptExisting to make it a member, or exclude that directory.".into());
    }
    if !is_for(configuration, entry) {
        return blocked(
            ", or another environment of it. Give it the varFiles or workspace of its environment.".into(),
        );
    }
    let is_input = |pointer: &str| is_one_of(pointer, &TARGET) || is_one_of(pointer, &OTHER_INPUTS);
    let differs =
        |pointer: &&String| is_input(pointer) && fields::differs(wanted, &configuration.fields, pointer);
    let pointers = BTreeSet::from_iter(wanted.keys().chain(configuration.fields.keys()));
    let differing =
        Vec::from_iter(pointers.into_iter().filter(differs).map(|pointer| fields::display(pointer)));
    if !differing.is_empty() {
        return blocked(format!(
            ", and differs from what the set asks for in {}. Make them agree.",
            text::list(&differing, 5)
        ));
    }

    let has_the_content = |commit: &String| {
        let listed = observed.catalog(commit).and_then(|catalog| catalog.entries.get(identity));
        listed.is_some_and(|listed| listed.content == entry.content)
    };
    let applied = configuration.progress.applied_commit.as_ref();
    let Some(applied) = applied.filter(|commit| has_the_content(commit) && !configuration.is_deleted) else {
        return blocked(", with other files than the set would. It becomes a member once it has applied the newest commit.".into());
    };
    // It must not go back to an older commit that is still on its way through the stages.
    let stages = observed.template.stages.iter().enumerate().take(entry.stage + 1);
    let records = stages.filter_map(|(index, stage)| Some((index, observed.ledger.stages.get(&stage.name)?)));
    let coming = records.flat_map(|(index, record)| {
        record.commit.iter().chain(record.passed.as_ref().filter(|_| index < entry.stage))
    });
    if observed.head.is_ok() && coming.chain(&observed.head).all(has_the_content) {
        return Ok(applied);
    }
    Err(Hold::new(
        SetReason::AwaitingRollout,
        "It becomes a member once the newest commit has reached its stage.",
    ))
}
