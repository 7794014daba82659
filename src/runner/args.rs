//! The command line that a Job gives the runner.

use std::path::PathBuf;

use super::workspace::home;
use crate::api::names::{ObjectName, RunnerKind};

#[derive(clap::Args, Debug)]
pub struct Args {
    /// The Configuration, as namespace/name
    #[arg(long)]
    pub configuration: ObjectName,
    /// The namespace of its inputs and record
    #[arg(long)]
    pub home: String,
    /// The name of this Job
    #[arg(long)]
    pub run: String,
    /// Which inputs it reads
    #[arg(long, value_enum, default_value_t = RunnerKind::Usual)]
    pub kind: RunnerKind,
    /// A token for the runner's own ServiceAccount, if the pod runs as another
    #[arg(long)]
    pub token_file: Option<PathBuf>,
    #[arg(long, env = "POD_NAME")]
    pub pod: String,
    #[arg(long, env = "NODE_NAME")]
    pub node: String,
    /// A ConfigMap beside the inputs, whose values are certificates to trust
    #[arg(long)]
    pub ca_bundle_config_map: Option<String>,
    #[command(flatten)]
    pub home_directory: home::Home,
}
