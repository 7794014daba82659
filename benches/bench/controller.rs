//! The controller as a process beside a cluster that has no node.

use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::processes;
use crate::support::{HOME, setting};

pub struct Controller {
    process: Child,
    pub pid: u32,
    /// The runner image. A different image makes the controller a different release.
    pub image: String,
}

impl Controller {
    /// Returns once the controller is serving.
    pub async fn start(image: &str) -> Self {
        let mut command = Command::new(setting("CONTROLLER"));
        command
            .args(["--home", HOME, "--image", image, "--enable-leader-election"])
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        let mut process =
            command.env("KUBECONFIG", setting("CLUSTER_DIR") + "/controller.kubeconfig").spawn().unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines();
        while !log.next_line().await.unwrap().unwrap().ends_with("watching") {}
        tokio::spawn(async move {
            while let Ok(Some(line)) = log.next_line().await {
                if !line.contains(" INFO ") {
                    eprintln!("{line}");
                }
            }
        });
        Self { pid: process.id().unwrap(), process, image: image.into() }
    }

    pub fn cpu_time(&self) -> f64 {
        processes::cpu_time(self.pid).unwrap()
    }

    pub async fn stop(&mut self) {
        let pid = rustix::process::Pid::from_raw(self.pid.try_into().unwrap()).unwrap();
        rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
        self.process.wait().await.unwrap();
    }
}
