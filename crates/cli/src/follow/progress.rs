//! Progress on standard error: a live view on a terminal, and plain lines elsewhere.
//!
//! An event costs the same however large the stack is, and so does a frame.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use stepwright::{Op, Plan, Step, StepStatus, Urn};

use super::screen::Screen;
use crate::render::{headline, time};
use crate::terminal::{self, BOLD, DIM, Paint, RED, YELLOW, harmless};

const RUNNING_SHOWN: usize = 8;
/// On a terminal, more finished steps than this would only scroll the diagnostics away.
const FINISHED_SHOWN: usize = 200;
/// A run that ends sooner never shows the live view.
const QUIET: Duration = Duration::from_millis(250);

pub(super) struct Progress {
    is_preview: bool,
    paint: Paint,
    live: Option<Screen>,
    began: Instant,
    /// Lines that the next frame prints for good.
    lines: String,
    /// Oldest first.
    running: BTreeMap<(Instant, Urn), Op>,
    started: HashMap<(Urn, Op), Instant>,
    /// What was last said of how far each resource has got.
    statuses: HashMap<Urn, String>,
    done: usize,
    failed: HashSet<Urn>,
    forecast: Option<Forecast>,
}

/// What the plan leads us to expect.
struct Forecast {
    /// The steps still to start, with the time that each took last.
    steps: HashMap<(Urn, Op), Duration>,
    total: usize,
    work_left: Duration,
    least: Duration,
    parallel: usize,
}

impl Forecast {
    fn new((plan, parallel): (&Plan, usize)) -> Forecast {
        let work = plan.report().steps.iter().filter(|step| is_work(step) && !step.urn().is_provider());
        // What is recorded is how long an object took to make, which says little of deleting it.
        let took = |step: &Step| step.duration().filter(|_| !matches!(step.op(), Op::Delete | Op::DeleteReplaced));
        let steps: HashMap<_, _> = work.map(|it| ((it.urn().clone(), it.op()), took(it).unwrap_or_default())).collect();
        let work_left: Duration = steps.values().sum();
        let least = plan.estimate().max(work_left.div_f64(parallel as f64));
        Forecast { total: steps.len(), steps, work_left, least, parallel }
    }

    fn cross_off(&mut self, step: &(Urn, Op)) {
        self.work_left -= self.steps.remove(step).unwrap_or_default();
    }

    fn time_left(&self, elapsed: Duration) -> Duration {
        self.least.saturating_sub(elapsed).max(self.work_left.div_f64(self.parallel as f64))
    }
}

/// Without the fractions, which would only flicker.
fn seconds(duration: Duration) -> String {
    if duration.as_secs() < 60 { format!("{}s", duration.as_secs()) } else { time(duration) }
}

/// Whether it deserves a line. A replacement's halves stand for it.
fn is_work(step: &Step) -> bool {
    step.effect() != Op::Same && !matches!(step.op(), Op::Replace | Op::Refresh)
}

impl Progress {
    pub(super) fn of_preview() -> Progress {
        Progress { is_preview: true, ..Progress::of_run(None) }
    }

    pub(super) fn of_run(expected: Option<(&Plan, usize)>) -> Progress {
        let live = Screen::of_stderr();
        let forecast = expected.filter(|_| live.is_some()).map(Forecast::new);
        let (is_preview, lines, running, started, statuses, done, failed) = Default::default();
        let (paint, began) = (Paint::stderr(), Instant::now());
        Progress { is_preview, paint, live, began, lines, running, started, statuses, done, failed, forecast }
    }

    pub(super) fn say(&mut self, text: &str) {
        self.lines += text;
    }

    pub(super) fn started(&mut self, op: Op, urn: Urn) {
        if self.live.is_some() {
            let key = (urn.clone(), op);
            self.forecast.iter_mut().for_each(|forecast| forecast.cross_off(&key));
            // A retry keeps the time of the first try.
            let since = *self.started.entry(key).or_insert_with(Instant::now);
            self.running.insert((since, urn), op);
        } else if !self.is_preview && op != Op::Refresh {
            self.say(&format!(" {} {op} started\n", headline(self.paint, op, &urn)));
        }
    }

    pub(super) fn got_to(&mut self, urn: Urn, message: &str) {
        let status = harmless(&message.split_whitespace().collect::<Vec<_>>().join(" ")).into_owned();
        if self.live.is_none() && !self.is_preview && self.statuses.get(&urn) != Some(&status) {
            self.say(&format!("   {}: {}\n", harmless(urn.name()), self.paint.with(DIM, &status)));
        }
        self.statuses.insert(urn, status);
    }

    pub(super) fn finished(&mut self, step: &Step) {
        self.statuses.remove(step.urn());
        let key = (step.urn().clone(), step.op());
        if let Some(since) = self.started.remove(&key) {
            self.running.remove(&(since, step.urn().clone()));
        }
        self.forecast.iter_mut().for_each(|forecast| forecast.cross_off(&key));
        self.done += usize::from(self.is_preview || is_work(step));
        // A replacement fails twice, as a whole and in one half.
        let is_new_failure = step.status() == StepStatus::Failed && self.failed.insert(step.urn().clone());
        let expected = self.forecast.as_ref().map_or(self.done, |forecast| forecast.total);
        let has_room = self.live.is_none() || expected <= FINISHED_SHOWN;
        let outcome = match step.status() {
            _ if self.is_preview => return,
            StepStatus::Failed if is_new_failure => self.paint.with(RED.bold(), "failed").to_string(),
            StepStatus::Skipped if has_room => self.paint.with(YELLOW, "skipped").to_string(),
            StepStatus::Ok if has_room && is_work(step) => step.op().past_tense().into(),
            _ => return,
        };
        let took = step.duration().filter(|_| step.status() == StepStatus::Ok);
        let took = took.map(|took| format!(" {}", self.paint.with(DIM, time(took)))).unwrap_or_default();
        // Without its reason, "deleted" would frighten someone whose object was only forgotten.
        let is_delete = matches!(step.op(), Op::Delete | Op::DeleteReplaced) && step.status() == StepStatus::Ok;
        let why = step.reason().filter(|_| is_delete).map(|why| format!(" ({})", harmless(why))).unwrap_or_default();
        self.say(&format!(" {} {outcome}{took}{why}\n", headline(self.paint, step.op(), step.urn())));
    }

    pub(super) fn draw(&mut self) {
        let is_due = self.live.is_some() && self.began.elapsed() > QUIET;
        self.show(&if is_due { self.frame() } else { Vec::new() });
    }

    pub(super) fn finish(mut self) {
        self.show(&[]);
    }

    fn show(&mut self, frame: &[String]) {
        let lines = std::mem::take(&mut self.lines);
        match &mut self.live {
            Some(screen) => screen.draw(&lines, frame),
            None => terminal::tell(&lines),
        }
    }

    fn frame(&self) -> Vec<String> {
        let shown = RUNNING_SHOWN.min(Screen::rows().saturating_sub(3));
        let line = |((since, urn), op): (&(Instant, Urn), &Op)| {
            let status = self.statuses.get(urn).map(|it| format!(" {}", self.paint.with(DIM, it))).unwrap_or_default();
            format!(" {:>6} {}{status}", seconds(since.elapsed()), headline(self.paint, *op, urn))
        };
        let hidden = self.running.len().saturating_sub(shown);
        let more = (hidden > 0).then(|| self.paint.with(DIM, format!("        and {hidden} more")).to_string());
        self.running.iter().take(shown).map(line).chain(more).chain([self.status()]).collect()
    }

    fn status(&self) -> String {
        let elapsed = self.began.elapsed();
        let mut parts = vec![match &self.forecast {
            Some(Forecast { total, .. }) if *total > 0 => format!("{} of {total} done", self.done.min(*total)),
            _ => format!("{} done", self.done),
        }];
        parts.extend((!self.running.is_empty()).then(|| format!("{} running", self.running.len())));
        let failed = self.failed.len();
        parts.extend((failed > 0).then(|| self.paint.with(RED, format!("{failed} failed")).to_string()));
        parts.push(seconds(elapsed));
        let left = self.forecast.as_ref().map(|forecast| forecast.time_left(elapsed));
        parts.extend(left.filter(|left| left.as_secs() > 0).map(|left| format!("about {} left", seconds(left))));
        let title = if self.is_preview { "Previewing:" } else { "Applying:" };
        format!("{} {}", self.paint.with(BOLD, title), parts.join(", "))
    }
}
