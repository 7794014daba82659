//! The fast path for providers.
//!
//! With a large provider, the engine spends most of a run on unpacking it, on hashing it for every command, and
//! on decoding its schema for every command. So a run takes over those three parts, and leaves the rest to the engine:
//!
//! 1. `init` chooses the versions, and installs [`placeholders`].
//! 2. The run fetches each chosen [`package`], and checks it once against the module's lock file.
//! 3. The engine gets a [`proxy`] in place of each provider. The proxy serves a schema with only the types in use.
//!
//! Whatever a step does not understand is left to the engine, and is reported as a [`Fallback`].

mod checksum;
pub mod package;
pub mod placeholders;
pub mod proxy;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use self::proxy::directory::{self, ProviderDirectory};
use self::proxy::schema::UsedNames;
use super::workspace::Workspace;
use crate::api::Engine;
use crate::model::module::providers::LockFile;
use crate::model::run::record::Fallback;
use crate::module_directory;

/// Puts a proxy in place of each provider that `init` has installed. `program` is this program.
pub fn install_proxies(workspace: &Workspace, mut lock_file: LockFile, program: &Path) -> io::Result<()> {
    for (index, (address, locked)) in lock_file.providers.iter_mut().enumerate() {
        let package = package::directory(workspace, address, &locked.version);
        // The engine reports a package that has no executable.
        let Some(name) = package::executable_name(&package, address) else { continue };
        let directory = ProviderDirectory::new(workspace.proxy_directory().join(index.to_string()));
        directory.take_package(&package)?;
        fs::create_dir(&package)?;
        directory.write_launcher(&package.join(name), program)?;
        locked.hashes = vec![checksum::of_directory(&package)?];
    }
    workspace.write_lock_file(&lock_file)
}

/// From now on, the proxies leave out the types that neither the module nor `state` names.
pub fn trim_schemas(workspace: &Workspace, state: &[u8]) -> io::Result<()> {
    if !workspace.proxy_directory().exists() {
        return Ok(());
    }
    let mut names = UsedNames::default();
    workspace.files.values().for_each(|text| names.add_module_text(text));
    let called: BTreeSet<PathBuf> = workspace.called_modules().into_iter().map(|(_, path)| path).collect();
    for path in called {
        module_directory::read(&path, workspace.engine == Engine::OpenTofu)?
            .values()
            .for_each(|text| names.add_module_text(text));
    }
    names.add_state(state).map_err(io::Error::other)?;
    directory::write_used_names(&workspace.proxy_directory(), &names)
}

/// What the proxies have left to the engine so far.
pub fn proxy_fallbacks(proxy_directory: &Path) -> BTreeSet<Fallback> {
    let entries = fs::read_dir(proxy_directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| ProviderDirectory::new(entry.path()).fallback()).collect()
}
