//! Runs Pulumi programs and plugins on Stepwright, and reads and writes Pulumi checkpoints.
//!
//! A [`Project`] is a Python, Node or Go program, run unmodified as the engine's program. [`Pulumi`]
//! finds providers for Pulumi's types: plugins, the SDKs' dynamic providers, or Terraform binaries.
//! [`checkpoint`] moves stacks in and out.
//!
//! ```no_run
//! # async fn deploy() -> Result<(), stepwright::BoxError> {
//! use stepwright::{Engine, store::Memory};
//! use stepwright_pulumi::{Project, Pulumi};
//! use stepwright_terraform::Terraform;
//!
//! let project = Project::load("site")?.ok_or("not a Pulumi SDK program")?;
//! let plugins = Pulumi::new(Terraform::from_dir("plugins")).usual_dir();
//! let engine = Engine::builder().store(Memory::new()).plugins(plugins).build()?;
//! let stack = engine.stack(project.name(), "dev")?.in_folder("site");
//! stack.up(&project.config("replicas", 3).program()).await?;
//! # Ok(()) }
//! ```
//!
//! # Invariants
//!
//! - A program that throws, is killed, or ends with work unfinished has failed, so nothing is deleted.
//! - A preview asks a plugin to create or update only with the preview flag, and only if it says that it honours that.
//! - A change whose answer is lost has an unknown outcome.
//! - Servers listen on loopback only, and neither they nor any process outlive what they serve.
//! - What is not supported is refused by name, and a name that is ambiguous is never guessed.

mod builtin;
pub mod checkpoint;
mod config;
#[cfg(feature = "terraform-names")]
mod direct;
mod error;
mod grpc;
#[cfg(feature = "install")]
pub mod install;
mod manifest;
mod marks;
mod meta;
mod monitor;
mod passphrase;
mod plugin;
mod plugins;
mod project;
mod proto;
mod relay;
mod router;
mod runtime;
mod source;
mod token;
mod version;
mod wire;

pub use config::StackConfig;
pub use plugins::Pulumi;
pub use project::Project;
pub use stepwright::model::foreign::{Error, ErrorKind};
