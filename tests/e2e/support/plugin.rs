//! `kubectl tf`, run in a directory of its own.

use std::path::Path;
use std::process::Stdio;

use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::tenant::Tenant;
use super::{Scenario, Value, cluster};

pub struct Plugin {
    pub directory: TempDir,
    /// Arguments for every call.
    common: String,
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn assert_succeeded(&self) {
        assert_eq!(self.code, 0, "{self:?}");
    }
}

impl Plugin {
    pub fn new(common: &str) -> Self {
        let directory = TempDir::new().unwrap();
        for name in ["kubectl-tf", "kubectl_complete-tf"] {
            std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_kubectl-tf"), directory.path().join(name))
                .unwrap();
        }
        Self { directory, common: common.into() }
    }

    /// A shell that finds the plugin.
    pub fn shell(&self, line: &str) -> Command {
        let mut command = Command::new("sh");
        let path = format!("{}:{}", self.directory.path().display(), cluster::setting("PATH"));
        command
            .args(["-c", line])
            .current_dir(&self.directory)
            .env("PATH", path)
            .env("TERM", "xterm")
            .env_remove("NO_COLOR");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        command
    }

    pub fn line(&self, args: &str) -> String {
        format!("kubectl tf {args} {}", self.common)
    }

    pub async fn in_shell(&self, line: &str, input: &str) -> Ran {
        let mut child = self.shell(line).spawn().unwrap();
        // The command may end without reading its input.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes()).await;
        let output = child.wait_with_output().await.unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { code: output.status.code().unwrap(), out, err }
    }

    pub async fn answering(&self, args: &str, input: &str) -> Ran {
        // Going through kubectl each time would cost more than the plugin itself.
        self.in_shell(&format!("kubectl-tf {args} {}", self.common), input).await
    }

    pub async fn ok(&self, args: &str) -> String {
        let ran = self.answering(args, "").await;
        assert_eq!(ran.code, 0, "{args}: {ran:?}");
        ran.out
    }

    pub async fn json(&self, args: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{args} -o json")).await).unwrap()
    }

    pub async fn fails(&self, args: &str, code: i32, words: &str) -> Ran {
        let ran = self.answering(args, "").await;
        assert!(ran.code == code && ran.err.contains(words), "{args}: {ran:?}");
        ran
    }

    /// Runs the plugin on a pseudo-terminal. `env` goes before the command.
    pub async fn on_a_terminal(&self, env: &str, args: &str) -> String {
        self.in_shell(&format!("script -qec '{env} {}' /dev/null", self.line(args)), "").await.out
    }

    pub fn file(&self, name: impl AsRef<Path>) -> std::path::PathBuf {
        self.directory.path().join(name)
    }
}

/// Replaces each run of white space with one space.
pub fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The plugin for a user with a ClusterRole's rights in the scenario's namespace.
pub async fn as_tenant(s: &Scenario, role: &str) -> Plugin {
    Plugin::new(&format!("-n {} --as {}", s.namespace, Tenant::new(s, role).await.user))
}
