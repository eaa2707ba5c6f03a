//! The real binary, with the built-in providers.

mod console;
mod deploy;
mod groups;
mod installing;
mod keys;
mod manual;
mod mistakes;
mod place;
mod previews;
mod processes;
mod remedies;
mod secrets;
mod shared_state;
mod state;
mod teams;
mod terminal;
mod tools;
