//! `--trace`: a Chrome trace, with a process for each run and a track for each resource.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use serde_json::json;
use stepwright::{Activity, Timing};

use super::recording::Recording;
use crate::failure::Result;

pub(super) struct TraceFile {
    out: Recording,
    runs: usize,
    separator: &'static str,
}

impl TraceFile {
    pub(super) fn create(path: &Path) -> Result<TraceFile> {
        let mut out = Recording::create(path)?;
        out.text("{\"traceEvents\":[");
        Ok(TraceFile { out, runs: 0, separator: "\n" })
    }

    /// Adds a run that began `offset` after the command did.
    pub(super) fn add(&mut self, phase: &str, offset: Duration, timing: &Timing) {
        self.runs += 1;
        let (pid, mut tracks) = (self.runs, HashMap::new());
        let micros = |duration: Duration| duration.as_micros() as u64;
        self.event(json!({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": phase}}));
        for interval in &timing.timeline {
            let next = tracks.len() + 1;
            let tid = *tracks.entry(&interval.urn).or_insert(next);
            if tid == next {
                let name = format!("{} ({})", interval.urn.name(), interval.urn.type_name());
                self.event(json!({"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": {"name": name}}));
            }
            let (category, name) = match interval.activity {
                Activity::Dependencies => ("dependencies", "waiting for dependencies"),
                Activity::Slot => ("slot", "waiting for a slot"),
                Activity::Provider(method) => ("provider", method),
                Activity::Commit => ("commit", "commit"),
                _ => ("other", "other"),
            };
            let (start, end) = (micros(offset + interval.start), micros(offset + interval.end));
            let length = end.saturating_sub(start);
            self.event(
                json!({"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, "ts": start, "dur": length}),
            );
        }
    }

    fn event(&mut self, event: serde_json::Value) {
        self.out.text(std::mem::replace(&mut self.separator, ",\n"));
        self.out.json(&event);
    }

    pub(super) fn finish(mut self) -> Result {
        self.out.text("\n]}\n");
        self.out.finish()
    }
}
