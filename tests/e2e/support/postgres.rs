//! A real PostgreSQL server.

use tempfile::TempDir;

use super::cluster::attempt;
use super::servers::{self, Daemon, NOBODY, NODE};
use super::until;

pub struct Postgres {
    server: Daemon,
    _directory: TempDir,
}

impl Postgres {
    pub async fn start() -> Self {
        let directory = servers::directory();
        let data = directory.path().join("data").display().to_string();
        let as_nobody = |line: String| {
            let mut command = servers::command(&line);
            command.uid(NOBODY).gid(NOBODY).current_dir(&directory);
            command
        };
        let made = as_nobody(format!("initdb --no-sync --no-locale -U postgres -A trust {data}"))
            .output()
            .await
            .unwrap();
        assert!(made.status.success(), "{made:?}");
        std::fs::write(format!("{data}/pg_hba.conf"), "host all all 10.244.0.0/16 trust\n").unwrap();
        let server = Daemon::start(|port| {
            as_nobody(format!("postgres -D {data} -h {NODE} -p {port} -k {data} -F -c shared_memory_type=mmap -c dynamic_shared_memory_type=mmap"))
        })
        .await;
        let postgres = Self { server, _directory: directory };
        until("PostgreSQL to start", async || postgres.try_query("select 1").await).await;
        postgres
    }

    /// The server trusts everyone. The password is there to be kept secret.
    pub fn url(&self) -> String {
        format!("postgres://postgres:canary-pg@{NODE}:{}/postgres?sslmode=disable", self.server.port)
    }

    /// The start of a module that manages this server.
    pub fn provider(&self) -> String {
        format!(
            "provider \"postgresql\" {{\nhost = {NODE:?}\nport = {}\nsslmode = \"disable\"\n}}\n",
            self.server.port
        )
    }

    pub async fn query(&self, sql: &str) -> String {
        self.try_query(sql).await.unwrap()
    }

    async fn try_query(&self, sql: &str) -> Result<String, String> {
        attempt("psql", &["-XAtq", &self.url(), "-c", sql], "").await.map(|output| output.trim().into())
    }
}
