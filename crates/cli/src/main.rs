//! The `stepwright` command: arguments, signals and rendering, over the other crates' public APIs.
//!
//! - Results go to standard output, progress and diagnostics to standard error.
//! - Nothing that happens to either stream cuts a run short.
//! - Text from users and providers stays text, and a secret is shown only where that is asked for.

mod args;
mod commands;
mod commit;
mod config;
mod failure;
mod follow;
mod formats;
mod interrupts;
mod json;
mod module;
mod observe;
mod project;
mod render;
mod session;
mod storage;
mod terminal;

use std::process::ExitCode;

use crate::args::Arguments;
use crate::failure::{Context, Result, Status};
use crate::interrupts::Interrupts;
use crate::render::remedy;
use crate::session::Session;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How long freed memory is kept for reuse. A run frees much of it between phases, in pieces that the next phase
/// cannot use, so the allocator's own second would add a quarter to a short run's peak.
const KEEP_FREED_MEMORY_MS: std::ffi::c_long = 10;

fn main() -> ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, KEEP_FREED_MEMORY_MS);
    let status = match Arguments::read() {
        Ok(arguments) => on_runtime(arguments).unwrap_or_else(|failure| failure.report(remedy::usual_stack())),
        Err(usage) => {
            usage.print().ok();
            if usage.use_stderr() { Status::Usage } else { Status::Success }
        }
    };
    ExitCode::from(status as u8)
}

fn on_runtime(arguments: Arguments) -> Result<Status> {
    // Rendering has this thread to itself, so a stalled terminal holds up no run.
    let runtime = tokio::runtime::Runtime::new().context("cannot start threads")?;
    let status = runtime.block_on(run(arguments));
    // A thread may still be waiting for an answer on standard input.
    runtime.shutdown_background();
    status
}

async fn run(Arguments { globals, command }: Arguments) -> Result<Status> {
    let _observer = observe::install()?;
    let session = Session::new(globals, Interrupts::listen()?)?;
    let outcome = session.interrupts.guard(commands::run(&session, command)).await;
    let status = outcome.unwrap_or_else(|failure| failure.report(&session.stack_name));
    session.close().await;
    Ok(if session.interrupts.came() { Status::Interrupted } else { status })
}
