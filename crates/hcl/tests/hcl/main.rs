//! The language, through its public API.

mod bodies;
mod console;
mod constraints;
mod generate;
mod limits;
mod mistakes;
mod opentofu;
mod public_hcl;
mod support;
mod syntax;
mod traps;
mod unknowns;
