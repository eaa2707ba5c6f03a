//! Real Pulumi programs and plugins, through the real binary.

mod assets;
mod bridge;
mod components;
mod install;
mod languages;
mod options;
mod plugins;
mod references;
#[path = "../modules/server.rs"]
mod server;
mod site;
mod yaml;
