//! Keeping what an entry cannot hold.
//!
//! An import renders each entry at once, and notes every field that comes out otherwise than it was
//! written: both what was rendered and what was written. An export writes the latter for as long as
//! it would render the former, so what is kept never outlives a change.

use stepwright::{Map, Value};

use crate::token::root_urn;

/// The key under which an `origin` holds what came from a checkpoint.
pub(super) const ORIGIN: &str = "pulumi";
/// The version of all that the origins hold. The snapshot's own has it as `format`.
pub(super) const FORMAT: i64 = 1;

/// For each field that differs, `rendered` and, unless the field was left out, `written`.
pub(super) fn differences(written: &Map, rendered: &Map) -> Map {
    let differing = written.keys().chain(rendered.keys()).filter(|name| written.get(name) != rendered.get(name));
    let note = |name: &str| -> Map {
        [("rendered", &rendered[name])].into_iter().chain(written.get(name).map(|value| ("written", value))).collect()
    };
    differing.map(|name| (name.clone(), note(name))).collect()
}

/// `rendered`, with each field that has not changed as it was written.
pub(super) fn restored(rendered: Map, differences: &Value) -> Map {
    let notes = differences.as_map().into_iter().flat_map(Map::iter);
    notes.fold(rendered, |fields, (name, note)| match note.as_map().filter(|note| note["rendered"] == fields[name]) {
        Some(note) => note.get("written").map_or_else(|| fields.without(name), |it| fields.with(name.clone(), it)),
        None => fields,
    })
}

/// The inputs that the checkpoint gave an entry, if those would be rendered otherwise.
#[cfg(feature = "install")]
pub(crate) fn written_inputs(origin: &Map) -> Option<&Map> {
    origin[ORIGIN].as_map()?["inputs"].as_map()?["written"].as_map()
}

/// A stack and its project.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Home<'a> {
    pub(super) stack: &'a str,
    pub(super) project: &'a str,
}

impl Home<'_> {
    pub(super) fn root(self) -> String {
        root_urn(self.stack, self.project)
    }

    fn prefix(self) -> String {
        format!("urn:pulumi:{}::{}::", self.stack, self.project)
    }

    /// What was kept, with the URNs of this home moved to another.
    pub(super) fn moved(self, kept: &Value, to: Home<'_>) -> Value {
        match kept {
            _ if self == to => kept.clone(),
            Value::String(text) if **text == self.root() => to.root().into(),
            Value::String(text) if let Some(rest) = text.strip_prefix(&self.prefix()) => (to.prefix() + rest).into(),
            _ => kept.map_children(|child| self.moved(child, to)),
        }
    }
}
