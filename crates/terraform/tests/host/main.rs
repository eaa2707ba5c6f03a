//! The host against real provider binaries, through the engine's traits.

mod lifecycle;
mod support;
