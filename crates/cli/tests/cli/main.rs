//! The real binary, with the built-in providers.

mod deploy;
mod place;
mod previews;
mod processes;
mod state;
mod tools;
