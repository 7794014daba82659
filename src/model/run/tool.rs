//! The programs of which a run can choose a version.

use serde::{Deserialize, Serialize};

use crate::api::Engine;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[value(rename_all = "lower")]
pub enum Tool {
    Terraform,
    OpenTofu,
    Terragrunt,
}

impl From<Engine> for Tool {
    fn from(engine: Engine) -> Self {
        match engine {
            Engine::Terraform => Self::Terraform,
            Engine::OpenTofu => Self::OpenTofu,
        }
    }
}

impl Tool {
    pub fn program(self) -> &'static str {
        match self {
            Self::Terraform => Engine::Terraform.program(),
            Self::OpenTofu => Engine::OpenTofu.program(),
            Self::Terragrunt => "terragrunt",
        }
    }
}
