//! A Kubernetes controller that runs Terraform or OpenTofu in Jobs. See `docs/architecture.md`.
//!
//! The crate is two programs. It offers nothing to other Rust code.

mod api;
#[cfg(test)]
mod architecture;
mod cli;
mod controller;
#[cfg(test)]
mod docs;
mod model;
mod program;
mod runner;
mod store;
#[cfg(test)]
mod testing;
mod text;
mod upstream;

#[doc(hidden)]
pub use {cli::main as kubectl_tf, program::main as terraform_controller};
