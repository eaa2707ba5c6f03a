//! Collects what a run has to say, and passes it on as events.

use parking_lot::Mutex;
use stepwright_internal::SecretTexts;
use stepwright_model::{Op, Urn, Value};
use tokio::sync::mpsc::{UnboundedSender, WeakUnboundedSender};
use tokio::time::Instant;

use crate::{Activity, BoxError, Diagnostic, Error, ErrorKind, Event, Interval, Report, Severity, Step};

pub(crate) struct Journal {
    /// Unbounded, so that no subscriber can slow a run or miss an event. Weak, so that the events end
    /// with the run, though a program may have kept its context.
    events: Option<WeakUnboundedSender<Event>>,
    began: Instant,
    keeps_timeline: bool,
    secrets: Mutex<SecretTexts>,
    written: Mutex<Written>,
}

#[derive(Default)]
struct Written {
    report: Report,
    failure: Option<Error>,
    errors: usize,
    program_error: Option<BoxError>,
    /// A failure after which no new step should start.
    has_failed: bool,
}

/// `message` without the texts of the secrets in `values`.
pub(crate) fn redact(message: &str, values: &[Value]) -> String {
    redact_with(SecretTexts::default(), message, values)
}

fn redact_with(mut texts: SecretTexts, message: &str, values: &[Value]) -> String {
    values.iter().for_each(|value| texts.add(value));
    texts.redact(message)
}

/// A run ends with its first error of the gravest kind. Results that are not stored matter most.
fn gravity(kind: ErrorKind) -> u8 {
    match kind {
        ErrorKind::Store | ErrorKind::Unavailable | ErrorKind::Locked => 2,
        ErrorKind::Cancelled => 1,
        _ => 0,
    }
}

impl Journal {
    pub(crate) fn new(events: Option<&UnboundedSender<Event>>, keeps_timeline: bool) -> Journal {
        let events = events.map(UnboundedSender::downgrade);
        Journal { events, began: Instant::now(), keeps_timeline, secrets: Mutex::default(), written: Mutex::default() }
    }

    fn emit(&self, event: impl FnOnce() -> Event) {
        if let Some(events) =
            self.events.as_ref().and_then(WeakUnboundedSender::upgrade).filter(|events| !events.is_closed())
        {
            events.send(event()).ok();
        }
    }

    pub(crate) fn started(&self, op: Op, urn: &Urn) {
        self.emit(|| Event::StepStarted { op, urn: urn.clone() });
    }

    pub(crate) fn step(&self, step: Step) {
        let mut written = self.written.lock();
        self.emit(|| Event::StepFinished(step.clone()));
        written.report.steps.push(step);
    }

    pub(crate) fn say(&self, diagnostic: Diagnostic) {
        match diagnostic.severity {
            Severity::Error => self.fail(ErrorKind::Failed, diagnostic),
            _ => self.record(None, diagnostic),
        }
    }

    pub(crate) fn warn(&self, urn: Option<&Urn>, message: impl std::fmt::Display) {
        self.say(Diagnostic::new(Severity::Warning, urn, message));
    }

    pub(crate) fn inform(&self, urn: Option<&Urn>, message: impl std::fmt::Display) {
        self.say(Diagnostic::new(Severity::Info, urn, message));
    }

    /// Fails the run.
    pub(crate) fn fail(&self, kind: ErrorKind, diagnostic: Diagnostic) {
        self.written.lock().has_failed = true;
        self.record(Some(kind), diagnostic);
    }

    /// Fails the run in the end, but lets unrelated work go on.
    pub(crate) fn fail_later(&self, kind: ErrorKind, diagnostic: Diagnostic) {
        self.record(Some(kind), diagnostic);
    }

    pub(crate) fn fail_with(&self, error: &Error) {
        self.fail(error.kind(), Diagnostic::error(None, error));
    }

    pub(crate) fn keep_program_error(&self, error: BoxError) {
        self.written.lock().program_error = Some(error);
    }

    pub(crate) fn take_program_error_of(&self, other: &Journal) {
        self.written.lock().program_error = other.written.lock().program_error.take();
    }

    /// `error`, with all that is known of the run.
    pub(crate) fn complete(&self, mut error: Error) -> Error {
        error.program_error = self.written.lock().program_error.take().map(Into::into);
        error.with_report(self.take_report())
    }

    fn record(&self, failure: Option<ErrorKind>, diagnostic: Diagnostic) {
        let mut written = self.written.lock();
        // A resource is planned more than once, and its provider repeats itself.
        if written.report.diagnostics.iter().rev().take(256).any(|said| *said == diagnostic) {
            return;
        }
        if let Some(kind) = failure {
            written.errors += 1;
            if written.failure.as_ref().is_none_or(|first| gravity(kind) > gravity(first.kind())) {
                written.failure = Some(Error::new(kind, diagnostic.sentence()));
            }
        }
        self.emit(|| Event::Diagnostic(diagnostic.clone()));
        written.report.diagnostics.push(diagnostic);
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.written.lock().has_failed
    }

    /// What the run will end with, if it has any error.
    pub(crate) fn failure(&self) -> Option<Error> {
        let written = self.written.lock();
        written.failure.as_ref().map(|first| match written.errors {
            1 => first.clone(),
            2 => Error::new(first.kind(), format!("{first} (and 1 more error)")),
            errors => Error::new(first.kind(), format!("{first} (and {} more errors)", errors - 1)),
        })
    }

    pub(crate) fn conceal(&self, value: &Value) {
        self.secrets.lock().add(value);
    }

    /// Text from a provider or a program, without the run's secrets or those in `values`.
    pub(crate) fn redact(&self, message: &str, values: &[Value]) -> String {
        redact_with(self.secrets.lock().clone(), message, values)
    }

    pub(crate) fn spent(&self, urn: &Urn, activity: Activity, since: Instant) {
        if self.keeps_timeline {
            let interval =
                Interval { urn: urn.clone(), activity, start: since - self.began, end: self.began.elapsed() };
            self.written.lock().report.timing.timeline.push(interval);
        }
    }

    pub(crate) fn edit<T>(&self, edit: impl FnOnce(&mut Report) -> T) -> T {
        edit(&mut self.written.lock().report)
    }

    pub(crate) fn take_report(&self) -> Report {
        let mut report = self.edit(std::mem::take);
        report.timing.elapsed = self.began.elapsed();
        report
    }
}
