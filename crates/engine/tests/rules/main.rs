//! The rules that the engine keeps, proved through its public API and in virtual time.
//!
//! Most tests are data for one checking function; `support/case.rs` says how to write one.

#[macro_use]
mod support;

mod cancellation;
mod changes;
mod declarations;
mod deletes;
mod edits;
mod embedding;
mod failures;
mod fixtures;
mod formats;
mod imports;
mod misuse;
mod names;
mod outages;
mod pending;
mod plans;
mod providers;
mod refresh;
mod replacements;
mod scheduling;
mod secrets;
mod targets;
