//! Following a command's runs: progress, diagnostics, signals and the files that record them.

mod events;
mod progress;
mod recording;
mod screen;
mod trace;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use stepwright::{Code, Error, Event, Operation, Outcome, Plan, Report, Severity, Step, StepStatus, Urn};
use tokio::time::MissedTickBehavior;

use self::events::EventFile;
use self::progress::Progress;
use self::trace::TraceFile;
use crate::commit;
use crate::failure::{Failure, Result};
use crate::interrupts::Interrupts;
use crate::project::ProgramText;
use crate::render::cut_off::{self, MOST_TOLD_SINGLY};
use crate::render::note::Note;
use crate::session::Session;
use crate::terminal::{self, Paint};

const FRAME: Duration = Duration::from_millis(100);

pub(crate) struct Follower {
    interrupts: Interrupts,
    /// The name of the stack, for the commands that remedies name.
    stack: String,
    began: Instant,
    /// The program's folder.
    folder: PathBuf,
    message: Option<String>,
    pub text: Option<ProgramText>,
    events: Option<EventFile>,
    trace: Option<TraceFile>,
    /// A run repeats its preview's warnings, and once is enough.
    told: HashSet<String>,
    /// Errors that wait for the run's first step, or for the command's end.
    held: Option<String>,
    /// The creates that were cut off, each with its warning. Those wait for the run's end, when many become one.
    cut_off: BTreeMap<Urn, String>,
    shows_steps: bool,
}

impl Follower {
    pub(crate) fn new(session: &Session) -> Follower {
        let (text, events, trace, told, held, cut_off) = Default::default();
        let (interrupts, stack) = (session.interrupts.clone(), session.stack_name.clone());
        let (folder, message) = (session.folder.clone(), session.message.get().cloned());
        Follower {
            interrupts,
            stack,
            began: Instant::now(),
            folder,
            message,
            text,
            events,
            trace,
            told,
            held,
            cut_off,
            shows_steps: true,
        }
    }

    /// For a command that gives an account of its own.
    pub(crate) fn without_steps(self) -> Follower {
        Follower { shows_steps: false, ..self }
    }

    /// Makes the files at once, so that a wrong path is found before anything changes.
    pub(crate) fn record(&mut self, events: Option<&Path>, trace: Option<&Path>) -> Result {
        self.events = events.map(EventFile::create).transpose()?;
        self.trace = trace.map(TraceFile::create).transpose()?;
        Ok(())
    }

    /// For a run that may be tried again, so that errors before its first step may turn out not to count.
    pub(crate) fn hold_early_errors(&mut self) {
        self.held = Some(String::new());
    }

    pub(crate) fn drop_held_errors(&mut self) {
        self.held = None;
    }

    pub(crate) async fn preview(&mut self, operation: Operation<Plan>) -> std::result::Result<Plan, Error> {
        self.follow("preview", operation, Progress::of_preview(), Plan::report).await
    }

    /// `expected` is the plan and the parallel limit, for an estimate.
    pub(crate) async fn apply(
        &mut self,
        operation: Operation<Report>,
        expected: Option<(&Plan, usize)>,
    ) -> std::result::Result<Report, Error> {
        let commit = commit::of(&self.folder);
        let operation = commit.into_iter().fold(operation, |operation, commit| operation.label(commit::LABEL, commit));
        let operation = self.message.iter().fold(operation, Operation::message);
        self.follow("apply", operation, Progress::of_run(expected), |report| report).await
    }

    /// Runs an operation that has no preview.
    pub(crate) async fn run(&mut self, operation: Operation<Report>) -> Result<Report> {
        self.apply(operation, None).await.map_err(|error| Failure::of_run(&error))
    }

    async fn follow<T: Outcome>(
        &mut self,
        phase: &'static str,
        operation: Operation<T>,
        mut progress: Progress,
        report_of: fn(&T) -> &Report,
    ) -> std::result::Result<T, Error> {
        let offset = self.began.elapsed();
        let mut run = if self.trace.is_some() { operation.timeline() } else { operation }.start();
        let interrupts = self.interrupts.clone();
        interrupts.direct_to(Some(run.cancel_handle()));
        let mut interrupt = std::pin::pin!(interrupts.first());
        let mut frames = tokio::time::interval(FRAME);
        frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut was_interrupted, mut is_written) = (false, true);
        loop {
            tokio::select! {
                biased;
                note = &mut interrupt, if !was_interrupted => {
                    progress.say(&note.render(Paint::stderr()));
                    was_interrupted = true;
                }
                _ = frames.tick() => progress.draw(),
                event = run.next_event() => {
                    let Some(event) = event else { break };
                    self.take(phase, event, &mut progress);
                    is_written = self.events.is_none();
                }
                // Only once no event is waiting, so that a burst costs one write.
                () = async {}, if !is_written => {
                    self.events.iter_mut().for_each(EventFile::flush);
                    is_written = true;
                }
            }
        }
        let outcome = run.await;
        interrupts.direct_to(None);
        self.tell_of_cut_off(&mut progress);
        progress.finish();
        let report = outcome.as_ref().map_or_else(Error::report, |it| Some(report_of(it)));
        if let Some((trace, report)) = self.trace.as_mut().zip(report) {
            trace.add(phase, offset, &report.timing);
        }
        outcome
    }

    fn take(&mut self, phase: &'static str, event: Event, progress: &mut Progress) {
        if let Some(file) = &mut self.events {
            file.write(phase, self.began.elapsed(), &event, self.text.as_ref(), &self.stack);
        }
        if matches!(event, Event::StepStarted { .. } | Event::StepFinished(_)) {
            progress.say(&self.held.take().unwrap_or_default());
        }
        match event {
            Event::StepFinished(step) if !self.shows_steps || self.is_held_by_cut_off(&step) => {}
            Event::StepStarted { op, urn, .. } if !urn.is_provider() => progress.started(op, urn),
            Event::StepFinished(step) if !step.urn().is_provider() => progress.finished(&step),
            Event::Progress { urn, message, .. } => progress.got_to(urn, &message),
            Event::Diagnostic(diagnostic) => {
                let cut_off = diagnostic.urn.clone().filter(|_| diagnostic.code == Code::CreateCutOff);
                let held = self.held.as_mut().filter(|_| diagnostic.severity == Severity::Error);
                let note = Note::located(diagnostic, self.text.as_ref());
                let text = note.render_with_remedies(Paint::stderr(), &self.stack);
                if let Some(urn) = cut_off {
                    self.cut_off.insert(urn, text);
                } else if let Some(held) = held {
                    *held += &text;
                } else if self.told.insert(text.clone()) {
                    progress.say(&text);
                }
            }
            _ => {}
        }
    }

    fn is_held_by_cut_off(&self, step: &Step) -> bool {
        step.status() == StepStatus::Skipped && self.cut_off.contains_key(step.urn())
    }

    fn tell_of_cut_off(&mut self, progress: &mut Progress) {
        let texts = match self.cut_off.len() > MOST_TOLD_SINGLY {
            true => vec![cut_off::warning(Paint::stderr(), &Vec::from_iter(self.cut_off.keys()), &self.stack)],
            false => self.cut_off.values().cloned().collect(),
        };
        texts.into_iter().filter(|text| self.told.insert(text.clone())).for_each(|text| progress.say(&text));
    }

    /// Completes the files. One that could not be written has cut no run short, and fails only now.
    pub(crate) fn finish(&mut self) -> Result {
        terminal::tell(&self.held.take().unwrap_or_default());
        let events = self.events.take().map_or(Ok(()), EventFile::finish);
        self.trace.take().map_or(Ok(()), TraceFile::finish).and(events)
    }
}
