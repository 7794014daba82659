//! A real S3 server, with the bucket `states`.

use std::process::Command;

use crate::runner::differential::case::Case;
use crate::runner::differential::machine::{Server, tools};
use crate::runner::differential::ours::Ours;

const USER: &str = "test-access";
const PASSWORD: &str = "test-secret";

pub async fn serve_s3(ours: &Ours) -> Server {
    ours.machine.directory("s3/states");
    Server::start("/minio/health/cluster", |port| {
        let mut minio = Command::new(tools().join("bin/minio"));
        minio.envs([("MINIO_ROOT_USER", USER), ("MINIO_ROOT_PASSWORD", PASSWORD)]);
        minio.envs([("MINIO_BROWSER", "off"), ("MINIO_UPDATE", "off")]);
        minio.args(["server", "--address", &format!("127.0.0.1:{port}"), "--certs-dir"]);
        minio.args([ours.machine.directory("certs"), ours.machine.directory("s3")]);
        minio
    })
    .await
}

/// A backend's settings besides `bucket` and `key`.
pub fn settings(url: &str) -> String {
    format!(
        r#"region                      = "us-east-1"
           endpoints                   = {{ s3 = "{url}" }}
           use_path_style              = true
           skip_credentials_validation = true
           skip_requesting_account_id  = true
           skip_metadata_api_check     = true"#
    )
}

pub fn with_credentials(case: Case) -> Case {
    case.env("AWS_ACCESS_KEY_ID", USER)
        .env("AWS_SECRET_ACCESS_KEY", PASSWORD)
        .env("AWS_EC2_METADATA_DISABLED", "true")
}
