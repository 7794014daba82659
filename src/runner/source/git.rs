//! Fetching one commit of a repository.

use std::cell::RefCell;
use std::path::PathBuf;

use crate::api::Reason;
use crate::model::source::git::{Module, Revision, Url, on_gitee, without_login};
use crate::runner::error::Abort;
use crate::runner::process::{Line, Program};
use crate::runner::report::transcript::Transcript;
use crate::runner::workspace::files;

/// A merge starts with this many commits of each side, which reach back to where most branches began.
const MERGE_DEPTH: &str = "--depth=20";

pub struct Git<'a> {
    pub program: Program<'a>,
    pub clone: PathBuf,
    pub transcript: &'a RefCell<Transcript>,
    pub has_lfs: bool,
    pub has_ssh_key: bool,
    pub is_github_blocked: bool,
}

pub struct Commit {
    pub hash: String,
    pub author: String,
}

/// Checks out `commit`, or else the module's revision. If there is a `head_to_merge`, the files are the
/// result of merging that head.
pub async fn fetch(
    git: Git<'_>,
    module: &Module,
    commit: Option<&str>,
    head_to_merge: Option<&str>,
) -> Result<Commit, Abort> {
    let revision = commit.map_or_else(|| module.revision.clone(), |hash| Revision::Commit(hash.into()));
    let mirror = if git.is_github_blocked { on_gitee(&module.url) } else { None };
    let url = &mirror.unwrap_or(module.url.clone());
    git.run(&["init", "--quiet"]).await?;
    // A clone must use the same hash algorithm as its repository, which git learns only by trying.
    let hash = match git.check_out(url, &revision, head_to_merge).await {
        Err(Abort::Exited(..)) if git.transcript.borrow().errors().any(|error| error.is_about_hashes()) => {
            files::remove(&git.clone.join(".git"))?;
            git.run(&["init", "--quiet", "--object-format=sha256"]).await?;
            git.check_out(url, &revision, head_to_merge).await
        }
        result => result,
    }?;
    if module.lfs || module.submodules || head_to_merge.is_some() {
        git.run(&["remote", "add", "--", "origin", &without_login(url)]).await?;
    }
    if let Some(head) = head_to_merge {
        git.merge(&hash, head).await?;
    }
    if module.lfs {
        git.fetch_large_files().await?;
    }
    if module.submodules {
        git.fetch_submodules(url).await?;
    }
    Ok(Commit { author: git.run(&["log", "-1", "--format=%an", &hash]).await?, hash })
}

impl Git<'_> {
    async fn check_out(
        &self,
        url: &str,
        revision: &Revision,
        head_to_merge: Option<&str>,
    ) -> Result<String, Abort> {
        let wanted = revision.refspec();
        let shallow = match head_to_merge {
            Some(head) => vec![MERGE_DEPTH, "--", url, &wanted, head],
            None => vec!["--depth=1", "--", url, &wanted],
        };
        let fetch = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"];
        // Not every server can make a shallow copy, or hand out a commit by its hash.
        let found = match self.run(&[&fetch[..], &shallow].concat()).await {
            Err(halt) if self.has_timed_out() => Err(halt),
            Err(Abort::Exited(..)) if matches!(revision, Revision::Commit(_)) => {
                let everything =
                    ["--", url, "+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"];
                self.run(&[&fetch[..], &everything].concat()).await.map(|_| wanted.as_str())
            }
            Err(Abort::Exited(..)) => {
                self.run(&[&fetch[..], &["--", url, &wanted]].concat()).await.map(|_| "FETCH_HEAD")
            }
            result => result.map(|_| "FETCH_HEAD"),
        }?;
        let hash = self.run(&["rev-parse", "--quiet", "--verify", &format!("{found}^{{commit}}")]).await;
        let hash = hash.map_err(|_| {
            Abort::failed(Reason::SourceFailed, format!("The repository has no commit {wanted}."))
        })?;
        self.run(&["checkout", "--quiet", "--detach", &hash]).await?;
        Ok(hash)
    }

    async fn merge(&self, base: &str, head: &str) -> Result<(), Abort> {
        if !self.has_history_since_fork(base, head).await? {
            // Fetch the commits of both sides without file contents. Git fetches the few it needs on demand.
            let mut fetch =
                vec!["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--filter=blob:none"];
            fetch.extend(self.clone.join(".git/shallow").exists().then_some("--unshallow"));
            self.run(&[&fetch[..], &["--", "origin", base, head]].concat()).await?;
        }
        let author =
            ["-c", "user.name=terraform-controller", "-c", "user.email=terraform-controller@invalid"];
        let Err(failure) = self.run(&[&author[..], &["merge", "--quiet", "--no-edit", head]].concat()).await
        else {
            return Ok(());
        };
        if !self.clone.join(".git/MERGE_HEAD").exists() {
            return Err(failure);
        }
        let file = self.run(&["diff", "--name-only", "--diff-filter=U"]).await?;
        Err(Abort::failed(
            Reason::MergeConflict,
            format!("It conflicts with the branch, in {file} at least."),
        ))
    }

    /// Whether the rest of the history could make no difference to a merge: the two sides have one merge
    /// base, and neither is cut off before that base. Where a shallow clone ends, commits seem parentless.
    async fn has_history_since_fork(&self, base: &str, head: &str) -> Result<bool, Abort> {
        let bases = match self.lines(&["merge-base", "--all", base, head]).await {
            Err(Abort::Exited(..)) => return Ok(false),
            result => result?,
        };
        let ends = self.lines(&["rev-list", "--max-parents=0", &format!("{base}...{head}")]).await?;
        Ok(bases.len() == 1 && ends.is_empty())
    }

    /// From here on every checkout fetches its large files, including submodules and called modules.
    async fn fetch_large_files(&self) -> Result<(), Abort> {
        if !self.has_lfs {
            return Err(Abort::failed(
                Reason::SourceFailed,
                "spec.git.lfs is set, but the image has no `git-lfs` on its PATH.",
            ));
        }
        self.run(&["lfs", "install", "--skip-repo"]).await?;
        self.run(&["lfs", "pull", "origin"]).await.map(drop)
    }

    async fn fetch_submodules(&self, url: &str) -> Result<(), Abort> {
        // `.gitmodules` often has the SSH URLs that its authors use, while a run has only a token.
        let web = Url::parse(url).ok().filter(|parsed| parsed.is_web() && !self.has_ssh_key);
        let rewrites = web.iter().flat_map(|Url { scheme, host, .. }| {
            let name = host.split(':').next().unwrap_or(host);
            [format!("git@{name}:"), format!("ssh://git@{name}/")]
                .map(|ssh| format!("url.{scheme}://{host}/.insteadOf={ssh}"))
        });
        let rewrites: Vec<_> = rewrites.collect();
        let mut update: Vec<_> = rewrites.iter().flat_map(|rewrite| ["-c", rewrite]).collect();
        update.extend(["submodule", "update", "--quiet", "--init", "--recursive"]);
        match self.run(&[&update[..], &["--depth=1"]].concat()).await {
            Err(Abort::Exited(..)) if !self.has_timed_out() => {
                self.run(&["submodule", "deinit", "--quiet", "--all", "--force"]).await?;
                files::remove(&self.clone.join(".git/modules"))?;
                self.run(&update).await
            }
            result => result,
        }
        .map(drop)
    }

    /// Whether git just gave up on an unresponsive server. Such a server is not waited for again.
    fn has_timed_out(&self) -> bool {
        self.transcript.borrow().errors().any(|error| error.is_timeout())
    }

    /// Returns the last line of git's output.
    async fn run(&self, args: &[&str]) -> Result<String, Abort> {
        Ok(self.lines(args).await?.pop().unwrap_or_default())
    }

    async fn lines(&self, args: &[&str]) -> Result<Vec<String>, Abort> {
        self.transcript.borrow_mut().forget_errors();
        let mut output = Vec::new();
        let on_line = |line| match line {
            Line::Out(bytes) => output.push(String::from_utf8_lossy(&bytes).trim().to_owned()),
            Line::Err(bytes) => {
                self.transcript.borrow_mut().read_git_stderr(String::from_utf8_lossy(&bytes).trim())
            }
        };
        let status = self.program.run(args, None, on_line).await?;
        if status.success() { Ok(output) } else { Err(Abort::Exited(Reason::SourceFailed, status)) }
    }
}
