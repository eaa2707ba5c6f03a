//! Letting a child's helper prompt on the terminal, as for a one-time code.
//!
//! Only one process group may use a terminal, and the system stops any other that tries. A child that is stopped so
//! is lent the terminal for a moment. A read that it has begun by then goes on after that, so Ctrl-C soon reaches the
//! host again. If it uses the terminal once more, it gets another loan.

use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::sleep;
use std::time::Duration;

use nix::sys::signal::{self, SigSet};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, getpgrp, kill_process_group};
use rustix::termios::{tcgetpgrp, tcsetpgrp};

const LOAN: Duration = Duration::from_millis(50);

/// Held for the length of a loan.
static TURN: Mutex<()> = Mutex::new(());
static LOANS: AtomicUsize = AtomicUsize::new(0);

/// How often a child has been lent the terminal. Once this has grown, drawing there may erase a prompt.
pub fn terminal_loans() -> usize {
    LOANS.load(Ordering::Relaxed)
}

/// Does `read` while no child has the terminal, or is lent it. A host that read it during a loan would be stopped itself.
pub fn with_own_terminal<T>(read: impl FnOnce() -> T) -> T {
    let _turn = TURN.lock();
    read()
}

pub(crate) fn is_wanted_by(stopping_signal: i32) -> bool {
    [Signal::TTIN, Signal::TTOU].map(Signal::as_raw).contains(&stopping_signal)
}

/// Lets a stopped group go on, with the terminal. While the host reads that, or is in the background, this only waits a little.
pub(crate) fn lend_to(group: Pid) -> io::Result<()> {
    let Some(_turn) = TURN.try_lock_for(LOAN) else { return Ok(()) };
    let terminal = File::open("/dev/tty")?;
    if tcgetpgrp(&terminal)? != getpgrp() {
        sleep(LOAN);
        return Ok(());
    }
    // Taking the terminal back would otherwise stop the host.
    SigSet::from(signal::SIGTTOU).thread_block()?;
    LOANS.fetch_add(1, Ordering::Relaxed);
    tcsetpgrp(&terminal, group)?;
    _ = kill_process_group(group, Signal::CONT);
    sleep(LOAN);
    if tcgetpgrp(&terminal)? == group {
        tcsetpgrp(&terminal, getpgrp())?;
    }
    Ok(())
}
