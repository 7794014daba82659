//! A Kubernetes controller that runs Terraform or OpenTofu in Jobs. See `docs/architecture.md`.

mod api;
mod controller;
mod module;
mod runner;
mod storage;
#[cfg(test)]
mod testing;
mod text;

use std::error::Error;
use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::EnvFilter;

/// Runs Terraform or OpenTofu for Configuration resources.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
struct Program {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    settings: Option<controller::Settings>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print the CustomResourceDefinitions
    Crds {
        /// Print only this one
        #[arg(value_parser = ["configurations", "providers"])]
        only: Option<String>,
    },
    /// Print the API reference as Markdown
    #[command(hide = true)]
    Reference,
    /// Carry out one run; this is what a Job starts
    #[command(hide = true)]
    Run(runner::Args),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let program = Program::parse();
    tracing_subscriber::fmt()
        .with_env_filter(
            EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("info,kube_client=off")),
        )
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .with_target(false)
        .init();
    match execute(program).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", text::causes(error.as_ref()));
            ExitCode::FAILURE
        }
    }
}

async fn execute(program: Program) -> Result<(), Box<dyn Error>> {
    match (program.command, program.settings) {
        (Some(Command::Crds { only }), _) => {
            for crd in api::crd::all()
                .iter()
                .filter(|crd| only.as_ref().is_none_or(|it| *it == crd.spec.names.plural))
            {
                let yaml = serde_saphyr::to_string(crd)?;
                write!(std::io::stdout(), "---\n# Generated from src/api by `make generate`.\n{yaml}")?;
            }
        }
        (Some(Command::Reference), _) => write!(std::io::stdout(), "{}", api::reference::markdown())?,
        (Some(Command::Run(args)), _) => runner::run(args).await?,
        (None, Some(settings)) => controller::run(settings).await?,
        (None, None) => return Err("--home and --image are required; see --help".into()),
    }
    Ok(())
}
