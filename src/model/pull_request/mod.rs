//! Plans on pull requests: what a Configuration asks of its forge, the updates it receives, and what is
//! written to the forge.

pub mod command;
pub mod comment;
mod markdown;
mod project;
pub mod row;
pub mod set;
mod table;
pub mod texts;

use std::collections::{BTreeMap, BTreeSet};

pub use self::project::Project;
use super::data::{Data, Files, text_of};
use super::key::Key;
use super::ledger::{ForgeHealth, Merge, PullRequest};
use super::poll;
use super::run::kind::Fate;
use super::source::git::Revision;
use super::source::git_credentials::{GITHUB_APP_KEYS, GithubApp};
use super::spec::source;
use crate::api::names::ObjectName;
use crate::api::{CommentStyle, ConfigurationSpec, ForgeReason, PullRequestOptions};

#[derive(Clone, Debug, PartialEq)]
pub struct PullRequestSubscription {
    pub project: Project,
    /// The Secret with the token, and the digest of the Secret's content.
    pub secret: ObjectName,
    pub login: String,
    /// The account that the token last belonged to. While the forge does not identify the token's account,
    /// the last account's commit status waits for this Configuration.
    pub last_account: Option<i64>,
    /// `None` is the repository's default branch.
    pub branch: Option<String>,
    pub style: Option<CommentStyle>,
    /// How git reaches the repository, and how often.
    pub git: poll::CommitSubscription,
    /// The module's directory.
    pub path: String,
    /// The set that the Configuration is a member of.
    pub set: Option<ObjectName>,
    pub dependencies: BTreeSet<ObjectName>,
    /// Those of them whose outputs it reads.
    pub producers: BTreeSet<ObjectName>,
}

/// What a poll has found for one Configuration.
#[derive(Clone, Debug, PartialEq)]
pub struct ForgeUpdate {
    pub health: ForgeHealth,
    /// The account that the token belongs to, if the forge has reported the account.
    pub account: Option<i64>,
    /// A pull request that is not in the map is unchanged.
    pub updates: BTreeMap<u32, PullRequestUpdate>,
    /// The branch has changes to this member that have not reached its stage.
    pub awaits_rollout: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PullRequestUpdate {
    /// The pull request targets the Configuration's branch, touches its paths, and may be planned.
    Touching(Box<Touching>),
    /// The pull request is closed, or no longer meets the conditions of `Touching`.
    Gone,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Touching {
    pub url: String,
    pub head: String,
    pub merge: Option<Merge>,
    /// The run whose plan the comment has.
    pub shown_run: Option<u32>,
    /// These two are as in [`PullRequest`].
    pub fate: Option<Fate>,
    pub command: Option<u64>,
}

impl Touching {
    /// Whether the entry's plan, if it has one, is still the one to show.
    pub fn is_recorded_in(&self, entry: &PullRequest) -> bool {
        entry.head == self.head
            && (self.merge.is_some() || (entry.fate == self.fate && entry.command >= self.command))
    }
}

impl PullRequestUpdate {
    pub fn touching(&self) -> Option<&Touching> {
        if let Self::Touching(touching) = self { Some(touching) } else { None }
    }
}

/// What a forge's Secret holds.
pub struct Login {
    /// A token, or a GitHub App's private key.
    pub secret: String,
    /// The GitHub App's id, and the id of its installation.
    app: Option<(String, String)>,
    pub authority: String,
}

impl ForgeHealth {
    pub fn new(reason: ForgeReason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}

impl Login {
    pub fn read(name: &ObjectName, data: Option<&Data>) -> Result<Self, ForgeHealth> {
        let problem = |why| {
            let message = format!("Secret {name}, which spec.git.pullRequests.secretRef names, {why}.");
            ForgeHealth::new(ForgeReason::ReferenceNotFound, message)
        };
        let data = data.ok_or_else(|| problem("does not exist"))?;
        let files: Files =
            data.iter().map(|(key, value)| (key.clone(), k8s_openapi::ByteString(value.clone()))).collect();
        let authority = text_of(&files, "ca.crt").unwrap_or_default().into();
        if let [Some(id), Some(installation), Some(key)] = GITHUB_APP_KEYS.map(|key| text_of(&files, key)) {
            return Ok(Self { secret: key.into(), app: Some((id.into(), installation.into())), authority });
        }
        let token =
            text_of(&files, "token").filter(|token| token.bytes().all(|byte| byte.is_ascii_graphic()));
        let token = token.ok_or_else(|| {
            problem("needs the key token, with no spaces in its value, or a GitHub App's keys")
        })?;
        Ok(Self { secret: token.into(), app: None, authority })
    }

    pub fn github_app(&self, project: &Project) -> Option<GithubApp<'_>> {
        let (id, installation) = self.app.as_ref()?;
        Some(GithubApp { id, installation, private_key: &self.secret, api_url: project.api_url.clone() })
    }

    pub fn digest(&self) -> String {
        Key::default().digest(&(&self.secret, &self.app, &self.authority))
    }
}

/// The project and the branch that `options` are about, or a sentence that says what is wrong with the spec.
pub fn target(
    spec: &ConfigurationSpec,
    options: &PullRequestOptions,
) -> Result<(Project, Option<String>), String> {
    let needs = |what| format!("spec.git.pullRequests needs {what}.");
    let source = source::of(spec).map_err(|error| error.message)?;
    let module = source.git().ok_or_else(|| needs("spec.remote"))?;
    let branch = match &module.revision {
        Revision::DefaultBranch => None,
        Revision::Branch(name) => Some(name.strip_prefix("refs/heads/").unwrap_or(name).to_owned()),
        Revision::Tag(_) | Revision::Commit(_) => {
            return Err(needs("a branch in spec.gitRef, and no tag or commit"));
        }
    };
    source::poll_interval(spec)
        .map_err(|error| error.message)?
        .ok_or_else(|| needs("spec.git.pollInterval"))?;
    if spec.provider().is_some() && options.provider_ref.is_none() {
        return Err(needs(
            "a providerRef, since code that nobody has reviewed gets its credentials. Name one that can only read, or the Configuration's own",
        ));
    }
    let name = options.secret_ref.name.as_str();
    let for_git =
        spec.git_credentials_secret_reference.as_ref().and_then(|reference| reference.name.as_deref());
    if for_git == Some(name) || spec.input_secrets().contains(name) {
        return Err(needs("a Secret of its own, since runs get the one that it names"));
    }
    Ok((Project::new(&module.url, options)?, branch))
}

impl PullRequestSubscription {
    /// `secret` is what the forge's Secret holds, and `given_to_runs` whatever else a pod would get.
    pub fn new<'a>(
        owner: &ObjectName,
        (spec, options): (&ConfigurationSpec, &PullRequestOptions),
        secret: Option<&Data>,
        mut given_to_runs: impl Iterator<Item = &'a [u8]>,
        git: Option<poll::CommitSubscription>,
    ) -> Result<Self, ForgeHealth> {
        let invalid = |why: String| ForgeHealth::new(ForgeReason::InvalidSpec, why);
        let (project, branch) = target(spec, options).map_err(invalid)?;
        let name = owner.beside(&options.secret_ref.name);
        let login = Login::read(&name, secret)?;
        if given_to_runs.any(|value| String::from_utf8_lossy(value).contains(&login.secret)) {
            return Err(invalid(format!(
                "The token in Secret {name} is also among what runs are given, where a pull request's code could read it. \
                 Give runs another token."
            )));
        }
        let git = git.ok_or_else(|| {
            ForgeHealth::new(ForgeReason::ReferenceNotFound, "The repository cannot be polled; see Ready.")
        })?;
        Ok(Self {
            project,
            secret: name,
            login: login.digest(),
            last_account: None,
            branch,
            style: options.comment,
            git,
            path: source::of(spec)
                .ok()
                .and_then(|source| Some(source.git()?.path.clone()))
                .unwrap_or_default(),
            set: None,
            dependencies: spec.dependencies(&owner.namespace),
            producers: spec.producers(&owner.namespace),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn subscribe(edit: Value, token: &str, given: &str) -> Result<PullRequestSubscription, String> {
        let git = json!({"pollInterval": "1m", "pullRequests": {"forge": "github", "secretRef": {"name": "forge"}, "providerRef": {"name": "reader"}}});
        let mut spec = json!({"remote": "https://github.com/a/b.git", "git": git});
        json_patch::merge(&mut spec, &edit);
        let (owner, spec): (_, ConfigurationSpec) =
            (ObjectName::new("n", "c"), serde_json::from_value(spec).unwrap());
        let git = poll::CommitSubscription::of(&owner, &spec, &Files::new(), None);
        let secret = Data::from([("token".into(), token.into())]);
        PullRequestSubscription::new(
            &owner,
            (&spec, spec.pull_requests().unwrap()),
            Some(&secret),
            [given.as_bytes()].into_iter(),
            git,
        )
        .map_err(|health| health.message)
    }

    #[test]
    fn a_spec_needs_a_branch_that_is_polled_and_a_token_that_no_run_gets() {
        let login = |token| subscribe(json!({}), token, "other").unwrap().login;
        assert_eq!(login("\u{feff}t0ken\r\n"), login("t0ken"));
        for (edit, token, given, words) in [
            (json!({"gitRef": {"tag": "v1"}}), "t0ken", "", "a branch"),
            (json!({"git": {"pollInterval": null}}), "t0ken", "", "pollInterval"),
            (json!({"git": {"pullRequests": {"providerRef": null}}}), "t0ken", "", "needs a providerRef"),
            (json!({"remote": null, "hcl": "#"}), "t0ken", "", "spec.remote"),
            (json!({"gitCredentialsSecretReference": {"name": "forge"}}), "t0ken", "", "a Secret of its own"),
            (json!({}), "t0ken", "https://u:t0ken@github.com", "among what runs are given"),
            (json!({}), "Bearer t0ken", "", "no spaces"),
        ] {
            let problem = subscribe(edit, token, given).unwrap_err();
            assert!(problem.contains(words) && !problem.contains("t0ken"), "{problem}");
        }
    }
}
