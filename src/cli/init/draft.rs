//! A manifest while it is being written, with what its user still has to do.

use serde_json::Value;

use crate::api::names::ObjectName;

#[derive(Default)]
pub struct Draft {
    pub name: ObjectName,
    pub spec: Value,
    /// Lines for the end of a Configuration's spec or of a set's template, which begin as comments.
    pub blanks: Vec<String>,
    /// For standard error.
    pub notes: Vec<String>,
    /// Commands to run before the manifest is applied.
    pub commands: Vec<String>,
}

impl Draft {
    /// `-n` and the namespace, or nothing if the namespace comes from the kubeconfig context.
    pub fn namespace_flag(&self) -> String {
        if self.name.namespace.is_empty() { String::new() } else { format!(" -n {}", self.name.namespace) }
    }
}
