//! The real binary, with the built-in providers.

mod deploy;
mod manual;
mod place;
mod previews;
mod processes;
mod secrets;
mod slips;
mod state;
mod tools;
