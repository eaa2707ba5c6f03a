//! `state list`, `show` and `check`, which take no lock and change nothing.

use serde::Serialize;
use stepwright::model::{Entry, Key, Kind, Status};
use stepwright::{Code, Map, Remedy, Severity, Snapshot, Stack, Value};
use stepwright_internal::through_groups;

use super::output::{shown, snapshot};
use crate::args::Showing;
use crate::failure::{Failure, Result};
use crate::json::{self, Named};
use crate::render::diff::{KEPT, Page, inline};
use crate::render::note::Note;
use crate::render::remedy::command;
use crate::render::{counted, moment, table};
use crate::terminal::{self, BOLD, Paint, harmless};

#[derive(Serialize)]
struct Listed<'a> {
    #[serde(flatten)]
    named: Named<'a>,
    id: Value,
    pending: Option<&'static str>,
    status: &'static str,
}

impl Listed<'_> {
    fn of(entry: &Entry) -> Listed<'_> {
        let status = match entry.status {
            Status::Creating => "creating",
            Status::Doomed => "replaced",
            Status::Hollow => "deleted",
            _ => "live",
        };
        let pending = entry.pending.map(|pending| pending.intent.name());
        Listed { named: Named::of(&entry.urn), id: id_of(entry), pending, status }
    }
}

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    listed: Listed<'a>,
    inputs: Value,
    outputs: Value,
    dependencies: Vec<&'a str>,
}

impl<'a> Shown<'a> {
    fn of(entry: &'a Entry, snapshot: &'a Snapshot, showing: Showing) -> Shown<'a> {
        let urn_of = |key: &Key| Some(snapshot.get(*key)?.urn.as_str());
        Shown {
            listed: Listed { id: shown(id_of(entry), showing), ..Listed::of(entry) },
            inputs: shown(entry.inputs.clone(), showing),
            outputs: shown(entry.object.outputs.clone(), showing),
            dependencies: dependencies(entry, snapshot).iter().filter_map(urn_of).collect(),
        }
    }
}

fn dependencies(entry: &Entry, snapshot: &Snapshot) -> Vec<Key> {
    through_groups(snapshot, entry.edges.dependencies.iter().copied())
}

fn id_of(entry: &Entry) -> Value {
    if entry.exists() { entry.object.id.clone() } else { Value::Null }
}

/// By name, so that the objects of one resource stand together.
pub(super) fn resources(snapshot: &Snapshot) -> Vec<&Entry> {
    let is_resource = |entry: &&Entry| !matches!(entry.kind, Kind::Provider | Kind::Group);
    let mut entries: Vec<&Entry> = snapshot.entries().map(|it| &**it).filter(is_resource).collect();
    entries.sort_by_cached_key(|entry| (entry.urn.name(), &entry.urn));
    entries
}

/// What is unusual about an entry. `namesakes` are all those of its URN.
fn remarks(entry: &Entry, namesakes: &[&Entry]) -> String {
    let pending = entry.pending.map(|pending| format!("pending {}", pending.intent.name()));
    let replaces = entry.status == Status::Creating && namesakes.iter().any(|it| it.status == Status::Live);
    let flags = [
        (replaces, "to replace the live object"),
        (entry.status == Status::Doomed, "replaced, and awaiting deletion"),
        (entry.status == Status::Hollow, "deleted, and awaiting its replacement"),
        (entry.kind == Kind::External, "read, not owned"),
        (entry.object.tainted, "tainted"),
        (!entry.init_errors.is_empty(), "partly made"),
        (entry.options.protect, "protected"),
    ];
    let flags = flags.into_iter().filter_map(|(holds, words)| holds.then_some(words));
    pending.as_deref().into_iter().chain(flags).collect::<Vec<_>>().join(", ")
}

fn remarked<'a>(entries: &'a [&'a Entry]) -> impl Iterator<Item = (&'a Entry, String)> {
    let groups = entries.chunk_by(|a, b| a.urn == b.urn);
    groups.flat_map(|namesakes| namesakes.iter().map(|entry| (*entry, remarks(entry, namesakes))))
}

pub(super) async fn list(stack: &Stack, json: bool) -> Result {
    let snapshot = stack.snapshot_without_secrets().await?;
    let entries = resources(&snapshot);
    if json {
        return json::print(&entries.into_iter().map(Listed::of).collect::<Vec<_>>());
    }
    if entries.is_empty() {
        Note::new(Severity::Info, format_args!("{stack} has no resources")).tell();
        return Ok(());
    }
    let rows = remarked(&entries).map(|(entry, remarks)| {
        let id = match id_of(entry) {
            Value::Null => "-".into(),
            Value::String(text) => text.to_string(),
            other => inline(&other),
        };
        [entry.urn.name().into(), entry.urn.type_name().into(), id, remarks]
    });
    terminal::print(&table(Paint::stdout(), ["NAME", "TYPE", "ID", "NOTES"], Some("ID"), rows))
}

pub(super) async fn show(stack: &Stack, name: &str, showing: Showing) -> Result {
    let snapshot = snapshot(stack, showing).await?;
    let mut entries: Vec<&Entry> =
        snapshot.named(name).map(|entry| &**entry).filter(|it| it.kind != Kind::Group).collect();
    entries.sort_by_key(|entry| &entry.urn);
    if entries.is_empty() {
        let failure = Failure::new(format_args!("{stack} has no resource named {name}"));
        return Err(failure.advise(format_args!("{} shows what it has", command(stack.name(), "state list"))));
    }
    if showing.json {
        return json::print(&Vec::from_iter(entries.iter().map(|entry| Shown::of(entry, &snapshot, showing))));
    }
    let mut page = Page::new(Paint::stdout());
    for (entry, remarks) in remarked(&entries) {
        let name_of = |key: Key| snapshot.get(key).map(|it| it.urn.name());
        let facts = Map::from([
            ("urn", Value::from(entry.urn.as_str())),
            ("id", id_of(entry)),
            ("notes", Some(remarks).filter(|it| !it.is_empty()).into()),
            ("parent", entry.edges.parent.and_then(name_of).into()),
            ("provider", entry.edges.provider.and_then(name_of).into()),
            ("dependencies", Value::list(dependencies(entry, &snapshot).into_iter().filter_map(name_of))),
            ("errors", Value::list(&entry.init_errors)),
            ("created", entry.created.map(moment).into()),
            ("modified", entry.modified.map(moment).into()),
        ]);
        let facts = facts.filtered(|_, value| !value.as_items().is_some_and(<[Value]>::is_empty));
        let title = format!("{} ({})", entry.urn.name(), entry.urn.type_name());
        for (heading, map) in [(&*title, &facts), ("Inputs", &entry.inputs), ("Outputs", &entry.object.outputs)] {
            page.push(page.paint.with(BOLD, format_args!("{}:", harmless(heading))));
            page.properties(0, KEPT, &map.filtered(|_, it| *it != Value::Null).map_values(|_, it| shown(it, showing)));
        }
    }
    terminal::print(&page.text)
}

pub(super) async fn check(stack: &Stack) -> Result {
    let snapshot = stack.snapshot_without_secrets().await?;
    if let Err(fault) = snapshot.check() {
        let message = format!(
            "the state of {stack} is damaged: {fault}; a repair drops edges that lead nowhere; for other damage, mend an export and import it"
        );
        let mut note = Note::new(Severity::Error, message);
        (note.diagnostic.code, note.diagnostic.remedies) = (Code::Corrupt, vec![Remedy::Repair]);
        return Err(Failure::from_iter([note]));
    }
    let entries = resources(&snapshot);
    for (entry, pending) in entries.iter().filter_map(|entry| Some((entry, entry.pending?))) {
        let message = format!("{}: its {} was begun and never confirmed", entry.urn.name(), pending.intent.name());
        Note::new(Severity::Warning, message).tell();
    }
    let name = stack.to_string();
    terminal::print(&format!("The state of {} is whole: {}.\n", harmless(&name), counted(entries.len(), "resource")))
}
