//! How a call of Terragrunt's to the engine reaches the runner: as one line of JSON on a socket, and one in return.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::runner::process::Env;
use crate::runner::workspace::files;

pub const SUBCOMMAND: &str = "call-engine";
const SOCKET: &str = "socket";
/// A link to the real engine.
const ENGINE: &str = "engine";
/// Terragrunt sets this for each hook.
const HOOK: &str = "TG_CTX_HOOK_NAME";
/// More than Linux lets a program's arguments and environment take.
const MAX_REQUEST: u64 = 16 << 20;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Request {
    pub directory: PathBuf,
    pub arguments: Vec<String>,
    pub env: Env,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Answer {
    pub code: u8,
    pub stdout: String,
    pub stderr: String,
}

pub struct Call {
    pub request: Request,
    stream: UnixStream,
}

pub struct Listener {
    /// The program that Terragrunt is given as its engine.
    pub launcher: PathBuf,
    calls: mpsc::Receiver<Call>,
    _accepting: JoinSet<()>,
}

impl Request {
    pub fn command(&self) -> &str {
        self.arguments.first().map_or("", String::as_str)
    }

    pub fn asks_for_the_version(&self) -> bool {
        self.command().trim_start_matches('-') == "version"
    }
}

impl Answer {
    pub fn output(stdout: String) -> Self {
        Self { stdout, ..Self::default() }
    }

    pub fn failure(stderr: String) -> Self {
        Self { code: 1, stderr, ..Self::default() }
    }
}

impl Call {
    /// A caller that is gone needs no answer.
    pub async fn answer(mut self, answer: &Answer) {
        let _ = self.stream.write_all(&serde_json::to_vec(answer).unwrap_or_default()).await;
    }
}

impl Listener {
    /// The launcher is a script whose interpreter is `own_program`. It is named like the engine.
    pub fn bind(directory: &Path, own_program: &Path, name: &str) -> io::Result<Self> {
        fs::create_dir_all(directory)?;
        let launcher = directory.join(name);
        let mut script = fs::OpenOptions::new().write(true).create_new(true).mode(0o755).open(&launcher)?;
        writeln!(script, "#!{} {SUBCOMMAND}", own_program.display())?;
        let socket = UnixListener::bind(directory.join(SOCKET))?;
        let (sender, calls) = mpsc::channel(1);
        let mut accepting = JoinSet::new();
        accepting.spawn(async move {
            while let Ok((mut stream, _)) = socket.accept().await {
                let mut json = Vec::new();
                if (&mut stream).take(MAX_REQUEST).read_to_end(&mut json).await.is_ok()
                    && let Ok(request) = serde_json::from_slice(&json)
                {
                    let _ = sender.send(Call { request, stream }).await;
                }
            }
        });
        Ok(Self { launcher, calls, _accepting: accepting })
    }

    /// From now on, a hook that calls the engine gets this program.
    pub fn give_hooks(&self, engine: &Path) -> io::Result<()> {
        let link = self.launcher.with_file_name(ENGINE);
        files::remove(&link)?;
        std::os::unix::fs::symlink(engine, link)
    }

    pub async fn accept(&mut self) -> io::Result<Call> {
        self.calls.recv().await.ok_or_else(|| io::Error::other("Terragrunt cannot reach the runner"))
    }
}

/// What the launcher does. Returns the exit code.
pub async fn forward(launcher: &Path, arguments: Vec<String>) -> io::Result<u8> {
    if std::env::var_os(HOOK).is_some() {
        return Err(std::process::Command::new(launcher.with_file_name(ENGINE)).args(arguments).exec());
    }
    let request = Request { directory: std::env::current_dir()?, arguments, env: own_env() };
    let mut stream = UnixStream::connect(launcher.with_file_name(SOCKET)).await?;
    stream.write_all(&serde_json::to_vec(&request)?).await?;
    stream.shutdown().await?;
    let mut json = Vec::new();
    stream.read_to_end(&mut json).await?;
    let Answer { code, stdout, stderr } = serde_json::from_slice(&json)?;
    io::stdout().write_all(stdout.as_bytes())?;
    io::stderr().write_all(stderr.as_bytes())?;
    Ok(code)
}

/// This process's environment, as far as it is text.
pub fn own_env() -> Env {
    std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        .collect()
}
