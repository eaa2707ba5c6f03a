//! The `stepwright` binary on real Terraform providers, and beside OpenTofu.
#![cfg(unix)]

mod certificates;
mod moving;
mod plans;
mod project;
mod providers;
mod replacing;
mod resolve;
mod secrets;
mod state_files;
