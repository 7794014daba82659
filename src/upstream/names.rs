//! The names that kubevela/terraform-controller gives to what it makes for a Configuration.
//!
//! A prefix is a namespace with the Configuration's name, or with its UID if that controller ran
//! all Jobs in one namespace.

use crate::api::names::ObjectName;

pub const ACCOUNT: &str = "tf-executor-service-account";
pub const CONTAINER: &str = "terraform-executor";
/// Selects the upstream controller's pods, and not this controller's.
pub const PODS: &str = "app=terraform-controller,!terraform.core.oam.dev/controller";

pub fn apply_job(prefix: &ObjectName) -> ObjectName {
    prefix.beside(format!("{}-apply", prefix.name))
}

pub fn destroy_job(prefix: &ObjectName) -> ObjectName {
    prefix.beside(format!("{}-destroy", prefix.name))
}

pub fn config_map(prefix: &ObjectName) -> ObjectName {
    prefix.beside(format!("tf-{}", prefix.name))
}

pub fn variables(prefix: &ObjectName) -> ObjectName {
    prefix.beside(format!("variable-{}", prefix.name))
}

/// Matches the bindings that grant a namespace's ServiceAccount its rights, and one from early releases.
pub fn is_executor_binding(name: &str) -> bool {
    name.ends_with("tf-executor-clusterrole-binding")
}

pub fn is_executor_role(name: &str) -> bool {
    name.ends_with("tf-executor-clusterrole")
}
