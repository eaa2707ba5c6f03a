//! Pulumi checkpoints, versions 3 and 4: a way in, and a way back.
//!
//! Both directions need no plugin, touch no file, and are all or nothing. What has no place in a
//! snapshot is kept in its `origin` fields, so that a checkpoint exports with nothing lost. Where a
//! secret is encrypted, they block for as long as it takes to derive the key.
//!
//! ```
//! use stepwright_pulumi::checkpoint::{self, Secrets};
//!
//! let file = r#"{"version": 3, "deployment": {"resources": [
//!     {"urn": "urn:pulumi:dev::shop::shop:web:Site::site", "custom": false, "type": "shop:web:Site"}
//! ]}}"#;
//! let snapshot = checkpoint::import(file, None)?.snapshot;
//! assert_eq!(snapshot.named("site").count(), 1);
//! let exported = checkpoint::export(&snapshot, "dev", "shop", Secrets::Shown)?;
//! assert!(exported.text.contains("shop:web:Site"));
//! # Ok::<(), stepwright_pulumi::Error>(())
//! ```

mod edges;
mod export;
mod fields;
mod flatten;
mod import;
mod origin;
mod render;
mod secrets;

use std::fmt;

pub use stepwright::model::foreign::{Exported, Imported};

pub use export::export;
pub use import::{import, import_for_yaml};
#[cfg(feature = "install")]
pub(crate) use origin::written_inputs;

const VERSION: i64 = 3;
/// The same format, with a list of the newer features that the stack uses.
const VERSION_WITH_FEATURES: i64 = 4;
/// The features that are understood, each with the field of a resource that uses it.
const FEATURES: [(&str, &str); 4] = [
    ("hooks", "resourceHooks"),
    ("refreshBeforeUpdate", "refreshBeforeUpdate"),
    ("replaceWith", "replaceWith"),
    ("taint", "taint"),
];

/// How an export writes secrets.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Secrets<'a> {
    /// Encrypted with this passphrase. Without one, a state that has secrets is refused.
    Encrypted(Option<&'a str>),
    /// In plain text. Pulumi can import that only if the state came with a secrets provider, or has no secrets.
    Shown,
    /// In plain text. If the state came with no secrets provider, Pulumi's import encrypts them with this passphrase.
    ShownFor(&'a str),
}

impl fmt::Debug for Secrets<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if matches!(self, Secrets::Encrypted(_)) { "Encrypted" } else { "Shown" })
    }
}
