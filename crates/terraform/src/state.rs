//! Terraform and OpenTofu state files, version 4: a way in, and a way back.
//!
//! Both directions are pure, need no provider binary, and are all or nothing. What has no place in
//! a snapshot is kept in its `origin` fields, so that a file exports with nothing lost.
//!
//! ```
//! use stepwright_terraform::state;
//!
//! let file = r#"{"version": 4, "resources": [{
//!     "mode": "managed", "type": "random_pet", "name": "host",
//!     "provider": "provider[\"registry.opentofu.org/hashicorp/random\"]",
//!     "instances": [{"schema_version": 0, "attributes": {"id": "calm-otter", "length": 2}}]
//! }]}"#;
//! let snapshot = state::import(file, "dev", "shop")?.snapshot;
//! let host = snapshot.named("host").next().unwrap();
//! assert_eq!(host.object.id, "calm-otter".into());
//! assert!(state::export(&snapshot)?.text.contains("calm-otter"));
//! # Ok::<(), state::Error>(())
//! ```

mod edges;
mod export;
mod file;
mod import;
mod names;
mod object;
mod outputs;
mod provider;

use std::fmt;

use stepwright::Snapshot;

pub use export::export;
pub use import::import;

/// The key under which an `origin` holds what came from a Terraform state.
const ORIGIN: &str = "terraform";

/// A state file, taken in.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Imported {
    /// The stack's new state.
    pub snapshot: Snapshot,
    /// What its user should know, such as the name that each address got.
    pub notices: Vec<String>,
}

/// A state file, made.
#[derive(Clone)]
#[non_exhaustive]
pub struct Exported {
    /// The file. As Terraform requires, it holds every secret in plain text.
    pub text: String,
    /// What its user should know, such as what was left out.
    pub notices: Vec<String>,
}

impl fmt::Debug for Exported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exported").field("notices", &self.notices).finish_non_exhaustive()
    }
}

/// A file cannot be imported, or a snapshot cannot be exported. This never quotes an attribute.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    fn new(message: impl fmt::Display) -> Error {
        Error(message.to_string())
    }
}
