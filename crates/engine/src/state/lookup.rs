//! Naming entries to people, and finding those that people name.

use std::sync::Arc;

use stepwright_model::{Entry, Snapshot};

use crate::wording::{listed, shell_word};
use crate::{Error, Stack};

/// The entries of the one resource with this name or URN. Never empty.
pub(crate) fn find<'a>(snapshot: &'a Snapshot, name: &'a str) -> Result<Vec<&'a Arc<Entry>>, Error> {
    let entries: Vec<_> = snapshot.named(name).collect();
    let mut urns: Vec<&str> = entries.iter().map(|entry| entry.urn.as_str()).collect();
    urns.sort_unstable();
    urns.dedup();
    match urns.len() {
        0 => Err(Error::invalid(format_args!(
            "the state has no resource named {name}; `stepwright state list` shows what it has"
        ))),
        1 => Ok(entries),
        _ => Err(Error::invalid(format_args!("{name} is the name of {}; give the URN", listed(&urns)))),
    }
}

/// What a person needs to settle a create that was cut off.
pub(crate) fn pending_advice(stack: &Stack, snapshot: &Snapshot, entry: &Entry) -> String {
    let is_unique = find(snapshot, entry.urn.name()).is_ok();
    let name = shell_word(if is_unique { entry.urn.name() } else { entry.urn.as_str() });
    let flag = if stack.name() == "dev" { String::new() } else { format!(" --stack {}", shell_word(stack.name())) };
    let command = format!("stepwright{flag} state resolve {name}");
    format!(
        "its create was cut off, so a {} with the inputs {} may exist. Look for it, then run `{command} --id ID` if it does, or `{command} --absent` if not",
        entry.urn.type_name(),
        entry.inputs
    )
}
