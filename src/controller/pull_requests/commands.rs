//! The commands in a pull request's comments. They are read only when the forge's list shows some activity.

use std::collections::BTreeMap;

use crate::api::Forge;
use crate::model::pull_request::command::PlanCommand;
use crate::remote::forge::{Client, Failure, Request};

/// Each may cost a request about its author.
const MAX_COMMANDS: usize = 50;

#[derive(Clone, Default)]
pub struct Commands {
    /// By the id of the comment. `None` for one whose author may not write.
    by_comment: BTreeMap<u64, Option<PlanCommand>>,
    /// The activity that the comments were read at, once nothing can have been missed.
    read_at: Option<String>,
    last_activity: String,
}

impl Commands {
    pub async fn update(&mut self, client: &mut Client<'_>, request: &Request) -> Result<(), Failure> {
        if self.read_at.as_ref() == Some(&request.activity) {
            return Ok(());
        }
        let mut by_comment = BTreeMap::new();
        let mut writers = BTreeMap::new();
        for (id, author, command) in
            client.commands(request.number).await?.into_iter().rev().take(MAX_COMMANDS)
        {
            let known = self.by_comment.get(&id).map(Option::is_some).or(writers.get(&author.id).copied());
            let can_write = match known {
                Some(known) => known,
                None => client.can_write(&author).await?,
            };
            writers.insert(author.id, can_write);
            by_comment.insert(id, can_write.then_some(command));
        }
        // GitHub gives only a time, which a further comment in the same second leaves as it is.
        let is_settled = client.forge() != Forge::GitHub || self.last_activity == request.activity;
        *self = Self {
            by_comment,
            read_at: is_settled.then(|| request.activity.clone()),
            last_activity: request.activity.clone(),
        };
        Ok(())
    }

    /// The id of the newest comment that asks for a plan of this Configuration.
    pub fn last_for(&self, name: &str, directory: &str) -> Option<u64> {
        let covers = |command: &Option<PlanCommand>| {
            command.as_ref().is_some_and(|command| command.covers(name, directory))
        };
        self.by_comment.iter().rfind(|(_, command)| covers(command)).map(|(id, _)| *id)
    }
}
