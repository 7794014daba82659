//! The files and variables by which git finds its credentials, and whom to trust.

use std::collections::BTreeMap;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::git_relay;
use crate::model::source::git::Url;
use crate::model::source::git_credentials::Credentials;

const SYSTEM_CERTIFICATES: &str = "/etc/ssl/certs/ca-certificates.crt";

/// Gives git the login for a host, and never lets git erase a login that is refused. A URL may name a
/// user other than the login's, as the clone URLs of Azure DevOps do.
const CREDENTIAL_HELPER: &str = r#"test "$1" = get || exit 0
request=$(cat)
find() { git credential-store --file "${0%/*}/logins" get; }
without_user() { while read -r line; do case $line in username=*) ;; *) printf '%s\n' "$line" ;; esac; done; }
found=$(printf '%s\n' "$request" | find)
printf '%s\n' "${found:-$(printf '%s\n' "$request" | without_user | find)}"
"#;

/// Writes git's files into `home`, and returns the matching environment. Only data is taken from the
/// credentials, and nothing that could run a program. `certificates` are trusted besides the system's.
pub fn set_up(
    home: &Path,
    credentials: Credentials,
    app_token: Option<&str>,
    certificates: &str,
) -> io::Result<BTreeMap<String, String>> {
    // ssh rejects a key that was saved on Windows, or without its last line break.
    let write_key = |key: &str| {
        let text = credentials.key(key).unwrap_or_default().replace("\r\n", "\n") + "\n";
        write_private(&home.join(".ssh").join(key), text.as_bytes())
    };
    let mut ssh = format!(
        "ssh -o BatchMode=yes -o StrictHostKeyChecking=yes -o UserKnownHostsFile={} \
         -o ConnectTimeout=30 -o ServerAliveInterval=30",
        write_key("known_hosts")?.display()
    );
    if credentials.key("ssh-privatekey").is_some() {
        ssh += &format!(" -i {}", write_key("ssh-privatekey")?.display());
    }
    let mut env = vec![
        ("HOME", home.display().to_string()),
        ("GIT_SSH_COMMAND", ssh),
        ("GIT_TERMINAL_PROMPT", "0".into()),
    ];

    let settings = home.join(".config/git");
    write_private(&settings.join("logins"), credentials.logins(app_token).as_bytes())?;
    let helper = write_private(&settings.join("helper"), CREDENTIAL_HELPER.as_bytes())?;
    let mut config = format!(
        "[credential]\nhelper = !sh {}\n[http]\nlowSpeedLimit = 1\nlowSpeedTime = 120\n",
        helper.display()
    );
    // The unit tests' program has no subcommands.
    if !cfg!(test) {
        let relay =
            write_private(&settings.join("relay"), git_relay::script(&std::env::current_exe()?).as_bytes())?;
        config += &format!("[core]\ngitProxy = {}\n", relay.display());
    }
    write_private(&settings.join("config"), config.as_bytes())?;

    if !certificates.trim().is_empty() {
        let all = fs::read_to_string(SYSTEM_CERTIFICATES).unwrap_or_default() + "\n" + certificates;
        let file = write_private(&home.join(".config/ca-bundle.crt"), all.as_bytes())?.display().to_string();
        env.extend(["SSL_CERT_FILE", "GIT_SSL_CAINFO", "CURL_CA_BUNDLE"].map(|name| (name, file.clone())));
    }
    Ok(env.into_iter().map(|(name, value)| (name.into(), value)).collect())
}

/// Keeps git from local paths, and from running a helper that a URL names.
pub fn allowed_protocols_env() -> (String, String) {
    ("GIT_ALLOW_PROTOCOL".into(), Url::SCHEMES.join(":"))
}

/// The error message in a line of git's standard error, unless the line is only general advice.
pub fn error_message(line: &str) -> Option<&str> {
    const ADVICE: [&str; 4] =
        ["hint:", "fatal: Could not read from remote", "Please make sure", "and the repository exists"];
    (!line.is_empty() && !ADVICE.iter().any(|prefix| line.starts_with(prefix)))
        .then(|| line.trim_start_matches("fatal: "))
}

/// A credentials helper must be executable, and ssh insists that a key is private.
pub fn write_private(file: &Path, content: &[u8]) -> io::Result<PathBuf> {
    fs::create_dir_all(file.parent().unwrap_or(Path::new("/")))?;
    OpenOptions::new().write(true).create(true).truncate(true).mode(0o700).open(file)?.write_all(content)?;
    Ok(file.into())
}
