//! The home directory: the files and variables by which git and the engine find their credentials,
//! their providers and whom to trust.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::process::Env;
use crate::module::git::Url;
use crate::storage::inputs::Work;

const CLI_CONFIG: &str = "TF_CLI_CONFIG_FILE";
const SYSTEM_CERTIFICATES: &str = "/etc/ssl/certs/ca-certificates.crt";

/// What the chart sets for every run.
#[derive(clap::Args, Debug)]
pub struct Home {
    #[arg(long = "home-directory", env = "HOME")]
    directory: PathBuf,
    /// Certificates to trust besides the image's, as PEM
    #[arg(long, env = "CA_BUNDLE", default_value = "")]
    ca_bundle: String,
    /// A provider_installation block
    #[arg(long, env = "PROVIDER_INSTALLATION", default_value = "")]
    provider_installation: String,
}

impl Home {
    /// Returns the environment for git and the engine.
    pub fn furnish(&self, work: &Work) -> io::Result<Env> {
        for (path, content) in &work.files {
            // ssh rejects a key that was saved on Windows, or without its last line break.
            let text = std::str::from_utf8(&content.0).ok().filter(|_| path.starts_with(".ssh/"));
            let mended = text.map(|text| format!("{}\n", tidy(text).replace("\r\n", "\n")));
            self.write(path, mended.as_ref().map_or(&content.0[..], String::as_bytes))?;
        }
        let mut env = Env::new();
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

        // Git offers each line only to the host that it names. It may not erase one that is refused.
        let logins =
            login(work).into_iter().chain(git_key(work, ".git-credentials").map(|it| it.replace('\r', "")));
        let store =
            self.write(".config/git/logins", logins.map(|it| it + "\n").collect::<String>().as_bytes())?;
        let config = format!(
            "[credential]\nhelper = \"!f() {{ test $1 != get || git credential-store --file {} get; }}; f\"\n[http]\nlowSpeedLimit = 1\nlowSpeedTime = 120\n",
            store.display()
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
