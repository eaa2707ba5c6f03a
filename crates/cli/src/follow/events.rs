//! `--events`: one JSON object a line.

use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use stepwright::Event;

use super::recording::Recording;
use crate::failure::Result;
use crate::json::{NoteJson, OpJson, StepJson};
use crate::project::ProgramText;
use crate::render::note::Note;

pub(super) struct EventFile(Recording);

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    what: What<'a>,
    phase: &'static str,
    seconds: f64,
}

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "lowercase")]
enum What<'a> {
    Started(OpJson<'a>),
    Finished(StepJson<'a>),
    Diagnostic(NoteJson<'a>),
    Progress { urn: &'a str, message: &'a str },
}

impl EventFile {
    pub(super) fn create(path: &Path) -> Result<EventFile> {
        Recording::create(path).map(EventFile)
    }

    pub(super) fn write(
        &mut self,
        phase: &'static str,
        at: Duration,
        event: &Event,
        text: Option<&ProgramText>,
        stack: &str,
    ) {
        let note;
        let what = match event {
            Event::StepStarted { op, urn, .. } if !urn.is_provider() => What::Started(OpJson::of(*op, urn)),
            Event::StepFinished(step) if !step.urn().is_provider() => What::Finished(StepJson::finished(step)),
            Event::Diagnostic(diagnostic) => {
                note = Note::located(diagnostic.clone(), text);
                What::Diagnostic(NoteJson::of(&note, stack))
            }
            Event::Progress { urn, message, .. } => What::Progress { urn: urn.as_str(), message },
            _ => return,
        };
        self.0.json(&Line { what, phase, seconds: at.as_secs_f64() });
        self.0.text("\n");
    }

    pub(super) fn flush(&mut self) {
        self.0.flush();
    }

    pub(super) fn finish(self) -> Result {
        self.0.finish()
    }
}
