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

mod addresses;
mod edges;
mod export;
mod file;
mod import;
mod names;
mod object;
mod outputs;
mod provider;

pub use stepwright::model::foreign::{Error, ErrorKind, Exported, Imported};

pub use crate::saved::{schema_version, set_schema_version};
pub use export::export;
pub use import::{import, import_by_address};
pub(crate) use outputs::typed_outputs;
#[doc(hidden)]
pub use {addresses::addresses, outputs::OUTPUT_TYPES, provider::provider_name};

/// The key under which an `origin` holds what came from a Terraform state.
const ORIGIN: &str = "terraform";
/// The key, in a snapshot's origin, of the version of all that the origins hold.
const FORMAT_KEY: &str = "stepwright_format";
const FORMAT: i64 = 1;
