//! A real S3 server, with the bucket `states`.

use axum::Router;
use tempfile::TempDir;

use super::cluster::try_run;
use super::servers::{self, Daemon, HIDDEN_NAME, NODE};
use super::{Value, json, until};

const USER: &str = "tester";
const PASSWORD: &str = "canary-s3-key";

pub struct S3 {
    server: Daemon,
    sts: String,
    _directory: TempDir,
}

impl S3 {
    pub async fn start() -> Self {
        let directory = servers::directory();
        let data = directory.path().display().to_string();
        let server = Daemon::start(|port| {
            servers::command(&format!(
                "env MINIO_ROOT_USER={USER} MINIO_ROOT_PASSWORD={PASSWORD} MINIO_DOMAIN={HIDDEN_NAME} MINIO_BROWSER=off MINIO_UPDATE=off \
                 minio server --quiet --certs-dir {data}/certs --address {NODE}:{port} {data}/data"
            ))
        })
        .await;
        // The engines first ask STS for the caller's identity, which the S3 server does not answer.
        let identity = "<GetCallerIdentityResponse><GetCallerIdentityResult><Account>123456789012</Account>\
            <Arn>arn:aws:iam::123456789012:user/tester</Arn></GetCallerIdentityResult></GetCallerIdentityResponse>";
        let sts = servers::serve(Router::new().fallback(move || std::future::ready(identity))).await;
        let s3 = Self { server, sts, _directory: directory };
        until("the bucket", async || s3.request("PUT", "", "").await).await;
        s3
    }

    fn url(&self) -> String {
        format!("http://{NODE}:{}", self.server.port)
    }

    /// For a Provider of type `aws`.
    pub fn credentials(&self) -> String {
        format!("awsAccessKeyID: {USER}\nawsSecretAccessKey: {PASSWORD}\nawsSessionToken:\n")
    }

    /// A `JobEnv` that sends all requests here. With no DNS, the bucket's host name is reached by
    /// using the server as a proxy.
    pub fn env(&self) -> Value {
        json!({"AWS_ENDPOINT_URL_S3": format!("http://{HIDDEN_NAME}"), "HTTP_PROXY": self.url(), "NO_PROXY": NODE, "AWS_ENDPOINT_URL_STS": self.sts, "AWS_ENDPOINT_URL_IAM": self.sts, "AWS_EC2_METADATA_DISABLED": "true"})
    }

    /// A backend block that needs no environment.
    pub fn block(&self, key: &str) -> String {
        format!(
            r#"backend "s3" {{
              bucket     = "states"
              key        = "{key}"
              region     = "us-east-1"
              access_key = "{USER}"
              secret_key = "{PASSWORD}"
              endpoints  = {{ s3 = "{}" }}

              use_path_style              = true
              skip_credentials_validation = true
              skip_requesting_account_id  = true
              skip_metadata_api_check     = true
            }}"#,
            self.url()
        )
    }

    /// The same as a block of Terragrunt's. `key` is an expression.
    pub fn remote_state(&self, key: &str) -> String {
        let config = self.block("KEY").replace("backend \"s3\"", "config =").replace("\"KEY\"", key);
        format!(
            "remote_state {{\nbackend = \"s3\"\ngenerate = {{ path = \"backend.tf\", if_exists = \"overwrite\" }}\n{config}\n}}\n"
        )
    }

    pub async fn request(&self, method: &str, key: &str, body: &str) -> Result<String, String> {
        let curl = format!(
            "curl -sSf --aws-sigv4 aws:amz:us-east-1:s3 -u {USER}:{PASSWORD} -H x-amz-content-sha256:UNSIGNED-PAYLOAD \
             -X {method} --data-binary @- -H content-type:application/json {}/states/{key}",
            self.url()
        );
        try_run(&curl, body).await
    }

    /// Null if there is none.
    pub async fn object(&self, key: &str) -> Value {
        match self.request("GET", key, "").await {
            Err(error) if error.contains("error: 404") => Value::Null,
            found => serde_json::from_str(&found.unwrap()).unwrap(),
        }
    }
}
