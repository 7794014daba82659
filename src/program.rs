//! The command line of `terraform-controller`.

use std::error::Error;
use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use clap::{ArgMatches, Args, FromArgMatches, Subcommand};
use tracing_subscriber::EnvFilter;

use crate::remote::git_relay;
use crate::{api, cache, console, controller, evaluator, runner, text};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print the CustomResourceDefinitions
    Crds {
        /// Print only the one with this plural name, such as `providers`
        #[arg(value_parser = known_plural)]
        only: Option<String>,
    },
    /// Print the API reference as Markdown
    #[command(hide = true)]
    Reference,
    /// Carry out one run; this is what a Job starts
    #[command(hide = true)]
    Run(Box<runner::Args>),
    /// Copy an engine out of this image; this is what a Job's init container starts
    #[command(hide = true)]
    CopyEngine { engine: api::Engine },
    /// Evaluate the expressions of rules; this is what a run starts
    #[command(hide = true, name = evaluator::SUBCOMMAND)]
    EvaluateRules,
    /// Connect to a git:// server, and give up if it is silent; this is what a run's git starts
    #[command(hide = true, name = git_relay::SUBCOMMAND)]
    RelayGit { host: String, port: u16 },
    /// Stand between the engine and a provider; this is what a run's engine starts
    #[command(hide = true, name = runner::PROXY_SUBCOMMAND)]
    ProxyProvider { launcher: std::path::PathBuf },
    /// Pass a call to the engine on to the runner; this is what a run's Terragrunt starts
    #[command(hide = true, name = runner::CALL_SUBCOMMAND, disable_help_flag = true)]
    CallEngine {
        launcher: std::path::PathBuf,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Serve providers to runs, fetching each from its registry once
    ProviderCache(Box<cache::Args>),
    /// Serve the web console, with sign-in by OpenID Connect
    Console(Box<console::in_cluster::Args>),
}

fn known_plural(plural: &str) -> Result<String, String> {
    let known: Vec<_> = api::crd::all().into_iter().map(|crd| crd.spec.names.plural).collect();
    if known.iter().any(|name| name == plural) {
        Ok(plural.to_owned())
    } else {
        Err(format!("expected one of {}", known.join(", ")))
    }
}

#[tokio::main(flavor = "current_thread")]
pub async fn main() -> ExitCode {
    let program = clap::Command::new("terraform-controller")
        .version(env!("CARGO_PKG_VERSION"))
        .arg(
            clap::arg!(--"log-format" <FORMAT> "How log lines are written")
                .value_parser(clap::value_parser!(LogFormat))
                .default_value("text"),
        )
        .args_conflicts_with_subcommands(true)
        .subcommand_negates_reqs(true);
    let program = Command::augment_subcommands(controller::Settings::augment_args(program));
    let arguments = program.about("Runs Terraform or OpenTofu for Configuration resources").get_matches();
    let log = tracing_subscriber::fmt()
        .with_env_filter(
            EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("info,kube_client=off")),
        )
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .with_target(false);
    match arguments.get_one("log-format") {
        Some(LogFormat::Json) => log.json().flatten_event(true).with_span_list(false).init(),
        _ => log.init(),
    }
    match execute(&arguments).await {
        Ok(code) => code,
        Err(error) => {
            eprintln!("error: {}", text::causes(error.as_ref()));
            ExitCode::FAILURE
        }
    }
}

async fn execute(arguments: &ArgMatches) -> Result<ExitCode, Box<dyn Error>> {
    if arguments.subcommand().is_none() {
        controller::run(controller::Settings::from_arg_matches(arguments)?).await?;
        return Ok(ExitCode::SUCCESS);
    }
    match Command::from_arg_matches(arguments)? {
        Command::Crds { only } => {
            for crd in api::crd::all()
                .iter()
                .filter(|crd| only.as_ref().is_none_or(|plural| *plural == crd.spec.names.plural))
            {
                let yaml = serde_saphyr::to_string(crd)?;
                write!(std::io::stdout(), "---\n# Generated from src/api by `make generate`.\n{yaml}")?;
            }
        }
        Command::Reference => write!(std::io::stdout(), "{}", api::reference::markdown())?,
        Command::Run(args) => runner::run(*args).await?,
        Command::CopyEngine { engine } => runner::copy_engine(engine)?,
        Command::EvaluateRules => evaluator::serve()?,
        Command::RelayGit { host, port } => git_relay::serve(&host, port)?,
        Command::ProxyProvider { launcher } => runner::proxy_provider(&launcher).await?,
        Command::CallEngine { launcher, arguments } => {
            return Ok(runner::call_engine(&launcher, arguments).await?.into());
        }
        Command::ProviderCache(args) => cache::run(*args).await?,
        Command::Console(args) => console::in_cluster::run(*args).await?,
    }
    Ok(ExitCode::SUCCESS)
}
