//! The command line. Doc comments here are its help.

use std::path::PathBuf;
use std::time::Duration;

use crate::api::duration;

/// See and steer terraform-controller's Configurations
#[derive(clap::Parser)]
#[command(name = "kubectl-tf", bin_name = "kubectl tf", version, after_help = EXIT_CODES)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

const EXIT_CODES: &str = "Exit codes: 0 done, 1 failed or refused, 2 wrong usage, 3 a plan waits for approval, \
                          4 the cluster cannot be asked or a right is missing";

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// The namespace [default: the context's]
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,
    /// The kubeconfig context
    #[arg(long, global = true)]
    pub context: Option<String>,
    /// The kubeconfig file
    #[arg(long, global = true)]
    pub kubeconfig: Option<PathBuf>,
    /// A user to impersonate
    #[arg(long = "as", global = true)]
    pub user: Option<String>,
    /// Print data instead of text
    #[arg(short, long, global = true)]
    pub output: Option<Format>,
    /// Do not ask before a change
    #[arg(short, long, global = true)]
    pub yes: bool,
    /// The controller's namespace [default: that of its Deployment]
    #[arg(long, global = true)]
    pub home: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// List Configurations, or say what is happening to one
    Status {
        #[arg(conflicts_with = "Selection")]
        name: Option<String>,
        #[command(flatten)]
        selection: Selection,
    },
    /// Show the engine's output of the current or last run
    Logs {
        name: String,
        /// Go on until the run has ended
        #[arg(short, long)]
        follow: bool,
        /// That of the last drift check
        #[arg(long)]
        check: bool,
    },
    /// Show the last plan
    Plan { name: String },
    /// Show the plan that waits, ask, and approve exactly that plan
    Approve {
        name: String,
        /// Fail unless the plan has this id
        #[arg(long)]
        id: Option<String>,
        #[command(flatten)]
        wait: Wait,
    },
    /// Start a run now
    Run {
        name: String,
        /// Replace this resource; may be repeated
        #[arg(long, value_name = "ADDRESS")]
        replace: Vec<String>,
        /// Take the newest provider versions that the module allows
        #[arg(long)]
        upgrade_providers: bool,
        #[command(flatten)]
        wait: Wait,
    },
    /// Start no more applies and checks
    Suspend(Targets),
    /// Undo suspend
    Resume(Targets),
    /// Show the outputs, or the bare value of one
    Outputs {
        name: String,
        #[arg(value_name = "OUTPUT")]
        key: Option<String>,
        /// Read sensitive values from the connection Secret
        #[arg(long)]
        show_sensitive: bool,
    },
    /// Show Configurations above those that they depend on
    Tree {
        #[arg(conflicts_with = "Selection")]
        name: Option<String>,
        #[command(flatten)]
        selection: Selection,
    },
    /// Look at or change a state that is stored in Secrets
    #[command(subcommand)]
    State(State),
    /// Save all that is needed to carry on in a new cluster, credentials and states included
    Backup {
        /// A new file, or - for standard output
        file: PathBuf,
        /// Even if it lacks something, such as the work of a run that is under way
        #[arg(long)]
        force: bool,
    },
    /// Create what a backup holds, leaving alone what exists
    Restore {
        /// The file, or - for standard input
        file: PathBuf,
    },
    /// Check manifests, with no cluster
    Lint {
        /// Files, directories, or - for standard input
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Check the installation; before a migration, say what would become of each Configuration
    Doctor,
    /// Steps of a migration from kubevela/terraform-controller
    #[command(subcommand)]
    Migrate(Migrate),
    /// Print a shell's completion script for kubectl-tf
    Completion { shell: clap_complete::Shell },
}

#[derive(clap::Args, Default)]
pub struct Selection {
    /// In all namespaces
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
    /// A label selector
    #[arg(short = 'l', long)]
    pub selector: Option<String>,
}

#[derive(clap::Args)]
pub struct Targets {
    #[arg(value_name = "NAME", required_unless_present = "Selection", conflicts_with = "Selection")]
    pub names: Vec<String>,
    #[command(flatten)]
    pub selection: Selection,
}

#[derive(clap::Args)]
pub struct Wait {
    /// Show the progress, and exit with the result
    #[arg(long)]
    pub wait: bool,
    /// Stop waiting after this long, such as 10m; the run goes on
    #[arg(long, requires = "wait", value_parser = duration::timeout)]
    pub timeout: Option<Duration>,
}

#[derive(clap::Subcommand)]
pub enum State {
    /// List the resources in the state
    List { name: String },
    /// Print the state
    Pull { name: String },
    /// Replace the state with a file
    Push {
        name: String,
        file: PathBuf,
        /// Even if the file has another lineage, or is older
        #[arg(long)]
        force: bool,
    },
    /// List the copies that the controller keeps
    History { name: String },
    /// Replace the state with one of those copies
    Restore { name: String, copy: u32 },
    /// Release the lock of a holder that has died
    Unlock {
        name: String,
        /// Even if the holder is a run, which may still be at work
        #[arg(long)]
        force: bool,
    },
    /// List the states that have outlived their Configuration, in all namespaces
    Kept,
}

#[derive(clap::Subcommand)]
pub enum Migrate {
    /// Remove the old controller's cluster-wide bindings and helper objects; there is no going back after this
    Finish,
}
