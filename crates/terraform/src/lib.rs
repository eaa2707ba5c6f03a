//! Runs and installs Terraform providers for Stepwright, and reads and writes Terraform state.
//!
//! [`Terraform`] hosts unmodified provider binaries, over protocol 5 or 6, as the engine's plugins.
//! [`schema`] describes their types, and [`state`] reads and writes state files.
//!
//! - A configuration, its planned state and the provider's private data pass from plan to apply
//!   untouched.
//! - State that comes back with an error is kept. An apply whose answer is lost has an unknown outcome.
//! - Secret marks never cross the wire, and are restored on every answer. No message quotes a secret.
//! - No provider process outlives its host.

mod address;
mod config;
mod constraint;
mod discover;
mod factory;
mod host;
#[cfg(feature = "install")]
pub mod install;
mod location;
mod lockfile;
mod marks;
mod plan;
mod plugins;
mod rpc;
mod saved;
pub mod schema;
pub mod state;
#[cfg(test)]
mod tests;
#[cfg_attr(not(feature = "unstable-internals"), allow(unreachable_pub))]
mod wire;

pub use plugins::Terraform;

/// The wire encoding, for fuzzing and benchmarks. It may change in any release.
#[cfg(feature = "unstable-internals")]
#[doc(hidden)]
pub mod internals {
    pub use crate::wire::{Mismatch, Typed, decode, encode};

    /// The properties of an object type in Terraform's notation: `["object",{"id":"string"}]`.
    pub fn block(notation: &str) -> Option<crate::schema::Block> {
        crate::schema::Type::parse(notation.as_bytes())?.block().cloned()
    }
}
