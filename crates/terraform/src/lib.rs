//! Runs and installs Terraform providers for Stepwright, and reads and writes Terraform state.

mod address;
mod constraint;
mod lockfile;
