//! A program's version, which decides what flags an engine takes.

use std::cell::RefCell;

use crate::api::{Engine, Reason};
use crate::model::run::tool::Tool;
use crate::runner::error::Abort;
use crate::runner::process::{Line, Program};
use crate::runner::report::transcript::Transcript;

const MAX_OUTPUT: usize = 1 << 20;

/// The major and minor version.
pub type Version = (u64, u64);

/// An engine that does not report its version counts as the oldest.
pub fn minor(version: Option<&semver::Version>) -> Version {
    version.map(|version| (version.major, version.minor)).unwrap_or_default()
}

/// `None` if the program does not know its version.
pub async fn ask(
    tool: Tool,
    program: &Program<'_>,
    transcript: &RefCell<Transcript>,
) -> Result<Option<semver::Version>, Abort> {
    transcript.borrow_mut().forget_errors();
    let mut output = Vec::new();
    let on_line = |line| match line {
        Line::Out(bytes) if output.len() < MAX_OUTPUT => output.extend(bytes),
        Line::Out(_) => {}
        Line::Err(_) => transcript.borrow_mut().read(&line),
    };
    let args: &[_] = if tool == Tool::Terragrunt { &["--version"] } else { &["version", "-json"] };
    let status = program.run(args, None, on_line).await?;
    if !status.success() {
        return Err(Abort::Exited(Reason::InitFailed, status));
    }
    Ok(if tool == Tool::Terragrunt {
        let text = String::from_utf8_lossy(&output);
        text.split_whitespace().last().and_then(|word| word.trim_start_matches('v').parse().ok())
    } else {
        let found: serde_json::Value = serde_json::from_slice(&output).unwrap_or_default();
        found["terraform_version"].as_str().and_then(|version| version.parse().ok())
    })
}

/// The first line of the engine's `-version`.
pub fn as_printed(engine: Engine, version: Option<&semver::Version>) -> String {
    let name = if engine == Engine::OpenTofu { "OpenTofu" } else { "Terraform" };
    format!("{name} v{}\n", version.unwrap_or(&semver::Version::new(1, 0, 0)))
}
