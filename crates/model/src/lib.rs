//! The data that Stepwright reasons about: values, paths, URNs, resource state, ops and diffs.
//!
//! Everything here is pure: no async, no I/O, no clock. No type is serializable, because each
//! stored or printed format has types of its own. The `stepwright` crate re-exports what
//! embedders need. Items that the documentation hides are for Stepwright's own crates, and may change.

mod apart;
mod convert;
mod diff;
mod entry;
pub mod foreign;
mod integrity;
mod json;
mod map;
mod number;
mod op;
mod options;
mod path;
mod snapshot;
mod typed;
mod urn;
mod value;

#[doc(hidden)]
pub use apart::Apart;
pub use diff::{Difference, DifferenceKind, diff, drift, without_blanks};
pub use entry::{Edges, Entry, Intent, Key, Kind, Object, Pending, Status};
pub use integrity::IntegrityError;
pub use json::MAX_DEPTH;
pub use map::{Map, MapEntries};
pub use number::{Number, NumberError};
pub use op::{Op, Tone};
pub use options::{Options, Timeouts};
pub use path::{Path, PathError, Segment};
pub use snapshot::Snapshot;
pub use typed::ValueError;
pub use urn::{Urn, UrnError, package_of};
pub use value::{Set, Tag, Tagged, Value};
