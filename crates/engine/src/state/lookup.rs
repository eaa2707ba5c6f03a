//! Naming entries to people, and finding those that people name.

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

/// What to type to name this entry: its name, or its URN if another resource has that name too.
pub(crate) fn handle(snapshot: &Snapshot, entry: &Entry) -> String {
    let is_unique = snapshot.named(entry.urn.name()).all(|other| other.urn == entry.urn);
    shell_word(if is_unique { entry.urn.name() } else { entry.urn.as_str() })
}

/// What a person needs to settle a create that was cut off.
pub(crate) fn pending_advice(stack: &Stack, snapshot: &Snapshot, entry: &Entry) -> String {
    let resolve = |verdict| command(stack, format_args!("state resolve {} {verdict}", handle(snapshot, entry)));
    format!(
        "its create was cut off, so a {} with the inputs {} may exist. Look for it. If it does, run {} with the id that \
         would import it, or any id if the type has none; if not, run {}",
        entry.urn.type_name(),
        entry.inputs,
        resolve("--id ID"),
        resolve("--absent")
    )
}
