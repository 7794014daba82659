//! Which outputs a Configuration lets another namespace read.

use std::collections::{BTreeMap, BTreeSet};

use kube::core::{Selector, SelectorExt};

use crate::api::ConfigurationSpec;
use crate::model::invalid::{Checked, Invalid};

/// The outputs for a namespace with these labels.
/// `None` if the namespace may not even depend on the Configuration.
pub fn shared_with<'a>(
    spec: &'a ConfigurationSpec,
    labels: &BTreeMap<String, String>,
) -> Option<BTreeSet<&'a String>> {
    let entries = spec.share_outputs.iter().flatten();
    let mut selecting = entries
        .filter(|entry| {
            Selector::try_from(entry.namespace_selector.clone())
                .is_ok_and(|selector| selector.matches(labels))
        })
        .peekable();
    selecting.peek().is_some().then(|| selecting.flat_map(|entry| &entry.outputs).collect())
}

pub fn check(spec: &ConfigurationSpec) -> Checked {
    for (index, entry) in spec.share_outputs.iter().flatten().enumerate() {
        Selector::try_from(entry.namespace_selector.clone()).map_err(|error| {
            Invalid::new(format!(
                "spec.shareOutputs[{index}].namespaceSelector is not a valid selector: {error}."
            ))
            .at(&["shareOutputs"])
        })?;
    }
    Ok(())
}
