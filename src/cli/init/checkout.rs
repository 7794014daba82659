//! What git knows of the directory that a module is in.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::api::GitRef;
use crate::model::module::outline::is_module_file;
use crate::model::source::git::without_login;
use crate::model::tree::{Tree, is_terragrunt_file};
use crate::module_directory;
use crate::view::error::{Error, Result};

pub struct Checkout {
    pub root: PathBuf,
    pub directory: PathBuf,
    /// The remote's URL, without user name or password if it is a web URL.
    pub url: String,
    pub reference: GitRef,
    /// The files that git tracks.
    pub files: Vec<PathBuf>,
}

impl Checkout {
    pub fn open(directory: &Path) -> Result<Self> {
        let failed = |why: &str| Error::Failed(format!("{} {why}", directory.display()));
        let directory = directory
            .canonicalize()
            .ok()
            .filter(|path| path.is_dir())
            .ok_or_else(|| failed("is not a directory"))?;
        let root = git(&directory, &["rev-parse", "--show-toplevel"])?;
        let root = Path::new(&root.ok_or_else(|| failed("is not in a git checkout"))?).canonicalize()?;
        let ask = |args: &[&str]| git(&root, args);
        let branch = ask(&["symbolic-ref", "--quiet", "--short", "HEAD"])?;
        let setting = |name: &str| {
            branch.as_ref().map_or(Ok(None), |branch| ask(&["config", &format!("branch.{branch}.{name}")]))
        };
        let remote = setting("remote")?.filter(|remote| remote != ".").unwrap_or("origin".into());
        let url = ask(&["config", &format!("remote.{remote}.url")])?;
        let url = url.ok_or_else(|| {
            failed(&format!("is in a checkout with no remote {remote:?}; push it somewhere first"))
        })?;
        let reference =
            match (setting("merge")?.or(branch.clone()), ask(&["describe", "--tags", "--exact-match"])?) {
                (Some(branch), _) => GitRef {
                    branch: Some(branch.trim_start_matches("refs/heads/").into()),
                    ..GitRef::default()
                },
                (None, Some(tag)) => GitRef { tag: Some(tag), ..GitRef::default() },
                (None, None) => GitRef { commit: ask(&["rev-parse", "HEAD"])?, ..GitRef::default() },
            };
        let files = ask(&["ls-files", "-z"])?
            .unwrap_or_default()
            .split_terminator('\0')
            .map(|file| root.join(file))
            .collect();
        Ok(Self { root, directory, url: without_login(&url), reference, files })
    }

    /// `path` relative to the repository's root.
    pub fn relative(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy().replace('\\', "/")
    }

    /// The fields of a spec that name the repository.
    pub fn source(&self) -> Result<Value> {
        let mut spec = json!({"remote": self.url, "gitRef": self.reference});
        spec["gitRef"]
            .as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|_, value| !value.is_null()));
        for (option, is_needed) in [("submodules", self.has_submodules()), ("lfs", self.has_large_files()?)] {
            if is_needed {
                spec["git"][option] = json!(true);
            }
        }
        Ok(spec)
    }

    /// The files that git tracks, as they are on disk.
    pub fn tree(&self) -> Result<Tree> {
        let is_wanted = |name: &str| is_module_file(name) || is_terragrunt_file(name);
        Ok(module_directory::read_tree(&self.root, self.files.iter().cloned(), is_wanted)?)
    }

    fn has_submodules(&self) -> bool {
        self.files.contains(&self.root.join(".gitmodules"))
    }

    fn has_large_files(&self) -> Result<bool> {
        Ok(git(&self.root, &["ls-files", "--", ":(attr:filter=lfs)"])?.is_some())
    }

    /// Whether the module's directory differs from what its remote was last seen to have.
    pub fn is_unpublished(&self) -> Result<bool> {
        let is_edited =
            git(&self.directory, &["status", "--porcelain", "--untracked-files=no", "--", "."])?.is_some();
        Ok(is_edited
            || git(&self.directory, &["log", "-1", "--format=%H", "HEAD", "--not", "--remotes", "--", "."])?
                .is_some())
    }
}

/// `None` if git fails or prints nothing.
fn git(directory: &Path, args: &[&str]) -> Result<Option<String>> {
    let output = Command::new("git").current_dir(directory).args(args).output();
    let output = output.map_err(|error| Error::Failed(format!("git cannot be run: {error}")))?;
    let text = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    Ok(Some(text).filter(|text| output.status.success() && !text.is_empty()))
}
