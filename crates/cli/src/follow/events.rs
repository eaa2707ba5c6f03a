//! `--events`: one JSON object a line.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use stepwright::Event;
use stepwright_yaml::ProgramFile;

use crate::failure::{Context, Result};
use crate::json::{NoteJson, OpJson, StepJson};
use crate::render::note::Note;
use crate::session::cannot_write;

/// A file of JSON that keeps its first error for the end, and takes no more after it.
pub(super) struct Recording {
    out: io::Result<BufWriter<File>>,
    cannot_write: String,
}

impl Recording {
    pub(super) fn create(path: &Path) -> Result<Recording> {
        let cannot_write = cannot_write(path);
        Ok(Recording { out: Ok(BufWriter::new(File::create(path).context(&cannot_write)?)), cannot_write })
    }

    fn attempt(&mut self, write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) {
        if let Ok(Err(error)) = self.out.as_mut().map(write) {
            self.out = Err(error);
        }
    }

    pub(super) fn text(&mut self, text: &str) {
        self.attempt(|out| out.write_all(text.as_bytes()));
    }

    pub(super) fn json(&mut self, item: &impl Serialize) {
        self.attempt(|out| Ok(serde_json::to_writer(out, item)?));
    }

    pub(super) fn finish(self) -> Result {
        match self.out.and_then(|mut out| out.flush()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context(self.cannot_write),
        }
    }
}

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
}

impl EventFile {
    pub(super) fn create(path: &Path) -> Result<EventFile> {
        Recording::create(path).map(EventFile)
    }

    pub(super) fn write(&mut self, phase: &'static str, at: Duration, event: &Event, file: Option<&ProgramFile>) {
        let note;
        let what = match event {
            Event::StepStarted { op, urn, .. } if !urn.is_provider() => What::Started(OpJson::of(*op, urn)),
            Event::StepFinished(step) if !step.urn().is_provider() => What::Finished(StepJson::of(step)),
            Event::Diagnostic(diagnostic) => {
                note = Note::located(diagnostic.clone(), file);
                What::Diagnostic(NoteJson::of(&note))
            }
            _ => return,
        };
        self.0.json(&Line { what, phase, seconds: at.as_secs_f64() });
        self.0.text("\n");
    }

    pub(super) fn flush(&mut self) {
        self.0.attempt(Write::flush);
    }

    pub(super) fn finish(self) -> Result {
        self.0.finish()
    }
}
