//! What one operation did, and how that is put into words.

use std::collections::BTreeSet;
use std::sync::Arc;

use stepwright::model::{Entry, Kind, Status};
use stepwright::{Op, Report, Snapshot, Step, StepStatus};

use super::world::Logged;

pub(crate) struct Seen {
    pub report: Report,
    pub before: Snapshot,
    pub after: Snapshot,
    /// The calls of the operation itself, without those of its preview.
    pub calls: Vec<Logged>,
    /// How many rows of entries it wrote.
    pub entries_written: usize,
    /// The text of every row that it wrote, those of the history too.
    pub written: String,
}

impl Seen {
    /// The current entry of this name.
    pub(crate) fn entry(&self, name: &str) -> Arc<Entry> {
        current(&self.after, name)
    }

    pub(crate) fn old(&self, name: &str) -> Arc<Entry> {
        current(&self.before, name)
    }

    pub(crate) fn step(&self, op: Op, name: &str) -> &Step {
        self.report.steps.iter().find(|step| step.op() == op && step.urn().name() == name).expect("no such step")
    }

    /// A step's diff, as `update v, add w`.
    pub(crate) fn diff(&self, op: Op, name: &str) -> String {
        let differences = self.step(op, name).diff();
        differences.iter().map(|it| format!("{} {}", it.kind.name(), it.path)).collect::<Vec<_>>().join(", ")
    }

    /// The last call with this text.
    pub(crate) fn call(&self, text: &str) -> &Logged {
        self.calls.iter().rfind(|call| call.text == text).expect("no such call")
    }

    pub(crate) fn request<T: 'static>(&self, text: &str) -> &T {
        self.call(text).request.downcast_ref().unwrap()
    }

    pub(crate) fn count(&self, start: &str) -> usize {
        self.calls.iter().filter(|call| call.text.starts_with(start)).count()
    }
}

fn current(snapshot: &Snapshot, name: &str) -> Arc<Entry> {
    snapshot.named(name).find(|entry| entry.is_current()).expect("no such entry").clone()
}

/// Every diagnostic with its code and remedies, a line each.
pub(crate) fn said(report: &Report) -> String {
    report.diagnostics.iter().map(|it| format!("{it} [{}] {:?}\n", it.code.name(), it.remedies)).collect()
}

/// Steps as `create a` or `update b failed`, without those of default providers.
pub(crate) fn steps_of(report: &Report) -> Vec<String> {
    let shown = report.steps.iter().filter(|step| !step.urn().name().starts_with("default"));
    let describe = |step: &Step| match step.status() {
        StepStatus::Ok => format!("{} {}", step.op(), step.urn().name()),
        status => format!("{} {} {}", step.op(), step.urn().name(), status.name()),
    };
    shown.map(describe).collect()
}

/// Entries as `a=a1` or `a=a1 doomed`, sorted, without default providers and groups.
pub(crate) fn state_of(snapshot: &Snapshot) -> Vec<String> {
    let describe = |entry: &Arc<Entry>| {
        let id = entry.object.id.as_str().filter(|_| entry.exists() && entry.kind.is_real());
        let pending = entry.pending.map(|pending| format!(" pending-{}", pending.intent.name()));
        let marks = [
            (entry.kind == Kind::External, " external"),
            (entry.status == Status::Doomed, " doomed"),
            (entry.status == Status::Hollow, " hollow"),
            (!entry.init_errors.is_empty(), " unfinished"),
        ];
        let marks: String =
            marks.iter().filter(|(has, _)| *has).map(|(_, mark)| *mark).chain(pending.as_deref()).collect();
        format!("{}{}{marks}", entry.urn.name(), id.map(|id| format!("={id}")).unwrap_or_default())
    };
    let is_shown = |it: &&Arc<Entry>| !it.urn.name().starts_with("default") && it.kind != Kind::Group;
    let mut state: Vec<_> = snapshot.entries().filter(is_shown).map(describe).collect();
    state.sort();
    state
}

/// Edges as `b1->a1`, by id or else by name, without those to default providers.
pub(super) fn edges_of(snapshot: &Snapshot) -> Vec<String> {
    let label = |entry: &Entry| {
        let id = entry.object.id.as_str().filter(|_| entry.exists() && entry.kind.is_real());
        id.unwrap_or(entry.urn.name()).to_owned()
    };
    let pairs = snapshot.entries().flat_map(|user| user.edges.targets().map(move |key| (user, key)));
    let edges = pairs.map(|(user, key)| format!("{}->{}", label(user), label(snapshot.get(key).unwrap())));
    edges.filter(|edge| !edge.contains("->default")).collect::<BTreeSet<_>>().into_iter().collect()
}
