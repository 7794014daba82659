//! A module's lock file, and the provider versions that the module was last initialised with.
//!
//! Checksums are not kept between runs: they differ between CPU architectures and mirrors, and a run may land
//! on any node. The engine still verifies what it downloads against the registry's signature.

use std::collections::BTreeMap;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::api::Engine;

/// The name under which a mirror offers placeholders, from which the engine chooses versions without fetching them.
pub const PLACEHOLDER_MIRROR: &str = "provider-placeholders";
pub const MAX_PACKAGE_ARCHIVE: usize = 2 << 30;
pub const MAX_UNPACKED_PACKAGE: u64 = 8 << 30;
/// The extension under which the provider cache offers its recompressed copy of an archive.
pub const RECOMPRESSED: &str = "zstd-zip";

/// The checksum of Go's modules, from each file's path and its SHA-256 in hexadecimal.
pub fn h1_checksum(mut files: Vec<(Vec<u8>, String)>) -> String {
    files.sort();
    let mut list = Sha256::new();
    for (path, sha256) in files {
        list.update([sha256.as_bytes(), b"  ", &path, b"\n"].concat());
    }
    format!("h1:{}", BASE64_STANDARD.encode(list.finalize()))
}

/// A placeholder's only file. It holds the path of the real package, or nothing if that is in the provider cache.
pub fn placeholder_name(type_: &str) -> String {
    format!("terraform-provider-{type_}_placeholder")
}

/// `.terraform.lock.hcl`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockFile {
    /// By address.
    #[serde(default, rename = "provider")]
    pub providers: BTreeMap<String, Locked>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Locked {
    pub version: String,
    constraints: Option<String>,
    #[serde(default)]
    pub hashes: Vec<String>,
}

impl LockFile {
    pub fn parse(text: &str) -> hcl::Result<Self> {
        hcl::from_str(text)
    }

    pub fn to_text(&self) -> hcl::Result<String> {
        let block = |(address, locked): (&String, &Locked)| {
            let constraints = locked.constraints.as_deref().map(|text| ("constraints", text));
            let hashes = (!locked.hashes.is_empty()).then(|| ("hashes", locked.hashes.clone()));
            hcl::Block::builder("provider")
                .add_label(address.as_str())
                .add_attribute(("version", locked.version.as_str()))
                .add_attributes(constraints)
                .add_attributes(hashes)
                .build()
        };
        hcl::format::to_string(&self.providers.iter().map(block).collect::<hcl::Body>())
    }

    pub fn hashes_of(&self, address: &str, version: &str) -> &[String] {
        self.providers
            .get(address)
            .filter(|locked| locked.version == version)
            .map_or(&[], |locked| &locked.hashes)
    }

    pub fn without_hashes(&self, is_chosen: impl Fn(&str) -> bool) -> Self {
        let mut rest = self.clone();
        rest.providers
            .iter_mut()
            .filter(|(address, _)| is_chosen(address))
            .for_each(|(_, locked)| locked.hashes.clear());
        rest
    }
}

/// By provider address.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Pins(BTreeMap<String, Pin>);

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
struct Pin {
    version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    constraints: Option<String>,
}

impl Pins {
    pub const FILE: &str = ".terraform.lock.hcl";

    pub fn from_lock_file(text: &str) -> hcl::Result<Self> {
        #[derive(Deserialize)]
        struct File {
            #[serde(default)]
            provider: Pins,
        }
        hcl::from_str::<File>(text).map(|file| file.provider)
    }

    pub fn to_lock_file(&self) -> hcl::Result<String> {
        let locked = |(address, pin): (&String, &Pin)| {
            (
                address.clone(),
                Locked {
                    version: pin.version.clone(),
                    constraints: pin.constraints.clone(),
                    hashes: Vec::new(),
                },
            )
        };
        LockFile { providers: self.0.iter().map(locked).collect() }.to_text()
    }

    pub fn addresses(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The pins for `engine`. An address with no host stands for each engine's own registry, so a
    /// version that was chosen with one engine holds for the same provider under the other.
    pub fn for_engine(&self, engine: Engine) -> Self {
        const TERRAFORM: &str = "registry.terraform.io/";
        const OPENTOFU: &str = "registry.opentofu.org/";
        let (own, other) =
            if engine == Engine::OpenTofu { (OPENTOFU, TERRAFORM) } else { (TERRAFORM, OPENTOFU) };
        let alias = |(address, pin): (&String, &Pin)| {
            Some((own.to_owned() + address.strip_prefix(other)?, pin.clone()))
        };
        Self(self.0.iter().filter_map(alias).chain(self.0.clone()).collect())
    }

    pub fn without(&self, others: &Self) -> Self {
        let mut rest = self.clone();
        rest.0.retain(|address, _| !others.0.contains_key(address));
        rest
    }

    /// `newest`, but with our version of each provider whose constraints have not changed.
    pub fn follow_constraints(&self, mut newest: Self) -> Self {
        for (address, pin) in &mut newest.0 {
            if let Some(ours) = self.0.get(address).filter(|ours| ours.constraints == pin.constraints) {
                pin.clone_from(ours);
            }
        }
        newest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pins(a: (&str, &str), b: (&str, &str)) -> Pins {
        let block = |name, (version, constraints)| {
            format!(
                "provider \"h/n/{name}\" {{\nversion = \"{version}\"\nconstraints = \"{constraints}\"\nhashes = []\n}}\n"
            )
        };
        Pins::from_lock_file(&(block("a", a) + &block("b", b))).unwrap()
    }

    #[test]
    fn a_lock_file_survives_the_round_trip() {
        let pins = pins(("1.0.0", "~> 1.0"), ("2.0.0", ">= 2"));
        assert_eq!(pins.0.len(), 2);
        assert_eq!(Pins::from_lock_file(&pins.to_lock_file().unwrap()).unwrap(), pins);
    }

    #[test]
    fn only_a_provider_whose_constraints_changed_moves() {
        let ours = pins(("1.0.0", "~> 1.0"), ("2.0.0", ">= 2"));
        let newest = pins(("5.0.0", "~> 5.0"), ("9.0.0", ">= 2"));
        assert_eq!(ours.follow_constraints(newest), pins(("5.0.0", "~> 5.0"), ("2.0.0", ">= 2")));
    }
}
