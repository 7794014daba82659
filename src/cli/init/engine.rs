//! Which engine a module is run with, and at which version.

use std::fs;
use std::path::Path;

use super::checkout::Checkout;
use crate::api::Engine;
use crate::model::module::Declarations;
use crate::model::module::providers::Pins;
use crate::model::run::engines;
use crate::model::source::constraint::Constraint;
use crate::module_directory;
use crate::view::error::{Error, Result, fail};

/// Where asdf and mise keep the version of each tool.
const TOOL_VERSIONS: &str = ".tool-versions";

/// `root` is the repository's.
pub fn choose(root: &Path, directory: &Path) -> Result<Engine> {
    Ok(hinted(root, directory)?.unwrap_or(Engine::Terraform))
}

/// The engine that the checkout's files point to, if any. A stack may have yet to generate the directory.
pub fn hinted(root: &Path, directory: &Path) -> Result<Option<Engine>> {
    let lock_file = fs::read_to_string(directory.join(Pins::FILE)).unwrap_or_default();
    if lock_file.contains("registry.opentofu.org/")
        || (directory.is_dir()
            && module_directory::read(directory, true)?.keys().any(|name| name.contains(".tofu")))
    {
        return Ok(Some(Engine::OpenTofu));
    }
    let is_pinned = |engine: Engine| {
        module_directory::nearest(root, directory, engine.version_file())
            .or_else(|| tool_version(root, directory, engine))
            .is_some()
    };
    match (is_pinned(Engine::Terraform), is_pinned(Engine::OpenTofu)) {
        (true, true) if !lock_file.contains("registry.terraform.io/") => {
            fail("the checkout pins versions of both Terraform and OpenTofu; choose with --engine")
        }
        (false, true) => Ok(Some(Engine::OpenTofu)),
        (true, _) => Ok(Some(Engine::Terraform)),
        (false, false) => Ok(lock_file.contains("registry.terraform.io/").then_some(Engine::Terraform)),
    }
}

/// `None` if any version is acceptable.
pub fn version(checkout: &Checkout, engine: Engine, declared: &Declarations) -> Result<Option<Constraint>> {
    let (file, text) =
        match module_directory::nearest(&checkout.root, &checkout.directory, engine.version_file()) {
            Some(text) => (engine.version_file(), text),
            None => {
                (TOOL_VERSIONS, tool_version(&checkout.root, &checkout.directory, engine).unwrap_or_default())
            }
        };
    let pinned = engines::read_version_file(&text)
        .map_err(|why| Error::Failed(format!("{file} cannot be read: {why}")))?;
    Ok([pinned, declared.required_version(engine)]
        .into_iter()
        .find(|constraint| *constraint != Constraint::default()))
}

/// The version in `.tool-versions`, which no run reads, unless the engine's own version file wins.
pub fn of_tool_versions(root: &Path, directory: &Path, engine: Engine) -> Option<String> {
    let has_own_file = module_directory::nearest(root, directory, engine.version_file()).is_some();
    if has_own_file { None } else { tool_version(root, directory, engine) }
}

/// From the nearest file that lists the engine. A line has a tool's name, and then its versions by preference.
fn tool_version(root: &Path, directory: &Path, engine: Engine) -> Option<String> {
    let tool = if engine == Engine::OpenTofu { "opentofu" } else { "terraform" };
    let directories = directory.ancestors().take_while(|directory| directory.starts_with(root));
    directories.filter_map(|directory| fs::read_to_string(directory.join(TOOL_VERSIONS)).ok()).find_map(
        |text| {
            text.trim_start_matches('\u{feff}').lines().find_map(|line| {
                let mut words = line.split_whitespace();
                words
                    .next()
                    .filter(|name| *name == tool)
                    .and(words.next())
                    .filter(|version| *version != "system")
                    .map(str::to_owned)
            })
        },
    )
}
