//! The `stepwright` binary on folders of Terraform files, most often beside OpenTofu.
#![cfg(unix)]

mod cases;
mod commands;
mod connections;
mod folder;
mod generated;
mod generator;
mod install;
mod kills;
#[path = "../terraform/network.rs"]
mod network;
mod plans;
mod rounds;
mod saved_plans;
mod server;
mod takeover;
mod targets;
mod twins;
