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
    /// List Configurations and sets, or say what is happening to one
    Status {
        #[arg(conflicts_with_all = ["Selection", "Filters"])]
        name: Option<String>,
        /// The ConfigurationSet of this name, even if a Configuration has it too
        #[arg(long, value_name = "NAME", conflicts_with_all = ["name", "Selection", "Filters"])]
        set: Option<String>,
        #[command(flatten)]
        selection: Selection,
        #[command(flatten)]
        filters: Filters,
    },
    /// Open the web console, on this machine and with your own rights
    Ui {
        /// The port on 127.0.0.1 [default: any that is free]
        #[arg(long)]
        port: Option<u16>,
        /// Only print the link
        #[arg(long)]
        no_browser: bool,
    },
    /// List past runs, with what caused each and who approved it
    Runs { name: String },
    /// Show the engine's output of the current or last run
    Logs {
        name: String,
        /// Go on until the run has ended
        #[arg(short, long)]
        follow: bool,
        /// That of the last drift check
        #[arg(long)]
        check: bool,
        /// That of this run
        #[arg(long, value_name = "NUMBER", conflicts_with_all = ["follow", "check"])]
        run: Option<u32>,
        /// That of this pull request's plan
        #[arg(long, value_name = "NUMBER", conflicts_with_all = ["follow", "check", "run"])]
        pr: Option<u32>,
    },
    /// Show the last plan, or make one now
    Plan {
        /// With --pr and --fresh, the default is every Configuration that the pull request touches
        #[arg(required_unless_present_all = ["pr", "fresh"])]
        name: Option<String>,
        /// That of this run
        #[arg(long, value_name = "NUMBER")]
        run: Option<u32>,
        /// That of this pull request
        #[arg(long, value_name = "NUMBER", conflicts_with = "run")]
        pr: Option<u32>,
        /// Plan now, and change nothing
        #[arg(long, conflicts_with = "run")]
        fresh: bool,
        #[command(flatten)]
        limit: Limit,
    },
    /// List the pull requests that touch it, with their plans
    Previews { name: String },
    /// Show what an edited manifest would do, without applying it
    Diff {
        /// A file with Configurations that exist, or - for standard input
        #[arg(short = 'f', long = "filename", value_name = "FILE")]
        file: PathBuf,
        #[command(flatten)]
        limit: Limit,
    },
    /// Show the plan that waits, ask, and approve exactly that plan
    Approve {
        #[command(flatten)]
        verdict: Verdict,
        /// Also let it be applied outside its windows; this needs the verb override
        #[arg(long)]
        emergency: bool,
        #[command(flatten)]
        wait: Wait,
    },
    /// Show the plan that waits, ask, and turn it down
    Reject(Verdict),
    /// Let the commit that waits into a stage of a ConfigurationSet
    Promote {
        #[arg(value_name = "SET")]
        name: String,
        /// [default: the only one at which a commit waits]
        #[arg(long)]
        stage: Option<String>,
        /// Fail unless this is the commit that waits
        #[arg(long)]
        commit: Option<String>,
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
        /// Touch only this resource or module, and what it depends on; may be repeated
        #[arg(long, value_name = "ADDRESS")]
        target: Vec<String>,
        /// Bring the state up to date with what exists, and change nothing else
        #[arg(long, conflicts_with_all = ["replace", "upgrade_providers"])]
        refresh_only: bool,
        #[command(flatten)]
        wait: Wait,
    },
    /// Stop the run under way gracefully, and start no other until an input changes or you ask
    Cancel {
        name: String,
        #[command(flatten)]
        wait: Wait,
    },
    /// Take something that exists into the state
    Import {
        name: String,
        /// A resource that the module declares
        address: String,
        /// What its provider calls it
        #[arg(allow_hyphen_values = true)]
        id: String,
        #[command(flatten)]
        limit: Limit,
    },
    /// Rename a Configuration, or move it to another namespace, with its state and history
    Move {
        name: String,
        #[arg(value_name = "[NAMESPACE/]NEW")]
        new: String,
        #[command(flatten)]
        limit: Limit,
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
    /// Look at or change a state
    #[command(subcommand)]
    State(State),
    /// Try a ConfigurationPolicy, or see which hold for a Configuration
    #[command(subcommand)]
    Policy(Policy),
    #[command(hide = true, name = crate::evaluator::SUBCOMMAND)]
    EvaluateRules,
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
    /// Print the manifest for a root module in a git checkout, or a ConfigurationSet for all of them, with no cluster
    Init(RootModule),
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

#[derive(clap::Args)]
pub struct RootModule {
    #[arg(value_name = "DIR")]
    pub directory: PathBuf,
    /// Write a ConfigurationSet [default: if DIR has an atlantis.yaml, or is neither a module nor a Terragrunt unit]
    #[arg(long)]
    pub set: bool,
    /// The object's name [default: from the path within the repository, the workspace and the variables files]
    #[arg(long)]
    pub name: Option<String>,
    /// As for the engine, from DIR; may be repeated [default: the one that is named after the workspace]
    #[arg(long, value_name = "FILE")]
    pub var_file: Vec<PathBuf>,
    /// Use none of the variables files that the engine does not load by itself
    #[arg(long, conflicts_with = "var_file")]
    pub no_var_file: bool,
    /// [default: the one that the checkout's files point to]
    #[arg(long, value_enum)]
    pub engine: Option<crate::api::Engine>,
    /// As for the engine, from DIR; may be repeated. For a set, from each module, and with the set's placeholders
    #[arg(long, value_name = "FILE | KEY=VALUE")]
    pub backend_config: Vec<String>,
    /// [default: the one that is selected in DIR]
    #[arg(long)]
    pub workspace: Option<String>,
    #[command(flatten)]
    pub access: Access,
}

#[derive(clap::Args, Default)]
pub struct Access {
    /// The Provider for runs
    #[arg(long, value_name = "[NAMESPACE/]NAME")]
    pub provider: Option<String>,
    /// Use no Provider
    #[arg(long, conflicts_with = "provider")]
    pub inline_credentials: bool,
    /// The Secret with credentials for the repository
    #[arg(long, value_name = "SECRET")]
    pub git_credentials: Option<String>,
    /// Plan pull requests, which are on this kind of server
    #[arg(long, value_enum, requires = "forge_secret")]
    pub forge: Option<crate::api::Forge>,
    /// The Secret with the forge's token
    #[arg(long, value_name = "SECRET", requires = "forge")]
    pub forge_secret: Option<String>,
    /// [default: the usual place at the repository's host]
    #[arg(long, value_name = "URL", requires = "forge")]
    pub forge_api_url: Option<String>,
    /// The Provider for the plans of pull requests; one that can only read is best
    #[arg(long, value_name = "[NAMESPACE/]NAME", requires = "forge")]
    pub pull_request_provider: Option<String>,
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

#[derive(clap::Args)]
pub struct Limit {
    /// Stop waiting after this long, such as 10m
    #[arg(long, value_parser = duration::timeout)]
    pub timeout: Option<Duration>,
}

#[derive(clap::Args)]
pub struct Filters {
    /// Only those that need a person, for whatever reason; filters add up
    #[arg(long)]
    pub needs_attention: bool,
    /// Only those that are Failed or Stalled
    #[arg(long)]
    pub failed: bool,
    /// Only those that have drifted
    #[arg(long)]
    pub drifted: bool,
    /// Only those whose plan waits for approval
    #[arg(long)]
    pub awaiting_approval: bool,
}

#[derive(clap::Args)]
pub struct Verdict {
    #[arg(required_unless_present = "set")]
    pub name: Option<String>,
    /// All the plans that wait in this ConfigurationSet instead
    #[arg(long, value_name = "NAME", conflicts_with_all = ["name", "id"])]
    pub set: Option<String>,
    /// Only those of this stage
    #[arg(long, requires = "set", conflicts_with = "name")]
    pub stage: Option<String>,
    /// Fail unless the plan has this id
    #[arg(long)]
    pub id: Option<String>,
    /// Why; it goes into the run history
    #[arg(short = 'm', long)]
    pub comment: Option<String>,
}

// These subcommands go through a run, and so work on any backend.
#[derive(clap::Subcommand)]
pub enum State {
    /// Show one resource instance, with sensitive values masked
    Show {
        name: String,
        address: String,
        #[command(flatten)]
        limit: Limit,
    },
    /// Give a resource or a module another address
    Mv {
        name: String,
        from: String,
        to: String,
        #[command(flatten)]
        limit: Limit,
    },
    /// Forget resources without destroying them
    Rm {
        name: String,
        #[arg(value_name = "ADDRESS", required = true)]
        addresses: Vec<String>,
        #[command(flatten)]
        limit: Limit,
    },
    #[command(flatten)]
    Stored(StoredState),
}

// These subcommands read and write the controller's Secrets directly.
#[derive(clap::Subcommand)]
pub enum StoredState {
    /// List the resources in the state
    List { name: String },
    /// Print the state
    Pull {
        name: String,
        /// This copy from the history instead
        #[arg(long)]
        copy: Option<u32>,
    },
    /// Replace the state with a file, or push the local states of all of a set's members
    Push {
        #[arg(required_unless_present = "set", requires = "file")]
        name: Option<String>,
        file: Option<PathBuf>,
        /// A file with the ConfigurationSet, which need not be applied yet
        #[arg(short = 'f', long = "filename", value_name = "MANIFEST", conflicts_with = "name")]
        set: Option<PathBuf>,
        /// A checkout of the set's repository [default: the current directory]
        #[arg(short = 'C', long, value_name = "DIR", conflicts_with = "name")]
        checkout: Option<PathBuf>,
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
pub enum Policy {
    /// Judge a plan by the rules in a file, with no cluster
    Test(Trial),
    /// Say which policies hold for a Configuration, and why its run waits
    Explain { name: String },
}

#[derive(clap::Args)]
pub struct Trial {
    /// A file with ConfigurationPolicies; may be repeated
    #[arg(short = 'f', long = "filename", value_name = "POLICY", required = true)]
    pub files: Vec<PathBuf>,
    /// What `terraform show -json PLAN` prints, or - for standard input
    #[arg(long, value_name = "FILE")]
    pub plan: PathBuf,
    /// As if an outside check had reported this [default: unknown]
    #[arg(long, value_name = "AMOUNT", allow_negative_numbers = true)]
    pub monthly_cost_change: Option<f64>,
    /// As if the Configuration were being deleted
    #[arg(long)]
    pub destroy: bool,
}

#[derive(clap::Subcommand)]
pub enum Migrate {
    /// Remove the old controller's cluster-wide bindings and helper objects; there is no going back after this
    Finish,
}
