//! Mirrors that offer every version of the real mirrors, each as a tiny package that says where the real one is.
//!
//! So the engine chooses the versions by its own rules, and has nothing to unpack or to hash.

use std::collections::BTreeSet;
use std::fs::{self, DirEntry};
use std::io;
use std::path::{Path, PathBuf};

use hcl::{Body, Expression};

use crate::model::module::providers::{PLACEHOLDER_MIRROR, placeholder_name};
use crate::model::run::inputs::ProviderCache;

pub struct Placeholders {
    /// The CLI configuration that points `init` at the placeholders.
    pub cli_config: String,
    /// The providers of the filesystem mirrors.
    addresses: BTreeSet<String>,
    /// The registries of the provider cache.
    registries: Vec<String>,
}

impl Placeholders {
    /// Makes placeholders in `directory` for the filesystem mirrors and the cache that `cli_config` names.
    /// `None` if it names neither, or cannot be understood.
    pub fn create(cli_config: &str, cache: Option<&ProviderCache>, directory: &Path) -> Option<Self> {
        let mut body: Body = hcl::parse(cli_config).ok()?;
        let mut addresses = BTreeSet::new();
        let mut registries = Vec::new();
        let methods = body
            .blocks_mut()
            .filter(|block| block.identifier() == "provider_installation")
            .flat_map(|block| block.body.blocks_mut());
        for (index, method) in methods.enumerate() {
            let is_filesystem = method.identifier() == "filesystem_mirror";
            for attribute in method.body.attributes_mut() {
                let key = attribute.key.as_str();
                let Expression::String(value) = &mut attribute.expr else { continue };
                if is_filesystem && key == "path" && value.starts_with('/') {
                    let copy = directory.join(index.to_string());
                    addresses.extend(imitate_mirror(Path::new(value), &copy).ok()?);
                    *value = copy.to_str()?.into();
                } else if let Some(cache) = cache.filter(|cache| key == "url" && cache.url == *value) {
                    registries.clone_from(&cache.registries);
                    *value = format!("{value}{PLACEHOLDER_MIRROR}/");
                }
            }
        }
        if addresses.is_empty() && registries.is_empty() {
            return None;
        }
        Some(Self { cli_config: hcl::format::to_string(&body).ok()?, addresses, registries })
    }

    /// Whether `init` may install a placeholder for the provider.
    pub fn may_offer(&self, address: &str) -> bool {
        let host = address.split('/').next().unwrap_or_default();
        self.addresses.contains(address) || self.registries.iter().any(|registry| registry == host)
    }
}

/// Gives `copy` a placeholder for each package in `mirror`, and returns the providers' addresses.
fn imitate_mirror(mirror: &Path, copy: &Path) -> io::Result<Vec<String>> {
    let mut addresses = Vec::new();
    for (host, path) in subdirectories(mirror)? {
        for (namespace, path) in subdirectories(&path)? {
            for (type_, path) in subdirectories(&path)? {
                let address = format!("{host}/{namespace}/{type_}");
                for (version_and_platform, package) in packages(&path, &type_)? {
                    let directory = copy.join(&address).join(version_and_platform);
                    fs::create_dir_all(&directory)?;
                    fs::write(
                        directory.join(placeholder_name(&type_)),
                        package.as_os_str().as_encoded_bytes(),
                    )?;
                }
                addresses.push(address.to_lowercase());
            }
        }
    }
    Ok(addresses)
}

/// One provider's packages, each with its `VERSION/OS_ARCH`. Of two for one platform, the engine uses the last listed here.
fn packages(provider: &Path, type_: &str) -> io::Result<Vec<(String, PathBuf)>> {
    let mut packages = Vec::new();
    for entry in fs::read_dir(provider)? {
        let (name, path) = name_and_path(&entry?);
        let stem = name
            .strip_prefix(&format!("terraform-provider-{type_}_"))
            .and_then(|rest| rest.strip_suffix(".zip"));
        if let Some((version, platform)) = stem.and_then(|stem| stem.split_once('_')) {
            packages.push((format!("{version}/{platform}"), path));
        }
    }
    for (version, path) in subdirectories(provider)? {
        for entry in fs::read_dir(path)? {
            let (platform, path) = name_and_path(&entry?);
            if path.is_dir() {
                packages.push((format!("{version}/{platform}"), path));
            }
        }
    }
    Ok(packages)
}

/// Like the engine, this follows no link on the way to a package.
fn subdirectories(directory: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            found.push(name_and_path(&entry));
        }
    }
    Ok(found)
}

fn name_and_path(entry: &DirEntry) -> (String, PathBuf) {
    (entry.file_name().to_string_lossy().into_owned(), entry.path())
}
