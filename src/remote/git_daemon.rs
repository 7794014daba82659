//! A real repository for the unit tests, served over `git://` on loopback.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;
use tokio::net::TcpListener;

pub struct Repository {
    pub url: String,
    directory: TempDir,
}

impl Repository {
    /// The server compresses nothing and cannot leave content out, so a fetch is as large as the files.
    pub async fn serve() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let directory = TempDir::new().unwrap();
        let url = format!("git://{}/.git", listener.local_addr().unwrap());
        let base = directory.path().to_owned();
        tokio::spawn(async move {
            loop {
                let socket = listener.accept().await.unwrap().0.into_std().unwrap();
                socket.set_nonblocking(false).unwrap();
                tokio::process::Command::new("git")
                    .args(["daemon", "--inetd", "--export-all", "--log-destination=none"])
                    .arg(format!("--base-path={}", base.display()))
                    .stdin(OwnedFd::from(socket.try_clone().unwrap()))
                    .stdout(OwnedFd::from(socket))
                    .stderr(Stdio::null())
                    .spawn()
                    .unwrap();
            }
        });
        let repository = Self { url, directory };
        for words in ["init", "config core.compression 0", "config pack.window 0"] {
            repository.git(words);
        }
        repository
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    /// Returns the commit.
    pub fn commit(&self, file: &str, content: &[u8]) -> String {
        std::fs::write(self.path().join(file), content).unwrap();
        self.git("add --all");
        self.git("-c user.name=test -c user.email=test@example.com commit --message=change");
        self.git("rev-parse HEAD")
    }

    pub fn git(&self, words: &str) -> String {
        let output = Command::new("git")
            .current_dir(self.path())
            .env("HOME", self.path())
            .args(words.split(' '))
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().into()
    }
}
