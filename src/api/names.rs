//! Labels, annotations, and the names of everything that belongs to a Configuration.
//!
//! Names derive from namespace and name, never from the UID, so that a recreated or restored
//! Configuration finds its own objects. Changing how a name is derived orphans stored objects.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::operation::Operation;

pub const CONTROLLER: &str = "terraform-controller";
/// The field manager of what `kubectl tf` writes.
pub const PLUGIN: &str = "kubectl-tf";
pub const FINALIZER: &str = "configuration.finalizers.terraform-controller";
pub const STATE_FINALIZER: &str = "terraform.core.oam.dev/state-protection";

/// Label on the objects made for a Configuration; its value is [`ObjectName::id`].
pub const ID_LABEL: &str = "terraform.core.oam.dev/configuration-id";
/// Annotation on the same objects: the Configuration's `namespace/name`.
pub const OWNER: &str = "terraform.core.oam.dev/configuration";
/// Label on runner pods: the name of their Job.
pub const RUN_LABEL: &str = "terraform.core.oam.dev/run";
/// Label on the Jobs and pods of outside checks: the name of the Job.
pub const CHECK_LABEL: &str = "terraform.core.oam.dev/check";
/// Label on a claim: the name of the first claim to the same lineage.
pub const LINEAGE_LABEL: &str = "terraform.core.oam.dev/lineage";
/// Annotation on a ledger, which is true only in the cluster where the annotation was written.
pub const AT_REST: &str = "terraform.core.oam.dev/at-rest";
/// On a ledger: the bytes that the state and its copies take in etcd.
pub const STORED_BYTES: &str = "terraform.core.oam.dev/stored-bytes";
/// Annotation on a record that holds more than progress. A runner may change no other annotation.
pub const URGENT: &str = "terraform.core.oam.dev/urgent";
/// Annotation on an outbox: its Notifier's `namespace/name`.
pub const NOTIFIER: &str = "terraform.core.oam.dev/notifier";
/// Annotation on the Secret [`PUSHES`]: the repository of which a forge has last reported a push.
pub const PUSHED: &str = "terraform.core.oam.dev/pushed";
/// The Secret through which any replica notifies the leader of a push.
pub const PUSHES: &str = "tf-pushes";
/// The admission policy and its binding. While the binding denies, they prove who has made an Approval.
pub const APPROVAL_POLICY: &str = "terraform-controller-approvals";
/// The Role, in each namespace, that can read its Configurations' reports.
pub const REVIEWER_ROLE: &str = "terraform-controller-review";
/// A name in the controller's namespace that no ServiceAccount has. Admission lets anyone name a Provider
/// that this account may use.
pub const SHARED_PROVIDERS_ACCOUNT: &str = "terraform-controller-shared-providers";
/// Label on the controller's own pods.
pub const CONTROLLER_LABEL: &str = "terraform.core.oam.dev/controller";
/// The same Lease as kubevela/terraform-controller's, so that the two controllers never lead at once.
pub const LEADER_LEASE: &str = "ce329a9c.core.oam.dev";
const OWNED_BY: &str = "terraform.core.oam.dev/owned-by";
const OWNED_NAMESPACE: &str = "terraform.core.oam.dev/owned-namespace";
/// Label on a member: the name of its ConfigurationSet. As an annotation on a set's ledger: `namespace/name`.
pub const SET: &str = "terraform.core.oam.dev/set";
/// Labels on a member.
pub const STAGE: &str = "terraform.core.oam.dev/stage";
pub const ENVIRONMENT: &str = "terraform.core.oam.dev/environment";
/// Annotation on a member: what its set remembers about it.
pub const MEMBER: &str = "terraform.core.oam.dev/member";
/// On a ConfigurationSet with `deleteMembers`.
pub const SET_FINALIZER: &str = "terraform.core.oam.dev/delete-members";
pub const LEDGER_PREFIX: &str = "tf-ledger-";
pub const RUNNER_PREFIX: &str = "tf-runner-";
pub const RUNNER_CONTAINER: &str = "runner";
pub const CHECK_CONTAINER: &str = "check";

pub const ABANDON_STATE: &str = "terraform.core.oam.dev/abandon-state";
pub const APPROVE: &str = "terraform.core.oam.dev/approve";
pub const AUTHOR: &str = "terraform.core.oam.dev/author";
/// A user's name, a space, and the value of [`RECONCILE`] that the user has set. Admission checks the name.
pub const REQUESTED_BY: &str = "terraform.core.oam.dev/requested-by";
pub const CANCEL: &str = "terraform.core.oam.dev/cancel";
pub const CHECK_INTERVAL: &str = "terraform.core.oam.dev/check-interval";
pub const DELETION_PROTECTION: &str = "terraform.core.oam.dev/deletion-protection";
pub const IMPORT: &str = "terraform.core.oam.dev/import";
pub const MOVE_TO: &str = "terraform.core.oam.dev/move-to";
pub const MOVED_FROM: &str = "terraform.core.oam.dev/moved-from";
/// A pull request's number, a space, and any text. Another value asks for a new plan of that pull request.
pub const PLAN_PULL_REQUEST: &str = "terraform.core.oam.dev/plan-pull-request";
/// On a ConfigurationSet: a stage's name, a space, and the commit that may enter that stage.
pub const PROMOTE: &str = "terraform.core.oam.dev/promote";
pub const RECONCILE: &str = "terraform.core.oam.dev/reconcile";
pub const REFRESH_ONLY: &str = "terraform.core.oam.dev/refresh-only";
pub const REPLACE: &str = "terraform.core.oam.dev/replace";
pub const REQUIRE_APPROVAL: &str = "terraform.core.oam.dev/require-approval";
pub const STATE_MV: &str = "terraform.core.oam.dev/state-mv";
pub const STATE_RM: &str = "terraform.core.oam.dev/state-rm";
pub const TARGET: &str = "terraform.core.oam.dev/target";
pub const UPGRADE_PROVIDERS: &str = "terraform.core.oam.dev/upgrade-providers";

/// What [`is_dns_subdomain`] accepts, for a schema.
pub const NAME_PATTERN: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";

/// What [`is_dns_label`] accepts, for a schema.
pub const LABEL_PATTERN: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";

const MAX_LABEL: usize = 63;
const MAX_NAME: usize = 253;

/// The namespace and name of an object.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
pub struct ObjectName {
    pub namespace: String,
    pub name: String,
}

/// A pull request's code has had no review. So its runs share neither an identity nor their inputs with any other.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum RunnerKind {
    Usual,
    PullRequest,
}

impl RunnerKind {
    fn suffix(self) -> &'static str {
        if self == Self::PullRequest { "-pr" } else { "" }
    }
}

impl ObjectName {
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    pub fn of(meta: &ObjectMeta) -> Self {
        Self::new(meta.namespace.clone().unwrap_or_default(), meta.name.clone().unwrap_or_default())
    }

    /// The Configuration that an object was made for.
    pub fn owner_of(meta: &ObjectMeta) -> Option<Self> {
        meta.annotations.as_ref()?.get(OWNER)?.parse().ok()
    }

    /// The Configuration that a connection Secret's labels name. A long name comes back shortened.
    pub fn publisher_of(meta: &ObjectMeta) -> Option<Self> {
        let labels = meta.labels.as_ref()?;
        Some(Self::new(labels.get(OWNED_NAMESPACE)?, labels.get(OWNED_BY)?))
    }

    /// Whether an object could have this name. An invalid name is never put into a URL.
    pub fn is_valid(&self) -> bool {
        is_dns_label(&self.namespace) && is_dns_subdomain(&self.name)
    }

    /// A DNS label of at most 57 characters that is unique to this Configuration. The id ends in letters,
    /// because Terraform treats a state suffix that ends in `-<digits>` as a chunk of a state.
    pub fn id(&self) -> String {
        format!("{}-{}", stem(&format!("{}-{}", self.namespace, self.name), 40), letters(&self.to_string()))
    }

    pub fn ledger(&self, home: &str) -> Self {
        Self::new(home, format!("{LEDGER_PREFIX}{}", self.id()))
    }

    /// The ledger of the ConfigurationSet of this name.
    pub fn set_ledger(&self, home: &str) -> Self {
        Self::new(home, format!("tf-set-{}", self.id()))
    }

    pub fn inputs(&self, kind: RunnerKind, home: &str) -> Self {
        Self::new(home, format!("tf-inputs-{}{}", self.id(), kind.suffix()))
    }

    pub fn record(&self, home: &str) -> Self {
        Self::new(home, format!("tf-record-{}", self.id()))
    }

    pub fn outputs(&self, home: &str) -> Self {
        Self::new(home, format!("tf-outputs-{}", self.id()))
    }

    /// The plan that outside checks are given, and their reports.
    pub fn checks(&self, home: &str) -> Self {
        Self::new(home, format!("tf-checks-{}", self.id()))
    }

    /// The Job of one outside check, for the run whose Job has this name.
    pub fn check(&self, home: &str, policy: &str, check: &str) -> Self {
        Self::new(
            home,
            format!("tf-check-{}-{}", stem(check, 30), letters(&format!("{self} {policy} {check}"))),
        )
    }

    /// The copy of the Flux artifact that has this digest.
    pub fn artifact(&self, home: &str, digest: &str) -> Self {
        Self::new(home, format!("tf-source-{}-{}", self.id(), letters(digest)))
    }

    /// How a spec in the namespace `own` would name this object: without the namespace if that is `own`.
    pub fn seen_from(&self, own: &str) -> String {
        if self.namespace == own { self.name.clone() } else { self.to_string() }
    }

    /// The messages that wait for the Notifier of this name.
    pub fn outbox(&self, home: &str) -> Self {
        Self::new(home, format!("tf-outbox-{}", self.id()))
    }

    /// The `kubectl tf` command that does `verb` to the Configuration of this name.
    pub fn command(&self, verb: &str) -> String {
        format!("kubectl tf {verb} {} -n {}", self.name, self.namespace)
    }

    /// The Secret that records the owner of a state outside the cluster. Further claims to the same lineage
    /// add a number.
    pub fn claim(home: &str, lineage: &str) -> Self {
        Self::new(home, format!("tf-claim-{}", letters(lineage)))
    }

    /// Another object in the same namespace.
    pub fn beside(&self, name: impl Into<String>) -> Self {
        Self::new(&self.namespace, name)
    }

    pub fn snapshot(&self, home: &str, number: u32) -> Self {
        Self::new(home, format!("tf-history-{}-{number}", self.id()))
    }

    /// The runner's ServiceAccount, Roles, RoleBindings and token Secret all have this name.
    pub fn runner(&self, kind: RunnerKind, namespace: &str) -> Self {
        Self::new(namespace, format!("{RUNNER_PREFIX}{}{}", self.id(), kind.suffix()))
    }

    pub fn report(&self) -> Self {
        const SUFFIX: &str = "-tf-report";
        Self::new(&self.namespace, fit(&self.name, MAX_NAME - SUFFIX.len()) + SUFFIX)
    }

    /// The Secret with the id of a resource to import.
    pub fn import(&self) -> Self {
        const SUFFIX: &str = "-tf-import";
        Self::new(&self.namespace, fit(&self.name, MAX_NAME - SUFFIX.len()) + SUFFIX)
    }

    /// Where the report goes while the Configuration's own namespace is being deleted.
    pub fn report_in(&self, home: &str) -> Self {
        Self::new(home, format!("tf-report-{}", self.id()))
    }

    /// `salt` distinguishes this run from a run of the same number under an earlier ledger.
    pub fn job(&self, operation: Operation, number: u32, salt: &str) -> String {
        format!("{}-{operation}-{number}-{salt:.8}", stem(&self.name, 30))
    }

    /// Metadata for `object`, marked as made for this Configuration. There is no owner reference,
    /// because a cascading deletion would remove the object from under a running apply.
    pub fn mark(&self, object: &Self) -> ObjectMeta {
        ObjectMeta {
            namespace: Some(object.namespace.clone()),
            name: Some(object.name.clone()),
            labels: Some([(ID_LABEL.into(), self.id())].into()),
            annotations: Some([(OWNER.into(), self.to_string())].into()),
            ..ObjectMeta::default()
        }
    }

    /// The labels by which a connection Secret is known to be this Configuration's.
    pub fn connection_labels(&self) -> BTreeMap<String, String> {
        [
            ("terraform.core.oam.dev/created-by".into(), CONTROLLER.into()),
            (OWNED_BY.into(), fit(&self.name, MAX_LABEL)),
            (OWNED_NAMESPACE.into(), self.namespace.clone()),
        ]
        .into()
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl std::str::FromStr for ObjectName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split_once('/')
            .map(|(namespace, name)| Self::new(namespace, name))
            .filter(Self::is_valid)
            .ok_or_else(|| format!("{text:?} is not of the form namespace/name"))
    }
}

/// Whether some Configuration could have this as its [`ObjectName::id`].
pub fn is_like_an_id(text: &str) -> bool {
    let is_hash = |part: &str| part.len() == 16 && part.bytes().all(|byte| byte.is_ascii_lowercase());
    text.rsplit_once('-').is_some_and(|(_, last)| is_hash(last))
}

pub fn is_dns_label(text: &str) -> bool {
    text.len() <= MAX_LABEL && is_dns_part(text)
}

pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= MAX_NAME && text.split('.').all(is_dns_part)
}

fn is_dns_part(text: &str) -> bool {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    !text.is_empty() && text.chars().all(allowed) && !text.starts_with('-') && !text.ends_with('-')
}

/// `name` itself if it has at most `max` characters; otherwise a unique abbreviation.
pub fn fit(name: &str, max: usize) -> String {
    if name.len() <= max { name.to_owned() } else { format!("{}-{}", stem(name, max - 17), letters(name)) }
}

/// The start of `name`, fit to begin a DNS label.
fn stem(name: &str, max: usize) -> String {
    let start: String = name.chars().take(max).map(|c| if c == '.' { '-' } else { c }).collect();
    start.trim_end_matches('-').to_owned()
}

/// A 75-bit hash: too long for one tenant to search for a name that collides with another's.
pub fn letters(text: &str) -> String {
    Sha256::digest(text).iter().take(16).map(|byte| char::from(b'a' + byte % 26)).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn ids_never_change() {
        assert_eq!(ObjectName::new("default", "db-1").id(), "default-db-1-eqqhttnrpjgeajsz");
    }

    #[test]
    fn names_that_join_to_the_same_text_have_different_ids() {
        assert_ne!(ObjectName::new("a-b", "c").id(), ObjectName::new("a", "b-c").id());
        assert_ne!(ObjectName::new("a", "b.c").id(), ObjectName::new("a", "b-c").id());
    }

    #[test]
    fn text_that_would_escape_a_url_path_is_no_name() {
        for text in ["a/../b", "a/b/c", "a/b?c", "a/", "/b", "a/B", "a/b ", "a/b\n", "a.b/c"] {
            assert!(text.parse::<ObjectName>().is_err(), "{text:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(512))]

        #[test]
        fn every_valid_name_gives_valid_names(
            namespace in "[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?",
            name in "[a-z0-9]([a-z0-9-]{0,60}[a-z0-9])?(\\.[a-z0-9]([a-z0-9-]{0,60}[a-z0-9])?){0,3}",
            number: u32,
        ) {
            let owner = ObjectName::new(namespace, name);
            for object in [owner.ledger("h"), owner.snapshot("h", number), owner.runner(RunnerKind::PullRequest, "h"), owner.report()] {
                prop_assert!(object.is_valid(), "{object}");
            }
            prop_assert!(is_dns_label(&(owner.id() + "-saved")));
            prop_assert!(is_dns_label(&owner.job(Operation::Destroy, number, "0123456789abcdef")));
            for value in owner.connection_labels().values() {
                prop_assert!(value.len() <= MAX_LABEL && is_dns_subdomain(value), "{value}");
            }
        }
    }
}
