//! Running git in the controller, against a server that a tenant names. Nothing is ever checked out, and git
//! has limits on its time, memory and disk.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;
use tokio::process::Command;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::controller::runtime::settings::Settings;
use crate::model::module::git::{is_commit, without_login};
use crate::model::module::git_credentials::Credentials;
use crate::model::poll::Base;
use crate::remote::git;
use crate::text;

const LIST_TIMEOUT: Duration = Duration::from_secs(30);
const FETCH_TIMEOUT: Duration = Duration::from_secs(120);
/// 100 MiB for a file, and 128 MiB of memory.
const WITHIN_LIMITS: &str = r#"ulimit -f 204800 && ulimit -d 131072 && exec git "$@""#;
/// A redirect could lead to a host that is not allowed. The others keep a fetch to one file and little memory.
const SETTINGS: [&str; 5] = [
    "http.followRedirects=false",
    "fetch.unpackLimit=1",
    "pack.threads=1",
    "core.deltaBaseCacheLimit=16m",
    "maintenance.auto=false",
];
const MAX_OUTPUT: u64 = 1 << 20;

static LISTS: Semaphore = Semaphore::const_new(8);
static CLONES: Semaphore = Semaphore::const_new(2);

pub struct Remote {
    url: String,
    home: TempDir,
    env: BTreeMap<String, String>,
}

/// A bare repository in the [`Remote`]'s directory.
pub struct Clone<'a> {
    remote: &'a Remote,
    /// Commits and refspecs.
    fetched: BTreeSet<String>,
    /// Why each fetch failed, by what it asked for.
    failed: BTreeMap<String, String>,
    _turn: Option<SemaphorePermit<'static>>,
}

/// Ends git's helpers too, however the wait for it ends.
struct ProcessGroup(Option<Pid>);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let _ = self.0.map(|it| kill_process_group(it, Signal::KILL));
    }
}

impl Remote {
    pub fn new(
        url: &str,
        credentials: Credentials,
        token: Option<&str>,
        certificates: &str,
        settings: &Settings,
    ) -> io::Result<Self> {
        let home = tempfile::tempdir()?;
        let mut env = git::set_up(home.path(), credentials, token, certificates)?;
        env.extend([git::only_networks(), ("PATH".into(), std::env::var("PATH").unwrap_or_default())]);
        env.extend([
            ("https_proxy".into(), settings.proxy.clone().unwrap_or_default()),
            ("no_proxy".into(), settings.no_proxy.clone()),
        ]);
        Ok(Self { url: without_login(url), home, env })
    }

    /// The commit that each refspec names, if it names one.
    pub async fn list(&self, refspecs: BTreeSet<String>) -> Result<BTreeMap<String, Option<String>>, String> {
        let _turn = LISTS.acquire().await;
        let patterns: Vec<_> = refspecs.iter().flat_map(|it| [it.clone(), format!("{it}^{{}}")]).collect();
        let mut args = vec!["ls-remote"];
        // These spare the server listing every pull request, but leave HEAD out too.
        args.extend(["--heads", "--tags"].into_iter().filter(|_| !refspecs.contains("HEAD")));
        args.extend(["--", &self.url].into_iter().chain(patterns.iter().map(String::as_str)));
        let output = self.succeed(&args, LIST_TIMEOUT).await?;
        let lines =
            output.lines().filter_map(|line| line.split_once('\t')).filter(|(hash, _)| is_commit(hash));
        let listed: BTreeMap<_, _> = lines.map(|(hash, name)| (name, hash.to_owned())).collect();
        let commit = |name: &str| listed.get(&*format!("{name}^{{}}")).or(listed.get(name)).cloned();
        Ok(refspecs.iter().map(|it| (it.clone(), commit(it))).collect())
    }

    /// `commit` shows which kind of hash the repository has.
    pub async fn empty_clone(&self, commit: &str) -> Result<Clone<'_>, String> {
        let turn = CLONES.acquire().await.ok();
        let format = if commit.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
        self.succeed(&["init", "--quiet", "--bare", "--template=", format, "clone"], LIST_TIMEOUT).await?;
        self.succeed(&["-C", "clone", "remote", "add", "--", "origin", &self.url], LIST_TIMEOUT).await?;
        Ok(Clone { remote: self, fetched: BTreeSet::new(), failed: BTreeMap::new(), _turn: turn })
    }

    /// Returns git's output, or a sentence that says why it failed.
    async fn succeed(&self, args: &[&str], limit: Duration) -> Result<String, String> {
        let cannot = |error: io::Error| format!("The repository cannot be polled: {error}.");
        if self.run(args, limit).await.map_err(cannot)?.success() {
            return self.read("out").map_err(cannot);
        }
        let errors = self.read("errors").map_err(cannot)?;
        let complaints: Vec<_> = errors.lines().filter_map(|line| git::complaint(line.trim())).collect();
        let last = complaints[complaints.len().saturating_sub(2)..].join(", ");
        Err(format!("The repository cannot be polled: {}.", text::line(last.trim_end_matches('.'), 500)))
    }

    async fn run(&self, args: &[&str], limit: Duration) -> io::Result<ExitStatus> {
        let home = self.home.path();
        let mut child = Command::new("sh")
            .args(["-c", WITHIN_LIMITS, "git"])
            .args(SETTINGS.iter().flat_map(|it| ["-c", it]))
            .args(args)
            .env_clear()
            .envs(&self.env)
            .current_dir(home)
            .stdin(Stdio::null())
            .stdout(File::create(home.join("out"))?)
            .stderr(File::create(home.join("errors"))?)
            .process_group(0)
            .spawn()?;
        let mut group = ProcessGroup(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
        let status = tokio::time::timeout(limit, child.wait()).await;
        let status = status
            .map_err(|_| io::Error::other(format!("git has not finished within {}s", limit.as_secs())))?;
        group.0 = None;
        status
    }

    fn read(&self, name: &str) -> io::Result<String> {
        let mut bytes = Vec::new();
        File::open(self.home.path().join(name))?.take(MAX_OUTPUT).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

impl Clone<'_> {
    /// Whether `commit` differs from the base in any path that matters. A base that is gone differs in all.
    pub async fn differs(&mut self, base: &Base, commit: &str) -> Result<bool, String> {
        let options = ["--depth=1", "--filter=blob:none"];
        self.fetch(&[commit], &options).await?;
        if self.fetch(&[&base.commit], &options).await.is_err() {
            return Ok(true);
        }
        self.has_changes(&base.commit, commit, &base.pathspecs).await
    }

    /// Whether `head` has changed any of `pathspecs` since it left the branch `base`.
    pub async fn branch_touches(
        &mut self,
        base: &str,
        head: &str,
        pathspecs: &[String],
    ) -> Result<bool, String> {
        let branch = format!("refs/heads/{base}");
        // Only the commits. Git fetches the two trees when it compares them.
        self.fetch(&[&format!("+{branch}:{branch}"), head], &["--filter=tree:0"]).await?;
        let fork = self.remote.succeed(&["-C", "clone", "merge-base", &branch, head], LIST_TIMEOUT).await?;
        self.has_changes(fork.trim(), head, pathspecs).await
    }

    async fn has_changes(&self, from: &str, to: &str, pathspecs: &[String]) -> Result<bool, String> {
        let mut args = vec!["-C", "clone", "diff-tree", "-r", "--name-only", from, to, "--"];
        args.extend(pathspecs.iter().map(String::as_str));
        Ok(!self.remote.succeed(&args, FETCH_TIMEOUT).await?.is_empty())
    }

    /// Asks once, for all that has not been fetched yet.
    async fn fetch(&mut self, wanted: &[&str], options: &[&str]) -> Result<(), String> {
        let mut missing = wanted.to_vec();
        missing.retain(|it| !self.fetched.contains(*it));
        if missing.is_empty() {
            return Ok(());
        }
        if let Some(why) = self.failed.get(&missing.join(" ")) {
            return Err(why.clone());
        }
        let args = [&["-C", "clone", "fetch", "--quiet", "--no-tags"], options, &["--", "origin"], &missing]
            .concat();
        let result = self.remote.succeed(&args, FETCH_TIMEOUT).await.map(drop);
        match &result {
            Ok(()) => self.fetched.extend(missing.into_iter().map(String::from)),
            Err(why) => drop(self.failed.insert(missing.join(" "), why.clone())),
        }
        result
    }
}
