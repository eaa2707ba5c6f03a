//! The host against real provider binaries, through the engine's traits.

mod discovery;
mod lifecycle;
mod process;
mod servers;
mod state_files;
mod support;
