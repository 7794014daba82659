//! Keeping one account's commit statuses up to date.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::api::Forge;
use crate::model::pull_request::row::State;
use crate::remote::forge::{Client, Failure, Status, StatusTarget, Urgency, User};

const RETRY_REFUSED: Duration = Duration::from_secs(300);

/// What the forge is known to show on one commit.
#[derive(Default)]
pub struct Statuses {
    commit: String,
    /// By name. `None` until the forge has been asked.
    shown: Option<BTreeMap<String, Status>>,
    /// The target that the statuses were last written to.
    target: Option<StatusTarget>,
    /// GitLab does not let this account write to the commit's pipeline.
    pub is_refused: bool,
    /// When to retry after GitLab has refused a write.
    retry_at: Option<Instant>,
}

/// The statuses that a commit should have.
pub struct Wanted<'a> {
    pub commit: &'a str,
    /// `None` in a merge queue.
    pub pull_request: Option<u32>,
    pub overall: (State, String),
    /// The name, the state and the description of each Configuration's status.
    pub each: Vec<(String, State, String)>,
}

impl Statuses {
    pub fn has_any_but_success(&self) -> bool {
        self.shown.iter().flatten().any(|(_, status)| status.state != "success")
    }

    /// Returns `false` if the forge's rate limit has left some statuses to be written later.
    pub async fn update(
        &mut self,
        client: &mut Client<'_>,
        user: &User,
        wanted: Wanted<'_>,
    ) -> Result<bool, Failure> {
        if self.commit != wanted.commit {
            *self = Self { commit: wanted.commit.into(), ..Self::default() };
        }
        let shown = match &mut self.shown {
            Some(shown) => shown,
            None => self.shown.insert(client.own_statuses(wanted.commit, user).await?),
        };
        let (state, description) = wanted.overall;
        let overall =
            (client.status(&format!("terraform ({})", user.name), state, &description, user), Urgency::High);
        let each = wanted
            .each
            .iter()
            .map(|(name, state, description)| (client.status(name, *state, description, user), Urgency::Low));
        let all: Vec<_> = each.chain([overall]).collect();
        let is_too_soon = self.retry_at.is_some_and(|at| Instant::now() < at);
        if is_too_soon || all.iter().all(|(status, _)| shown.get(&status.name) == Some(status)) {
            return Ok(true);
        }

        let target = match wanted.pull_request {
            Some(number) => client.status_target(number, wanted.commit).await?,
            None => StatusTarget { commit: wanted.commit.into(), ..StatusTarget::default() },
        };
        // A pipeline that has appeared since the last write has none of the statuses.
        if self.target.replace(target.clone()).is_some_and(|before| before != target) {
            shown.clear();
        }
        let mut is_complete = true;
        for (status, urgency) in all {
            if shown.get(&status.name) == Some(&status) {
                continue;
            }
            if !client.may_write(urgency) {
                is_complete = false;
                continue;
            }
            match client.set_status(&target, &status).await {
                Err(failure) if failure.is_forbidden() && client.forge() == Forge::GitLab => {
                    (self.is_refused, self.retry_at) = (true, Some(Instant::now() + RETRY_REFUSED));
                    return Ok(true);
                }
                result => result?,
            }
            self.is_refused = false;
            shown.insert(status.name.clone(), status);
        }
        Ok(is_complete)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::remote::forge::Memory;
    use crate::remote::forge::stand_in::{FakeForge, HEAD, PROTECTED, TOKEN};

    fn wanted(number: u32, count: usize) -> Wanted<'static> {
        let each = (0..count)
            .map(|n| (format!("terraform/shop/c{n}"), State::Success, "No changes".into()))
            .collect();
        Wanted { commit: HEAD, pull_request: Some(number), overall: (State::Success, "fine".into()), each }
    }

    #[tokio::test]
    async fn github_is_written_to_at_its_pace_and_a_new_leader_repeats_nothing() {
        let server = FakeForge::start(Forge::GitHub).await;
        let mut memory = Memory::default();
        let mut client = server.client(TOKEN, &mut memory);
        let user = client.user().await.unwrap();
        assert!(!Statuses::default().update(&mut client, &user, wanted(1, 100)).await.unwrap());
        let written = server.statuses();
        assert_eq!((written.len(), &written[45]["context"]), (46, &"terraform (bot)".into()));

        let mut memory = Memory::default();
        let mut client = server.client(TOKEN, &mut memory);
        assert!(Statuses::default().update(&mut client, &user, wanted(1, 50)).await.unwrap());
        assert_eq!(server.statuses().len(), 51);
    }

    #[tokio::test]
    async fn gitlab_gets_them_in_the_merge_requests_own_pipeline_and_a_protected_branch_is_no_failure() {
        let server = FakeForge::start(Forge::GitLab).await;
        let mut memory = Memory::default();
        let mut client = server.client(TOKEN, &mut memory);
        let user = client.user().await.unwrap();
        let mut statuses = Statuses::default();
        statuses.update(&mut client, &user, wanted(1, 0)).await.unwrap();
        let written = &server.statuses()[0];
        assert_eq!(
            (&written["pipeline_id"], &written["ref"]),
            (&77.into(), &"refs/merge-requests/1/head".into())
        );

        let mut statuses = Statuses::default();
        statuses.update(&mut client, &user, wanted(PROTECTED, 3)).await.unwrap();
        assert!(statuses.is_refused && server.statuses().len() == 1);

        statuses.retry_at = Some(Instant::now());
        statuses.update(&mut client, &user, wanted(1, 3)).await.unwrap();
        assert!(!statuses.is_refused && server.statuses().len() > 1);
    }
}
