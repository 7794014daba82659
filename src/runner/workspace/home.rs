//! The home directory: the files and variables by which git and the engine find their credentials,
//! their providers and whom to trust.

use std::ffi::OsString;
use std::path::PathBuf;
use std::{fs, io};

use serde_json::json;

use crate::model::data::text_of;
use crate::model::run::inputs::{Inputs, ProviderCache, SetupInputs, Work};
use crate::model::run::record::AwsRegion;
use crate::model::source::{git_credentials, oci};
use crate::remote::git::{self, write_private};
use crate::runner::process::Env;

const CLI_CONFIG: &str = "TF_CLI_CONFIG_FILE";
const PLUGIN_CACHE: &str = "TF_PLUGIN_CACHE_DIR";

/// What the image, the chart and the cluster give every run.
#[derive(clap::Args, Debug, Default)]
pub struct Home {
    #[arg(long = "home-directory", env = "HOME")]
    pub directory: PathBuf,
    /// Where the module is checked out and run
    #[arg(long, env = "TMPDIR", default_value = "/tmp")]
    pub scratch: PathBuf,
    /// Where git and the engines are. The module's environment may replace the variable
    #[arg(long, env = "PATH", default_value = "")]
    pub path: OsString,
    /// Certificates to trust besides the image's, as PEM
    #[arg(long, env = "CA_BUNDLE", default_value = "")]
    pub ca_bundle: String,
    /// A provider_installation block
    #[arg(long, env = "PROVIDER_INSTALLATION", default_value = "")]
    pub provider_installation: String,
    /// The region that the cluster injects
    #[arg(long, env = "AWS_REGION", default_value = "")]
    pub aws_region: String,
    /// Whether the run installs providers itself where it can, and trims their schemas
    #[arg(long, env = "PROVIDER_FAST_PATH", default_value_t = true, action = clap::ArgAction::Set)]
    pub provider_fast_path: bool,
    /// This program, if it is not the one that is running
    #[arg(skip)]
    pub program: Option<PathBuf>,
}

impl Home {
    pub fn own_program(&self) -> io::Result<PathBuf> {
        self.program.clone().map_or_else(std::env::current_exe, Ok)
    }

    pub fn find_program(&self, name: &str) -> Option<PathBuf> {
        std::env::split_paths(&self.path).map(|directory| directory.join(name)).find(|file| file.is_file())
    }

    /// Sets `AWS_REGION` beside `AWS_DEFAULT_REGION`, unless doing so could move existing resources.
    pub fn resolve_aws_region(&self, env: &mut Env, is_binding: bool) -> Option<AwsRegion> {
        let specified = env.get("AWS_DEFAULT_REGION").filter(|region| !region.is_empty())?.clone();
        let would_move = !self.aws_region.is_empty() && self.aws_region != specified;
        if would_move && !is_binding && !env.contains_key("AWS_REGION") {
            return Some(AwsRegion::OfThePod(self.aws_region.clone()));
        }
        env.entry("AWS_REGION".into()).or_insert(specified);
        Some(AwsRegion::AsSpecified)
    }

    /// The Job mounts this directory's `passwd` over the image's file, if the image may lack our user.
    fn register_user(&self) -> io::Result<()> {
        let file = self.directory.join("passwd");
        let id = rustix::process::getuid().as_raw().to_string();
        match fs::read_to_string(&file) {
            Ok(users) if !users.lines().any(|line| line.split(':').nth(2) == Some(&id)) => {
                let group = rustix::process::getgid().as_raw();
                fs::write(
                    file,
                    format!("{users}runner-{id}:x:{id}:{group}::{}:/bin/sh\n", self.directory.display()),
                )
            }
            _ => Ok(()),
        }
    }

    /// The certificates that the run trusts besides the image's, as PEM.
    pub fn certificates(
        &self,
        Inputs { work, setup: SetupInputs { provider_cache, .. }, .. }: &Inputs,
    ) -> String {
        let of_registry = text_of(&work.files, &format!("{}ca.crt", oci::DIRECTORY));
        let of_cache = provider_cache.as_ref().map(|cache| cache.authority.as_str());
        let all =
            [Some(self.ca_bundle.as_str()), work.git_credentials().key("ca.crt"), of_registry, of_cache];
        all.into_iter().flatten().collect::<Vec<_>>().join("\n")
    }

    /// Returns the environment for git and the engine.
    pub fn prepare_env(&self, inputs: &Inputs, github_token: Option<&str>) -> io::Result<Env> {
        let work = &inputs.work;
        for (path, content) in &work.files {
            let text = if path.starts_with(git_credentials::DIRECTORY) {
                std::str::from_utf8(&content.0).ok()
            } else {
                None
            };
            let normalized =
                text.map(|text| format!("{}\n", trim_bom_and_whitespace(text).replace("\r\n", "\n")));
            // OpenTofu also finds the Docker config at this path, for the modules that it pulls itself.
            let path = path.replace(oci::DOCKER_CONFIG, "config.json");
            write_private(
                &self.directory.join(path),
                normalized.as_ref().map_or(&content.0[..], String::as_bytes),
            )?;
        }
        self.register_user()?;
        let mut env =
            git::set_up(&self.directory, work.git_credentials(), github_token, &self.certificates(inputs))?;
        self.write_cli_config(&self.cli_config(work, inputs.setup.provider_cache.as_ref()))?;
        env.insert(CLI_CONFIG.into(), String::new());
        env.extend(work.env());
        Ok(env)
    }

    /// Returns whether the run was using the provider cache.
    pub fn disable_provider_cache(&self, inputs: &Inputs) -> io::Result<bool> {
        let was_used = inputs.setup.provider_cache.is_some() && !has_own_provider_sources(&inputs.work);
        self.write_cli_config(&self.cli_config(&inputs.work, None)).map(|()| was_used)
    }

    /// An engine that is given a CLI configuration file by name reads no other. So the image's file is copied
    /// to the directory whose files are all read, unless a more specific configuration sets provider sources.
    pub fn cli_config(&self, work: &Work, cache: Option<&ProviderCache>) -> String {
        let of_chart = Some(self.provider_installation.clone()).filter(|block| !block.is_empty());
        let of_image = || std::env::var_os(CLI_CONFIG).and_then(|file| fs::read_to_string(file).ok());
        let shared = if has_own_provider_sources(work) {
            None
        } else {
            cache.map(mirror_config).or(of_chart).or_else(of_image)
        };
        shared.unwrap_or_default()
    }

    pub fn write_cli_config(&self, text: &str) -> io::Result<()> {
        write_private(&self.directory.join(".terraform.d/controller.tfrc"), text.as_bytes()).map(drop)
    }

    /// Whether the engine may keep what it installs in a plugin cache, where other runs could find it.
    pub fn shares_installed_providers(&self, Inputs { work, .. }: &Inputs) -> bool {
        let env = work.env();
        let own_config = text_of(&work.files, ".terraformrc").unwrap_or_default();
        env.contains_key(CLI_CONFIG)
            || env.contains_key(PLUGIN_CACHE)
            || std::env::var_os(PLUGIN_CACHE).is_some()
            || [own_config, &self.cli_config(work, None)].iter().any(|text| text.contains("plugin_cache_dir"))
    }
}

fn has_own_provider_sources(work: &Work) -> bool {
    let own = work.files.get(".terraformrc").map(|text| String::from_utf8_lossy(&text.0)).unwrap_or_default();
    own.lines().any(|line| {
        trim_bom_and_whitespace(line).trim_start_matches('"').starts_with("provider_installation")
    })
}

/// A `provider_installation` block: the cache mirrors its registries, and other providers install directly.
fn mirror_config(ProviderCache { url, registries, .. }: &ProviderCache) -> String {
    let url = json!(url);
    let patterns = json!(registries.iter().map(|registry| format!("{registry}/*/*")).collect::<Vec<_>>());
    format!(
        "provider_installation {{\nnetwork_mirror {{\nurl = {url}\ninclude = {patterns}\n}}\ndirect {{\nexclude = {patterns}\n}}\n}}\n"
    )
}

fn trim_bom_and_whitespace(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim()
}
