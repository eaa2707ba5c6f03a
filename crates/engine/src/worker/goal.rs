//! What a registration asks for, once its dependencies are met.

use std::sync::Arc;

use stepwright_model::{Edges, Entry, Key, Kind, MAX_DEPTH, Map, Options, Path, Value};

use super::Fault;
use crate::ErrorKind;
use crate::program::{Actual, Declaration, Resource};

pub(crate) struct Goal {
    pub inputs: Map,
    pub edges: Edges,
}

impl Goal {
    pub(crate) fn of(declaration: &Declaration) -> Result<Goal, Fault> {
        let keys = |resource: &Resource| resource.registered().map(|it| it.keys.to_vec()).unwrap_or_default();
        let mut edges = Edges::default();
        let mut inputs = Vec::with_capacity(declaration.inputs.len());
        for (name, input) in declaration.inputs.iter() {
            let refuse = |fault| Fault::Refused(ErrorKind::Invalid, Some(Path::key(name.clone())), fault);
            let value = input.evaluate(&Actual).map_err(refuse)?;
            if is_too_deep(&value) {
                return Err(refuse(format!("it is nested more than {MAX_DEPTH} levels deep")));
            }
            inputs.push((name.clone(), value));
            edges.input_sources.extend(input.sources().iter().flat_map(keys).map(|key| (name.clone(), key)));
        }
        edges.dependencies = declaration.dependencies().flat_map(keys).collect();
        [edges.parent, edges.provider, edges.deleted_with] =
            [&declaration.parent, &declaration.provider, &declaration.deleted_with]
                .map(|it| it.as_ref().and_then(Resource::key));
        Ok(Goal { inputs: inputs.into_iter().collect(), edges: edges.sorted() })
    }

    /// A live entry for this goal, with no object yet.
    pub(super) fn entry(&self, key: Key, kind: Kind, declaration: &Declaration, old: Option<&Arc<Entry>>) -> Entry {
        let mut entry = Entry::new(key, declaration.urn().clone(), kind);
        (entry.inputs, entry.edges, entry.options) =
            (self.inputs.clone(), self.edges.clone(), options_after(declaration, old.map(|old| &**old)));
        if let Some(old) = old {
            (entry.origin, entry.took) = (old.origin.clone(), old.took);
        }
        entry
    }

    /// `old`, under this goal's name, edges and options.
    pub(super) fn over(&self, old: &Entry, declaration: &Declaration) -> Entry {
        let mut entry = old.clone();
        (entry.urn, entry.edges, entry.options) =
            (declaration.urn().clone(), self.edges.clone(), options_after(declaration, Some(old)));
        entry
    }
}

/// The options to store. An import's id that turned out to be a secret stays one.
fn options_after(declaration: &Declaration, old: Option<&Entry>) -> Arc<Options> {
    let mut options = declaration.options.clone();
    let known = old.map(|old| &old.options.import_id).filter(|id| id.is_secret() && id.equivalent(&options.import_id));
    if let Some(id) = known {
        Arc::make_mut(&mut options).import_id = id.clone();
    }
    options
}

/// Whether storing the value would give a row that cannot be read back.
pub(crate) fn is_too_deep(value: &Value) -> bool {
    fn exceeds(value: &Value, room: usize) -> bool {
        value.plain().children().any(|child| room == 0 || exceeds(child, room - 1))
    }
    exceeds(value, MAX_DEPTH)
}
