//! Values and the differences between them, nested as the values are.

use std::collections::HashMap;
use std::fmt::{Display, Write};
use std::time::{Duration, Instant};

use anstyle::Style;
use similar::{Algorithm, ChangeTag, capture_diff_slices_deadline, group_diff_ops};
use stepwright::model::{Difference, DifferenceKind, Segment, diff};
use stepwright::{Map, Path, Value};

use crate::terminal::{DIM, GREEN, Paint, RED, YELLOW, harmless};

pub(crate) const UNKNOWN: &str = "(known after apply)";
/// A collection that takes more characters than this gets a line for each part.
const INLINE_WIDTH: usize = 40;
/// Unchanged properties only say which item is meant, so their start is enough.
const KEPT_WIDTH: usize = 200;
const CONTEXT_LINES: usize = 2;
/// The most that is shown of one difference, so that a large file does not bury the other changes.
const MAX_DIFFERENCE_BYTES: usize = 32 << 10;

/// What a line's margin says.
#[derive(Clone, Copy)]
pub(crate) struct Mark(&'static str, Style);

pub(crate) const ADDED: Mark = Mark("+ ", GREEN);
pub(crate) const KEPT: Mark = Mark("  ", Style::new());
pub(crate) const ASIDE: Mark = Mark("  ", DIM);
const REMOVED: Mark = Mark("- ", RED);
const CHANGED: Mark = Mark("~ ", YELLOW);

/// Text that is being built. Depths count in steps of two columns.
pub(crate) struct Page {
    pub text: String,
    pub paint: Paint,
    /// Whether differences show their secrets.
    pub shows_secrets: bool,
    /// Set while a difference is being shown.
    allowance: Option<Allowance>,
}

/// How many more bytes may be shown, and how many had to be left out.
struct Allowance {
    left: usize,
    left_out: usize,
}

impl Allowance {
    /// As much of `text` as may be shown, if any.
    fn take<'a>(&mut self, text: &'a str) -> Option<&'a str> {
        let shown = (self.left > 0).then(|| &text[..text.floor_char_boundary(self.left)]);
        self.left_out += text.len() - shown.map_or(0, str::len);
        self.left = self.left.saturating_sub(text.len() + 1);
        shown
    }
}

impl Page {
    pub(crate) fn new(paint: Paint) -> Page {
        Page { text: String::new(), paint, shows_secrets: false, allowance: None }
    }

    /// Adds a line that is already harmless.
    pub(crate) fn push(&mut self, line: impl Display) {
        match self.paint.columns {
            None => writeln!(self.text, "{line}").ok(),
            columns => writeln!(self.text, "{}", super::wrap::wrapped(&line.to_string(), columns)).ok(),
        };
    }

    pub(crate) fn line(&mut self, depth: usize, mark: Mark, text: &str) {
        self.remarked(depth, mark, text, false);
    }

    fn remarked(&mut self, depth: usize, Mark(sign, style): Mark, text: &str, forces: bool) {
        let Some(text) = self.allowance.as_mut().map_or(Some(text), |it| it.take(text)) else { return };
        let line = self.paint.with(style, format!("{sign}{}", harmless(text)));
        let remark = forces.then(|| format!("  {}", self.paint.with(RED.bold(), "# forces replacement")));
        self.push(format_args!("{:width$}{line}{}", "", remark.unwrap_or_default(), width = 2 * depth));
    }

    pub(crate) fn properties(&mut self, depth: usize, mark: Mark, map: &Map) {
        for (key, value) in map.iter() {
            self.value(depth, mark, &Path::key(key.clone()).to_string(), value, false);
        }
    }

    fn value(&mut self, depth: usize, mark: Mark, label: &str, value: &Value, forces: bool) {
        let short = inline(value);
        let is_long = short.len() > INLINE_WIDTH;
        match (value, is_long.then(|| document(value)).flatten()) {
            (_, Some(document)) => self.value(depth, mark, &format!("{label} (JSON)"), &document, forces),
            (Value::String(text), _) if is_multiline(text) => {
                let chomp = if text.ends_with('\n') { "" } else { "-" };
                self.remarked(depth, mark, &format!("{label}: |{chomp}"), forces);
                text.split_terminator('\n').for_each(|line| self.line(depth + 1, mark, line));
            }
            (Value::Map(map), _) if is_long => {
                self.remarked(depth, mark, &format!("{label}:"), forces);
                self.properties(depth + 1, mark, &map.filtered(|_, value| *value != Value::Null));
            }
            (Value::List(_) | Value::Set(_), _) if is_long => {
                self.remarked(depth, mark, &format!("{label}:"), forces);
                for (index, item) in value.children().enumerate() {
                    self.value(depth + 1, mark, &format!("[{index}]"), item, false);
                }
            }
            _ => self.remarked(depth, mark, &format!("{label}: {short}"), forces),
        }
    }

    pub(crate) fn differences(&mut self, depth: usize, differences: &[Difference]) {
        self.differences_among(depth, differences, &HashMap::new());
    }

    /// Below the heading of each path in `kept`, also shows those unchanged properties.
    pub(super) fn differences_among(&mut self, depth: usize, differences: &[Difference], kept: &HashMap<Path, Map>) {
        let mut open: Vec<String> = Vec::new();
        for difference in differences {
            let mut labels = labels(&difference.path);
            let label = labels.pop().unwrap_or_default();
            let shared = open.iter().zip(&labels).take_while(|(a, b)| a == b).count();
            for (level, heading) in labels.iter().enumerate().skip(shared) {
                self.line(depth + level, CHANGED, &format!("{heading}:"));
                if let Some(kept) = kept.get(&parts(&difference.path).take(level + 1).flatten().cloned().collect()) {
                    let kept = inline(&kept.clone().into());
                    self.line(depth + level + 1, ASIDE, &console::truncate_str(&kept, KEPT_WIDTH, "…"));
                }
            }
            self.limited(depth + labels.len() + 1, |page| page.difference(depth + labels.len(), &label, difference));
            open = labels;
        }
    }

    /// Shows what `show` does up to the limit, and then says how much more there is.
    fn limited(&mut self, depth: usize, show: impl FnOnce(&mut Page)) {
        if self.allowance.is_some() {
            return show(self);
        }
        self.allowance = Some(Allowance { left: MAX_DIFFERENCE_BYTES, left_out: 0 });
        show(self);
        if let Some(Allowance { left_out: bytes @ 1.., .. }) = self.allowance.take() {
            self.line(depth, ASIDE, &format!("… and {bytes} more bytes, which `--json` shows"));
        }
    }

    fn difference(&mut self, depth: usize, label: &str, difference: &Difference) {
        let shown = |side: &Value| if self.shows_secrets { side.revealed() } else { side.clone() };
        let [before, after] =
            &[&difference.before, &difference.after].map(|side| side.as_ref().map_or(Value::Null, shown));
        let forces = difference.forces_replace;
        match (difference.kind, before, after) {
            (DifferenceKind::Add, ..) => self.value(depth, ADDED, label, after, forces),
            (DifferenceKind::Delete, ..) => self.value(depth, REMOVED, label, before, forces),
            _ if let Some(inside) = document_differences(before, after) => {
                self.remarked(depth, CHANGED, &format!("{label} (JSON):"), forces);
                self.differences(depth + 1, &inside);
            }
            (_, Value::String(old), Value::String(new)) if is_multiline(old) || is_multiline(new) => {
                self.remarked(depth, CHANGED, &format!("{label}: |"), forces);
                self.changed_lines(depth + 1, old, new);
            }
            _ => self.swap(depth, label, before, after, forces),
        }
    }

    fn swap(&mut self, depth: usize, label: &str, before: &Value, after: &Value, forces: bool) {
        let (old, new) = (inline(before), inline(after));
        if after.is_unknown() {
            // With nothing to compare it with, its start is enough.
            let old = console::truncate_str(&old, INLINE_WIDTH, "…");
            self.remarked(depth, CHANGED, &format!("{label}: {old} -> {new}"), forces);
        } else if old.len() + new.len() <= INLINE_WIDTH {
            self.remarked(depth, CHANGED, &format!("{label}: {old} -> {new}"), forces);
        } else {
            self.remarked(depth, CHANGED, &format!("{label}:"), forces);
            // However long the old value is, leave room for the new one.
            self.line(depth + 1, REMOVED, &console::truncate_str(&old, MAX_DIFFERENCE_BYTES / 2, "…"));
            self.line(depth + 1, ADDED, &new);
        }
    }

    fn changed_lines(&mut self, depth: usize, old: &str, new: &str) {
        let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        let deadline = Instant::now() + Duration::from_secs(2);
        let ops = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline));
        let mut shown = 0;
        for op in group_diff_ops(ops, CONTEXT_LINES).iter().flatten() {
            if op.old_range().start > shown {
                self.line(depth, ASIDE, "…");
            }
            shown = shown.max(op.old_range().end);
            for change in op.iter_changes(&old, &new) {
                let mark = match change.tag() {
                    ChangeTag::Equal => ASIDE,
                    ChangeTag::Delete => REMOVED,
                    ChangeTag::Insert => ADDED,
                };
                let line: &str = change.value();
                self.line(depth, mark, line.strip_suffix('\n').unwrap_or(line));
                if change.tag() != ChangeTag::Equal && !line.ends_with('\n') {
                    self.line(depth, ASIDE, "(no final newline)");
                }
            }
        }
        if shown < old.len() {
            self.line(depth, ASIDE, "…");
        }
    }
}

/// A value on one line. It is not yet harmless.
pub(crate) fn inline(value: &Value) -> String {
    match value {
        _ if value.is_unknown() => UNKNOWN.into(),
        Value::Secret(_) => "[secret]".into(),
        Value::List(_) | Value::Set(_) => format!("[{}]", value.children().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Map(map) => {
            let entries = map.iter().map(|(key, value)| format!("{}: {}", Path::key(key.clone()), inline(value)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
        _ => value.to_string(),
    }
}

fn is_multiline(text: &str) -> bool {
    text.trim_end_matches('\n').contains('\n')
}

/// `a.b[0].c` as `a`, `b[0]` and `c`.
fn parts(path: &Path) -> impl Iterator<Item = &[Segment]> {
    path.segments().chunk_by(|_, next| matches!(next, Segment::Index(_)))
}

fn labels(path: &Path) -> Vec<String> {
    parts(path).map(|part| part.iter().cloned().collect::<Path>().to_string()).collect()
}

/// The map or list that a string holds as JSON. A secret is never looked into.
fn document(value: &Value) -> Option<Value> {
    match value {
        Value::String(text) if text.trim_start().starts_with(['{', '[']) => Value::from_json(text).ok(),
        _ => None,
    }
}

/// `None` also where only the formatting differs, which a diff of the text shows better.
fn document_differences(before: &Value, after: &Value) -> Option<Vec<Difference>> {
    let wrapped = |value| Some(Map::from([("document", document(value)?)]));
    let mut differences = diff(&wrapped(before)?, &wrapped(after)?, &[]);
    for difference in &mut differences {
        difference.path = difference.path.segments()[1..].iter().cloned().collect();
    }
    let is_inside = |difference: &Difference| !difference.path.segments().is_empty();
    differences.first().is_some_and(is_inside).then_some(differences)
}
