//! A module in a Terraform or OpenTofu registry.

use serde::{Deserialize, Serialize};

use super::constraint::Constraint;
use super::path;
use crate::api::{RegistrySource, non_empty};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Module {
    /// `[host/]namespace/name/system`.
    pub address: String,
    /// A constraint.
    pub version: Option<String>,
    pub path: String,
}

impl Module {
    /// A directory after `//` in the address comes before `within`.
    pub fn new(spec: &RegistrySource, within: &str) -> Result<Self, String> {
        let (address, directory) = spec.module.trim().split_once("//").unwrap_or((spec.module.trim(), ""));
        if !is_address(address) {
            return Err("spec.source.registry.module must be like namespace/name/system, with or without a \
                        registry's host before it. For a git repository, use spec.remote"
                .into());
        }
        let version = non_empty(&spec.version).map(str::trim);
        if let Some(Err(why)) = version.map(str::parse::<Constraint>) {
            return Err(format!("spec.source.registry.version is {:?}: {why}", version.unwrap_or_default()));
        }
        let directory = path::within("The directory in spec.source.registry.module", directory)?;
        let path = path::within("spec.path", &format!("{directory}/{within}"))?;
        Ok(Self { address: address.into(), version: version.map(Into::into), path })
    }
}

fn is_address(address: &str) -> bool {
    let consists_of = |text: &str, others: &str| {
        text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
    };
    let are_names = |names: &[&str]| names.iter().all(|name| consists_of(name, "-_"));
    match address.split('/').collect::<Vec<_>>()[..] {
        ref names @ [_, _, _] => are_names(names),
        // The engines treat these two as git hosts.
        ["github.com" | "bitbucket.org", ..] => false,
        [host, ref names @ ..] => {
            names.len() == 3 && consists_of(host, "-.:") && host.contains('.') && are_names(names)
        }
        [] => false,
    }
}
