//! Fetching one commit of a repository.

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::error::Halt;
use super::files;
use super::home::Home;
use super::process::{Env, Line, Program};
use super::stop::Stop;
use super::transcript::Transcript;
use crate::api::Reason;
use crate::model::module::git::{Module, Revision, Url};

const GRACE: Duration = Duration::from_secs(5);

pub struct Git<'a> {
    program: Program<'a>,
    clone: PathBuf,
    transcript: &'a RefCell<Transcript>,
}

impl<'a> Git<'a> {
    pub fn find(
        home: &Home,
        clone: &Path,
        env: &Env,
        stop: &'a Stop,
        transcript: &'a RefCell<Transcript>,
    ) -> Result<Self, Halt> {
        let mut env = env.clone();
        env.insert("GIT_ALLOW_PROTOCOL".into(), Url::SCHEMES.join(":"));
        let missing = || Halt::failed(Reason::SourceFailed, "The image has no `git` on its PATH.");
        let program = Program::new(home.find_program("git").ok_or_else(missing)?, clone, env, stop, GRACE);
        Ok(Self { program, clone: clone.canonicalize()?, transcript })
    }

    /// Checks out `commit`, or else `revision`. Returns the commit's full hash.
    pub async fn fetch(&self, url: &str, revision: &Revision, commit: Option<&str>) -> Result<String, Halt> {
        let revision = commit.map_or_else(|| revision.clone(), |hash| Revision::Commit(hash.into()));
        self.transcript.borrow_mut().begin("fetch");
        self.run(&["init", "--quiet"]).await?;
        // A clone must have its repository's kind of hash, which git learns only by trying.
        match self.check_out(url, &revision).await {
            Err(Halt::Exited(..)) if self.transcript.borrow().errors().any(|it| it.is_about_hashes()) => {
                files::remove(&self.clone.join(".git"))?;
                self.run(&["init", "--quiet", "--object-format=sha256"]).await?;
                self.check_out(url, &revision).await
            }
            result => result,
        }
    }

    async fn check_out(&self, url: &str, revision: &Revision) -> Result<String, Halt> {
        let wanted = revision.refspec();
        let fetch = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"];
        // Not every server can make a shallow copy, or hand out a commit by its hash.
        let found = match self.run(&[&fetch[..], &["--depth=1", "--", url, &wanted]].concat()).await {
            Err(Halt::Exited(..)) if matches!(revision, Revision::Commit(_)) => {
                let everything =
                    ["--", url, "+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"];
                self.run(&[&fetch[..], &everything].concat()).await.map(|_| wanted.as_str())
            }
            Err(Halt::Exited(..)) => {
                self.run(&[&fetch[..], &["--", url, &wanted]].concat()).await.map(|_| "FETCH_HEAD")
            }
            result => result.map(|_| "FETCH_HEAD"),
        }?;
        let hash = self.run(&["rev-parse", "--quiet", "--verify", &format!("{found}^{{commit}}")]).await;
        let hash = hash.map_err(|_| {
            Halt::failed(Reason::SourceFailed, format!("The repository has no commit {wanted}."))
        })?;
        self.run(&["checkout", "--quiet", "--detach", &hash]).await?;
        Ok(hash)
    }

    /// Returns the module's directory, once nothing in the clone leads out of it.
    pub fn confine(&self, module: &Module) -> Result<PathBuf, Halt> {
        let refuse = |why: String| Halt::failed(Reason::SourceFailed, why);
        let directory = self.clone.join(&module.path).canonicalize().ok().filter(|it| it.is_dir());
        let directory =
            directory.ok_or_else(|| refuse(format!("The repository has no directory {:?}.", module.path)))?;
        if !directory.starts_with(&self.clone) {
            return Err(refuse(format!("The path {:?} leads out of the repository.", module.path)));
        }
        for (link, _) in files::below(&self.clone)?.into_iter().filter(|(_, it)| it.is_symlink()) {
            match link.canonicalize() {
                Ok(target) if target.starts_with(&self.clone) => {}
                Ok(_) if link.starts_with(&directory) => {
                    let name = link.strip_prefix(&self.clone).unwrap_or(&link);
                    return Err(refuse(format!("The symbolic link {name:?} leads out of the repository.")));
                }
                // It may have nothing to do with the module. If it has, reading it must fail.
                _ => {
                    fs::remove_file(&link)?;
                    std::os::unix::fs::symlink(self.clone.join(".git/out-of-the-repository"), &link)?;
                }
            }
        }
        Ok(directory)
    }

    async fn run(&self, args: &[&str]) -> Result<String, Halt> {
        self.transcript.borrow_mut().forget_errors();
        let mut output = String::new();
        let on_line = |line| match line {
            Line::Out(bytes) => output = String::from_utf8_lossy(&bytes).trim().to_owned(),
            Line::Err(bytes) => self.transcript.borrow_mut().complain(String::from_utf8_lossy(&bytes).trim()),
        };
        let status = self.program.run(args, None, on_line).await?;
        if status.success() { Ok(output) } else { Err(Halt::Exited(Reason::SourceFailed, status)) }
    }
}
