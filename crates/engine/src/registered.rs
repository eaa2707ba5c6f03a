//! What a resource's dependents learn of it.

use stepwright_internal::first_departure;
use stepwright_model::{Entry, Key, Map, Value};

use crate::provider::Planned;

/// A resource after its step.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Registered {
    /// Its id: null if it has none, and perhaps unknown in a preview.
    pub id: Value,
    /// Its outputs.
    pub outputs: Map,
    /// `outputs` names every output. Otherwise one that it leaves out is unknown.
    pub complete: bool,
    pub(crate) private: Private,
    /// The entries that an edge to this resource leads to. A function has none of its own, and
    /// stands for those that its arguments came from.
    pub(crate) keys: Box<[Key]>,
    /// This run changes it, so a preview cannot read what depends on it.
    pub(crate) changing: bool,
    /// This run changes something that it needs, however indirectly.
    pub(crate) follows_a_change: bool,
    pub(crate) alteration: Alteration,
    /// Of its own outputs, or of the resources whose outputs it only passes on.
    pub(crate) accuracy: Accuracy,
}

/// How well a preview has foretold a resource's outputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Accuracy {
    #[default]
    AsPlanned,
    /// Its update has left an output other than its provider promised.
    Misplanned,
    /// Its provider promised nothing, and only [estimated](crate::provider::Planned::is_estimate) them.
    Estimated,
}

impl Accuracy {
    pub(crate) fn of(planned: &Planned) -> Accuracy {
        if planned.is_estimate { Accuracy::Estimated } else { Accuracy::AsPlanned }
    }
}

/// A provider's private data, which no message may show.
#[derive(Clone, Default)]
pub(crate) struct Private(pub Map);

impl std::fmt::Debug for Private {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Private").finish_non_exhaustive()
    }
}

/// What a run does to an object that existed before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Alteration {
    #[default]
    None,
    Updated,
    Replaced,
}

impl Registered {
    /// What its provider [keeps](stepwright_model::Object::private) beside the outputs. In a preview that is as it was stored.
    pub fn private(&self) -> &Map {
        &self.private.0
    }

    /// Whether this run updates or replaces an object that it had before.
    pub fn is_altered(&self) -> bool {
        self.alteration != Alteration::None
    }

    /// Whether this run replaces its object.
    pub fn is_replaced(&self) -> bool {
        self.alteration == Alteration::Replaced
    }

    pub(crate) fn stored(entry: &Entry) -> Registered {
        Registered {
            keys: [entry.key].into(),
            private: Private(entry.object.private.clone()),
            ..Registered::known(entry.object.id.clone(), entry.object.outputs.clone())
        }
    }

    pub(crate) fn known(id: Value, outputs: Map) -> Registered {
        Registered {
            id,
            outputs,
            complete: true,
            private: Private::default(),
            keys: [].into(),
            changing: false,
            follows_a_change: false,
            alteration: Alteration::None,
            accuracy: Accuracy::AsPlanned,
        }
    }

    pub(crate) fn unknown() -> Registered {
        Registered { complete: false, changing: true, ..Registered::known(Value::Unknown, Map::new()) }
    }

    /// Whether its id or an output is not what `promised` has as known.
    pub(crate) fn departs_from(&self, promised: &Registered) -> bool {
        let outputs = self.outputs.filtered(|name, _| promised.complete || promised.outputs.contains(name));
        let has_another_id = !promised.id.is_unknown() && !promised.id.equivalent(&self.id);
        has_another_id || first_departure(&promised.outputs, &outputs).is_some()
    }

    /// The output of this name, where `id` also names the id.
    pub(crate) fn output(&self, name: &str) -> Option<&Value> {
        let id = (name == "id" && !self.id.is_null()).then_some(&self.id);
        self.outputs.get(name).or(id).or((!self.complete).then_some(&Value::Unknown))
    }
}
