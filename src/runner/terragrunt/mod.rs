//! Running a unit through the real Terragrunt.
//!
//! Terragrunt prepares the directory and the inputs, and runs the hooks. Where it would start the engine, it starts
//! this program, which passes the [`call`] on to the runner and waits. The runner then runs the engine itself, as for
//! any module. So the engine's output, its signals and its state never pass through Terragrunt.
//!
//! ```text
//! terragrunt plan:   parse ▶ copy ▶ generate ▶ hooks ▶ (init) ▶ hooks ▶ (plan) ▶ hooks
//! terragrunt apply:  parse ▶ generate ▶ hooks ▶ (apply) ▶ hooks
//! ```

pub mod additions;
pub mod call;
pub mod checkout;
pub mod dependencies;
mod log;

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use futures::StreamExt;
use futures::stream::FuturesUnordered;

use self::call::{Answer, Call, Listener, Request};
use self::checkout::Checkout;
use self::dependencies::Dependencies;
use self::log::Log;
use super::error::Abort;
use super::process::{Env, Event, Program, Running};
use super::report::mask::Mask;
use super::report::transcript::Transcript;
use super::stop::Stop;
use crate::api::Reason;
use crate::model::terragrunt::CACHE;

/// These win over the spec's environment. The run has its own ways with providers, retries and other units.
const SETTINGS: [(&str, &str); 12] = [
    ("TG_ALL", "false"),
    ("TG_CONFIG", ""),
    ("TG_DOWNLOAD_DIR", ""),
    ("TG_GRAPH", "false"),
    ("TG_LOG_FORMAT", "json"),
    ("TG_NON_INTERACTIVE", "true"),
    ("TG_NO_AUTO_PROVIDER_CACHE_DIR", "true"),
    ("TG_NO_AUTO_RETRY", "true"),
    ("TG_NO_COLOR", "true"),
    ("TG_NO_TIPS", "true"),
    ("TG_PROVIDER_CACHE", "false"),
    ("TG_WORKING_DIR", ""),
];

/// What Terragrunt reports to.
#[derive(Clone, Copy)]
pub struct Audience<'a> {
    pub transcript: &'a RefCell<Transcript>,
    pub mask: &'a RefCell<Mask>,
    pub stop: &'a Stop,
}

pub struct Terragrunt<'a> {
    program: Program<'a>,
    pub listener: Listener,
    pub dependencies: Dependencies<'a>,
    pub checkout: Checkout,
    command: Option<Command>,
}

/// A start of Terragrunt that has not ended.
struct Command {
    process: Running,
    log: Log,
    /// The call that it waits for the answer to.
    waiting: Option<Call>,
}

/// `may_write` is whether the run may change anything, such as a bucket if the spec asks for that.
pub fn environment(base: &Env, engine: &Path, may_write: bool) -> Env {
    let mut env = base.clone();
    env.extend(SETTINGS.map(|(name, value)| (name.into(), value.into())));
    env.insert("TG_TF_PATH".into(), engine.to_string_lossy().into_owned());
    let bootstrap = env.entry("TG_BACKEND_BOOTSTRAP".into()).or_default();
    if bootstrap.is_empty() || !may_write {
        *bootstrap = "false".into();
    }
    env
}

/// Runs `terragrunt stack generate` in the program's directory.
pub async fn generate_stack(
    program: &Program<'_>,
    checkout: &Checkout,
    audience: Audience<'_>,
) -> Result<(), Abort> {
    audience.transcript.borrow_mut().begin("terragrunt stack generate");
    let mut log = Log::default();
    let on_line = |line| log.read(&line, &mut audience.transcript.borrow_mut());
    let status = program.run(&["stack", "generate"], None, on_line).await?;
    audience.stop.check()?;
    if status.success() {
        Ok(())
    } else {
        Err(log.failure(Reason::SourceFailed, status, checkout, audience.mask))
    }
}

impl<'a> Terragrunt<'a> {
    pub fn new(
        program: Program<'a>,
        listener: Listener,
        dependencies: Dependencies<'a>,
        checkout: Checkout,
    ) -> Self {
        Self { program, listener, dependencies, checkout, command: None }
    }

    /// Only a command that `initializes` is preceded by a call for `init`.
    pub async fn start(&mut self, arguments: &[&str], initializes: bool) -> Result<(), Abort> {
        let env = Env::from([("TG_NO_AUTO_INIT".into(), (!initializes).to_string())]);
        let process = self.program.start(&[&["run", "--"], arguments].concat(), Some(&env)).await?;
        self.command = Some(Command { process, log: Log::default(), waiting: None });
        Ok(())
    }

    /// Lets Terragrunt go on until it calls the engine for `wanted`.
    pub async fn until(
        &mut self,
        wanted: &str,
        reason: Reason,
        audience: Audience<'_>,
    ) -> Result<Request, Abort> {
        let why = match self.resume(Answer::default(), reason, audience).await? {
            Some(request) if request.command() == wanted => return Ok(request),
            Some(request) => format!(
                "Terragrunt asks for {:?} in place of {wanted}.",
                crate::text::line(request.command(), 40)
            ),
            None => format!(
                "Terragrunt has ended without running {wanted}, as it does if the unit has an exclude block for that."
            ),
        };
        self.command = None;
        Err(Abort::failed(reason, why))
    }

    /// Tells Terragrunt how the engine has ended, and lets it run its hooks for that. `errors` is the engine's text.
    pub async fn finish(
        &mut self,
        errors: Option<String>,
        reason: Reason,
        audience: Audience<'_>,
    ) -> Result<(), Abort> {
        let result = self.resume(errors.map(Answer::failure).unwrap_or_default(), reason, audience).await;
        self.command = None;
        result.map(drop)
    }

    /// Returns the unit's next call, or `None` once Terragrunt has succeeded.
    async fn resume(
        &mut self,
        answer: Answer,
        reason: Reason,
        audience: Audience<'_>,
    ) -> Result<Option<Request>, Abort> {
        let cache = self.checkout.directory().join(CACHE);
        let Some(mut command) = self.command.take() else { return Ok(None) };
        if let Some(call) = command.waiting.take() {
            call.answer(&answer).await;
        }
        let mut answering = FuturesUnordered::new();
        let call = loop {
            tokio::select! {
                biased;
                () = audience.stop.requested() => return audience.stop.check().map(|()| None),
                event = command.process.next() => match event? {
                    Event::Line(line) => command.log.read(&line, &mut audience.transcript.borrow_mut()),
                    Event::Exited(status) if status.success() => return Ok(None),
                    Event::Exited(status) => return Err(command.log.failure(reason, status, &self.checkout, audience.mask)),
                },
                Some(()) = answering.next() => {}
                call = self.listener.accept() => match call? {
                    call if call.request.directory.starts_with(&cache) && !call.request.asks_for_the_version() => break call,
                    call => answering.push(self.dependencies.serve(call, audience.mask)),
                },
            }
        };
        command.log.end_section();
        let request = call.request.clone();
        self.command = Some(Command { waiting: Some(call), ..command });
        Ok(Some(request))
    }
}

/// Where the run keeps the files by which Terragrunt reaches it.
pub fn directory_in(root: &Path) -> PathBuf {
    root.join("calls")
}
