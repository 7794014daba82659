//! What an upgrade to this plugin's release will change, object by object. This module only reads.

use std::collections::BTreeMap;

use kube::api::ListParams;
use kube::{Api, ResourceExt};

use super::ledgers;
use super::session::Session;
use crate::api::names::{APPROVE, ObjectName, REQUIRE_APPROVAL};
use crate::api::{ApprovalPolicy, Configuration, Provider, Reason, duration, non_empty};
use crate::model::ledger::Ledger;
use crate::model::module::Declarations;
use crate::model::spec::{placement, source};
use crate::store::objects;
use crate::view::error::Result;
use crate::view::installation::Installation;

/// The default of the chart's `runner.maxTimeout`.
const MAX_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(12 * 3600);

/// What the rules need to know of the cluster.
#[derive(Default)]
struct ClusterFacts {
    providers: BTreeMap<ObjectName, Provider>,
    shared_namespaces: Vec<String>,
    /// The chart asks for approval where a Configuration does not.
    requires_approval: bool,
}

/// Each effect is a subject and a sentence. Empty unless the installed release is older than the plugin.
pub async fn effects(session: &Session, installation: &Installation) -> Result<Vec<(String, String)>> {
    let version = |text: &str| text.parse::<semver::Version>().ok();
    let installed = installation.0.labels().get("app.kubernetes.io/version").and_then(|label| version(label));
    if installed >= version(env!("CARGO_PKG_VERSION")) {
        return Ok(Vec::new());
    }
    let providers =
        objects::list(&Api::<Provider>::all(session.client.clone()), ListParams::default()).await?;
    let shared = installation.setting("--shared-provider-namespaces", "").unwrap_or_default();
    let cluster = ClusterFacts {
        providers: providers
            .into_iter()
            .map(|provider| (ObjectName::of(&provider.metadata), provider))
            .collect(),
        shared_namespaces: shared.split(',').map(str::to_owned).collect(),
        requires_approval: ["--require-approval", "--minimum-approval"]
            .iter()
            .any(|flag| installation.setting(flag, "").is_some_and(|policy| policy != "Never")),
    };

    let mut ledgers = BTreeMap::from_iter(ledgers::all(session, &installation.home()).await?);
    let mut effects = Vec::new();
    for configuration in session.everything().await? {
        let name = ObjectName::of(&configuration.metadata);
        let ledger = ledgers.remove(&name).unwrap_or_default();
        let sentences = configuration_effects(&configuration, &ledger, &cluster);
        effects.extend(sentences.into_iter().map(|sentence| (name.to_string(), sentence)));
    }
    for (name, _) in ledgers.iter().filter(|(_, ledger)| ledger.deletion.is_released) {
        effects.push((name.to_string(), "its kept state loses the stored credentials and variables".into()));
    }
    Ok(effects)
}

fn configuration_effects(
    configuration: &Configuration,
    ledger: &Ledger,
    cluster: &ClusterFacts,
) -> Vec<String> {
    let spec = &configuration.spec;
    let own = ObjectName::of(&configuration.metadata);
    let mut effects = Vec::new();
    let mut note = |holds: bool, sentence: &str| effects.extend(holds.then(|| sentence.to_owned()));

    let asks_for_approval = spec.require_approval.is_some_and(|policy| policy != ApprovalPolicy::Never)
        || configuration.annotation(REQUIRE_APPROVAL).is_some()
        || configuration.annotation(APPROVE).is_some();
    note(
        asks_for_approval || cluster.requires_approval,
        "approving it by annotation, or lowering requireApproval, will need the verb approve",
    );
    note(ledger.sync.awaiting_approval().is_some(), "the plan that waits will ask again once it is approved");
    note(
        ledger.runs.unrecorded.is_some() && spec.on_unrecorded_resources.is_none(),
        "it will wait for a person, rather than create again what a killed run has left",
    );
    note(
        ledger.sync.failure().is_some_and(|failure| failure.reason == Reason::InitFailed),
        "if it fails for lack of an engine version, its next attempt will download one and go on",
    );

    let providers =
        spec.provider().into_iter().chain(spec.pull_requests().and_then(|options| options.provider()));
    for name in providers.filter(|name| name.namespace != own.namespace) {
        let is_offered =
            cluster.providers.get(&name).is_some_and(|provider| provider.spec.allowed_namespaces.is_some());
        note(
            cluster.shared_namespaces.contains(&name.namespace) && !is_offered,
            &format!(
                "editing it will need the verb use on Provider {name}, unless that gets allowedNamespaces"
            ),
        );
    }
    if let Some(options) = spec.pull_requests() {
        note(
            spec.provider().is_some() && options.provider_ref.is_none(),
            "its pull requests will not be planned until spec.git.pullRequests.providerRef is set",
        );
        note(options.comment.is_none(), "if its repository is public, comments will have only the summary");
        note(
            options.approve_on_merge == Some(true),
            "changing its remote, gitRef or pullRequests will need the verb approve",
        );
    }

    let source = source::of(spec).ok();
    let is_polled = source::poll_interval(spec).is_ok_and(|interval| interval.is_some());
    note(
        is_polled && !configuration.dependencies().is_empty(),
        "it will apply a commit only after its dependencies that follow the same branch",
    );
    note(
        !is_polled && source.as_ref().is_some_and(|source| source.can_move()),
        "an edit that brings a newer revision along will wait for approval if it deletes or replaces anything",
    );
    note(
        spec.env_sources().next().is_some(),
        "from its next run on, valueFrom in JobEnv will give the value that it refers to",
    );
    note(
        non_empty(&spec.timeout)
            .is_some_and(|text| duration::timeout(text).is_ok_and(|timeout| timeout > MAX_TIMEOUT)),
        "its timeout will be cut to the chart's runner.maxTimeout",
    );
    let published = ledger.outputs.published.as_ref().map(|published| &published.secret);
    let before = spec.connection_secret("default");
    let after = spec.connection_secret(&own.namespace);
    note(
        before != after && published != before.as_ref(),
        "its connection Secret will be in its own namespace, and not in default",
    );

    if !ledger.may_have_made_something() {
        let declared = source.as_ref().and_then(Declarations::read);
        let may_have_backend = declared.map_or(source.is_some(), |declared| declared.backend.is_some());
        note(
            may_have_backend && !placement::is_chosen(spec),
            "if its module has a backend or cloud block, it will not run until spec.backend chooses",
        );
        let namesake = if spec.provider_ref.is_none() {
            spec.provider().map(|name| (own.beside(&name.name), name))
        } else {
            None
        };
        note(
            namesake.is_some_and(|(local, name)| local != name && cluster.providers.contains_key(&local)),
            "it will not run until spec.providerRef says which Provider called default it means",
        );
    }
    effects
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn effects_on(mut spec: Value) -> Vec<String> {
        if spec["providerRef"].is_null() {
            spec["providerRef"] = json!({"name": "own", "namespace": "shop"});
        }
        if spec["remote"].is_null() && spec["hcl"].is_null() {
            spec["hcl"] = json!("#");
        }
        let mut configuration = Configuration::new("c", serde_json::from_str(&spec.to_string()).unwrap());
        configuration.metadata.namespace = Some("shop".into());
        let cluster = ClusterFacts { shared_namespaces: vec!["default".into()], ..ClusterFacts::default() };
        configuration_effects(&configuration, &Ledger::default(), &cluster)
    }

    #[test]
    fn a_configuration_that_a_downloaded_engine_may_set_going_is_named() {
        let configuration = Configuration::new("c", serde_json::from_str(r##"{"hcl": "#"}"##).unwrap());
        for (reason, is_named) in [(Reason::InitFailed, true), (Reason::SourceFailed, false)] {
            let mut ledger = Ledger::default();
            ledger.sync.fail("attempt", reason, String::new(), jiff::Timestamp::UNIX_EPOCH);
            let effects = configuration_effects(&configuration, &ledger, &ClusterFacts::default());
            assert_eq!(effects.iter().any(|effect| effect.contains("engine version")), is_named);
        }
    }

    #[test]
    fn each_change_is_named_for_just_the_configurations_that_it_affects() {
        assert_eq!(effects_on(json!({})), [""; 0]);
        let git =
            |git: Value| json!({"remote": "https://host/a/b", "backend": {"fromModule": false}, "git": git});
        let pull_requests = json!({"forge": "gitea", "secretRef": {"name": "s"}, "comment": "Plan"});
        for (spec, words) in [
            (json!({"requireApproval": "Always"}), "the verb approve"),
            (
                json!({"providerRef": {"name": "aws", "namespace": "default"}}),
                "the verb use on Provider default/aws",
            ),
            (json!({"timeout": "100h"}), "runner.maxTimeout"),
            (json!({"writeConnectionSecretToRef": {"name": "out"}}), "its own namespace"),
            (
                json!({"JobEnv": {"A": {"valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}}}),
                "valueFrom",
            ),
            (json!({"hcl": "terraform {\nbackend \"s3\" {}\n}"}), "until spec.backend chooses"),
            (git(json!({})), "brings a newer revision along"),
            (git(json!({"pollInterval": "1m", "pullRequests": pull_requests})), "pullRequests.providerRef"),
        ] {
            let effects = effects_on(spec);
            assert!(matches!(&effects[..], [effect] if effect.contains(words)), "{words}: {effects:?}");
        }
    }
}
