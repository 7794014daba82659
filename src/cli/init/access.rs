//! The fields that the command line gives: the Provider, git credentials and the forge.

use serde_json::{Value, json};

use crate::api::names::{ObjectName, is_dns_subdomain};
use crate::cli::args::Access;
use crate::view::error::{Error, Result, fail};

/// Returns a line for each field that the user may still have to fill in. `namespace` is empty if it is not known.
pub fn add(spec: &mut Value, access: &Access, namespace: &str) -> Result<Vec<String>> {
    let mut blanks = Vec::new();
    match &access.provider {
        Some(name) => spec["providerRef"] = provider("--provider", name, namespace)?,
        None if access.inline_credentials => spec["inlineCredentials"] = json!(true),
        None => blanks
            .push("providerRef: {name: NAME, namespace: NAMESPACE}  # or inlineCredentials: true".into()),
    }
    match &access.git_credentials {
        Some(name) => spec["gitCredentialsSecretReference"] = secret("--git-credentials", name)?,
        None => blanks.push("gitCredentialsSecretReference: {name: SECRET}".into()),
    }
    if let (Some(forge), Some(name)) = (access.forge, &access.forge_secret) {
        let mut options = json!({"forge": forge, "secretRef": secret("--forge-secret", name)?});
        match &access.pull_request_provider {
            Some(name) => options["providerRef"] = provider("--pull-request-provider", name, namespace)?,
            None if access.inline_credentials => {}
            None => {
                return fail(
                    "--forge needs --pull-request-provider, since nobody has reviewed the code that it plans",
                );
            }
        }
        if let Some(url) = &access.forge_api_url {
            options["apiUrl"] = json!(url);
        }
        spec["git"]["pollInterval"] = json!("1m");
        spec["git"]["pullRequests"] = options;
    }
    Ok(blanks)
}

fn provider(flag: &str, written: &str, namespace: &str) -> Result<Value> {
    let whole = if written.contains('/') { written.into() } else { format!("{namespace}/{written}") };
    let unusable = |_| Error::Failed(format!("{flag} needs NAMESPACE/NAME, or a name and -n"));
    Ok(json!(whole.parse::<ObjectName>().map_err(unusable)?))
}

fn secret(flag: &str, name: &str) -> Result<Value> {
    if is_dns_subdomain(name) {
        Ok(json!({"name": name}))
    } else {
        fail(format!("{flag} needs a Secret's name"))
    }
}
