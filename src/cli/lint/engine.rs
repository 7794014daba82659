//! Asking an engine on `PATH` whether a module's syntax is valid.

use std::io::{Seek, Write};
use std::process::{Command, Stdio};

use crate::api::Engine;
use crate::text;

pub enum Verdict {
    Valid,
    Invalid { line: usize, why: String },
}

/// `None` if no engine gives a verdict. Terraform and OpenTofu share their syntax, so either can be used.
pub fn judge(hcl: &str, preferred: Engine) -> Option<Verdict> {
    let programs = if preferred == Engine::OpenTofu { ["tofu", "terraform"] } else { ["terraform", "tofu"] };
    programs.into_iter().find_map(|program| check_syntax_with(program, hcl))
}

fn check_syntax_with(program: &str, hcl: &str) -> Option<Verdict> {
    // With a pipe, a program that does not read could block us.
    let mut input = tempfile::tempfile().ok()?;
    input.write_all(hcl.as_bytes()).and_then(|()| input.rewind()).ok()?;
    let output = Command::new(program)
        .args(["fmt", "-no-color", "-"])
        .env("CHECKPOINT_DISABLE", "1")
        .env_remove("TF_CLI_ARGS")
        .env_remove("TF_CLI_ARGS_fmt")
        .stdin(input)
        .stdout(Stdio::null())
        .output()
        .ok()?;
    if output.status.success() {
        Some(Verdict::Valid)
    } else {
        first_error(&String::from_utf8_lossy(&output.stderr))
    }
}

/// A failure that names no line is not about the module: a version manager may have no version to run.
fn first_error(diagnostics: &str) -> Option<Verdict> {
    let (before, after) = diagnostics.split_once("on <stdin> line ")?;
    let line = after.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
    let summary = before.rsplit_once("Error: ")?.1;
    // The paragraph after the quoted source explains the summary.
    let detail = after.split("\n\n").nth(1).filter(|paragraph| !paragraph.trim().is_empty());
    let why = detail.map_or(summary.to_owned(), |detail| format!("{}. {detail}", summary.trim()));
    Some(Verdict::Invalid { line, why: text::line(&why, 300).trim_end_matches('.').into() })
}
