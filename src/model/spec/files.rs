//! From the four references to the files that a run gets. No message here quotes a value.

use k8s_openapi::ByteString;

use crate::api::names::ObjectName;
use crate::api::{ConfigurationSpec, Reference, given};
use crate::model::data::Data;
use crate::model::inputs::Files;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Secret,
    ConfigMap,
}

pub struct FileReference {
    pub field: &'static str,
    pub kind: Kind,
    of: fn(&ConfigurationSpec) -> &Option<Reference>,
    /// Where its keys go, within the runner's home directory.
    directory: &'static str,
    /// It must have all the keys of one of these.
    needs: &'static [&'static [&'static str]],
}

const REFERENCES: &[FileReference] = &[
    FileReference {
        field: "gitCredentialsSecretReference",
        kind: Kind::Secret,
        of: |spec| &spec.git_credentials_secret_reference,
        directory: ".ssh/",
        needs: &[
            &["ssh-privatekey", "known_hosts"],
            &["token"],
            &["username", "password"],
            &[".git-credentials"],
        ],
    },
    FileReference {
        field: "terraformCredentialsSecretReference",
        kind: Kind::Secret,
        of: |spec| &spec.terraform_credentials_secret_reference,
        directory: ".terraform.d/",
        needs: &[&["credentials.tfrc.json"]],
    },
    FileReference {
        field: "terraformRCConfigMapReference",
        kind: Kind::ConfigMap,
        of: |spec| &spec.terraform_rc_config_map_reference,
        directory: "",
        needs: &[&[".terraformrc"]],
    },
    FileReference {
        field: "terraformCredentialsHelperConfigMapReference",
        kind: Kind::ConfigMap,
        of: |spec| &spec.terraform_credentials_helper_config_map_reference,
        directory: ".terraform.d/plugins/",
        needs: &[&[]],
    },
];

/// Those that the spec sets. `own` is the Configuration's namespace.
pub fn references(spec: &ConfigurationSpec, own: &str) -> Vec<(&'static FileReference, ObjectName)> {
    let named = |reference: &'static FileReference| {
        let Reference { name, namespace } = (reference.of)(spec).as_ref()?;
        Some((reference, ObjectName::new(given(namespace).unwrap_or(own), given(name)?)))
    };
    REFERENCES.iter().filter_map(named).collect()
}

impl FileReference {
    pub fn files(&self, name: &ObjectName, found: Option<Data>) -> Result<Files, String> {
        let complaint =
            |why: &str| format!("{:?} {name}, which spec.{} names, {why}.", self.kind, self.field);
        let data = found.ok_or_else(|| complaint("does not exist"))?;
        if !self.needs.iter().any(|keys| keys.iter().all(|key| data.contains_key(*key))) {
            let choices: Vec<_> = self.needs.iter().map(|keys| keys.join(" and ")).collect();
            return Err(complaint(&format!("needs the key {}", choices.join(", or "))));
        }
        Ok(data
            .into_iter()
            .map(|(key, bytes)| (format!("{}{key}", self.directory), ByteString(bytes)))
            .collect())
    }
}
