//! The rules that the engine keeps, proved through its public API and in virtual time.
//!
//! Most tests are data for one checking function; `support/case.rs` says how to write one.

#[macro_use]
mod support;

mod approvals;
mod cancellation;
mod changes;
mod create_first;
mod declarations;
mod deletes;
mod edits;
mod embedding;
mod failures;
mod fixtures;
mod formats;
mod front_ends;
mod functions;
mod groups;
mod handover;
mod hooks;
mod imports;
mod layers;
mod life;
mod misuse;
mod names;
mod outages;
mod outputs;
mod pending;
mod plans;
mod policies;
mod providers;
mod refresh;
mod refusals;
mod remedies;
mod removed;
mod renames;
mod replacements;
mod restores;
mod retries;
mod scheduling;
mod searching;
mod secret_parts;
mod secrets;
mod seeing;
mod servers;
mod sources;
mod targets;
mod tenants;
mod transients;
mod triggers;
mod typed;
