//! What the whole-system tests share: ways to judge the engine from outside, by what reaches its
//! store and its cloud.

mod calls;
mod watched;

pub use calls::{most_at_once, overlapping};
pub use watched::{Committed, Watched, Watcher};
