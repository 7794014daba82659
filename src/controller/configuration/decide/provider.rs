//! What a Provider offers to the Configurations of one namespace.

use crate::controller::configuration::observed::provider::ProviderView;
use crate::controller::settings::Settings;
use crate::model::invalid::{Checked, invalid};
use crate::model::run::inputs::Access;
use crate::model::spec::credentials;

#[derive(Debug)]
pub struct ProviderAccess {
    pub access: Access,
    pub region: String,
}

#[derive(Debug)]
pub struct Unavailable {
    pub why: String,
    /// The Provider exists, and is not for this namespace.
    pub is_withheld: bool,
}

pub fn access(
    view: &ProviderView,
    namespace: &str,
    settings: &Settings,
) -> Result<ProviderAccess, Unavailable> {
    let unavailable =
        |why: &str, is_withheld| Unavailable { why: format!("Provider {} {why}", view.name), is_withheld };
    let provider = view.provider.as_ref().ok_or_else(|| unavailable("does not exist", false))?;
    if let Some(why) = view.why_withheld(namespace, settings) {
        return Err(unavailable(&format!("is not offered to this namespace: {why}"), true));
    }
    match credentials::resolve(provider, view.secret.as_ref()) {
        Ok(access) => Ok(ProviderAccess { access, region: provider.spec.region.clone().unwrap_or_default() }),
        Err(why) => Err(unavailable(&format!("is not ready: {why}"), false)),
    }
}

/// `field` names the Provider. A reference without a namespace means the Provider in `default`, which may be
/// for a different account than the author intended.
pub fn unambiguous(field: &str, view: &ProviderView) -> Checked {
    if let Some(namesake) = &view.namesake
        && view.provider.is_some()
    {
        return invalid(format!(
            "{field} could mean Provider {namesake} or Provider {}. Set its name and its namespace.",
            view.name
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::Provider;
    use crate::api::names::ObjectName;

    #[test]
    fn a_provider_serves_the_namespaces_that_it_may() {
        let prod = json!({"allowedNamespaces": {"matchLabels": {"env": "prod"}}});
        let account = json!({"serviceAccountName": "a"});
        for (flags, its_namespace, more, label, is_offered) in [
            (&[][..], "other", &json!({}), "dev", true),
            (&[], "other", &prod, "prod", true),
            (&[], "other", &prod, "dev", false),
            (&[], "team", &account, "dev", true),
            (&[], "default", &account, "dev", true),
            (&[], "other", &account, "dev", false),
            (&["--controller-namespace=jobs"], "other", &account, "dev", true),
        ] {
            let mut spec = more.clone();
            (spec["provider"], spec["credentials"]) = (json!("aws"), json!({"source": "InjectedIdentity"}));
            let view = ProviderView {
                namesake: None,
                name: ObjectName::new(its_namespace, "p"),
                provider: Some(Provider::new("p", serde_json::from_value(spec).unwrap())),
                secret: None,
                namespace_labels: [("env".into(), label.into())].into(),
            };
            let found = access(&view, "team", &Settings::parse(flags));
            assert_eq!(
                found.as_ref().map(drop).map_err(|unavailable| unavailable.is_withheld),
                is_offered.then_some(()).ok_or(true),
                "{its_namespace} {more}: {found:?}"
            );
        }
    }
}
