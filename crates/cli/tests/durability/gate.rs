//! Holding a run in the middle of a create, for as long as a test needs.

use std::fs::File;

use crate::process::Running;
use crate::site::Site;

/// Three commands in a row, each of which notes in `ran` that it began. The second waits at the gate.
pub(crate) const GATED: &str = "
name: site
resources:
  first:
    type: builtin:Command
    properties: {create: echo first >> ran}
  gated:
    type: builtin:Command
    properties: {create: echo gated >> ran; flock --shared gate echo passed}
    options: {dependsOn: ['${first}']}
  last:
    type: builtin:Command
    properties: {create: echo last >> ran}
    options: {dependsOn: ['${gated}']}
outputs:
  gated: ${gated.stdout}
";

pub(crate) struct Gate(File);

impl Gate {
    pub(crate) fn close(site: &Site) -> Gate {
        let file = File::create(site.folder().join("gate")).unwrap();
        file.lock().unwrap();
        Gate(file)
    }

    /// Starts a command, and returns once its run is waiting at the gate.
    pub(crate) fn hold(site: &Site, line: &str) -> (Gate, Running) {
        let (gate, mut running) = (Gate::close(site), site.start(line));
        Gate::await_arrival(site, &mut running);
        (gate, running)
    }

    pub(crate) fn await_arrival(site: &Site, running: &mut Running) {
        running.until("it reached the gate", |_| site.read("ran").contains("gated"));
    }

    pub(crate) fn open(self) {
        self.0.unlock().unwrap();
    }
}

/// Each command of [`GATED`] ran exactly once, and its result is stored.
#[track_caller]
pub(crate) fn assert_nothing_lost(site: &Site) {
    assert_eq!(site.read("ran"), "first\ngated\nlast\n");
    assert_eq!(site.stored(), ["first", "gated", "last"]);
    assert_eq!(site.snapshot().outputs["gated"].as_str(), Some("passed"));
}
