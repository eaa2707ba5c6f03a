//! Whether a program has failed, and whether it has said all that it had to.

use std::fmt;
use std::process::ExitStatus;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use stepwright::{Context, Severity, Urn};
use tonic::Status;

use crate::error::{Error, Result};

/// Ends each error that a program is given, so that its own report of the error is not shown again.
pub(crate) const ECHO: &str = "(reported by Stepwright)";
/// What each SDK says, with a stack trace, of a resource whose failure the run has reported already.
const FAILURE_REPEATED: &str = "] failed to register";
/// An error travels in a header, and the SDKs take only small ones.
const LONGEST_ERROR: usize = 2000;

pub(super) struct Verdict {
    cx: Context,
    unanswered: AtomicUsize,
    has_exported: AtomicBool,
    has_met_failure: AtomicBool,
    has_reported_error: AtomicBool,
    has_given_error: AtomicBool,
    has_echoed_error: AtomicBool,
}

/// A call of the program's. If the program exits during it, this is dropped, and the program counts as unfinished.
#[must_use]
pub(super) struct Unanswered<'a>(&'a AtomicUsize);

impl Unanswered<'_> {
    pub(super) fn answer(self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Verdict {
    pub(super) fn new(cx: Context) -> Verdict {
        let (unanswered, has_exported, has_met_failure, has_reported_error, has_given_error, has_echoed_error) =
            Default::default();
        Verdict { cx, unanswered, has_exported, has_met_failure, has_reported_error, has_given_error, has_echoed_error }
    }

    pub(super) fn expect_answer(&self) -> Unanswered<'_> {
        self.unanswered.fetch_add(1, Relaxed);
        Unanswered(&self.unanswered)
    }

    /// Every SDK registers the stack's outputs, even if there are none.
    pub(super) fn note_exports(&self) {
        self.has_exported.store(true, Relaxed);
    }

    /// The program was told that a resource did not succeed, and goes on.
    pub(super) fn note_failure(&self) {
        self.has_met_failure.store(true, Relaxed);
    }

    pub(super) fn has_met_failure(&self) -> bool {
        self.has_met_failure.load(Relaxed)
    }

    pub(super) fn log(&self, severity: Severity, urn: Option<&Urn>, message: &str) {
        if message.contains(ECHO) && self.has_given_error.load(Relaxed) {
            self.has_echoed_error.store(true, Relaxed);
        } else if severity == Severity::Error && self.has_met_failure() && message.contains(FAILURE_REPEATED) {
            self.has_reported_error.store(true, Relaxed);
        } else if severity == Severity::Error || !message.trim().is_empty() {
            self.has_reported_error.fetch_or(severity == Severity::Error, Relaxed);
            self.cx.log(severity, urn, message.trim_end());
        }
    }

    /// Fails the run, whatever the program makes of the answer.
    pub(super) fn refuse(&self, problem: impl fmt::Display) -> Status {
        self.log(Severity::Error, None, &problem.to_string());
        self.already_reported(problem)
    }

    /// Tells the program of a failure that the run has reported already.
    pub(super) fn already_reported(&self, problem: impl fmt::Display) -> Status {
        self.has_given_error.store(true, Relaxed);
        Status::failed_precondition(format!("{} {ECHO}", shortened(&problem.to_string())))
    }

    pub(super) fn did_not_succeed(&self, name: &str) -> Status {
        self.already_reported(format_args!("{name} did not succeed"))
    }

    /// Only if this succeeds may what the program left out be deleted.
    pub(super) fn after_exit(&self, status: ExitStatus) -> Result<()> {
        let has_finished = self.has_exported.load(Relaxed) && self.unanswered.load(Relaxed) == 0;
        match status.code() {
            Some(_) if self.has_reported_error.load(Relaxed) => Err(Error::invalid("the program failed")),
            // The program stopped because a resource failed. The engine has reported that already, and needs no
            // second error.
            Some(_) if self.has_echoed_error.load(Relaxed) => Ok(()),
            Some(0) if has_finished => Ok(()),
            Some(0) => Err(Error::invalid("the program exited before it had finished registering its resources")),
            _ => Err(Error::invalid(format_args!("the program ended with {status}"))),
        }
    }
}

pub(super) fn shortened(error: &str) -> &str {
    &error[..error.floor_char_boundary(LONGEST_ERROR)]
}
