//! Collects what a run has to say, and passes it on as events.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use parking_lot::Mutex;
use stepwright_internal::{SecretMatcher, exposed_secrets};
use stepwright_model::{Entry, Map, Op, Options, Urn, Value};
use tokio::sync::mpsc::{UnboundedSender, WeakUnboundedSender};
use tokio::time::Instant;

use crate::planner::secrecy::{awaits_its_schema, hide_in_diff};
use crate::{Activity, BoxError, Diagnostic, Error, ErrorKind, Event, Interval, Report, Severity, Step, TimedEvent};

pub(crate) struct Reporter {
    /// Unbounded, so that no subscriber can slow a run or miss an event. Weak, so that the events end
    /// with the run, though a program may have kept its context.
    events: Option<WeakUnboundedSender<TimedEvent>>,
    began: Instant,
    keeps_timeline: bool,
    pub secrets: Secrets,
    collected: Mutex<Collected>,
}

#[derive(Default)]
struct Collected {
    report: Report,
    /// A resource may be planned more than once, and its provider then repeats itself.
    said: HashSet<Diagnostic>,
    gravest_error: Option<Error>,
    errors: usize,
    program_error: Option<BoxError>,
    has_failed: bool,
    forbids_deletes: bool,
}

/// Every secret that a run has met, for keeping them out of its messages.
#[derive(Clone, Default)]
pub(crate) struct Secrets {
    matcher: Arc<Mutex<SecretMatcher>>,
    /// The stack has a resource with exact secrets, and so may have one of them with no mark.
    may_stray: Arc<AtomicBool>,
}

impl Secrets {
    pub(crate) fn add(&self, value: &Value) {
        if value.has_secret() {
            self.matcher.lock().add(value);
        }
    }

    pub(crate) fn add_map(&self, map: &Map) {
        map.values().for_each(|value| self.add(value));
    }

    /// For a resource's inputs as they are shown and stored.
    pub(crate) fn add_inputs(&self, inputs: &Map) {
        if inputs.has_secret() {
            self.add_map(inputs);
            let exposed = exposed_secrets(inputs);
            self.matcher.lock().expose(exposed);
        }
    }

    pub(crate) fn note_options(&self, options: &Options) {
        if options.exact_secrets {
            self.may_stray.store(true, Ordering::Relaxed);
        }
    }

    /// A Pulumi plugin may drop a secret's mark, as when it renders a chart. To mark it again would be a change to what is
    /// made from it, so it is only hidden in what is shown.
    pub(crate) fn hide_strays_in<const N: usize>(&self, shown: [&mut Map; N]) {
        if self.may_stray.load(Ordering::Relaxed) {
            hide_in_diff(shown, |values| self.matcher.lock().alone_in(values));
        }
    }

    fn hide_strays_in_step(&self, step: &mut Step) {
        // What was read may repeat any secret of its own.
        if matches!(step.op, Op::Read | Op::ReadReplacement) && self.may_stray.load(Ordering::Relaxed) {
            hide_in_diff([&mut step.before, &mut step.after, &mut step.outputs], |it| self.newly_in(&Map::new(), it));
        }
        self.hide_strays_in([&mut step.before, &mut step.after, &mut step.outputs]);
    }

    pub(crate) fn add_entry(&self, entry: &Entry) {
        self.note_options(&entry.options);
        self.add_inputs(&entry.inputs);
        self.add_map(&entry.pending_secrets);
        self.add_map(entry.attempted());
        self.add_map(entry.superseded());
        // Hiding each of its attributes would garble every message. Its real secrets are among its parts.
        if !awaits_its_schema(entry) {
            self.add_map(&entry.object.outputs);
        }
        let values = [&entry.object.id, &entry.options.import_id, &entry.options.replacement_trigger];
        values.into_iter().chain(&**entry.secret_parts()).for_each(|value| self.add(value));
    }

    /// The known secrets whose text is inside a secret of `value`.
    pub(crate) fn parts_of(&self, value: &Value) -> Vec<Value> {
        self.matcher.lock().parts_of(&Map::from([("", value)]))
    }

    /// As [`parts_of`](Self::parts_of), with the texts in `value` too, but only those that are secrets by themselves.
    pub(crate) fn exact_parts_of(&self, value: &Value) -> Vec<Value> {
        let mut matcher = self.matcher.lock();
        let mut parts = matcher.texts_and_parts_of(&Map::from([("", value)]));
        parts.retain(|part| matcher.stands_alone(part));
        parts
    }

    /// See [`SecretMatcher::stands_alone`].
    pub(crate) fn stands_alone(&self, secret: &Value) -> bool {
        self.matcher.lock().stands_alone(secret)
    }

    /// See [`SecretMatcher::newly_in`].
    pub(crate) fn newly_in(&self, before: &Map, after: &Map) -> Vec<Value> {
        self.matcher.lock().newly_in(before, after)
    }

    /// Text from a provider, a hook or a program, without any of the secrets.
    pub(crate) fn redact(&self, message: &str) -> String {
        self.matcher.lock().redact(message)
    }
}

/// A run ends with its first error of the gravest kind. Results that are not stored matter most.
fn gravity(kind: ErrorKind) -> u8 {
    match kind {
        ErrorKind::Store | ErrorKind::Unavailable | ErrorKind::Locked => 2,
        ErrorKind::Cancelled => 1,
        _ => 0,
    }
}

impl Reporter {
    pub(crate) fn new(events: &UnboundedSender<TimedEvent>, keeps_timeline: bool) -> Reporter {
        let (secrets, collected) = Default::default();
        Reporter { events: Some(events.downgrade()), began: Instant::now(), keeps_timeline, secrets, collected }
    }

    /// A reporter for work that the user does not follow. It sends no events, and knows the same secrets.
    pub(crate) fn quiet(&self) -> Arc<Reporter> {
        let (secrets, collected) = (self.secrets.clone(), Mutex::default());
        Arc::new(Reporter { events: None, began: self.began, keeps_timeline: false, secrets, collected })
    }

    fn emit(&self, event: impl FnOnce() -> Event) {
        let events = self.events.as_ref().and_then(WeakUnboundedSender::upgrade);
        if let Some(events) = events.filter(|events| !events.is_closed()) {
            events.send(TimedEvent { event: event(), time: SystemTime::now(), elapsed: self.began.elapsed() }).ok();
        }
    }

    pub(crate) fn started(&self, op: Op, urn: &Urn) {
        self.emit(|| Event::StepStarted { op, urn: urn.clone() });
    }

    pub(crate) fn progress(&self, urn: &Urn, message: &str) {
        self.emit(|| Event::Progress { urn: urn.clone(), message: self.secrets.redact(message) });
    }

    pub(crate) fn step(&self, mut step: Step) {
        self.secrets.hide_strays_in_step(&mut step);
        let mut collected = self.collected.lock();
        self.emit(|| Event::StepFinished(step.clone()));
        collected.report.steps.push(step);
    }

    /// Sends the event of a step that the caller puts into the report itself.
    pub(crate) fn announce(&self, step: &Step) {
        self.emit(|| Event::StepFinished(step.clone()));
    }

    /// Reports a diagnostic. An error fails the run.
    pub(crate) fn say(&self, diagnostic: Diagnostic) {
        self.collected.lock().has_failed |= diagnostic.severity == Severity::Error;
        self.say_without_stopping(diagnostic);
    }

    /// Like [`say`](Self::say), but an error fails the run only in the end, and unrelated work goes on.
    pub(crate) fn say_without_stopping(&self, diagnostic: Diagnostic) {
        let mut collected = self.collected.lock();
        if !collected.said.insert(diagnostic.clone()) {
            return;
        }
        if diagnostic.severity == Severity::Error {
            collected.errors += 1;
            collected.forbids_deletes |= diagnostic.code.forbids_deletes();
            let is_graver = |first: &Error| gravity(diagnostic.code.kind()) > gravity(first.kind());
            if collected.gravest_error.as_ref().is_none_or(is_graver) {
                collected.gravest_error = Some(Error::of(&diagnostic));
            }
        }
        self.emit(|| Event::Diagnostic(diagnostic.clone()));
        collected.report.diagnostics.push(diagnostic);
    }

    /// Whether there has been an error after which no new step should start.
    pub(crate) fn has_failed(&self) -> bool {
        self.collected.lock().has_failed
    }

    /// Whether there has been any error.
    pub(crate) fn has_errors(&self) -> bool {
        self.collected.lock().errors > 0
    }

    /// Whether there has been an error after which nothing may be deleted.
    pub(crate) fn forbids_deletes(&self) -> bool {
        self.collected.lock().forbids_deletes
    }

    /// What the run will end with, if it has any error.
    pub(crate) fn error(&self) -> Option<Error> {
        let collected = self.collected.lock();
        Some(collected.gravest_error.clone()?.and_others(collected.errors - 1))
    }

    pub(crate) fn keep_program_error(&self, error: BoxError) {
        self.collected.lock().program_error = Some(error);
    }

    pub(crate) fn take_program_error_of(&self, other: &Reporter) {
        self.collected.lock().program_error = other.collected.lock().program_error.take();
    }

    /// `error`, with all that is known of the run.
    pub(crate) fn complete(&self, mut error: Error) -> Error {
        error.program_error = self.collected.lock().program_error.take().map(Into::into);
        error.with_report(self.take_report())
    }

    pub(crate) fn spent(&self, urn: &Urn, activity: Activity, since: Instant) {
        if self.keeps_timeline {
            let interval =
                Interval { urn: urn.clone(), activity, start: since - self.began, end: self.began.elapsed() };
            self.collected.lock().report.timing.timeline.push(interval);
        }
    }

    pub(crate) fn edit<T>(&self, edit: impl FnOnce(&mut Report) -> T) -> T {
        edit(&mut self.collected.lock().report)
    }

    pub(crate) fn take_report(&self) -> Report {
        let mut report = self.edit(std::mem::take);
        report.timing.elapsed = self.began.elapsed();
        report
    }
}
