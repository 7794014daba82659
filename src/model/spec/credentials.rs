//! From a Provider and its Secret to environment variables. No message here quotes a value.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;

use crate::api::{CredentialsSource, Provider, non_empty};
use crate::model::data;
use crate::model::module::variables::fits_env;
use crate::model::run::inputs::Access;
use crate::text;

struct Cloud {
    name: &'static str,
    region: Option<&'static str>,
    /// Each key of the credentials, and the variable that it becomes.
    keys: &'static [(&'static str, &'static str)],
}

const CUSTOM: &str = "custom";
pub const AZURE_WORKLOAD_IDENTITY: &str = "ARM_USE_AKS_WORKLOAD_IDENTITY";
const AZURE_SUBSCRIPTION: &str = "ARM_SUBSCRIPTION_ID";

#[rustfmt::skip]
const CLOUDS: &[Cloud] = &[
    Cloud { name: "alibaba", region: Some("ALICLOUD_REGION"), keys: &[
        ("accessKeyID", "ALICLOUD_ACCESS_KEY"), ("accessKeySecret", "ALICLOUD_SECRET_KEY"),
        ("securityToken", "ALICLOUD_SECURITY_TOKEN")] },
    Cloud { name: "aws", region: Some("AWS_DEFAULT_REGION"), keys: &[
        ("awsAccessKeyID", "AWS_ACCESS_KEY_ID"), ("awsSecretAccessKey", "AWS_SECRET_ACCESS_KEY"),
        ("awsSessionToken", "AWS_SESSION_TOKEN")] },
    Cloud { name: "azure", region: None, keys: &[
        ("armClientID", "ARM_CLIENT_ID"), ("armClientSecret", "ARM_CLIENT_SECRET"),
        ("armSubscriptionID", "ARM_SUBSCRIPTION_ID"), ("armTenantID", "ARM_TENANT_ID")] },
    Cloud { name: "baidu", region: Some("BAIDUCLOUD_REGION"), keys: &[
        ("accessKey", "BAIDUCLOUD_ACCESS_KEY"), ("secretKey", "BAIDUCLOUD_SECRET_KEY")] },
    Cloud { name: "ec", region: None, keys: &[("ecApiKey", "EC_API_KEY")] },
    Cloud { name: "gcp", region: Some("GOOGLE_REGION"), keys: &[
        ("gcpCredentialsJSON", "GOOGLE_CREDENTIALS"), ("gcpProject", "GOOGLE_PROJECT")] },
    Cloud { name: "huawei", region: Some("HW_REGION_NAME"), keys: &[
        ("accessKey", "HW_ACCESS_KEY"), ("secretKey", "HW_SECRET_KEY")] },
    Cloud { name: "tencent", region: Some("TENCENTCLOUD_REGION"), keys: &[
        ("secretID", "TENCENTCLOUD_SECRET_ID"), ("secretKey", "TENCENTCLOUD_SECRET_KEY")] },
    Cloud { name: "ucloud", region: Some("UCLOUD_REGION"), keys: &[
        ("publicKey", "UCLOUD_PUBLIC_KEY"), ("privateKey", "UCLOUD_PRIVATE_KEY"), ("projectID", "UCLOUD_PROJECT_ID")] },
    Cloud { name: "vsphere", region: None, keys: &[
        ("vSphereUser", "VSPHERE_USER"), ("vSpherePassword", "VSPHERE_PASSWORD"), ("vSphereServer", "VSPHERE_SERVER"),
        ("vSphereAllowUnverifiedSSL", "VSPHERE_ALLOW_UNVERIFIED_SSL")] },
    Cloud { name: CUSTOM, region: None, keys: &[] },
];

/// `secret` is what was found under [`Provider::secret`].
pub fn resolve(provider: &Provider, secret: Option<&Secret>) -> Result<Access, String> {
    let spec = &provider.spec;
    let cloud = CLOUDS.iter().find(|cloud| cloud.name == spec.provider).ok_or_else(|| {
        let known: Vec<_> = CLOUDS.iter().map(|cloud| cloud.name).collect();
        format!("spec.provider is {:?}; it must be one of {}", spec.provider, known.join(", "))
    })?;
    provider.allows(&BTreeMap::new())?;
    let mut credentials = match spec.credentials.source {
        CredentialsSource::Secret => from_secret(cloud, provider, secret)?,
        CredentialsSource::None | CredentialsSource::InjectedIdentity => BTreeMap::new(),
        other => {
            return Err(format!(
                "the source {other:?} is not supported; use Secret, InjectedIdentity or None"
            ));
        }
    };
    if cloud.name == "azure" {
        if spec.credentials.source == CredentialsSource::InjectedIdentity {
            credentials.insert(AZURE_WORKLOAD_IDENTITY.into(), "true".into());
        }
        let is_named = credentials.get(AZURE_SUBSCRIPTION).is_some_and(|id| !id.is_empty());
        let subscription =
            non_empty(&spec.subscription_id).filter(|id| !is_named && fits_env(AZURE_SUBSCRIPTION, id));
        credentials.extend(subscription.map(|id| (AZURE_SUBSCRIPTION.into(), id.trim().into())));
    }
    Ok(Access {
        credentials,
        region_variable: cloud.region.map(str::to_owned),
        service_account: non_empty(&spec.service_account_name).map(str::to_owned),
    })
}

/// Whether the Secret or its key has yet to appear, as while an operator syncs the Secret from a vault.
pub fn is_awaited(provider: &Provider, secret: Option<&Secret>) -> bool {
    let reference = provider.spec.credentials.secret_ref.as_ref();
    provider.secret().is_some_and(|name| name.is_valid())
        && secret
            .zip(reference)
            .is_none_or(|(secret, reference)| data::bytes(secret, &reference.key).is_none())
}

fn from_secret(
    cloud: &Cloud,
    provider: &Provider,
    secret: Option<&Secret>,
) -> Result<BTreeMap<String, String>, String> {
    let (Some(name), Some(reference)) = (provider.secret(), &provider.spec.credentials.secret_ref) else {
        return Err("the source is Secret, but spec.credentials.secretRef is not set".into());
    };
    if !name.is_valid() {
        return Err(format!(
            "spec.credentials.secretRef names {:?}, which no Secret can be called",
            name.to_string()
        ));
    }
    let secret = secret.ok_or_else(|| format!("Secret {name} does not exist"))?;
    let key = &reference.key;
    let yaml = data::bytes(secret, key).ok_or_else(|| format!("Secret {name} has no key {key:?}"))?;
    parse(yaml)
        .and_then(|entries| variables(cloud, entries))
        .map_err(|why| format!("key {key:?} of Secret {name} {why}"))
}

/// Every scalar keeps the text that it was written with, so `012345` stays `012345`.
fn parse(yaml: &[u8]) -> Result<BTreeMap<String, String>, String> {
    let yaml = std::str::from_utf8(yaml).map_err(|_| "is not UTF-8 text")?;
    // Each YAML alias makes a copy, possibly of most of the Secret.
    let options = serde_saphyr::options! { alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 16 } };
    let entries: Option<BTreeMap<String, Option<String>>> =
        serde_saphyr::from_str_with_options(yaml, options).map_err(|error| {
            let line = error.location().map(|at| at.line());
            let hint = text::odd_space(yaml, line.unwrap_or(u64::MAX))
                .or(line.map(|number| format!("line {number}")));
            let hint = hint.map(|hint| format!(" ({hint})")).unwrap_or_default();
            format!("is not a YAML mapping of distinct names to single values{hint}")
        })?;
    Ok(entries.into_iter().flatten().map(|(key, value)| (key, one_line(value.unwrap_or_default()))).collect())
}

/// Removes the line break that a block scalar, or `echo`, adds to a token. Multi-line text is left unchanged.
fn one_line(value: String) -> String {
    let line = value.trim_end_matches(['\r', '\n']);
    if line.contains('\n') { value } else { line.into() }
}

fn variables(cloud: &Cloud, entries: BTreeMap<String, String>) -> Result<BTreeMap<String, String>, String> {
    let value = |key: &str| {
        let found = entries
            .iter()
            .find(|(name, _)| *name == key || (cloud.name == "alibaba" && name.eq_ignore_ascii_case(key)));
        found.map(|(_, value)| value.clone()).unwrap_or_default()
    };
    let known = cloud.keys.iter().map(|(key, variable)| ((*variable).to_owned(), value(key))).collect();
    let variables: BTreeMap<_, _> = if cloud.name == CUSTOM { entries } else { known };
    // A name with `=` is most likely a whole `NAME=secret` line.
    match variables.iter().find(|(name, value)| !fits_env(name, value)) {
        Some((name, _)) => {
            let name = text::line(name.split('=').next().unwrap_or_default(), 64);
            Err(format!("has an entry {name:?} that cannot be an environment variable"))
        }
        None => Ok(variables),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn access(cloud: &str, yaml: &str) -> Result<Access, String> {
        let credentials =
            json!({"source": "Secret", "secretRef": {"namespace": "n", "name": "s", "key": "k"}});
        let spec = serde_json::from_value(json!({"provider": cloud, "credentials": credentials})).unwrap();
        let secret = crate::store::objects::secret(Default::default(), "Opaque", "k", yaml.into());
        resolve(&Provider::new("p", spec), Some(&secret))
    }

    #[test]
    fn scalars_keep_their_written_text_however_the_file_was_saved() {
        let yaml = "A: 012345\nB: true\nC:\nD: 1e3\nE: 'x y'\nF: no\nG: 0x1F\n";
        for yaml in [yaml.to_owned(), format!("\u{feff}{}", yaml.replace('\n', "\r\n"))] {
            let values: Vec<_> = access("custom", &yaml).unwrap().credentials.into_iter().collect();
            assert_eq!(values[0].0, "A");
            let values: Vec<_> = values.iter().map(|(_, value)| value).collect();
            assert_eq!(values, ["012345", "true", "", "1e3", "x y", "no", "0x1F"]);
        }
    }

    #[test]
    fn a_no_break_space_is_pointed_out() {
        let why = access("custom", "A:\u{a0}b\nC: d\n").unwrap_err();
        assert!(why.contains("line 1 has U+00A0"), "{why}");
    }

    #[test]
    fn a_token_loses_its_line_break_and_a_key_keeps_its_own() {
        let found = access("custom", "TOKEN: |\n  a\nKEY: |\n  a\n  b\nTAB:\tc \n").unwrap().credentials;
        assert_eq!(json!(found), json!({"TOKEN": "a", "KEY": "a\nb\n", "TAB": "c"}));
    }

    #[test]
    fn the_manual_lists_every_cloud_as_it_is_mapped() {
        let manual = include_str!("../../../docs/guides/providers.md");
        for Cloud { name, region, keys } in CLOUDS.iter().filter(|cloud| cloud.name != CUSTOM) {
            let yaml: String = keys.iter().map(|(key, _)| format!("{key}: {key}\n")).collect();
            let found = access(name, &yaml).unwrap().credentials;
            let cell = |words: Vec<&str>| {
                words.iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
            };
            let keys_found = cell(keys.iter().map(|(_, variable)| found[*variable].as_str()).collect());
            let variables = cell(keys.iter().map(|(_, variable)| *variable).collect());
            let row = format!(
                "| `{name}` | {keys_found} | {variables} | {} |",
                cell(region.iter().copied().collect())
            );
            assert!(manual.contains(&row.replace("  ", " ")), "{row}");
        }
    }

    #[test]
    fn a_placeholder_with_no_entries_is_usable() {
        for yaml in ["", "\n", "{}", "# nothing\n"] {
            assert_eq!(access("custom", yaml).unwrap().credentials, BTreeMap::new(), "{yaml:?}");
        }
    }

    #[test]
    fn a_cloud_gets_its_own_variables_and_no_others() {
        let access = access("aws", "awsAccessKeyID: id\nawsSecretAccessKey: key\nother: x").unwrap();
        let expected =
            json!({"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "key", "AWS_SESSION_TOKEN": ""});
        assert_eq!(json!(access.credentials), expected);
        assert_eq!(access.region_variable.as_deref(), Some("AWS_DEFAULT_REGION"));
    }

    #[test]
    fn a_complaint_names_the_secret_and_never_a_value() {
        for yaml in
            ["hunter2", "A: [hunter2]", "A: {b: hunter2}", "A: \"hunter2", "A=hunter2: x", "A: hunter2\nA: b"]
        {
            let error_message = access("custom", yaml).unwrap_err();
            assert!(error_message.contains("n/s") && !error_message.contains("hunter2"), "{error_message}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded(500))]

        #[test]
        fn a_quoted_value_arrives_as_written_but_for_a_last_line_break(value in crate::testing::awkward_text(), rest in crate::testing::awkward_text()) {
            let yaml = format!("A: {}", json!(value).to_string().replace('\u{feff}', "\\uFEFF"));
            assert_eq!(access("custom", &yaml).unwrap().credentials["A"], one_line(value));
            assert!(!access("custom", &format!("A: hunter2{rest}\n{rest}")).err().unwrap_or_default().contains("hunter2"));
        }
    }
}
