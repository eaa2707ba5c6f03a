//! Creates that were cut off: a short account of many, and what a search for them has found.

use std::collections::{BTreeMap, HashSet};

use stepwright::{Code, Finding, Path, Report, SearchResult, Severity, Urn, Value};

use super::diff::inline;
use super::note::{Note, help};
use super::remedy::command;
use super::table;
use crate::terminal::Paint;

/// With more than this many, each gets no warning of its own.
pub(crate) const MOST_TOLD_SINGLY: usize = 3;
const MOST_LISTED: usize = 3;
const MOST_TYPES: usize = 15;

/// The cut-off creates of a run, if they are so many that one warning stands for them all.
pub(crate) fn if_many(report: &Report) -> HashSet<&Urn> {
    let warnings = report.diagnostics.iter().filter(|it| it.code == Code::CreateCutOff);
    Some(warnings.filter_map(|it| it.urn.as_ref()).collect::<HashSet<_>>())
        .filter(|it| it.len() > MOST_TOLD_SINGLY)
        .unwrap_or_default()
}

/// How many there are of each type.
pub(crate) fn by_type<'a>(paint: Paint, urns: impl IntoIterator<Item = &'a Urn>) -> String {
    let mut names = BTreeMap::<&str, Vec<String>>::new();
    urns.into_iter().for_each(|urn| names.entry(urn.type_name()).or_default().push(urn.name().into()));
    let more = (names.len() > MOST_TYPES)
        .then(|| [format!("and {} more types", names.len() - MOST_TYPES), String::new(), String::new()]);
    let rows = names.into_iter().take(MOST_TYPES).map(|(type_name, mut names)| {
        names.sort();
        [type_name.into(), names.len().to_string(), names.swap_remove(0)]
    });
    table(paint, ["TYPE", "COUNT", "SUCH AS"], Some("SUCH AS"), rows.chain(more))
}

/// One warning for them all.
pub(crate) fn warning(paint: Paint, urns: &[&Urn], stack: &str) -> String {
    let message = format!("{} creates were cut off, so their objects may exist", urns.len());
    let (find, absent) = (command(stack, "state resolve --all --find"), command(stack, "state resolve --all --absent"));
    [
        Note::new(Severity::Warning, message).render(paint),
        by_type(paint, urns.iter().copied()),
        help(paint, &format!("to look for them, run {find}")),
        help(paint, &format!("if the rest do not exist, then run {absent}")),
    ]
    .concat()
}

pub(crate) fn findings(paint: Paint, findings: &[Finding]) -> String {
    let rows = findings.iter().map(|Finding { urn, result, .. }| {
        let (result, detail) = described(result);
        [urn.name().into(), result.into(), detail]
    });
    table(paint, ["NAME", "RESULT", "DETAIL"], None, rows)
}

fn described(result: &SearchResult) -> (&'static str, String) {
    let text = |id: &Value| if let Value::String(text) = id { text.to_string() } else { inline(id) };
    let paths = |paths: &[Path]| first_few(paths.iter().map(Path::to_string).collect());
    match result {
        SearchResult::Match { id, lacks, .. } if lacks.is_empty() => ("matches", text(id)),
        SearchResult::Match { id, lacks, .. } => {
            ("matches in part", format!("{}, which does not show {}", text(id), paths(lacks)))
        }
        SearchResult::Differs { id, at, .. } if at.is_empty() => ("differs", text(id)),
        SearchResult::Differs { id, at, .. } => ("differs", format!("{}, in {}", text(id), paths(at))),
        SearchResult::Owned { id, owner, .. } => {
            ("has an owner", format!("{}, which {} in {} may own", text(id), owner.name(), owner.stack()))
        }
        SearchResult::Absent => ("absent", String::new()),
        SearchResult::NotFound { ids, .. } => {
            ("not found", format!("tried {}", first_few(ids.iter().map(text).collect())))
        }
        SearchResult::Unknown { reason: why, .. } => ("cannot look", why.lines().next().unwrap_or_default().into()),
        _ => ("unknown", String::new()),
    }
}

fn first_few(all: Vec<String>) -> String {
    let shown = all[..all.len().min(MOST_LISTED)].join(", ");
    if all.len() > MOST_LISTED { format!("{shown} and {} more", all.len() - MOST_LISTED) } else { shown }
}
