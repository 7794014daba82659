//! A Kubernetes controller that runs Terraform or OpenTofu in Jobs. See `docs/architecture.md`.
//!
//! The crate is two programs. It offers nothing to other Rust code.

mod api;
mod cli;
mod controller;
mod module;
mod predecessor;
mod program;
mod runner;
mod spec;
mod storage;
#[cfg(test)]
mod testing;
mod text;

#[doc(hidden)]
pub use {cli::main as kubectl_tf, program::main as terraform_controller};
