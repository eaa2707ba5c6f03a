//! The life of a plugin process: start it, drain it, stop it, and never orphan it.
//!
//! - A child leads a process group of its own, so the terminal's Ctrl-C does not reach it. It may still prompt
//!   there.
//! - Its output is read for as long as it lives, so it never blocks on a full pipe.
//! - When it ends, for whatever reason, the rest of its group is killed and it is reaped.
//! - Dropping its [`Process`] kills it. On Linux so does the death of the host, even by `SIGKILL`;
//!   that alone reaches only the child, and not processes that the child started.
//!
//! ```
//! use std::process::Command;
//! use std::time::Duration;
//!
//! use stepwright_plugin::Launch;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), stepwright_plugin::Error> {
//! let mut command = Command::new("sh");
//! command.args(["-c", "echo 4242; exec sleep 600"]);
//! let (process, port) = Launch::new(command).handshake(Duration::from_secs(60)).await?;
//! assert_eq!(port, "4242");
//! assert!(!process.stop(Duration::ZERO).await.success());
//! # Ok(())
//! # }
//! ```

mod launch;
mod output;
mod process;
mod supervisor;
mod terminal;

pub use launch::{Error, Launch};
pub use process::Process;
#[doc(hidden)]
pub use terminal::{terminal_loans, with_own_terminal};
