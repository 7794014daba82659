//! Running a program so that it can be stopped gracefully.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

use super::stop::Stop;

/// A longer line is passed on in parts, so that no output can exhaust memory.
const MAX_LINE: u64 = 4 * 1024 * 1024;
/// A process that a module left behind may hold the pipes open long after the engine has gone.
const DRAIN: Duration = Duration::from_secs(2);

/// Output that a frozen program has already written arrives within this time.
const FROZEN_OUTPUT_TIMEOUT: Duration = Duration::from_millis(200);

/// How often a program whose file is open for writing is tried again, and how long apart.
const BUSY_RETRIES: u32 = 100;
const BUSY_DELAY: Duration = Duration::from_millis(50);

pub type Env = BTreeMap<String, String>;

#[derive(Clone)]
pub struct Program<'a> {
    path: PathBuf,
    directory: PathBuf,
    /// In addition to the pod's environment.
    env: Env,
    stop: &'a Stop,
    grace: Duration,
    /// The program's whole standard input.
    pub input: &'static str,
    /// Recognises a line that the program writes before beginning its work. Until the program has written any
    /// other line, a stop kills the program, which then counts as having died of SIGINT.
    pub is_preamble: Option<fn(&Line) -> bool>,
}

pub enum Line {
    Out(Vec<u8>),
    Err(Vec<u8>),
}

impl<'a> Program<'a> {
    pub fn new(path: PathBuf, directory: &Path, env: Env, stop: &'a Stop, grace: Duration) -> Self {
        Self { path, directory: directory.into(), env, stop, grace, input: "", is_preamble: None }
    }

    pub fn with_stop<'b>(&'b self, stop: &'b Stop) -> Program<'b> {
        Program { stop, ..self.clone() }
    }

    pub fn with_path(&self, path: PathBuf) -> Self {
        Self { path, ..self.clone() }
    }

    pub fn in_directory(&self, directory: &Path) -> Self {
        Self { directory: directory.into(), ..self.clone() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// For a program that holds no state, and that the caller follows and stops itself.
    pub async fn start(&self, args: &[&str], more_env: Option<&Env>) -> io::Result<Running> {
        let mut child = self.spawn(args, more_env).await?;
        Ok(Running { group: pid_of(&child), output: Box::pin(output_of(&mut child)), child })
    }

    async fn spawn(&self, args: &[&str], more_env: Option<&Env>) -> io::Result<Child> {
        let mut command = Command::new(&self.path);
        command
            .args(args)
            .current_dir(&self.directory)
            .envs(self.env.iter().chain(more_env.into_iter().flatten()))
            .env_remove("TF_WORKSPACE")
            .stdin(if self.input.is_empty() { Stdio::null() } else { Stdio::piped() })
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .kill_on_drop(true);
        spawn(&mut command).await
    }

    /// When a stop is requested the program gets exactly one signal: a second would make an engine
    /// quit without saving its state.
    pub async fn run(
        &self,
        args: &[&str],
        more_env: Option<&Env>,
        mut on_line: impl FnMut(Line),
    ) -> io::Result<ExitStatus> {
        let mut child = self.spawn(args, more_env).await?;
        if let Some(mut stdin) = child.stdin.take() {
            // If the program has ended without reading the input, the exit status says why.
            let _ = stdin.write_all(self.input.as_bytes()).await;
        }
        let (pid, output) = (pid_of(&child), output_of(&mut child));
        let signal = |signal| pid.map(|pid| kill_process(pid, signal));
        let may_be_killed = Cell::new(self.is_preamble.is_some());
        let mut on_line = |line: Line| {
            may_be_killed
                .set(may_be_killed.get() && self.is_preamble.is_some_and(|is_preamble| is_preamble(&line)));
            on_line(line);
        };
        tokio::pin!(output);
        let mut status = read_until(self.stop.requested(), &mut child, &mut output, &mut on_line).await?;
        if status.is_none() && may_be_killed.get() {
            // While frozen, the program cannot begin its work between the last line that is read and the kill.
            signal(Signal::STOP);
            while let Ok(Some(line)) = timeout(FROZEN_OUTPUT_TIMEOUT, output.next()).await {
                on_line(line);
            }
            if may_be_killed.get()
                && let Some(group) = pid
            {
                kill_process_group(group, Signal::KILL)?;
                child.wait().await?;
                return Ok(ExitStatus::from_raw(Signal::INT.as_raw()));
            }
            signal(Signal::CONT);
        }
        if status.is_none() {
            signal(Signal::INT);
            status = read_until(sleep(self.grace), &mut child, &mut output, &mut on_line).await?;
        }
        let status = match status {
            Some(status) => status,
            None => {
                signal(Signal::KILL);
                child.wait().await?
            }
        };
        let _ = timeout(DRAIN, output.map(on_line).collect::<()>()).await;
        Ok(status)
    }
}

/// If this is dropped before the program has ended, the program is killed with all that it has started.
pub struct Running {
    child: Child,
    output: Pin<Box<dyn Stream<Item = Line>>>,
    /// `None` once the program has ended.
    group: Option<Pid>,
}

pub enum Event {
    Line(Line),
    Exited(ExitStatus),
}

impl Running {
    /// May be cancelled at any point.
    pub async fn next(&mut self) -> io::Result<Event> {
        let status = tokio::select! {
            Some(line) = self.output.next() => return Ok(Event::Line(line)),
            status = self.child.wait() => status?,
        };
        self.group = None;
        Ok(timeout(DRAIN, self.output.next()).await.ok().flatten().map_or(Event::Exited(status), Event::Line))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.group.map(|group| kill_process_group(group, Signal::KILL));
    }
}

fn pid_of(child: &Child) -> Option<Pid> {
    Pid::from_raw(child.id()?.try_into().ok()?)
}

fn output_of(child: &mut Child) -> impl Stream<Item = Line> + use<> {
    stream::select(lines(child.stdout.take()).map(Line::Out), lines(child.stderr.take()).map(Line::Err))
}

/// Linux refuses to run a file that is open for writing. An engine that was just unpacked can still be open in
/// a child that another thread has forked meanwhile, until that child starts its own program.
async fn spawn(command: &mut Command) -> io::Result<Child> {
    for _ in 0..BUSY_RETRIES {
        match command.spawn() {
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => sleep(BUSY_DELAY).await,
            result => return result,
        }
    }
    command.spawn()
}

/// Returns the program's status if it ends before `event`.
async fn read_until(
    event: impl Future,
    child: &mut Child,
    output: &mut (impl Stream<Item = Line> + Unpin),
    on_line: &mut impl FnMut(Line),
) -> io::Result<Option<ExitStatus>> {
    tokio::pin!(event);
    loop {
        tokio::select! {
            status = child.wait() => return status.map(Some),
            Some(line) = output.next() => on_line(line),
            _ = &mut event => return Ok(None),
        }
    }
}

fn lines(pipe: Option<impl AsyncRead + Unpin>) -> impl Stream<Item = Vec<u8>> {
    let next = |reader: Option<BufReader<_>>| async {
        let mut reader = reader?;
        let mut line = Vec::new();
        let length = (&mut reader).take(MAX_LINE).read_until(b'\n', &mut line).await.ok()?;
        (length > 0).then_some((line, Some(reader)))
    };
    stream::unfold(pipe.map(BufReader::new), next).fuse()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_program_starts_once_its_file_is_no_longer_open_for_writing() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("true");
        std::fs::copy("/bin/true", &path).unwrap();
        let writer = std::fs::OpenOptions::new().write(true).open(&path).unwrap();
        let mut command = Command::new(path);
        let mut starting = std::pin::pin!(spawn(&mut command));
        assert!(futures::poll!(&mut starting).is_pending());
        drop(writer);
        assert!(starting.await.unwrap().wait().await.unwrap().success());
    }
}
