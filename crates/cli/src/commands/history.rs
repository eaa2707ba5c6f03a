//! `state history` and `state prune`.

use std::collections::BTreeMap;

use serde::Serialize;
use stepwright::model::Entry;
use stepwright::{Op, PastChange, PastRun, Severity, Stack, Urn};

use crate::failure::Result;
use crate::json::{self, OpJson};
use crate::render::diff::{KEPT, Page};
use crate::render::note::Note;
use crate::render::{headline, moment, time};
use crate::terminal::{self, BOLD, Paint, harmless};

pub(super) async fn run(stack: &Stack, json: bool) -> Result {
    let mut runs = stack.history().await?;
    let is_resource = |urn: &Urn| !urn.is_provider() && urn.type_name() != Entry::GROUP_TYPE;
    runs.iter_mut().for_each(|run| run.changes.retain(|change| is_resource(&change.urn)));
    if json {
        return json::print(&runs.iter().map(RunJson::of).collect::<Vec<_>>());
    }
    let mut page = Page::new(Paint::stdout());
    for run in &runs {
        let took = run.ended.map(|ended| time(ended.duration_since(run.started).unwrap_or_default()));
        let took = took.unwrap_or_else(|| "under way, or killed".into());
        let title = page.paint.with(BOLD, format!("#{} {}", run.number, harmless(&run.command)));
        page.push(format_args!("{title} by {} at {}, {took}", harmless(&run.actor), moment(run.started)));
        run.message.iter().for_each(|message| page.line(1, KEPT, message));
        run.labels.iter().for_each(|(name, value)| page.line(1, KEPT, &format!("{name}={value}")));
        run.note.iter().for_each(|note| page.line(1, KEPT, note));
        for change in &run.changes {
            let properties = change.properties.join(", ");
            let colon = if properties.is_empty() { "" } else { ": " };
            let headline = headline(page.paint, change.effect, &change.urn);
            page.push(format_args!(" {headline} {}{colon}{}", harmless(&what_happened(change)), harmless(&properties)));
        }
        run.error.iter().for_each(|error| page.line(1, KEPT, &format!("failed: {error}")));
    }
    terminal::print(&page.text)
}

pub(super) async fn prune(stack: &Stack, keep: usize) -> Result {
    let dropped = stack.prune_history(keep).await?;
    Note::new(Severity::Info, format_args!("runs dropped from the history: {dropped}")).tell();
    Ok(())
}

fn what_happened(change: &PastChange) -> String {
    let renamed = change
        .previous_urn
        .as_ref()
        .map(|old| format!("renamed from {}", if old.name() == change.urn.name() { old.as_str() } else { old.name() }));
    let done = match (change.op, change.effect) {
        (Op::Same, Op::Same) if renamed.is_some() => None,
        (Op::Same, Op::Same) => Some("changed only in the state"),
        (Op::Same, _) => Some("had its options changed"),
        (Op::Refresh, Op::Delete) => Some("found gone"),
        (Op::Refresh, Op::Update) => Some("found changed"),
        (op, _) => Some(op.past_tense()),
    };
    Vec::from_iter(renamed.as_deref().into_iter().chain(done)).join(" and ")
}

#[derive(Serialize)]
struct RunJson<'a> {
    number: u32,
    command: &'a str,
    actor: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<&'a str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    labels: &'a BTreeMap<String, String>,
    started: String,
    ended: Option<String>,
    error: Option<&'a str>,
    note: Option<&'a str>,
    changes: Vec<ChangeJson<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ChangeJson<'a> {
    #[serde(flatten)]
    op: OpJson<'a>,
    effect: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_urn: Option<&'a str>,
    properties: &'a [String],
}

impl RunJson<'_> {
    fn of(run: &PastRun) -> RunJson<'_> {
        let changes = run.changes.iter().map(|it| ChangeJson {
            op: OpJson::of(it.op, &it.urn),
            effect: it.effect.name(),
            previous_urn: it.previous_urn.as_ref().map(Urn::as_str),
            properties: &it.properties,
        });
        RunJson {
            number: run.number,
            command: &run.command,
            actor: &run.actor,
            message: run.message.as_deref(),
            labels: &run.labels,
            started: moment(run.started),
            ended: run.ended.map(moment),
            error: run.error.as_deref(),
            note: run.note.as_deref(),
            changes: changes.collect(),
        }
    }
}
