//! The home directory: the files and variables by which git and the engine find their credentials,
//! their providers and whom to trust.

use std::ffi::OsString;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::process::Env;
use crate::model::inputs::Work;
use crate::model::module::git::Url;
use crate::model::record::AwsRegion;

const CLI_CONFIG: &str = "TF_CLI_CONFIG_FILE";
const SYSTEM_CERTIFICATES: &str = "/etc/ssl/certs/ca-certificates.crt";

/// Gives git the login for a host, and never lets it erase one that is refused. A URL may name a
/// user who is not the login's, as those that Azure DevOps offers for cloning do.
const CREDENTIAL_HELPER: &str = r#"test "$1" = get || exit 0
request=$(cat)
find() { git credential-store --file "${0%/*}/logins" get; }
without_user() { while read -r line; do case $line in username=*) ;; *) printf '%s\n' "$line" ;; esac; done; }
found=$(printf '%s\n' "$request" | find)
printf '%s\n' "${found:-$(printf '%s\n' "$request" | without_user | find)}"
"#;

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
}

impl Home {
    pub fn find_program(&self, name: &str) -> Option<PathBuf> {
        std::env::split_paths(&self.path).map(|directory| directory.join(name)).find(|file| file.is_file())
    }

    /// Sets `AWS_REGION` beside `AWS_DEFAULT_REGION`, unless that could move what exists.
    pub fn settle_aws_region(&self, env: &mut Env, is_binding: bool) -> Option<AwsRegion> {
        let specified = env.get("AWS_DEFAULT_REGION").filter(|it| !it.is_empty())?.clone();
        let would_move = !self.aws_region.is_empty() && self.aws_region != specified;
        if would_move && !is_binding && !env.contains_key("AWS_REGION") {
            return Some(AwsRegion::OfThePod(self.aws_region.clone()));
        }
        env.entry("AWS_REGION".into()).or_insert(specified);
        Some(AwsRegion::AsSpecified)
    }

    /// The Job mounts the file `passwd` in this directory over the image's, if that may lack our user.
    fn register_user(&self) -> io::Result<()> {
        let (file, id) = (self.directory.join("passwd"), rustix::process::getuid().as_raw().to_string());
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

    /// Returns the environment for git and the engine.
    pub fn furnish(&self, work: &Work) -> io::Result<Env> {
        for (path, content) in &work.files {
            // ssh rejects a key that was saved on Windows, or without its last line break.
            let text = std::str::from_utf8(&content.0).ok().filter(|_| path.starts_with(".ssh/"));
            let mended = text.map(|text| format!("{}\n", tidy(text).replace("\r\n", "\n")));
            self.write(path, mended.as_ref().map_or(&content.0[..], String::as_bytes))?;
        }
        let mut env = Env::from([("HOME".into(), self.directory.display().to_string())]);
        self.register_user()?;
        self.set_up_git(work, &mut env)?;
        self.set_up_trust(work, &mut env)?;
        self.set_up_engine(work, &mut env)?;
        env.extend(work.env());
        Ok(env)
    }

    fn set_up_git(&self, work: &Work, env: &mut Env) -> io::Result<()> {
        let ssh = self.directory.join(".ssh");
        let mut command = format!(
            "ssh -o BatchMode=yes -o StrictHostKeyChecking=yes -o UserKnownHostsFile={}/known_hosts \
             -o ConnectTimeout=30 -o ServerAliveInterval=30",
            ssh.display()
        );
        if work.files.contains_key(".ssh/ssh-privatekey") {
            command += &format!(" -i {}/ssh-privatekey", ssh.display());
        }
        env.extend([("GIT_SSH_COMMAND".into(), command), ("GIT_TERMINAL_PROMPT".into(), "0".into())]);

        // Git offers each line only to the host that it names.
        let logins =
            login(work).into_iter().chain(git_key(work, ".git-credentials").map(|it| it.replace('\r', "")));
        self.write(".config/git/logins", logins.map(|it| it + "\n").collect::<String>().as_bytes())?;
        let helper = self.write(".config/git/helper", CREDENTIAL_HELPER.as_bytes())?;
        let config = format!(
            "[credential]\nhelper = !sh {}\n[http]\nlowSpeedLimit = 1\nlowSpeedTime = 120\n",
            helper.display()
        );
        self.write(".config/git/config", config.as_bytes()).map(drop)
    }

    fn set_up_trust(&self, work: &Work, env: &mut Env) -> io::Result<()> {
        let added = [self.ca_bundle.as_str(), git_key(work, "ca.crt").unwrap_or_default()].join("\n");
        if !added.trim().is_empty() {
            let all = fs::read_to_string(SYSTEM_CERTIFICATES).unwrap_or_default() + "\n" + &added;
            let file = self.write(".config/ca-bundle.crt", all.as_bytes())?.display().to_string();
            let readers = ["SSL_CERT_FILE", "GIT_SSL_CAINFO", "CURL_CA_BUNDLE"];
            env.extend(readers.map(|name| (name.into(), file.clone())));
        }
        Ok(())
    }

    /// An engine that is given a configuration file by name reads no other. So the image's is copied
    /// to where all are read, unless a nearer one also says where providers come from.
    fn set_up_engine(&self, work: &Work, env: &mut Env) -> io::Result<()> {
        let own = work.files.get(".terraformrc").map(|text| String::from_utf8_lossy(&text.0));
        let has_own_sources = own.is_some_and(|text| {
            let mut lines = text.lines().map(|line| tidy(line).trim_start_matches('"'));
            lines.any(|line| line.starts_with("provider_installation"))
        });
        let of_image = || std::env::var_os(CLI_CONFIG).and_then(|file| fs::read_to_string(file).ok());
        let shared = Some(self.provider_installation.clone()).filter(|it| !it.is_empty()).or_else(of_image);
        if let Some(shared) = shared.filter(|_| !has_own_sources) {
            self.write(".terraform.d/controller.tfrc", shared.as_bytes())?;
        }
        env.insert(CLI_CONFIG.into(), String::new());
        Ok(())
    }

    fn write(&self, path: &str, content: &[u8]) -> io::Result<PathBuf> {
        let file = self.directory.join(path);
        fs::create_dir_all(file.parent().unwrap_or(Path::new("/")))?;
        // A credentials helper must be executable, and ssh insists that a key is private.
        OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o700)
            .open(&file)?
            .write_all(content)?;
        Ok(file)
    }
}

fn tidy(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim()
}

fn git_key<'a>(work: &'a Work, key: &str) -> Option<&'a str> {
    std::str::from_utf8(&work.files.get(&format!(".ssh/{key}"))?.0).ok().map(tidy).filter(|it| !it.is_empty())
}

/// The line of a git credentials store for the host of `spec.remote`.
fn login(work: &Work) -> Option<String> {
    let url = Url::parse(&work.recipe.source.git()?.url).ok().filter(|url| url.scheme.starts_with("http"))?;
    let encode = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
    let userinfo = match (git_key(work, "token").or(git_key(work, "password")), url.userinfo) {
        (Some(password), _) => {
            let user = git_key(work, "username").map(|it| encode(it).to_string());
            let in_url = url.userinfo.and_then(|it| it.split(':').next());
            format!("{}:{}", user.as_deref().or(in_url).unwrap_or("git"), encode(password))
        }
        (None, Some(userinfo)) if userinfo.contains(':') => userinfo.to_owned(),
        (None, userinfo) => format!("{}:", userinfo?),
    };
    Some(format!("{}://{userinfo}@{}", url.scheme, url.host))
}
