//! Real servers for tests, each on a free loopback port and ended when it is dropped.
//!
//! Their programs must be on `PATH`. Every function here panics, saying why, if it cannot do its job.

mod moto;
mod network;
mod postgres;

pub use moto::MotoServer;
pub use network::ran_without_network;
pub use postgres::PostgresServer;

const LOOPBACK: &str = "127.0.0.1";
