//! Draining a child's output, and remembering the end of it.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read};

use parking_lot::Mutex;
use tokio::sync::oneshot;

const MAX_LINE_BYTES: u64 = 64 * 1024;
/// Enough for a Go panic's message to outlast the stack trace that follows it.
const KEPT_LINES: usize = 100;

pub(crate) type Listener = Box<dyn Fn(&str) + Send + Sync>;

pub(crate) struct Output {
    listener: Option<Listener>,
    last_lines: Mutex<VecDeque<String>>,
}

impl Output {
    pub(crate) fn new(listener: Option<Listener>) -> Output {
        Output { listener, last_lines: Mutex::default() }
    }

    /// Reads `pipe` until it closes.
    pub(crate) fn drain(&self, pipe: impl Read, mut first_line: Option<oneshot::Sender<String>>) {
        let (mut pipe, mut bytes) = (BufReader::new(pipe), Vec::new());
        while pipe.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).is_ok_and(|read| read > 0) {
            let line = String::from_utf8_lossy(&bytes).trim_end_matches(['\n', '\r']).to_owned();
            match first_line.take() {
                Some(waiting) => drop(waiting.send(line)),
                None => self.record_line(line),
            }
            bytes.clear();
        }
    }

    fn record_line(&self, line: String) {
        if let Some(listener) = &self.listener {
            listener(&line);
        }
        let mut lines = self.last_lines.lock();
        if lines.len() == KEPT_LINES {
            lines.pop_front();
        }
        lines.push_back(line);
    }

    pub(crate) fn last(&self) -> String {
        self.last_lines.lock().make_contiguous().join("\n").trim().to_owned()
    }
}
