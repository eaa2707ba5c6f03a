//! Speaking to a run's user while a call is still under way.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};

use stepwright_model::Urn;

use crate::reporter::Reporter;
use crate::{Diagnostic, Severity};

/// Says things to a run's user at once, from any thread. The run's secrets are taken out of them. Cheap to clone.
///
/// What it is told once the run has ended, or outside any run, is dropped.
#[derive(Default)]
pub struct Messenger(AssertUnwindSafe<Weak<Reporter>>);

impl Messenger {
    pub(crate) fn to(reporter: &Arc<Reporter>) -> Messenger {
        Messenger(AssertUnwindSafe(Arc::downgrade(reporter)))
    }

    /// Adds a diagnostic to the run. An error fails it.
    pub fn log(&self, severity: Severity, about: Option<&Urn>, message: &str) {
        if let Some(reporter) = self.0.upgrade() {
            reporter.say(Diagnostic::new(severity, about, reporter.secrets.redact(message)));
        }
    }

    /// Says how far the work on a resource has got, as an [`Event::Progress`](crate::Event::Progress).
    pub fn progress(&self, about: &Urn, message: &str) {
        if let Some(reporter) = self.0.upgrade() {
            reporter.progress(about, message);
        }
    }
}

impl Clone for Messenger {
    fn clone(&self) -> Messenger {
        Messenger(AssertUnwindSafe(self.0.clone()))
    }
}

impl fmt::Debug for Messenger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Messenger").finish_non_exhaustive()
    }
}
