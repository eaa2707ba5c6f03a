//! The real binary, with the built-in providers.

mod console;
mod deploy;
mod groups;
mod manual;
mod mistakes;
mod place;
mod previews;
mod processes;
mod remedies;
mod secrets;
mod state;
mod teams;
mod tools;
