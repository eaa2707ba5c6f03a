//! Reads a folder of Terraform files, as OpenTofu does: its variables and its locals. It does not run resources.
//!
//! ```
//! use stepwright_modules::{Console, Inputs};
//!
//! let folder = tempfile::tempdir()?;
//! std::fs::write(folder.path().join("main.tf"), "variable \"zones\" { type = number }")?;
//!
//! let console = Console::open(folder.path(), &Inputs::new().var("zones", "3"))?;
//! assert_eq!(console.answer("var.zones * 2")?, "6");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod console;
mod files;
mod inputs;
mod locals;
mod module;
mod scope;
mod variable;

pub use console::Console;
pub use inputs::Inputs;
