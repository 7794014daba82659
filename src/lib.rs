//! A Kubernetes controller that runs Terraform or OpenTofu in Jobs. See `docs/internals/architecture.md`.
//!
//! The crate is two programs. It offers nothing to other Rust code.

mod api;
#[cfg(test)]
mod architecture;
mod cache;
mod cli;
mod console;
mod controller;
#[cfg(test)]
mod docs;
mod evaluator;
mod model;
mod module_directory;
mod program;
mod remote;
mod runner;
mod server;
mod store;
#[cfg(test)]
mod testing;
mod text;
mod upstream;
mod view;

#[doc(hidden)]
pub use {cli::main as kubectl_tf, program::main as terraform_controller};
