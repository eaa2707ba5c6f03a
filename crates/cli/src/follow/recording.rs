//! The files that record a run. One that cannot be written cuts no run short.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde::Serialize;

use crate::failure::{Context, Result};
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

    pub(super) fn flush(&mut self) {
        self.attempt(Write::flush);
    }

    pub(super) fn finish(self) -> Result {
        match self.out.and_then(|mut out| out.flush()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context(self.cannot_write),
        }
    }
}
