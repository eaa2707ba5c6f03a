//! Naming entries to people, and finding those that people name.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use stepwright_model::{Entry, Key, Kind, Snapshot, Urn};

use crate::wording::{listed, suggestion};
use crate::{Code, Diagnostic, Error, Remedy};

/// The entries of the one resource with this name or URN. Never empty.
pub(crate) fn find<'a>(snapshot: &'a Snapshot, name: &'a str) -> Result<Vec<&'a Arc<Entry>>, Error> {
    let is_resource = |entry: &&Arc<Entry>| entry.kind != Kind::Group;
    let entries: Vec<_> = snapshot.named(name).filter(is_resource).collect();
    let mut urns: Vec<&str> = entries.iter().map(|entry| entry.urn.as_str()).collect();
    urns.sort_unstable();
    urns.dedup();
    match urns.len() {
        0 => {
            let hint = suggestion(name, snapshot.entries().filter(is_resource).map(|entry| entry.urn.name()));
            Err(Error::new(Code::NoSuchResource, format_args!("the state has no resource named {name}{hint}")))
        }
        1 => Ok(entries),
        _ => Err(Error::invalid(format_args!("{name} is the name of {}; give the URN", listed(&urns)))),
    }
}

/// What to type to name entries: a name, or the URN where several resources have that name.
pub(crate) struct DisplayNames(HashSet<String>);

impl DisplayNames {
    pub(crate) fn of(snapshot: &Snapshot) -> DisplayNames {
        let mut first = HashMap::new();
        let urns = snapshot.entries().map(|entry| &entry.urn);
        DisplayNames(
            urns.filter(|urn| *first.entry(urn.name()).or_insert(*urn) != *urn).map(|urn| urn.name().into()).collect(),
        )
    }

    pub(crate) fn get(&self, Entry { urn, .. }: &Entry) -> String {
        if self.0.contains(urn.name()) { urn.as_str() } else { urn.name() }.into()
    }
}

/// A warning with what a person needs to resolve a create that was cut off.
pub(crate) fn cut_off_create(names: &DisplayNames, entry: &Entry) -> Diagnostic {
    let (type_name, inputs, name) = (entry.urn.type_name(), &entry.inputs, names.get(entry));
    let message = format!(
        "its create was cut off, so the {type_name} with the inputs {inputs} may exist. Look for it, and resolve the \
         create: as absent, or with the id that would import the object (any id, if the type has none)"
    );
    let diagnostic = Diagnostic::warning(Code::CreateCutOff, message).about(&entry.urn);
    diagnostic.with(Remedy::Resolve { name: name.clone() }).with(Remedy::ResolveAbsent { name })
}

/// A warning that an update or a delete stays pending, since no read could tell what came of it.
pub(crate) fn left_pending(urn: &Urn) -> Diagnostic {
    Diagnostic::warning(Code::ChangePending, "it is left as it is until what is pending on it can be read").about(urn)
}

/// The resources that use an entry, directly or as a member of a group.
pub(crate) fn users_through_groups(snapshot: &Snapshot, key: Key) -> impl Iterator<Item = &Arc<Entry>> {
    let (mut seen, mut open) = (HashSet::new(), vec![snapshot.users(key)]);
    std::iter::from_fn(move || {
        loop {
            let Some(user) = open.last_mut()?.next() else {
                open.pop();
                continue;
            };
            match snapshot.get(user).filter(|_| seen.insert(user)) {
                Some(group) if group.kind == Kind::Group => open.push(snapshot.users(user)),
                Some(resource) => return Some(resource),
                None => {}
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use stepwright_model::Urn;

    use super::*;

    #[test]
    fn a_group_is_never_suggested() {
        let error_among = |type_name: &str, kind: Kind| {
            let entry = Entry::new(Key(1), Urn::new("dev", "shop", None, type_name, "servers").unwrap(), kind);
            find(&Snapshot::from_iter([entry]), "server").unwrap_err().to_string()
        };
        assert!(error_among("my:Component", Kind::Component).contains("`servers`"));
        assert!(!error_among(Entry::GROUP_TYPE, Kind::Group).contains("`servers`"));
    }
}
