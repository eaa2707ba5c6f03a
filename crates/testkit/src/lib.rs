//! Mocks, a fake cloud and conformance suites for Stepwright's providers and stores.
//!
//! | To | Use |
//! |---|---|
//! | Test a program with no real provider | [`Mocks`] |
//! | Check a provider | [`check_provider`] |
//! | Check a store | [`check_store`], [`check_store_removal`] |
//! | Test a program, or a service that embeds the engine, with latency and faults | [`cloud`] |
//! | Time the engine on a store | [`stress`] |
//!
//! - A suite goes through public APIs only, and panics naming the promise that was broken.
//! - Whatever is random is drawn from a seed.

pub mod cloud;
mod mocks;
mod providers;
#[cfg(all(feature = "servers", unix))]
pub mod servers;
mod stores;
pub mod stress;

pub use mocks::{Mocked, Mocks};
pub use providers::check_provider;
pub use stores::{check_store, check_store_removal};
