//! The files that a run shares with the proxies of one provider.
//!
//! The engine starts a proxy wherever it would start the provider: several times in each command, and once for
//! each of the provider's configurations. The first proxy stores what the provider has answered, for all others.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::schema::UsedNames;
use crate::model::run::record::Fallback;

pub const SUBCOMMAND: &str = "proxy-provider";
const USED_NAMES: &str = "used-names.json";
const FALLBACK: &str = "fallback.json";

pub struct ProviderDirectory(PathBuf);

impl ProviderDirectory {
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    /// Moves the real package here.
    pub fn take_package(&self, package: &Path) -> io::Result<()> {
        fs::create_dir_all(&self.0)?;
        fs::rename(package, self.0.join("package"))
    }

    /// The launcher is a script whose interpreter is `program`, and whose second line names this directory. It has the
    /// name of the real executable, by which the engine also reports a crash.
    pub fn write_launcher(&self, launcher: &Path, program: &Path) -> io::Result<()> {
        let mut file = fs::OpenOptions::new().write(true).create_new(true).mode(0o755).open(launcher)?;
        write!(file, "#!{} {SUBCOMMAND}\n{}", program.display(), self.0.display())
    }

    /// Returns the directory that a launcher names, and the real executable.
    pub fn from_launcher(launcher: &Path) -> io::Result<(Self, PathBuf)> {
        let script = fs::read_to_string(launcher)?;
        let (_, path) = script.split_once('\n').ok_or(io::ErrorKind::InvalidData)?;
        let executable = Path::new(path).join("package").join(launcher.file_name().unwrap_or_default());
        Ok((Self(path.into()), executable))
    }

    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        fs::read(self.0.join(name)).ok()
    }

    /// A file that cannot be stored only costs the next proxy time.
    pub fn store(&self, name: &str, content: &[u8]) {
        let _ = replace(&self.0.join(name), content);
    }

    /// `None` while the run does not know which types are in use.
    pub fn used_names(&self) -> Option<UsedNames> {
        serde_json::from_slice(&fs::read(self.0.with_file_name(USED_NAMES)).ok()?).ok()
    }

    pub fn record_fallback(&self, fallback: Fallback) {
        self.store(FALLBACK, serde_json::json!(fallback).to_string().as_bytes());
    }

    pub fn fallback(&self) -> Option<Fallback> {
        serde_json::from_slice(&self.read(FALLBACK)?).ok()
    }
}

/// `parent` holds the directories of all providers.
pub fn write_used_names(parent: &Path, names: &UsedNames) -> io::Result<()> {
    replace(&parent.join(USED_NAMES), &serde_json::to_vec(names)?)
}

/// Other proxies see the file whole or not at all.
fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
    file.write_all(content)?;
    file.persist(path).map(drop).map_err(|error| error.error)
}
