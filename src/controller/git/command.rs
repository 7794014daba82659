//! Running git in the controller, against a server that a tenant names. Nothing is ever checked out, and git
//! has limits on its time, memory and disk. The caller must hold a permit: a download permit, unless the
//! caller only lists refs with little memory.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group, setpriority_pgrp};
use tempfile::TempDir;
use tokio::process::Command;
use tokio::time::Instant;

use crate::controller::settings::Settings;
use crate::model::poll::{Base, Refs};
use crate::model::source::git::{is_commit, without_login};
use crate::model::source::git_credentials::Credentials;
use crate::model::source::watched_paths::WatchedPaths;
use crate::remote::git;
use crate::text;

const LIST_TIMEOUT: Duration = Duration::from_secs(30);
const FETCH_TIMEOUT: Duration = Duration::from_secs(120);
/// No further comparison is begun in a clone that has had this much time, or takes this much disk.
const CLONE_TIME: Duration = Duration::from_secs(300);
const CLONE_MIB: u64 = 256;
const FILE_MIB: u64 = 100;
/// Git runs at a lower priority than the controller, because both share a container.
const NICENESS: i32 = 10;
/// A redirect could lead to a host that is not allowed. The other settings keep a fetch to one file and
/// little memory.
const SETTINGS: [&str; 5] = [
    "http.followRedirects=false",
    "fetch.unpackLimit=1",
    "pack.threads=1",
    "core.deltaBaseCacheLimit=16m",
    "maintenance.auto=false",
];
const WITHOUT_HISTORY_OR_CONTENT: [&str; 2] = ["--depth=1", "--filter=blob:none"];
const MAX_OUTPUT: u64 = 1 << 20;

/// What each of git's processes may take, in MiB.
#[derive(Clone, Copy)]
pub enum Memory {
    Little = 32,
    Much = 128,
}

/// Each message is a full sentence.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("The repository is too large to be polled: git needs over {} MiB of memory.", Memory::Much as u64)]
    OutOfMemory,
    #[error("The repository is too large to be polled: the server sends over {FILE_MIB} MiB for one fetch.")]
    FileTooLarge,
    #[error(
        "The repository is too large to be polled in one go: its commits take over {CLONE_MIB} MiB, or {} minutes.",
        CLONE_TIME.as_secs() / 60
    )]
    CloneTooLarge,
    #[error("The repository cannot be polled: {0}.")]
    Other(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Other(error.to_string())
    }
}

impl From<Failure> for String {
    fn from(failure: Failure) -> Self {
        failure.to_string()
    }
}

impl Failure {
    /// `errors` is git's standard error.
    fn read(errors: &str) -> Self {
        let complaints: Vec<_> = errors.lines().filter_map(|line| git::error_message(line.trim())).collect();
        let has_complaint = |words| {
            complaints
                .iter()
                .any(|error_message| !error_message.starts_with("remote:") && error_message.contains(words))
        };
        if has_complaint("Out of memory") || has_complaint("Cannot allocate memory") {
            return Self::OutOfMemory;
        }
        let last = complaints[complaints.len().saturating_sub(2)..].join(", ");
        Self::Other(text::line(last.trim_end_matches('.'), 500))
    }
}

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
    /// Why each fetch failed, keyed by what the fetch asked for.
    failed: BTreeMap<String, String>,
    /// Where each head has left its base branch, by that branch and the head.
    forks: BTreeMap<(String, String), String>,
    /// The commits whose differing paths are in the file `changes`. Most Configurations ask about the same two.
    compared: Option<(String, String)>,
    began: Instant,
}

/// Kills git's helper processes too, however the wait for git ends.
struct ProcessGroup(Option<Pid>);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let _ = self.0.map(|pid| kill_process_group(pid, Signal::KILL));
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
        env.extend([
            git::allowed_protocols_env(),
            ("PATH".into(), std::env::var("PATH").unwrap_or_default()),
        ]);
        env.extend([
            // Every command has a deadline here, so no command needs the relay.
            ("GIT_PROXY_COMMAND".into(), String::new()),
            ("https_proxy".into(), settings.proxy.clone().unwrap_or_default()),
            ("no_proxy".into(), settings.no_proxy.clone()),
        ]);
        Ok(Self { url: without_login(url), home, env })
    }

    pub async fn list(&self, refspecs: BTreeSet<String>, memory: Memory) -> Result<Refs, Failure> {
        let patterns: Vec<_> =
            refspecs.iter().flat_map(|refspec| [refspec.clone(), format!("{refspec}^{{}}")]).collect();
        let mut args = vec!["ls-remote", "--symref"];
        // These options spare the server listing every pull request, but leave HEAD out too.
        if !refspecs.contains("HEAD") {
            args.extend(["--heads", "--tags"]);
        }
        args.extend(["--", &self.url].into_iter().chain(patterns.iter().map(String::as_str)));
        let output = self.succeed_within(&args, LIST_TIMEOUT, memory).await?;
        let lines =
            output.lines().filter_map(|line| line.split_once('\t')).filter(|(hash, _)| is_commit(hash));
        let listed: BTreeMap<_, _> = lines.map(|(hash, name)| (name, hash.to_owned())).collect();
        let commit = |name: &str| listed.get(&*format!("{name}^{{}}")).or(listed.get(name)).cloned();
        let default_branch =
            output.lines().find_map(|line| line.strip_prefix("ref: ")?.strip_suffix("\tHEAD"));
        Ok(Refs {
            commits: refspecs.iter().map(|refspec| (refspec.clone(), commit(refspec))).collect(),
            default_branch: default_branch.map(|name| text::line(name, 255)),
        })
    }

    /// `commit` shows which kind of hash the repository has.
    pub async fn empty_clone(&self, commit: &str) -> Result<Clone<'_>, String> {
        let format = if commit.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
        self.succeed(&["init", "--quiet", "--bare", "--template=", format, "clone"], LIST_TIMEOUT).await?;
        self.succeed(&["-C", "clone", "remote", "add", "--", "origin", &self.url], LIST_TIMEOUT).await?;
        Ok(Clone {
            remote: self,
            fetched: BTreeSet::new(),
            failed: BTreeMap::new(),
            forks: BTreeMap::new(),
            compared: None,
            began: Instant::now(),
        })
    }

    /// Returns git's output.
    async fn succeed(&self, args: &[&str], limit: Duration) -> Result<String, Failure> {
        self.succeed_within(args, limit, Memory::Much).await
    }

    async fn succeed_within(
        &self,
        args: &[&str],
        limit: Duration,
        memory: Memory,
    ) -> Result<String, Failure> {
        if self.run(args, limit, memory).await?.success() {
            return Ok(self.read("out")?);
        }
        Err(Failure::read(&self.read("errors")?))
    }

    async fn run(&self, args: &[&str], limit: Duration, memory: Memory) -> io::Result<ExitStatus> {
        let home = self.home.path();
        // The shell counts files in blocks of 512 bytes, and memory in KiB.
        let blocks = FILE_MIB * 2048;
        let kib = memory as u64 * 1024;
        let mut child = Command::new("sh")
            .args(["-c", &format!(r#"ulimit -f {blocks} && ulimit -d {kib} && exec git "$@""#), "git"])
            .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
            .args(args)
            .env_clear()
            .envs(&self.env)
            .current_dir(home)
            .stdin(File::open(home.join("in")).map_or(Stdio::null(), Stdio::from))
            .stdout(File::create(home.join("out"))?)
            .stderr(File::create(home.join("errors"))?)
            .process_group(0)
            .spawn()?;
        let mut group = ProcessGroup(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
        let _ = group.0.map(|pid| setpriority_pgrp(Some(pid), NICENESS));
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
        self.fetch_commit(commit).await?;
        if self.fetch(&[&base.commit], &WITHOUT_HISTORY_OR_CONTENT).await.is_err() {
            return Ok(true);
        }
        self.has_changes(&base.commit, commit, &base.paths).await
    }

    /// Fetches a commit with its directories, and none of its files' content.
    pub(super) async fn fetch_commit(&mut self, commit: &str) -> Result<(), String> {
        self.check_limits()?;
        self.fetch(&[commit], &WITHOUT_HISTORY_OR_CONTENT).await
    }

    /// Runs a command in the clone, and returns its whole output.
    pub(super) async fn output(&self, args: &[&str], input: &str) -> Result<BufReader<File>, Failure> {
        let home = self.remote.home.path();
        fs::write(home.join("in"), input)?;
        let result = self.remote.succeed(&[&["-C", "clone"], args].concat(), FETCH_TIMEOUT).await;
        fs::remove_file(home.join("in"))?;
        result?;
        let output = File::open(home.join("out"))?;
        // The next command gets a new file.
        fs::remove_file(home.join("out"))?;
        Ok(BufReader::new(output))
    }

    /// Whether `head` has changed any of `paths` since diverging from the branch `base`.
    pub async fn branch_touches(
        &mut self,
        base: &str,
        head: &str,
        paths: &WatchedPaths,
    ) -> Result<bool, String> {
        if self.compared.as_ref().is_none_or(|(_, compared)| compared != head) {
            self.check_limits()?;
        }
        let fork = self.fork(base, head).await?;
        // Git fetches a tree that it lacks during the comparison.
        self.has_changes(&fork, head, paths).await
    }

    /// Fetches all that [`Self::branch_touches`] needs for these heads, in two requests. After a failure, that
    /// method fetches for one head at a time, and so finds which head is at fault.
    pub async fn prefetch(&mut self, base: &str, heads: &[&str]) -> Result<(), String> {
        self.check_limits()?;
        self.fetch_history(base, heads).await?;
        let mut commits = BTreeSet::new();
        for head in heads {
            commits.extend([self.fork(base, head).await?, head.to_string()]);
        }
        // A server that cannot filter has sent the trees already.
        let mut list_missing = vec![
            "-C",
            "clone",
            "rev-list",
            "--quiet",
            "--no-walk",
            "--objects",
            "--filter=tree:1",
            "--missing=print",
        ];
        list_missing.extend(commits.iter().map(String::as_str));
        let missing = self.remote.succeed(&list_missing, LIST_TIMEOUT).await?;
        let trees = Vec::from_iter(missing.lines().filter_map(|line| line.strip_prefix('?')));
        // Without --refetch, the server would assume that a clone with the commits has their trees too.
        self.fetch(&trees, &["--refetch", "--filter=blob:none"]).await
    }

    /// The commit at which `head` has left the branch `base`.
    pub async fn fork(&mut self, base: &str, head: &str) -> Result<String, String> {
        let key = (base.to_owned(), head.to_owned());
        if let Some(fork) = self.forks.get(&key) {
            return Ok(fork.clone());
        }
        self.fetch_history(base, &[head]).await?;
        let find = ["-C", "clone", "merge-base", &format!("refs/heads/{base}"), head];
        let fork = self.remote.succeed(&find, LIST_TIMEOUT).await?;
        Ok(self.forks.entry(key).or_insert(fork.trim().into()).clone())
    }

    /// Fetches commits, and none of their trees.
    pub async fn fetch_history(&mut self, base: &str, heads: &[&str]) -> Result<(), String> {
        let refspec = format!("+refs/heads/{base}:refs/heads/{base}");
        self.fetch(&[&[refspec.as_str()], heads].concat(), &["--filter=tree:0"]).await
    }

    /// The remaining comparisons are made by the next attempt, in a new clone.
    fn check_limits(&self) -> Result<(), Failure> {
        let bytes: u64 = self.pack_sizes().sum();
        if bytes > CLONE_MIB << 20 || self.began.elapsed() > CLONE_TIME {
            return Err(Failure::CloneTooLarge);
        }
        Ok(())
    }

    /// Includes the packs that a failed fetch has left.
    fn pack_sizes(&self) -> impl Iterator<Item = u64> {
        let packs = fs::read_dir(self.remote.home.path().join("clone/objects/pack")).into_iter().flatten();
        packs.filter_map(|pack| Some(pack.ok()?.metadata().ok()?.len()))
    }

    async fn has_changes(&mut self, from: &str, to: &str, paths: &WatchedPaths) -> Result<bool, String> {
        let home = self.remote.home.path();
        let commits = Some((from.to_owned(), to.to_owned()));
        if self.compared != commits {
            self.compared = None;
            self.remote
                .succeed(&["-C", "clone", "diff-tree", "-r", "-z", "--name-only", from, to], FETCH_TIMEOUT)
                .await?;
            fs::rename(home.join("out"), home.join("changes")).map_err(Failure::from)?;
            self.compared = commits;
        }
        let changes = File::open(home.join("changes")).map_err(Failure::from)?;
        let paths = paths.clone();
        let search = move || {
            let matters = paths.matcher();
            let mut files = BufReader::new(changes).split(0);
            files.any(|file| file.map_or(true, |file| matters(&String::from_utf8_lossy(&file))))
        };
        tokio::task::spawn_blocking(search).await.map_err(|error| error.to_string())
    }

    /// Makes one request for everything in `wanted` that has not been fetched yet.
    pub(super) async fn fetch(&mut self, wanted: &[&str], options: &[&str]) -> Result<(), String> {
        let mut missing = wanted.to_vec();
        missing.retain(|name| !self.fetched.contains(*name));
        if missing.is_empty() {
            return Ok(());
        }
        if let Some(why) = self.failed.get(&missing.join(" ")) {
            return Err(why.clone());
        }
        let args = [&["-C", "clone", "fetch", "--quiet", "--no-tags"], options, &["--", "origin"], &missing]
            .concat();
        // Git does not report hitting the file size limit.
        let cut_off = || self.pack_sizes().filter(|size| *size >= FILE_MIB << 20).count();
        let cut_off_before = cut_off();
        let result = match self.remote.succeed(&args, FETCH_TIMEOUT).await {
            Err(_) if cut_off() > cut_off_before => Err(Failure::FileTooLarge.to_string()),
            result => result.map(drop).map_err(String::from),
        };
        match &result {
            Ok(()) => self.fetched.extend(missing.into_iter().map(String::from)),
            Err(why) => drop(self.failed.insert(missing.join(" "), why.clone())),
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::*;
    use crate::model::data::Files;
    use crate::remote::git_daemon::Repository;

    fn remote(repository: &Repository) -> Remote {
        let credentials = Credentials { files: &Files::new(), url: None };
        Remote::new(&repository.url, credentials, None, "", &Settings::for_tests()).unwrap()
    }

    fn base(commit: &str) -> Base {
        Base { commit: commit.into(), since: Default::default(), paths: Default::default() }
    }

    #[tokio::test]
    async fn a_commit_touches_those_whose_paths_or_globs_it_changes() {
        let repository = Repository::serve().await;
        let first = repository.commit("file", b"");
        let remote = remote(&repository);
        let second = repository.commit("sizes é.yaml", b"1");
        let mut clone = remote.empty_clone(&first).await.unwrap();
        for (glob, expected) in [("**/*.{json,yaml}", true), ("*.json", false), ("sizes é.*", true)] {
            let paths = WatchedPaths { literals: vec!["file".into()], globs: vec![glob.into()] };
            assert_eq!(clone.differs(&Base { paths, ..base(&first) }, &second).await, Ok(expected), "{glob}");
        }
    }

    #[tokio::test]
    async fn many_pull_requests_take_two_fetches_and_one_that_is_gone_fails_alone() {
        let repository = Repository::serve().await;
        let start = repository.commit("file", b"");
        let heads = Vec::from_iter((0..10).map(|index| repository.commit(&format!("app-{index}"), b"")));
        repository.git(&format!("branch base {start}"));
        repository.git("config uploadpack.allowFilter true");
        let gone = "1".repeat(40);
        for is_one_gone in [false, true] {
            let remote = remote(&repository);
            let mut clone = remote.empty_clone(&start).await.unwrap();
            let wanted = Vec::from_iter(heads.iter().chain(is_one_gone.then_some(&gone)).map(String::as_str));
            assert_eq!(clone.prefetch("base", &wanted).await.is_err(), is_one_gone);
            let paths = WatchedPaths { literals: vec!["app-5".into()], globs: Vec::new() };
            for (index, head) in heads.iter().enumerate() {
                assert_eq!(clone.branch_touches("base", head, &paths).await, Ok(index >= 5));
            }
            let files = fs::read_dir(remote.home.path().join("clone/objects/pack")).unwrap().flatten();
            let fetches = files.filter(|file| file.path().extension().unwrap() == "pack").count();
            assert_eq!(fetches == 2, !is_one_gone, "{fetches} fetches");
            assert!(clone.branch_touches("base", &gone, &paths).await.is_err());
        }
    }

    #[tokio::test]
    async fn a_great_many_refs_are_listed_only_with_much_memory() {
        let repository = Repository::serve().await;
        let commit = repository.commit("file", b"");
        let remote = remote(&repository);
        let list = async |memory| {
            remote.list(["HEAD".into()].into(), memory).await.map(|refs| refs.commits["HEAD"].clone())
        };
        assert_eq!(list(Memory::Little).await, Ok(Some(commit.clone())));

        let mut refs = String::from("# pack-refs with: peeled fully-peeled sorted \n");
        (0..250_000).for_each(|number| writeln!(refs, "{commit} refs/pull/{number:06}/head").unwrap());
        fs::write(repository.path().join(".git/packed-refs"), refs).unwrap();
        assert_eq!(list(Memory::Little).await, Err(Failure::OutOfMemory));
        assert_eq!(list(Memory::Much).await, Ok(Some(commit)));
    }

    #[tokio::test]
    async fn a_fetch_or_a_clone_that_is_too_large_is_refused_in_plain_words() {
        let repository = Repository::serve().await;
        let small = repository.commit("file", b"");
        let remote = remote(&repository);
        let mut large = String::new();
        for part in 0..4 {
            large =
                repository.commit(&format!("part-{part}"), &vec![part; (FILE_MIB as usize / 4 + 1) << 20]);
        }
        let mut clone = remote.empty_clone(&small).await.unwrap();
        assert_eq!(clone.differs(&base(&small), &large).await, Err(Failure::FileTooLarge.into()));
        assert_eq!(clone.differs(&base(&small), &small).await, Ok(false));

        let filler = File::create(remote.home.path().join("clone/objects/pack/filler")).unwrap();
        filler.set_len(CLONE_MIB << 20).unwrap();
        assert_eq!(clone.differs(&base(&small), &small).await, Err(Failure::CloneTooLarge.into()));
    }
}
