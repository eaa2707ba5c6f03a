//! An embeddable engine that makes real resources match a program.

mod cipher;
pub mod keys;
pub mod provider;
pub mod store;

pub use async_trait::async_trait;
pub use stepwright_model as model;
pub use stepwright_model::{Map, Number, Object, Op, Path, Snapshot, Urn, Value};
