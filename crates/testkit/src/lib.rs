//! A fake cloud and conformance suites for Stepwright's providers and stores.

pub mod cloud;
mod providers;
#[cfg(all(feature = "servers", unix))]
pub mod servers;
mod stores;
pub mod stress;

pub use providers::check_provider;
pub use stores::check_store;
