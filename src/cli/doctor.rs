//! `doctor`, a read-only command.

use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::ValidatingAdmissionPolicyBinding;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use serde::Serialize;
use serde_json::json;

use super::level::Level;
use super::session::Session;
use super::terminal::{self, BAD, GOOD, NOTABLE, Span};
use super::{forecast, migrate, upgrade};
use crate::api::names::{LEADER_LEASE, ObjectName};
use crate::api::{ConfigurationPolicy, ConfigurationSet, Notifier, Provider, SetReason, crd};
use crate::model::policy::Policy;
use crate::store::objects;
use crate::text;
use crate::view::error::{Result, fail};
use crate::view::installation::Installation;
use crate::view::sets;

#[derive(Serialize)]
struct Finding {
    level: Level,
    subject: String,
    message: String,
}

struct Doctor<'a> {
    session: &'a Session,
    findings: Vec<Finding>,
}

pub async fn run(session: &Session) -> Result {
    let mut doctor = Doctor { session, findings: Vec::new() };
    doctor.all().await?;
    let findings = &doctor.findings;
    session.print(&json!({"items": findings}), || {
        let row = |finding: &Finding| {
            let (style, word) = match finding.level {
                Level::Fine => (GOOD, "ok"),
                Level::Warning => (NOTABLE, "warning"),
                Level::Problem => (BAD, "problem"),
            };
            vec![Span(style, word.into()), finding.subject.as_str().into(), finding.message.as_str().into()]
        };
        terminal::table(&["RESULT", "SUBJECT", "FINDING"], findings.iter().map(row).collect())
    })?;
    match findings.iter().filter(|finding| finding.level == Level::Problem).count() {
        0 => Ok(()),
        count => fail(format!("problems found: {count}")),
    }
}

impl Doctor<'_> {
    fn note(&mut self, level: Level, subject: &str, message: impl Into<String>) {
        self.findings.push(Finding { level, subject: subject.into(), message: message.into() });
    }

    /// Fine if there are no `culprits`.
    fn expect_none(&mut self, level: Level, subject: &str, culprits: &[String], fine: &str, otherwise: &str) {
        match culprits {
            [] => self.note(Level::Fine, subject, fine),
            _ => self.note(level, subject, format!("{otherwise}: {}", text::list(culprits, 20))),
        }
    }

    async fn all(&mut self) -> Result {
        let Some(installation) = Installation::find(self.session).await? else {
            self.note(
                Level::Problem,
                "controller",
                "there is no Deployment called terraform-controller; install the chart",
            );
            return Ok(());
        };
        if installation.is_ours() {
            self.controller(&installation).await?;
            self.policies().await?;
            if !self.crds().await? {
                return Ok(());
            }
            self.objects().await?;
            for (subject, effect) in upgrade::effects(self.session, &installation).await? {
                self.note(Level::Warning, &subject, format!("after the upgrade, {effect}"));
            }
        } else {
            self.note(
                Level::Fine,
                "controller",
                format!("kubevela/terraform-controller is in {}, and can be upgraded", installation.home()),
            );
        }
        for (name, level, outcome) in forecast::all(self.session, &installation).await? {
            self.note(level, &name.to_string(), outcome);
        }
        let bindings: Vec<_> =
            migrate::bindings(self.session).await?.iter().map(ResourceExt::name_any).collect();
        let danger = "these let runs read every Secret, until `kubectl tf migrate finish`";
        self.expect_none(Level::Warning, "old bindings", &bindings, "none remain", danger);
        Ok(())
    }

    async fn controller(&mut self, installation: &Installation) -> Result {
        let home = installation.home();
        let deployment = &installation.0;
        let ready = deployment.status.as_ref().and_then(|status| status.ready_replicas).unwrap_or(0);
        let wanted = deployment.spec.as_ref().and_then(|spec| spec.replicas).unwrap_or(1);
        let level = match ready {
            0 => Level::Problem,
            _ if ready < wanted => Level::Warning,
            _ => Level::Fine,
        };
        let hint = if level == Level::Fine {
            String::new()
        } else {
            format!("; see kubectl logs -n {home} deployment/terraform-controller")
        };
        self.note(level, "controller", format!("{ready} of {wanted} replicas are ready in {home}{hint}"));

        let lease: Option<Lease> =
            objects::get(&self.session.client, &ObjectName::new(home, LEADER_LEASE)).await?;
        // The margin allows for clock skew.
        let is_recent = |time: &Timestamp| Timestamp::now().duration_since(*time).as_secs() < 120;
        match lease.and_then(|lease| lease.spec).and_then(|spec| spec.holder_identity.zip(spec.renew_time)) {
            Some((holder, time)) if !holder.is_empty() && is_recent(&time.0) => {
                self.note(Level::Fine, "leader", holder.split('_').next().unwrap_or_default())
            }
            _ => self.note(Level::Problem, "leader", "no replica leads"),
        }
        Ok(())
    }

    /// Returns whether all CRDs exist.
    async fn crds(&mut self) -> Result<bool> {
        let mut missing = Vec::new();
        let mut old = Vec::new();
        for ours in crd::all() {
            match Api::<CustomResourceDefinition>::all(self.session.client.clone())
                .get_metadata_opt(&ours.name_any())
                .await?
            {
                None => missing.push(ours.name_any()),
                Some(served)
                    if served.annotations().get(crd::VERSION) != ours.annotations().get(crd::VERSION) =>
                {
                    old.push(ours.name_any())
                }
                Some(_) => {}
            }
        }
        if missing.is_empty() {
            self.expect_none(
                Level::Warning,
                "CRDs",
                &old,
                "of this plugin's version",
                "of another version than this plugin",
            );
        } else {
            self.expect_none(Level::Problem, "CRDs", &missing, "", "not installed");
        }
        Ok(missing.is_empty())
    }

    async fn policies(&mut self) -> Result {
        let mut lax = Vec::new();
        for policy in [
            "configuration-references",
            "provider-references",
            "preview-references",
            "notifier-references",
            "approvals",
            "steering",
            "policy-checks",
            "finalizer",
            "runner-secrets",
            "runner-leases",
            "deletion-protection",
        ] {
            let api = Api::<ValidatingAdmissionPolicyBinding>::all(self.session.client.clone());
            let binding = json!(api.get_opt(&format!("terraform-controller-{policy}")).await?);
            lax.extend((binding["spec"]["validationActions"][0] != "Deny").then(|| policy.to_owned()));
        }
        self.expect_none(Level::Warning, "admission", &lax, "every policy is enforced", "not enforced");
        Ok(())
    }

    async fn objects(&mut self) -> Result {
        let providers =
            objects::list(&Api::<Provider>::all(self.session.client.clone()), ListParams::default()).await?;
        let is_ready = |provider: &&Provider| {
            provider.status.as_ref().and_then(|status| status.state.as_deref()) == Some("ready")
        };
        let unready: Vec<_> = providers
            .iter()
            .filter(|provider| !is_ready(provider))
            .map(|provider| ObjectName::of(&provider.metadata).to_string())
            .collect();
        self.expect_none(
            Level::Warning,
            "Providers",
            &unready,
            &format!("all {} are ready", providers.len()),
            "not ready",
        );

        let notifiers =
            objects::list(&Api::<Notifier>::all(self.session.client.clone()), ListParams::default()).await?;
        let failing = notifiers.iter().filter_map(|notifier| {
            let ready = notifier
                .status
                .as_ref()?
                .conditions
                .first()
                .filter(|condition| condition.status != "True")?;
            Some(format!("{} ({})", ObjectName::of(&notifier.metadata), ready.reason))
        });
        if !notifiers.is_empty() {
            let fine = format!("all {} are ready", notifiers.len());
            self.expect_none(Level::Warning, "Notifiers", &failing.collect::<Vec<_>>(), &fine, "not ready");
        }
        let sets = sets::visible(self.session, None, ListParams::default()).await?;
        let is_failing = |set: &&ConfigurationSet| set.reason().is_none_or(SetReason::is_a_failure);
        let failing = sets
            .iter()
            .filter(is_failing)
            .map(|set| format!("{} ({})", ObjectName::of(&set.metadata), sets::reason(set)));
        if !sets.is_empty() {
            let fine = format!("none of {} is held up by a failure", sets.len());
            self.expect_none(Level::Warning, "Sets", &failing.collect::<Vec<_>>(), &fine, "held up");
        }
        let policies = objects::list(
            &Api::<ConfigurationPolicy>::all(self.session.client.clone()),
            ListParams::default(),
        )
        .await?;
        let invalid = policies
            .iter()
            .map(Policy::new)
            .filter_map(|policy| policy.problem.is_some().then_some(policy.name));
        if !policies.is_empty() {
            let fine = format!("all {} are valid", policies.len());
            self.expect_none(Level::Problem, "policies", &invalid.collect::<Vec<_>>(), &fine, "not valid");
        }

        let all = self.session.everything().await?;
        let stalled = all.iter().filter_map(|configuration| {
            let stalled =
                configuration.condition("Stalled").filter(|condition| condition.status == "True")?;
            Some(format!("{} ({})", ObjectName::of(&configuration.metadata), stalled.reason))
        });
        self.expect_none(
            Level::Warning,
            "Configurations",
            &stalled.collect::<Vec<_>>(),
            &format!("none of {} is stalled", all.len()),
            "stalled",
        );
        Ok(())
    }
}
