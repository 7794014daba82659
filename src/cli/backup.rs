//! `backup` and `restore`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret, ServiceAccount};
use kube::api::{ListParams, ObjectMeta};
use kube::{Api, Resource, ResourceExt};
use serde::{Deserialize, Serialize};

use super::session::Session;
use super::{ledgers, terminal};
use crate::api::names::{AT_REST, AUTHOR, ObjectName, REQUESTED_BY};
use crate::api::{Configuration, ConfigurationPolicy, ConfigurationSet, Notifier, Provider, non_empty};
use crate::model::data::{self, DataKind};
use crate::model::ledger::{Ledger, Transfer};
use crate::model::spec::files;
use crate::store::objects::{self, Object};
use crate::store::{self, ledger, sets, state};
use crate::text;
use crate::view::error::{Error, Result, fail};
use crate::view::installation::{self, Installation};

const VERSION: u32 = 1;

#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Backup {
    version: u32,
    namespaces: Vec<Namespace>,
    service_accounts: Vec<ServiceAccount>,
    config_maps: Vec<ConfigMap>,
    /// States, credentials, variables, connection Secrets and reports.
    secrets: Vec<Secret>,
    /// Ledgers, outputs, and copies of states and of Flux artifacts. Restored into the new controller's
    /// namespace.
    own_secrets: Vec<Secret>,
    providers: Vec<Provider>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    notifiers: Vec<Notifier>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    policies: Vec<ConfigurationPolicy>,
    configurations: Vec<Configuration>,
    /// Their ledgers are not saved. A restored set takes the newest commit through its stages.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    sets: Vec<ConfigurationSet>,
}

/// The names of what Configurations and Providers refer to.
#[derive(Default)]
struct Wanted {
    secrets: BTreeSet<ObjectName>,
    config_maps: BTreeSet<ObjectName>,
    accounts: BTreeSet<ObjectName>,
}

pub async fn save(session: &Session, file: &Path, force: bool) -> Result {
    let client = &session.client;
    let home = &installation::home(session).await?;
    let central = Installation::find(session)
        .await?
        .and_then(|installation| installation.setting("--controller-namespace", ""));
    // A Configuration that is being deleted would come back as a live one. Its state is kept.
    let (leaving, mut configurations): (Vec<_>, Vec<_>) = session
        .everything()
        .await?
        .into_iter()
        .partition(|found| found.metadata.deletion_timestamp.is_some());
    let providers = objects::list(&Api::<Provider>::all(client.clone()), ListParams::default()).await?;
    let notifiers = list_not_managed_by_helm::<Notifier>(session).await?;
    let policies = list_not_managed_by_helm(session).await?;
    let ledgers = ledgers::all(session, home).await?;

    let busy = ledgers.iter().filter(|(_, ledger)| ledger.runs.is_changing());
    let mut gaps: Vec<_> = busy.map(|(owner, _)| format!("a run is under way for {owner}")).collect();
    let moving = ledgers.iter().filter(|(_, ledger)| matches!(ledger.transfer, Some(Transfer::Begun(_))));
    gaps.extend(moving.map(|(owner, _)| format!("{owner} is being moved")));
    let known: BTreeSet<_> = ledgers.iter().map(|(owner, _)| owner).collect();
    configurations.retain(|configuration| {
        let name = ObjectName::of(&configuration.metadata);
        gaps.extend(
            (configuration.has_finalizer() && !known.contains(&name))
                .then(|| format!("the state of {name} is not known to the controller")),
        );
        // The Configuration must still be readable at the depth where the backup file nests it.
        let is_readable = configuration.spec.unreadable.is_empty()
            && serde_json::to_vec(&[[configuration]])
                .is_ok_and(|json| serde_json::from_slice::<serde_json::Value>(&json).is_ok());
        gaps.extend((!is_readable).then(|| format!("{name} cannot be read")));
        is_readable
    });
    let mut sets = Vec::new();
    for (set, is_readable) in sets::list(client, None, ListParams::default()).await? {
        match is_readable {
            Ok(()) => sets.extend(set.metadata.deletion_timestamp.is_none().then_some(set)),
            Err(_) => gaps.push(format!("ConfigurationSet {} cannot be read", ObjectName::of(&set.metadata))),
        }
    }
    for configuration in &leaving {
        terminal::note(&format!(
            "{} is being deleted, so only its state is saved.",
            ObjectName::of(&configuration.metadata)
        ));
    }

    let mut wanted = Wanted::default();
    wanted
        .secrets
        .extend(providers.iter().filter_map(Provider::secret).chain(notifiers.iter().map(Notifier::secret)));
    policies.iter().for_each(|policy| wanted.add_policy(policy, home));
    configurations.iter().for_each(|configuration| wanted.add(configuration, &providers, central.as_deref()));
    let mut backup = Backup {
        version: VERSION,
        configurations,
        sets,
        providers,
        notifiers,
        policies,
        ..Backup::default()
    };
    for (owner, ledger) in ledgers {
        wanted.accounts.extend(
            ledger.upstream.as_ref().and_then(|upstream| Some(upstream.account.as_ref()?.name.clone())),
        );
        if !backup.add_ledger(session, home, &owner, ledger).await? {
            gaps.push(format!("{owner} has no readable state"));
        }
    }
    if !gaps.is_empty() && !force {
        return fail(format!(
            "the backup would not be whole: {}. Pass --force to save the rest",
            text::list(&gaps, 10)
        ));
    }
    gaps.iter().for_each(|gap| terminal::note(&format!("warning: {gap}")));
    backup.secrets.extend(fetch(session, &wanted.secrets).await?);
    (backup.config_maps, backup.service_accounts) =
        (fetch(session, &wanted.config_maps).await?, fetch(session, &wanted.accounts).await?);
    backup.add_namespaces(session).await?;

    let json = serde_json::to_vec(&backup).map_err(std::io::Error::other)?;
    if file == "-" { terminal::raw(&json) } else { terminal::write_private(file, &json) }?;
    terminal::note(&format!(
        "Saved {} Configurations. The backup holds credentials and states; keep it safe.",
        backup.configurations.len()
    ));
    Ok(())
}

/// Helm would refuse to install a chart whose objects are there already.
async fn list_not_managed_by_helm<K>(session: &Session) -> Result<Vec<K>>
where
    K: Resource<DynamicType = ()> + Clone + std::fmt::Debug + serde::de::DeserializeOwned,
{
    let mut all = objects::list(&Api::<K>::all(session.client.clone()), ListParams::default()).await?;
    all.retain(|object| !object.annotations().contains_key("meta.helm.sh/release-name"));
    Ok(all)
}

impl Wanted {
    fn add_policy(&mut self, policy: &ConfigurationPolicy, home: &str) {
        let at_home = |name: &String| ObjectName::new(home, name);
        for check in &policy.spec.checks {
            self.config_maps.extend(check.config_map_ref.as_ref().map(|reference| at_home(&reference.name)));
            for source in check.env.iter().filter_map(|variable| variable.value_from.as_ref()) {
                self.config_maps
                    .extend(source.config_map_key_ref.as_ref().map(|reference| at_home(&reference.name)));
                self.secrets.extend(source.secret_key_ref.as_ref().map(|reference| at_home(&reference.name)));
            }
        }
    }

    fn add(&mut self, configuration: &Configuration, providers: &[Provider], central: Option<&str>) {
        let own = ObjectName::of(&configuration.metadata);
        let spec = &configuration.spec;
        for (reference, name) in files::references(spec, &own.namespace) {
            if reference.kind == DataKind::Secret { &mut self.secrets } else { &mut self.config_maps }
                .insert(name);
        }
        self.secrets.extend(spec.input_secrets().into_iter().map(|name| own.beside(name)));
        self.config_maps.extend(spec.input_config_maps().into_iter().map(|name| own.beside(name)));
        self.secrets.extend(spec.pull_requests().map(|options| own.beside(&options.secret_ref.name)));
        self.secrets.extend(configuration.connection_secret().into_iter().chain([own.report()]));

        let beside_jobs = |name: &str| ObjectName::new(central.unwrap_or(&own.namespace), name);
        let runner = spec.runner.clone().unwrap_or_default();
        let provider =
            providers.iter().find(|candidate| Some(ObjectName::of(&candidate.metadata)) == spec.provider());
        self.secrets
            .extend(runner.image_pull_secrets.iter().flatten().map(|secret| beside_jobs(&secret.name)));
        let account = non_empty(&runner.service_account_name)
            .or(provider.and_then(|provider| non_empty(&provider.spec.service_account_name)));
        let for_pull_requests = spec.pull_requests().and_then(|options| options.provider());
        let reader =
            providers.iter().find(|candidate| Some(ObjectName::of(&candidate.metadata)) == for_pull_requests);
        let reader = reader.and_then(|provider| non_empty(&provider.spec.service_account_name));
        self.accounts.extend(account.into_iter().chain(reader).map(beside_jobs));
    }
}

impl Backup {
    /// The state is read after the ledger, so that the state is at least as new as the ledger expects.
    /// Returns false if a state that is in use cannot be read.
    async fn add_ledger(
        &mut self,
        session: &Session,
        home: &str,
        owner: &ObjectName,
        mut ledger: Ledger,
    ) -> Result<bool> {
        // The current run's Job will not exist after a restore, and the new controller makes its own claim.
        if ledger.runs.current.take().is_some() {
            ledger.runs.recent.retain(|run| run.result.is_some());
        }
        ledger.state.claim = None;
        self.own_secrets.push(ledger::to_secret(ledger.clone(), owner.mark(&owner.ledger(home)))?);
        let copies = ledger.history.numbers();
        for base in copies
            .map(|number| owner.snapshot(home, number))
            .chain(ledger.source.artifacts.iter().map(|digest| owner.artifact(home, digest)))
            .chain(ledger.outputs.are_kept.then(|| owner.outputs(home)))
        {
            self.own_secrets.extend(state::read_pieces(&session.client, &base).await?);
        }
        let Some(known) = ledger.state.in_secrets() else { return Ok(true) };
        let Some(content) =
            state::read(&session.client, &known.location).await?.and_then(|stored| stored.content)
        else {
            return Ok(!known.in_use);
        };
        let pieces = content.packed.chunks(data::MAX_SECRET).enumerate().rev();
        self.secrets
            .extend(pieces.map(|(index, bytes)| state::piece(known.location.metadata(owner, index), bytes)));
        Ok(true)
    }

    async fn add_namespaces(&mut self, session: &Session) -> Result {
        fn of<K: Resource>(objects: &[K]) -> impl Iterator<Item = String> {
            objects.iter().filter_map(|object| object.meta().namespace.clone())
        }
        let names = of(&self.configurations)
            .chain(of(&self.sets))
            .chain(of(&self.providers))
            .chain(of(&self.notifiers))
            .chain(of(&self.secrets));
        for name in
            names.chain(of(&self.config_maps)).chain(of(&self.service_accounts)).collect::<BTreeSet<_>>()
        {
            let metadata = Api::<Namespace>::all(session.client.clone()).get_metadata(&name).await?.metadata;
            self.namespaces.push(Namespace { metadata, ..Namespace::default() });
        }
        Ok(())
    }

    fn parse(json: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        // The decoder's own message could quote a secret.
        let damaged = |error: serde_json::Error| {
            Error::Failed(format!(
                "the file is not a whole backup: a field is missing or wrong at line {}, column {}",
                error.line(),
                error.column()
            ))
        };
        match serde_json::from_str(json).map_err(damaged)? {
            Versioned { version: VERSION } => serde_json::from_str(json).map_err(damaged),
            Versioned { version } => {
                fail(format!("the backup has format version {version}; use a later kubectl-tf"))
            }
        }
    }
}

async fn fetch<K: Object>(session: &Session, names: &BTreeSet<ObjectName>) -> Result<Vec<K>> {
    let mut found = Vec::new();
    for name in names {
        found.extend(objects::get(&session.client, name).await?);
    }
    Ok(found)
}

/// Configurations are restored once everything that they refer to exists, and sets once their members do.
pub async fn restore(session: &Session, file: &Path) -> Result {
    let mut backup = Backup::parse(&terminal::read_json(file)?)?;
    let home = installation::home(session).await?;
    let mut recreated = Vec::new();
    for saved in &backup.own_secrets {
        let (Ok(ledger), Some(owner)) = (ledger::from_secret(saved), ObjectName::owner_of(&saved.metadata))
        else {
            continue;
        };
        let here = ledgers::of(session, &home, &owner).await?;
        recreated.extend(here.filter(|existing| existing.key != ledger.key).map(|_| owner.to_string()));
    }
    if !recreated.is_empty() {
        return fail(format!(
            "these have begun anew in this cluster, so nothing was restored: {}",
            text::list(&recreated, 10)
        ));
    }
    session.confirm(&format!(
        "Restore {} Configurations? The controller that had them must be stopped, or both will manage the same infrastructure.",
        backup.configurations.len()
    ))?;
    backup.own_secrets.iter_mut().for_each(|secret| secret.metadata.namespace = Some(home.clone()));
    backup.service_accounts.iter_mut().for_each(|account| account.secrets = None);

    let mut counts = BTreeMap::new();
    create(backup.namespaces, |_| Api::all(session.client.clone()), &mut counts).await?;
    fn within<K: Object>(session: &Session) -> impl Fn(&str) -> Api<K> {
        |namespace| objects::api(&session.client, namespace)
    }
    create(backup.service_accounts, within(session), &mut counts).await?;
    create(backup.config_maps, within(session), &mut counts).await?;
    create(backup.secrets, within(session), &mut counts).await?;
    create(backup.own_secrets, within(session), &mut counts).await?;
    create(backup.providers, within(session), &mut counts).await?;
    create(backup.notifiers, within(session), &mut counts).await?;
    create(backup.policies, |_| Api::all(session.client.clone()), &mut counts).await?;
    create(backup.configurations, within(session), &mut counts).await?;
    create(backup.sets, within(session), &mut counts).await?;
    let row = |(kind, [created, existing]): (String, [usize; 2])| {
        [kind, created.to_string(), existing.to_string()].map(Into::into).into()
    };
    terminal::table(&["KIND", "CREATED", "ALREADY THERE"], counts.into_iter().map(row).collect())
}

async fn create<K>(
    all: Vec<K>,
    api: impl Fn(&str) -> Api<K>,
    counts: &mut BTreeMap<String, [usize; 2]>,
) -> Result
where
    K: Resource<DynamicType = ()> + Clone + std::fmt::Debug + Serialize + serde::de::DeserializeOwned,
{
    for mut object in all {
        let ObjectMeta { namespace, name, labels, mut annotations, finalizers, .. } =
            std::mem::take(object.meta_mut());
        // Admission accepts an author's name only from that author.
        annotations.iter_mut().for_each(|annotations| {
            annotations.retain(|key, _| ![AT_REST, AUTHOR, REQUESTED_BY].contains(&key.as_str()))
        });
        let api = api(namespace.as_deref().unwrap_or_default());
        *object.meta_mut() =
            ObjectMeta { namespace, name, labels, annotations, finalizers, ..ObjectMeta::default() };
        let exists = match api.create(&objects::post_params(), &object).await.map_err(store::Error::from) {
            Err(store::Error::LostRace) => true,
            result => result.map(|_| false)?,
        };
        counts.entry(K::kind(&()).into()).or_default()[usize::from(exists)] += 1;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_format_opens_whole_and_a_later_one_is_refused() {
        let json = include_str!("../../tests/formats/backup-1.json");
        let opened = serde_json::to_value(Backup::parse(json).unwrap()).unwrap();
        let stored: serde_json::Value = serde_json::from_str(json).unwrap();
        let mut merged = opened.clone();
        for (kind, objects) in stored.as_object().unwrap().iter().filter(|(_, value)| value.is_array()) {
            json_patch::merge(&mut merged[kind][0], &objects[0]);
        }
        assert_eq!(merged, opened);
        assert!(Backup::parse(r#"{"version": 2}"#).err().unwrap().to_string().contains("later kubectl-tf"));
    }

    #[test]
    fn a_backup_by_an_earlier_release_is_written_back_as_it_was() {
        let json = include_str!("../../tests/formats/0.2.0/backup-all.json");
        let stored: serde_json::Value = serde_json::from_str(json).unwrap();
        assert!(serde_json::to_value(Backup::parse(json).unwrap()).unwrap() == stored);
    }

    #[test]
    fn a_wrong_value_is_placed_but_not_quoted() {
        let message = Backup::parse("{\"version\": 1,\n\"secrets\": \"hunter2\"}").err().unwrap().to_string();
        assert!(message.contains("at line 2, column") && !message.contains("hunter2"), "{message}");
    }
}
