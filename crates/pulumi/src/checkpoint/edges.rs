//! From URNs to keys. An edge means every earlier entry with its URN, and one to a component also
//! means the component's descendants that come before the dependent.

use std::collections::{BTreeSet, HashMap, HashSet};

use stepwright::Snapshot;
use stepwright::model::{Edges, Entry, Key, Kind, Status};

use super::fields::Fields;
use crate::error::{Error, Result};
use crate::monitor::REPLACE_WITH_NOTE;

/// The entries read so far.
#[derive(Default)]
pub(super) struct Earlier {
    pub(super) snapshot: Snapshot,
    /// The URNs of the root resource, to which edges mean nothing.
    pub(super) roots: HashSet<String>,
    named: HashMap<String, Vec<Key>>,
    children: HashMap<Key, Vec<Key>>,
}

impl Earlier {
    pub(super) fn add(&mut self, entry: Entry) {
        self.named.entry(entry.urn.to_string()).or_default().push(entry.key);
        if let Some(parent) = entry.edges.parent {
            self.children.entry(parent).or_default().push(entry.key);
        }
        self.snapshot.put(entry);
    }

    pub(super) fn named(&self, urn: &str) -> impl Iterator<Item = &Entry> {
        self.named.get(urn).into_iter().flatten().filter_map(|key| self.snapshot.get(*key)).map(|entry| &**entry)
    }

    pub(super) fn edges(&self, fields: Fields<'_>, status: Status) -> Result<Edges> {
        let mut edges = Edges::default();
        if let Some(parent) = fields.text("parent")? {
            edges.dependencies = self.required(parent, "its parent")?;
            edges.parent = self.current_or_first(parent);
            edges.dependencies.retain(|key| Some(*key) != edges.parent);
        }
        // Pulumi lets this one dangle.
        edges.deleted_with = fields.text("deletedWith")?.and_then(|urn| self.current_or_first(urn));
        edges.provider = fields.text("provider")?.map(|reference| self.provider(reference, status)).transpose()?;
        edges.dependencies.extend(self.dependencies(&fields.texts("dependencies")?)?);
        // One that a later run has deleted may still be named here.
        let followed = fields.texts(REPLACE_WITH_NOTE)?;
        edges.dependencies.extend(followed.chunks(1).filter_map(|urn| self.dependencies(urn).ok()).flatten());
        let properties = fields.map("propertyDependencies")?;
        for name in properties.keys() {
            let sources = self.dependencies(&Fields(&properties).texts(name)?)?;
            edges.input_sources.extend(sources.into_iter().map(|key| (name.clone(), key)));
        }
        Ok(edges.sorted())
    }

    fn current_or_first(&self, urn: &str) -> Option<Key> {
        self.named(urn).min_by_key(|entry| !entry.is_current()).map(|entry| entry.key)
    }

    fn required(&self, urn: &str, role: &str) -> Result<Vec<Key>> {
        match self.named.get(urn) {
            Some(keys) => Ok(keys.clone()),
            None if self.roots.contains(urn) => Ok(Vec::new()),
            None => Err(missing(role, urn)),
        }
    }

    fn provider(&self, reference: &str, status: Status) -> Result<Key> {
        let (urn, id) = reference.rsplit_once("::").unwrap_or((reference, ""));
        let exact = self.named(urn).find(|entry| entry.object.id.as_str() == Some(id)).map(|entry| entry.key);
        // The provider of an object that is gone may have been replaced since.
        let successor = || self.current_or_first(urn).filter(|_| matches!(status, Status::Hollow | Status::Creating));
        exact.or_else(successor).ok_or_else(|| missing("its provider", reference))
    }

    fn dependencies(&self, urns: &[String]) -> Result<BTreeSet<Key>> {
        let mut all = BTreeSet::new();
        for urn in urns {
            all.extend(self.required(urn, "its dependency")?);
        }
        let is_component = |key: &Key| self.snapshot.get(*key).is_some_and(|entry| entry.kind == Kind::Component);
        let mut open: Vec<Key> = all.iter().copied().filter(is_component).collect();
        while let Some(key) = open.pop() {
            let children = self.children.get(&key).into_iter().flatten();
            all.extend(children.clone());
            open.extend(children);
        }
        Ok(all)
    }
}

fn missing(role: &str, name: &str) -> Error {
    Error::invalid(format_args!("{role}, {name}, does not come before it; mend the stack with `pulumi state repair`"))
}
