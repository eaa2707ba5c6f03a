//! Naming entries to people, and finding those that people name.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use stepwright_model::{Entry, Snapshot};

use crate::wording::{command, listed, shell_word, suggestion};
use crate::{Error, Stack};

/// The entries of the one resource with this name or URN. Never empty.
pub(crate) fn find<'a>(snapshot: &'a Snapshot, name: &'a str) -> Result<Vec<&'a Arc<Entry>>, Error> {
    let entries: Vec<_> = snapshot.named(name).collect();
    let mut urns: Vec<&str> = entries.iter().map(|entry| entry.urn.as_str()).collect();
    urns.sort_unstable();
    urns.dedup();
    match urns.len() {
        0 => {
            let hint = suggestion(name, snapshot.entries().map(|entry| entry.urn.name()));
            Err(Error::invalid(format_args!("the state has no resource named {name}{hint}")))
        }
        1 => Ok(entries),
        _ => Err(Error::invalid(format_args!("{name} is the name of {}; give the URN", listed(&urns)))),
    }
}

/// What to type to name entries: a name, or the URN where several resources have that name.
pub(crate) struct Handles(HashSet<String>);

impl Handles {
    pub(crate) fn of(snapshot: &Snapshot) -> Handles {
        let mut first = HashMap::new();
        let urns = snapshot.entries().map(|entry| &entry.urn);
        Handles(
            urns.filter(|urn| *first.entry(urn.name()).or_insert(*urn) != *urn).map(|urn| urn.name().into()).collect(),
        )
    }

    pub(crate) fn get(&self, Entry { urn, .. }: &Entry) -> String {
        shell_word(if self.0.contains(urn.name()) { urn.as_str() } else { urn.name() })
    }
}

/// What a person needs to settle a create that was cut off.
pub(crate) fn pending_advice(stack: &Stack, handles: &Handles, entry: &Entry) -> String {
    let resolve = |verdict| command(stack, format_args!("state resolve {} {verdict}", handles.get(entry)));
    format!(
        "its create was cut off, so a {} with the inputs {} may exist. Look for it. If it does, run {} with the id that \
         would import it, or any id if the type has none; if not, run {}",
        entry.urn.type_name(),
        entry.inputs,
        resolve("--id ID"),
        resolve("--absent")
    )
}
