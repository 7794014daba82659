//! Resources that cannot exist outside the state. Creating one again leaves no second copy of anything.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{addresses, module};

/// An import by the id gives back the value, from which the names of other resources may have been made.
const ID_IS_THE_VALUE: [&str; 6] =
    ["random_id", "random_string", "random_uuid", "random_uuid4", "random_uuid7", "time_static"];
const OTHERS: [&str; 14] = [
    "null_resource",
    "random_bytes",
    "random_integer",
    "random_password",
    "random_pet",
    "random_shuffle",
    "terraform_data",
    "time_offset",
    "time_rotating",
    "time_sleep",
    "tls_cert_request",
    "tls_locally_signed_cert",
    "tls_private_key",
    "tls_self_signed_cert",
];

/// The consequence of losing a resource from the state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// Something may exist that no state lists.
    Object,
    /// A value that an import can bring back.
    Value,
    Nothing,
}

/// The resources that run a provisioner or an action, and so may make anything.
#[derive(Default)]
pub struct SideEffects {
    /// By the key that `init` gives each module: the resources' types and names, or `None` if the module's files
    /// cannot be read.
    modules: BTreeMap<String, Option<BTreeSet<(String, String)>>>,
}

impl SideEffects {
    /// `files` are the texts by name.
    pub fn record_module(&mut self, key: &str, files: &BTreeMap<String, String>) {
        let found: Option<Vec<_>> =
            files.iter().map(|(name, text)| module::resources_with_side_effects(name, text)).collect();
        self.modules.insert(key.into(), found.map(|lists| lists.into_iter().flatten().collect()));
    }

    /// `module` is the address of a module's instance.
    pub fn loss_of(&self, module: &str, type_: &str, name: &str) -> Loss {
        let is_inert = || match self.modules.get(&key_of(module)) {
            Some(Some(resources)) => !resources.contains(&(type_.into(), name.into())),
            _ => false,
        };
        if ID_IS_THE_VALUE.contains(&type_) && is_inert() {
            Loss::Value
        } else if OTHERS.contains(&type_) && is_inert() {
            Loss::Nothing
        } else {
            Loss::Object
        }
    }
}

/// `a.b` for `module.a["x"].module.b`.
fn key_of(module: &str) -> String {
    let mut is_quoted = addresses::quotes();
    let calls = module.split(|c| !is_quoted(c) && c == '.').skip(1).step_by(2);
    calls.filter_map(|call| call.split('[').next()).collect::<Vec<_>>().join(".")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_is_state_only_if_its_type_is_and_its_block_is_known_to_run_nothing() {
        let action = "resource \"random_id\" \"a\" {\nlifecycle {\naction_trigger {\n}\n}\n}";
        let json = r#"{"resource": {"random_id": {"a": {"provisioner": [{"local-exec": {}}]}}}}"#;
        for (file, text, expected) in [
            ("main.tf", "resource \"random_id\" \"a\" {}", Loss::Value),
            ("main.tf", "resource \"random_id\" \"b\" {\nprovisioner \"file\" {}\n}", Loss::Value),
            ("main.tf", "resource \"random_id\" \"a\" {\nprovisioner \"file\" {}\n}", Loss::Object),
            ("main.tf", action, Loss::Object),
            ("main.tf.json", json, Loss::Object),
            ("main.tf", "} provisioner", Loss::Object),
        ] {
            let mut effects = SideEffects::default();
            effects.record_module("m.n", &[(file.into(), text.into())].into());
            assert_eq!(
                effects.loss_of(r#"module.m["x.y"].module.n[0]"#, "random_id", "a"),
                expected,
                "{text}"
            );
            assert_eq!(effects.loss_of("module.m.module.n", "aws_vpc", "c"), Loss::Object);
            assert_eq!(effects.loss_of("module.unknown", "random_id", "a"), Loss::Object);
        }
    }
}
