//! The `stepwright` binary on real Terraform providers, and beside OpenTofu.
#![cfg(unix)]

mod certificates;
mod crash;
mod data_sources;
mod imported_passwords;
mod in_flight;
mod misplanned;
mod moving;
mod names;
mod network;
mod new_settings;
mod other_provider_names;
mod plans;
mod project;
mod providers;
mod regions;
mod replacing;
mod resolve;
mod secrets;
mod sets;
mod state_files;
