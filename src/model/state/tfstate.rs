//! The little that is ever read out of a state file.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io::{BufReader, Read};

use flate2::bufread::GzDecoder;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::outline::Outline;
use crate::api::json::count_values;
use crate::model::module::outputs::Outputs;

/// The largest state, before compression.
pub const MAX_UNPACKED: u64 = 256 * 1024 * 1024;
/// For what a state says about its resources, attributes aside. Some 40,000 blocks fit.
pub const MAX_OUTLINE: usize = 8 * 1024 * 1024;
pub const MAX_OUTPUT_COUNT: usize = 10_000;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Version {
    pub lineage: String,
    pub serial: u64,
}

impl Version {
    /// `None` unless this is a whole state.
    pub fn of(json: &[u8]) -> Option<Self> {
        serde_json::from_slice(json).ok()
    }

    pub fn continues(&self, earlier: &Self) -> bool {
        self.lineage == earlier.lineage && self.serial >= earlier.serial
    }

    /// An empty state of this version. Both engines keep the empty state's lineage.
    pub fn empty_state(&self) -> Vec<u8> {
        let Self { lineage, serial } = self;
        let state = json!({"version": 4, "terraform_version": "1.0.0", "serial": serial, "lineage": lineage,
                           "outputs": {}, "resources": []});
        state.to_string().into_bytes()
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "lineage {}, serial {}", crate::text::line(&self.lineage, 64), self.serial)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    pub version: Version,
    /// How many instances of managed resources the state lists. Unknown for an encrypted state.
    pub resources: Option<usize>,
    /// `None` if the outputs are over [`MAX_OUTPUTS`] or [`MAX_OUTPUT_COUNT`].
    pub outputs: Option<Outputs>,
}

#[derive(Deserialize)]
struct File {
    lineage: String,
    serial: u64,
    resources: Option<Vec<Resource>>,
}

#[derive(Deserialize)]
struct Resource {
    mode: Mode,
    #[serde(default)]
    instances: Vec<IgnoredAny>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Data,
    #[serde(other)]
    Managed,
}

impl Summary {
    /// Streams through the state, so that its size costs no memory.
    pub fn read(json: impl Read) -> Option<Self> {
        let outline = Outline::of(BufReader::new(json.take(MAX_UNPACKED)), 4, MAX_OUTLINE)?;
        let file: File = serde_json::from_slice(&outline.json).ok()?;
        let outputs = match outline.outputs().map(str::from_utf8).transpose().ok()? {
            Some("") => Some(Outputs::new()),
            Some(json) if count_values(json, 1) <= MAX_OUTPUT_COUNT => Some(serde_json::from_str(json).ok()?),
            _ => None,
        };
        let managed =
            |resource: &Resource| if resource.mode == Mode::Data { 0 } else { resource.instances.len() };
        Some(Self {
            version: Version { lineage: file.lineage, serial: file.serial },
            resources: file.resources.map(|resources| resources.iter().map(managed).sum()),
            outputs,
        })
    }

    /// Also returns the length of the gzip stream, which stale pieces may follow.
    pub fn unpack(packed: &[u8]) -> Option<(Self, usize)> {
        let mut rest = packed;
        let summary = Self::read(GzDecoder::new(&mut rest))?;
        Some((summary, packed.len() - rest.len()))
    }

    /// Whether the state holds nothing at all, like the state that `init` leaves in a new backend.
    pub fn is_blank(&self) -> bool {
        self.is_provably_empty() && self.outputs.as_ref().is_some_and(Outputs::is_empty)
    }

    pub fn is_provably_empty(&self) -> bool {
        self.resources == Some(0)
    }
}

/// A resource instance that a state lists.
pub struct Instance {
    pub is_data: bool,
    pub module: String,
    pub type_: String,
    pub name: String,
    pub key: Value,
    /// The ID as the engines report it: the instance's `id` attribute, or else its `name`.
    pub id: Option<String>,
}

impl Instance {
    pub fn address(&self) -> String {
        let module = if self.module.is_empty() { String::new() } else { format!("{}.", self.module) };
        let key = if self.key.is_null() { String::new() } else { format!("[{}]", self.key) };
        format!("{module}{}{}.{}{key}", if self.is_data { "data." } else { "" }, self.type_, self.name)
    }
}

/// Returns no instances for a state that cannot be read, or whose outline has more than `limit` bytes.
pub fn instances(json: impl Read, limit: usize) -> impl Iterator<Item = Instance> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct State {
        resources: Vec<Resource>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Resource {
        mode: Option<Mode>,
        module: String,
        r#type: String,
        name: String,
        instances: Vec<Listed>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Listed {
        index_key: Value,
        attributes: Attributes,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Attributes {
        id: Value,
        name: Value,
    }
    let outline = Outline::of(BufReader::new(json.take(MAX_UNPACKED)), 6, limit).unwrap_or_default();
    let state: State = serde_json::from_slice(&outline.json).unwrap_or_default();
    state.resources.into_iter().flat_map(|Resource { mode, module, r#type, name, instances }| {
        instances.into_iter().map(move |Listed { index_key, attributes }| Instance {
            is_data: mode == Some(Mode::Data),
            module: module.clone(),
            type_: r#type.clone(),
            name: name.clone(),
            key: index_key,
            id: attributes.id.as_str().or(attributes.name.as_str()).map(str::to_owned),
        })
    })
}

/// Equal for two plain states with the same outputs and the same managed objects, whatever their lineage and
/// serial, and whichever engine has written them. `None` if the state cannot be read.
pub fn digest_of_contents(json: &[u8]) -> Option<BTreeSet<[u8; 32]>> {
    #[derive(Deserialize)]
    struct State<'a> {
        #[serde(default)]
        outputs: BTreeMap<String, Value>,
        #[serde(borrow, default)]
        resources: Vec<Resource<'a>>,
    }
    #[derive(Deserialize)]
    struct Resource<'a> {
        mode: Mode,
        #[serde(default)]
        module: String,
        r#type: String,
        name: String,
        #[serde(borrow, default)]
        instances: Vec<&'a RawValue>,
    }
    let digest = |mut value: Value| -> [u8; 32] {
        value.sort_all_objects();
        Sha256::digest(value.to_string()).into()
    };
    let state: State = serde_json::from_slice(json).ok()?;
    let mut digests: BTreeSet<_> =
        state.outputs.iter().map(|(name, output)| digest(json!([name, output["value"]]))).collect();
    for resource in state.resources.iter().filter(|resource| resource.mode == Mode::Managed) {
        for instance in &resource.instances {
            let instance: Value = serde_json::from_str(instance.get()).ok()?;
            let parts =
                ["index_key", "deposed", "status", "attributes", "attributes_flat"].map(|key| &instance[key]);
            digests.insert(digest(json!([resource.module, resource.r#type, resource.name, parts])));
        }
    }
    Some(digests)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::gzip::gzip;

    fn resources(rest: &str) -> Option<usize> {
        Summary::read(format!(r#"{{"lineage": "l", "serial": 1, {rest}}}"#).as_bytes()).unwrap().resources
    }

    #[test]
    fn only_instances_of_managed_resources_count_and_an_encrypted_state_is_not_empty() {
        let two = r#""resources": [{"mode": "managed", "instances": [{}, {}]}, {"mode": "data", "instances": [{}]}]"#;
        assert_eq!(resources(two), Some(2));
        assert_eq!(resources(r#""resources": []"#), Some(0));
        assert_eq!(resources(r#""encrypted_data": "x""#), None);
    }

    #[test]
    fn a_state_that_is_cut_or_altered_anywhere_is_unreadable() {
        let packed = gzip(&Version::default().empty_state()).unwrap();
        assert_eq!(Summary::unpack(&[&packed[..], b"stale piece"].concat()).unwrap().1, packed.len());
        for end in 0..packed.len() {
            assert_eq!(Summary::unpack(&packed[..end]), None, "cut at {end}");
        }
        let mut altered = packed.clone();
        altered[packed.len() - 6] ^= 1;
        assert_eq!(Summary::unpack(&altered), None);
    }
}
