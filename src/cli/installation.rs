//! Finding the controller, and its ledgers.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use super::error::{Error, Result, fail};
use super::session::Session;
use super::terminal;
use crate::api::names::{CONTROLLER, CONTROLLER_LABEL, ObjectName};
use crate::model::ledger::Ledger;
use crate::store::{self, objects};

/// Ours, or that of kubevela/terraform-controller.
pub struct Installation(pub Deployment);

impl Installation {
    pub async fn find(session: &Session) -> Result<Option<Self>> {
        let client = session.client.clone();
        let api = session
            .home
            .as_ref()
            .map_or_else(|| Api::<Deployment>::all(client.clone()), |it| objects::api(&client, it));
        let mut found =
            api.list(&ListParams::default().fields(&format!("metadata.name={CONTROLLER}"))).await?.items;
        if found.len() > 1 {
            return fail(format!("there are several Deployments called {CONTROLLER}; pass --home"));
        }
        Ok(found.pop().map(Self))
    }

    pub fn home(&self) -> String {
        self.0.namespace().unwrap_or_default()
    }

    pub fn is_ours(&self) -> bool {
        let labels = self.0.spec.as_ref().and_then(|it| it.template.metadata.as_ref()?.labels.as_ref());
        labels.is_some_and(|it| it.contains_key(CONTROLLER_LABEL))
    }

    /// Where new states are stored, if not in [`Self::home`].
    pub fn backend_namespace(&self) -> Option<String> {
        self.setting("--backend-namespace", "TERRAFORM_BACKEND_NAMESPACE")
    }

    /// The value of a flag, or else of an environment variable.
    pub fn setting(&self, flag: &str, variable: &str) -> Option<String> {
        let container = self.0.spec.as_ref()?.template.spec.as_ref()?.containers.first()?;
        let words = [&container.command, &container.args].into_iter().flatten().flatten();
        let by_flag = words.flat_map(|word| word.splitn(2, '=')).skip_while(|word| *word != flag).nth(1);
        let by_variable = || container.env.iter().flatten().find(|it| it.name == variable)?.value.as_deref();
        by_flag.or_else(by_variable).filter(|it| !it.is_empty()).map(str::to_owned)
    }
}

pub async fn home(session: &Session) -> Result<String> {
    if let Some(home) = &session.home {
        return Ok(home.clone());
    }
    let missing = || Error::Failed("the controller's Deployment is not found; pass --home".into());
    Installation::find(session).await?.map(|it| it.home()).ok_or_else(missing)
}

pub async fn ledger(session: &Session, home: &str, owner: &ObjectName) -> Result<Option<Ledger>> {
    let secret = objects::get(&session.client, &owner.ledger(home)).await?;
    Ok(secret.as_ref().map(store::ledger::from_secret).transpose()?)
}

/// Each with its owner.
pub async fn ledgers(session: &Session, home: &str) -> Result<Vec<(ObjectName, Ledger)>> {
    let api = objects::api::<Secret>(&session.client, home);
    let mut ledgers = Vec::new();
    for secret in
        objects::list(&api, ListParams::default().fields(&format!("type={}", store::ledger::TYPE))).await?
    {
        if let Some(owner) =
            ObjectName::owner_of(&secret.metadata).filter(|it| it.ledger(home).name == secret.name_any())
        {
            match store::ledger::from_secret(&secret) {
                Ok(ledger) => ledgers.push((owner, ledger)),
                Err(error) => terminal::note(&format!("warning: {error}")),
            }
        }
    }
    Ok(ledgers)
}
