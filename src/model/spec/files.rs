//! From a spec's references to the files that a run gets. No message here quotes a value.

use k8s_openapi::ByteString;

use crate::api::names::ObjectName;
use crate::api::{ConfigurationSpec, Reference, non_empty};
use crate::model::data::{Data, DataKind, Files};
use crate::model::source::{git_credentials, oci};

pub struct FileReference {
    pub field: &'static str,
    pub kind: DataKind,
    of: fn(&ConfigurationSpec) -> Option<Reference>,
    /// Where the object's keys go, within the runner's home directory.
    directory: &'static str,
    /// The object must have all the keys of one of these sets.
    needs: &'static [&'static [&'static str]],
}

const HELPERS: &str = ".terraform.d/plugins/";

pub const GIT: FileReference = FileReference {
    field: "gitCredentialsSecretReference",
    kind: DataKind::Secret,
    of: |spec| spec.git_credentials_secret_reference.clone(),
    directory: git_credentials::DIRECTORY,
    needs: &[
        &["ssh-privatekey", "known_hosts"],
        &["token"],
        &["username", "password"],
        &[".git-credentials"],
        &git_credentials::GITHUB_APP_KEYS,
    ],
};

const REFERENCES: &[FileReference] = &[
    GIT,
    FileReference {
        field: "source.oci.secretRef",
        kind: DataKind::Secret,
        of: |spec| {
            let name = spec.source.as_ref()?.oci.as_ref()?.secret_ref.as_ref()?.name.clone();
            Some(Reference { name: Some(name), namespace: None })
        },
        directory: oci::DIRECTORY,
        needs: &[&[oci::DOCKER_CONFIG], &["username", "password"], &["ca.crt"]],
    },
    FileReference {
        field: "terraformCredentialsSecretReference",
        kind: DataKind::Secret,
        of: |spec| spec.terraform_credentials_secret_reference.clone(),
        directory: ".terraform.d/",
        needs: &[&["credentials.tfrc.json"]],
    },
    FileReference {
        field: "terraformRCConfigMapReference",
        kind: DataKind::ConfigMap,
        of: |spec| spec.terraform_rc_config_map_reference.clone(),
        directory: "",
        needs: &[&[".terraformrc"]],
    },
    FileReference {
        field: "terraformCredentialsHelperConfigMapReference",
        kind: DataKind::ConfigMap,
        of: |spec| spec.terraform_credentials_helper_config_map_reference.clone(),
        directory: HELPERS,
        needs: &[&[]],
    },
];

/// The references that the spec sets. `own` is the Configuration's namespace.
pub fn references(spec: &ConfigurationSpec, own: &str) -> Vec<(&'static FileReference, ObjectName)> {
    REFERENCES.iter().filter_map(|reference| Some((reference, reference.name_in(spec, own)?))).collect()
}

/// Whether the file at this path in a run's home directory affects which programs run.
/// The other files are credentials.
pub fn can_run_code(path: &str) -> bool {
    path == ".terraformrc" || path.starts_with(HELPERS)
}

impl FileReference {
    pub fn name_in(&self, spec: &ConfigurationSpec, own: &str) -> Option<ObjectName> {
        let Reference { name, namespace } = (self.of)(spec)?;
        Some(ObjectName::new(non_empty(&namespace).unwrap_or(own), non_empty(&name)?))
    }

    pub fn files(&self, name: &ObjectName, found: Option<Data>) -> Result<Files, String> {
        let error_message =
            |why: &str| format!("{:?} {name}, which spec.{} names, {why}.", self.kind, self.field);
        let data = found.ok_or_else(|| error_message("does not exist"))?;
        if !self.needs.iter().any(|keys| keys.iter().all(|key| data.contains_key(*key))) {
            let choices: Vec<_> = self.needs.iter().map(|keys| keys.join(" and ")).collect();
            return Err(error_message(&format!("needs the key {}", choices.join(", or "))));
        }
        Ok(data
            .into_iter()
            .map(|(key, bytes)| (format!("{}{key}", self.directory), ByteString(bytes)))
            .collect())
    }
}
