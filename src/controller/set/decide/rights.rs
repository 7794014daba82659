//! Admission checks a set's author only for what the set gives. What someone else has given a member must not come
//! to serve that author's code.

use crate::model::set::fields::{self, Fields, is_one_of};
use crate::model::set::member::Member;
use crate::text;

/// The fields that may need a right.
const PRIVILEGED: [&str; 11] = [
    "/spec/providerRef",
    "/spec/runner/serviceAccountName",
    "/spec/runner/imagePullSecrets",
    "/spec/gitCredentialsSecretReference",
    "/spec/terraformCredentialsSecretReference",
    "/spec/terraformCredentialsHelperConfigMapReference",
    "/spec/terraformRCConfigMapReference",
    "/spec/variablesFrom",
    "/spec/backend",
    "/spec/git/pullRequests",
    "/spec/JobEnv/",
];
/// The set's commits come from these, so a member's own value protects nothing.
const BRANCH: [&str; 2] = ["/spec/remote", "/spec/gitRef"];
/// The further fields that choose the code that a run executes.
const CODE: [&str; 4] = [
    "/spec/runner/image",
    "/spec/JobEnv/",
    "/spec/terraformRCConfigMapReference",
    "/spec/terraformCredentialsHelperConfigMapReference",
];

/// An error is a sentence.
pub fn check(member: &Member, wanted: &Fields) -> Result<(), String> {
    let merge = fields::merge(wanted, &member.fields, &member.record.written);
    let is_its_own =
        |pointer: &&String| !merge.written.contains_key(*pointer) && !merge.changes.contains_key(*pointer);
    let own = member.fields.keys().filter(|pointer| is_one_of(pointer, &PRIVILEGED)).filter(is_its_own);
    let own = Vec::from_iter(own.map(|pointer| fields::display(pointer)));
    let differs = |pointer: &&str| fields::differs(wanted, &member.fields, pointer);
    let code = merge.changes.keys().map(String::as_str).filter(|pointer| is_one_of(pointer, &CODE));
    let changed = Vec::from_iter(BRANCH.into_iter().filter(differs).chain(code).map(fields::display));
    if own.is_empty() || changed.is_empty() {
        return Ok(());
    }
    Err(format!(
        "It has its own {}, so the set may not choose its {}. Make that change in the member, or remove what is its own.",
        text::list(&own, 3),
        text::list(&changed, 3)
    ))
}
