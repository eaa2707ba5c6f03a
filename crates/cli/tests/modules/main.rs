//! The `stepwright` binary on folders of Terraform files, most often beside OpenTofu.
#![cfg(unix)]

mod cases;
mod commands;
mod folder;
mod generated;
mod generator;
mod install;
mod kills;
#[path = "../terraform/network.rs"]
mod network;
mod parallel;
mod plans;
mod rounds;
mod saved_plans;
mod server;
mod takeover;
mod targets;
mod twins;
