//! The names that kubevela/terraform-controller gives to what it makes for a Configuration.
//!
//! A stem is a namespace with the Configuration's name, or with its UID if that controller ran
//! all Jobs in one namespace.

use crate::api::names::ObjectName;

pub const ACCOUNT: &str = "tf-executor-service-account";
pub const CONTAINER: &str = "terraform-executor";
/// Selects its pods, and not ours.
pub const PODS: &str = "app=terraform-controller,!terraform.core.oam.dev/controller";

pub fn apply_job(stem: &ObjectName) -> ObjectName {
    stem.beside(format!("{}-apply", stem.name))
}

pub fn destroy_job(stem: &ObjectName) -> ObjectName {
    stem.beside(format!("{}-destroy", stem.name))
}

pub fn config_map(stem: &ObjectName) -> ObjectName {
    stem.beside(format!("tf-{}", stem.name))
}

pub fn variables(stem: &ObjectName) -> ObjectName {
    stem.beside(format!("variable-{}", stem.name))
}

/// Those that give the ServiceAccount of a namespace its rights, and one from early releases.
pub fn is_executor_binding(name: &str) -> bool {
    name.ends_with("tf-executor-clusterrole-binding")
}
