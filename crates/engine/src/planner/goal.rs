//! What a declaration asks for, once its dependencies are met.

use std::sync::Arc;

use stepwright_internal::{SecretTexts, inherit_secrecy};
use stepwright_model::{Edges, Entry, Key, Kind, Map, Options, Path, Segment, Urn, Value};

use super::secrecy::{searchable, unnamed};
use crate::{Code, Diagnostic};

/// What sort of thing a program declares.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Managed,
    /// An object that is only read.
    External,
    Component,
    Provider,
    Group,
    /// A call of the function that is its URN's type.
    Function,
    /// The outputs of the component that is its parent.
    Outputs,
}

impl Role {
    /// The kind of entry that it makes, if it makes one.
    pub(crate) fn kind(self) -> Option<Kind> {
        match self {
            Role::Managed => Some(Kind::Managed),
            Role::External => Some(Kind::External),
            Role::Component => Some(Kind::Component),
            Role::Provider => Some(Kind::Provider),
            Role::Group => Some(Kind::Group),
            Role::Function | Role::Outputs => None,
        }
    }

    /// Whether users know it as a resource, which has steps.
    pub(crate) fn is_resource(self) -> bool {
        self.kind().is_some_and(|kind| kind != Kind::Group)
    }

    pub(crate) fn needs_provider(self) -> bool {
        matches!(self, Role::Managed | Role::External | Role::Function)
    }
}

pub(crate) struct Goal {
    pub urn: Urn,
    pub inputs: Map,
    pub edges: Edges,
    pub options: Arc<Options>,
    /// Each secret that a secret input was made from, with that input's name.
    pub secret_parts: Vec<(Arc<str>, Value)>,
    /// The inputs that have transient parts, with those parts unknown.
    pub transient: Map,
    /// For its provider alone.
    pub hints: Map,
    /// The program's condition for replacing it holds, or may.
    pub wants_replacing: bool,
}

impl Goal {
    /// A live entry for this goal, with no object yet. `old` is what it takes the place of.
    pub(crate) fn new_entry(&self, key: Key, kind: Kind, old: Option<&Entry>) -> Entry {
        let mut entry = Entry::new(key, self.urn.clone(), kind);
        entry.inputs = self.inputs.clone();
        entry.edges = self.edges.clone();
        entry.options = self.options_after(old);
        if let Some(old) = old {
            entry.origin = old.origin.clone();
            entry.took = old.took;
        }
        entry
    }

    /// `old`, under this goal's name, edges and options.
    pub(crate) fn applied_to(&self, old: &Entry) -> Entry {
        let mut entry = old.clone();
        entry.urn = self.urn.clone();
        entry.edges = self.edges.clone();
        entry.options = self.options_after(Some(old));
        entry
    }

    /// The options to store. Some types, such as a password, are imported by a secret of their own.
    fn options_after(&self, old: Option<&Entry>) -> Arc<Options> {
        let (mut options, id) = (self.options.clone(), &self.options.import_id);
        if let Some(old) = old.filter(|_| !id.is_null()) {
            let was_secret = old.options.import_id.is_secret() && old.options.import_id.equivalent(id);
            let secrets = SecretTexts::of(&searchable(&old.object.outputs, &options));
            Arc::make_mut(&mut options).import_id = secrets.mark(id).secret_if(was_secret);
        }
        options
    }

    /// Whether its replacement trigger differs from that of `old`, or may. Adding or removing one replaces nothing.
    pub(crate) fn has_another_trigger_than(&self, old: &Entry) -> bool {
        let (old, new) = (&old.options.replacement_trigger, &self.options.replacement_trigger);
        !old.is_null() && !new.is_null() && !old.equivalent(new)
    }

    pub(crate) fn has_unknown_trigger(&self) -> bool {
        self.options.replacement_trigger.has_unknown()
    }

    /// The inputs as a plan may keep them: those that must never be stored are unknown.
    pub(crate) fn storable_inputs(&self, write_only: &[Path]) -> Map {
        if write_only.is_empty() && self.transient.is_empty() {
            return self.inputs.clone();
        }
        self.inputs.map_values(|name, value| match self.may_be_stored(name, write_only) {
            true => value.clone(),
            false => Value::Unknown,
        })
    }

    /// The secret parts of the inputs that are stored, and those in `kept`.
    pub(crate) fn storable_secret_parts(&self, write_only: &[Path], kept: &Arc<[Value]>) -> Arc<[Value]> {
        if self.secret_parts.is_empty() {
            return kept.clone();
        }
        let storable = self.secret_parts.iter().filter(|(name, _)| self.may_be_stored(name, write_only));
        let mut parts: Vec<Value> = storable.map(|(_, part)| part).chain(&**kept).cloned().collect();
        parts.sort_unstable();
        parts.dedup();
        parts.into()
    }

    /// The two sides of a diff, with this goal's secrets hidden in the old one too, which may be from before they were
    /// declared secret.
    pub(super) fn hiding(&self, (before, after): (Map, Map)) -> (Map, Map) {
        if self.secret_parts.is_empty() {
            return (before, after);
        }
        (inherit_secrecy(&before, &unnamed(&self.all_secret_parts()), &[]), after)
    }

    pub(crate) fn all_secret_parts(&self) -> Arc<[Value]> {
        self.secret_parts.iter().map(|(_, part)| part.clone()).collect()
    }

    fn may_be_stored(&self, input: &str, write_only: &[Path]) -> bool {
        !self.transient.contains(input) && !write_only.iter().any(|path| path.property() == Some(input))
    }

    /// Refuses a transient value anywhere but at the `write_only` paths.
    pub(crate) fn refuse_stored_transients(&self, write_only: &[Path]) -> Result<(), Diagnostic> {
        let mut transient = Vec::new();
        for (name, storable) in self.transient.iter() {
            find_transients(&self.inputs[name], storable, Path::key(name.clone()), &mut transient);
        }
        // A provider may hold as a list of one what the program wrote as a lone block.
        let keys = |path: &Path| -> Path {
            path.segments().iter().filter(|it| matches!(it, Segment::Key(_))).cloned().collect()
        };
        match transient.into_iter().find(|path| !write_only.iter().any(|allowed| keys(allowed).covers(&keys(path)))) {
            None => Ok(()),
            Some(path) => {
                let why =
                    "it is transient, and would be stored; only a provider's settings and write-only inputs can be";
                Err(Diagnostic::error(Code::TransientValue, why).about(&self.urn).at(path))
            }
        }
    }
}

/// Collects the paths at which `storable` lacks what `whole` has.
fn find_transients(whole: &Value, storable: &Value, here: Path, found: &mut Vec<Path>) {
    match (whole.plain(), storable.plain()) {
        // While a transient value is not known, only its secret mark tells it from what stands in for it.
        (Value::Unknown, Value::Unknown) => found.extend((whole.is_secret() && !storable.is_secret()).then_some(here)),
        (Value::Map(whole), Value::Map(storable)) if whole.keys().eq(storable.keys()) => {
            for (key, value) in whole.iter() {
                find_transients(value, &storable[key], here.join(Segment::Key(key.clone())), found);
            }
        }
        (Value::List(whole), Value::List(storable)) if whole.len() == storable.len() => {
            for (place, (value, storable)) in whole.iter().zip(storable.iter()).enumerate() {
                find_transients(value, storable, here.join(Segment::Index(place)), found);
            }
        }
        (whole, storable) if whole.revealed() == storable.revealed() => {}
        _ => found.push(here),
    }
}
