//! What a set tells the pull requests' reconciler about its members.

use std::collections::BTreeMap;

use crate::model::run::kind::Fate;

/// The head of each pull request that may be planned, and the branch that it is against.
pub type Heads = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq)]
pub enum SetView {
    /// The set has yet to answer.
    Pending,
    /// The set is gone or not valid. Its members are planned as any Configuration is.
    Absent,
    Known {
        /// By name.
        members: BTreeMap<String, MemberView>,
        /// By head, for those that the set has examined. An error is a sentence.
        changes: BTreeMap<String, Result<HeadChanges, String>>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct MemberView {
    /// The index and the name.
    pub stage: (usize, String),
    /// If false, only pull requests have its directory.
    pub is_on_the_branch: bool,
    /// The branch has changes to it that have not reached its stage.
    pub awaits_rollout: bool,
}

/// How a pull request changes which members there are.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HeadChanges {
    /// By the member's name.
    pub parts: BTreeMap<String, Part>,
    /// The new modules that can get no member.
    pub unplannable: Vec<String>,
}

/// A member's part in one pull request.
#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    /// It is planned if the pull request touches its files.
    Usual,
    Added,
    Fate(Fate),
    /// There is nothing to plan, whatever the pull request touches.
    None,
}

impl SetView {
    pub fn member(&self, name: &str) -> Option<&MemberView> {
        if let Self::Known { members, .. } = self { members.get(name) } else { None }
    }

    pub fn changes(&self, head: &str) -> Option<&HeadChanges> {
        if let Self::Known { changes, .. } = self { changes.get(head)?.as_ref().ok() } else { None }
    }

    /// `None` until the set has examined the head.
    pub fn part(&self, name: &str, head: &str) -> Option<Result<&Part, &String>> {
        let changes = match self {
            Self::Pending => return None,
            Self::Absent => return Some(Ok(&Part::Usual)),
            Self::Known { changes, .. } => changes.get(head)?,
        };
        let is_on_the_branch = self.member(name).is_none_or(|member| member.is_on_the_branch);
        let otherwise = if is_on_the_branch { &Part::Usual } else { &Part::None };
        Some(changes.as_ref().map(|changes| changes.parts.get(name).unwrap_or(otherwise)))
    }
}
