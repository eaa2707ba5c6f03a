//! What Stepwright's own crates share, but its users should not see.
//!
//! **Do not depend on this crate.** It carries no promise of compatibility: any release may change
//! or remove anything in it. The other crates depend on its exact version.
//!
//! Like `stepwright-model`, it has no async and no I/O.

pub mod address;
mod conform;
mod depth;
mod forcing;
mod groups;
mod ignore;
mod naming;
mod secrecy;
mod sharing;
pub mod wording;

pub use conform::first_departure;
pub use depth::is_too_deep;
pub use forcing::mark_forcing;
pub use groups::{MOST_DIRECT_EDGES, through_groups, through_left_out};
pub use ignore::{ignores, restore_ignored};
pub use naming::names_own_object;
pub use secrecy::{
    SecretMatcher, SecretTexts, exposed_secrets, inherit_secrecy, mirror_secrecy, mirror_secrecy_by_name,
    secret_fields, with_only_exact_secrets,
};
pub use sharing::sharing;
