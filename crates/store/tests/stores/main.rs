//! The stores, tested against real files, servers and processes.

#![cfg(unix)]

mod credentials;
mod kms;
mod locations;
mod postgres;
mod processes;
mod relay;
mod s3;
mod shared;
mod sqlite;
mod world;
