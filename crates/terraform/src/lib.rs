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
pub mod backend;
mod builtin;
mod cli_config;
mod config;
mod constraint;
mod discover;
mod factory;
mod hints;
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
mod unconfigured;
#[cfg_attr(not(feature = "unstable-internals"), allow(unreachable_pub))]
mod wire;

pub use cli_config::{CliConfig, CliConfigError};
pub use plugins::Terraform;

/// What `stepwright-modules` needs of the host. It may change in any release.
#[doc(hidden)]
pub mod for_modules {
    use std::num::NonZeroUsize;

    pub use crate::hints::{Hints, typed_outputs};
    pub use crate::schema::signature::{Parameter, Signature};
    pub use crate::state::{OUTPUT_TYPES, addresses, provider_name};
    pub use crate::unconfigured::Unconfigured;

    /// The source of the provider that is built in.
    pub const BUILTIN_SOURCE: &str = crate::builtin::ADDRESS;

    /// How many resources Terraform works on at once by default. Providers, and the timeouts and servers of a
    /// configuration, have been proved under this load and no more.
    pub const TERRAFORMS_PARALLELISM: NonZeroUsize = NonZeroUsize::new(10).unwrap();

    /// A provider's source as the engine is given it, and the provider's own name.
    pub fn parse_source(text: &str) -> Result<(String, String), String> {
        let address = text.parse::<crate::address::Address>().map_err(|error| error.to_string())?;
        Ok((address.to_string(), address.name().into()))
    }

    /// Says what is wrong with a constraint on versions, if anything is.
    pub fn check_constraint(text: &str) -> Result<(), String> {
        text.parse::<crate::constraint::Constraint>().map(drop).map_err(|error| error.to_string())
    }

    /// Whether a constraint allows a version. Nothing that is malformed does.
    pub fn allows(constraint: &str, version: &str) -> bool {
        let constraint = constraint.parse::<crate::constraint::Constraint>().ok();
        constraint.zip(version.parse().ok()).is_some_and(|(constraint, version)| constraint.allows(&version))
    }
}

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
