//! A module's outputs as they may be shown to anyone, within limits on size.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::api::OutputStatus;
use crate::model::gzip::gzip;
use crate::model::module::outputs::Outputs;

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OutputListing {
    pub outputs: BTreeMap<String, OutputStatus>,
    /// How many outputs are not even listed by name.
    pub left_out: Option<u32>,
}

struct Limits {
    count: usize,
    name_bytes: usize,
    value_bytes: usize,
}

/// These limits keep a Configuration well within the size that the API server accepts.
const IN_STATUS: Limits = Limits { count: 1000, name_bytes: 32 * 1024, value_bytes: 128 * 1024 };
const MAX_PACKED: usize = 128 * 1024;

impl OutputListing {
    pub fn for_status(outputs: &Outputs) -> Self {
        Self::within(outputs, &IN_STATUS)
    }

    /// All outputs as gzipped JSON, for the report.
    /// Empty if status has room for all outputs, or if the report has no room for them.
    pub fn pack_if_status_is_cut(outputs: &Outputs) -> Vec<u8> {
        if Self::for_status(outputs).left_out.is_none() {
            return Vec::new();
        }
        let pack = |value_bytes| {
            let listing =
                Self::within(outputs, &Limits { count: usize::MAX, name_bytes: usize::MAX, value_bytes });
            gzip(&serde_json::to_vec(&listing).ok()?).ok().filter(|packed| packed.len() <= MAX_PACKED)
        };
        pack(IN_STATUS.value_bytes).or_else(|| pack(0)).unwrap_or_default()
    }

    /// Small values go first, so that one large output does not crowd out the rest.
    fn within(all: &Outputs, limits: &Limits) -> Self {
        let mut by_size: Vec<_> = all.iter().filter(|(name, _)| name.len() <= 253).collect();
        by_size.sort_by_key(|(_, output)| output.text.len());
        let mut room = limits.value_bytes;
        let mut room_for_names = limits.name_bytes;
        let shown = by_size.into_iter().take(limits.count).map_while(|(name, output)| {
            room_for_names = room_for_names.checked_sub(name.len())?;
            let mut shown = OutputStatus::default();
            match room.checked_sub(serde_json::Value::from(output.text.as_str()).to_string().len()) {
                _ if output.sensitive => shown.sensitive = Some(true),
                Some(left) => (room, shown.value) = (left, Some(output.text.clone())),
                None => shown.omitted = Some(true),
            }
            Some((name.clone(), shown))
        });
        let outputs: BTreeMap<_, _> = shown.collect();
        let left_out = u32::try_from(all.len() - outputs.len()).ok().filter(|count| *count > 0);
        Self { outputs, left_out }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::gzip::gunzip;
    use crate::model::module::outputs::Output;

    fn output(text: &str, sensitive: bool) -> Output {
        Output { text: text.into(), is_string: true, sensitive, type_: None }
    }

    #[test]
    fn sensitive_and_oversized_values_are_listed_by_name_alone() {
        let large = output(&"x".repeat(IN_STATUS.value_bytes), false);
        let all =
            [("a".into(), large), ("b".into(), output("", false)), ("c".into(), output("s", true))].into();
        let expected =
            serde_json::json!({"a": {"omitted": true}, "b": {"value": ""}, "c": {"sensitive": true}});
        assert_eq!(serde_json::json!(OutputListing::for_status(&all).outputs), expected);
        assert!(OutputListing::pack_if_status_is_cut(&all).is_empty());
    }

    #[test]
    fn what_status_has_no_room_for_is_counted_there_and_listed_in_the_report() {
        let all = (0..2000).map(|number| (format!("o{number}"), output("canary", number == 7))).collect();
        assert_eq!(OutputListing::for_status(&all).left_out, Some(1000));
        let json = gunzip(&OutputListing::pack_if_status_is_cut(&all), u64::MAX);
        let listing: OutputListing = serde_json::from_slice(&json).unwrap();
        assert_eq!(
            (listing.outputs.len(), listing.left_out, &listing.outputs["o7"].value),
            (2000, None, &None)
        );
    }
}
