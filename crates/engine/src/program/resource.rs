//! The handle to a declared resource, and the answer that it gets.

use std::fmt;
use std::sync::Arc;

use stepwright_model::{Entry, Key, Map, Path, Urn, Value};
use tokio::sync::SetOnce;

use super::Output;

/// A declared resource. Cheap to clone, and good only in the run that declared it.
#[derive(Clone)]
pub struct Resource(Arc<Handle>);

struct Handle {
    /// Its place in the order of declaration.
    serial: usize,
    urn: Urn,
    answer: SetOnce<Answer>,
}

/// How a registration ended. Each is answered exactly once.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Answer {
    /// Its step is done and durable; in a preview, planned.
    Done(Registered),
    /// Its step failed.
    Failed,
    /// Its step was not tried.
    Skipped,
}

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
    /// The entries that an edge to this resource leads to. A function has none of its own, and
    /// stands for those that its arguments came from.
    pub(crate) keys: Box<[Key]>,
    /// This run changes it, so a preview cannot read what depends on it.
    pub(crate) changing: bool,
    pub(crate) replaced: bool,
}

impl Registered {
    pub(crate) fn stored(entry: &Entry) -> Registered {
        let (id, outputs) = (entry.object.id.clone(), entry.object.outputs.clone());
        Registered { id, outputs, complete: true, keys: [entry.key].into(), changing: false, replaced: false }
    }

    pub(crate) fn unknown() -> Registered {
        let (id, outputs) = (Value::Unknown, Map::new());
        Registered { id, outputs, complete: false, keys: [].into(), changing: true, replaced: false }
    }

    /// The output of this name, where `id` also names the id.
    pub(crate) fn output(&self, name: &str) -> Option<&Value> {
        let id = (name == "id" && !self.id.is_null()).then_some(&self.id);
        self.outputs.get(name).or(id).or((!self.complete).then_some(&Value::Unknown))
    }
}

impl Resource {
    pub(super) fn new(serial: usize, urn: Urn) -> Resource {
        Resource(Arc::new(Handle { serial, urn, answer: SetOnce::new() }))
    }

    /// Its full name.
    pub fn urn(&self) -> &Urn {
        &self.0.urn
    }

    /// One of its outputs. Go further in with [`Output::at`].
    pub fn output(&self, name: &str) -> Output {
        Output::of(self.clone(), Path::key(name))
    }

    /// All its outputs, as a map.
    pub fn outputs(&self) -> Output {
        Output::of(self.clone(), Path::default())
    }

    /// Its id: null if its type has none.
    pub fn id(&self) -> Output {
        Output::id_of(self.clone())
    }

    pub(crate) fn serial(&self) -> usize {
        self.0.serial
    }

    pub(super) fn is(&self, other: &Resource) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn registered(&self) -> Option<&Registered> {
        match self.0.answer.get() {
            Some(Answer::Done(registered)) => Some(registered),
            _ => None,
        }
    }

    pub(crate) fn key(&self) -> Option<Key> {
        self.registered()?.keys.first().copied()
    }

    pub(super) async fn answered(&self) -> &Answer {
        self.0.answer.wait().await
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Resource").field(self.urn()).finish()
    }
}

/// The duty to answer one registration. Dropping it answers that it failed.
pub(crate) struct Completion(Resource);

impl Completion {
    pub(super) fn of(resource: &Resource) -> Completion {
        Completion(resource.clone())
    }

    pub(crate) fn complete(self, answer: Answer) {
        self.0.0.answer.set(answer).ok();
    }
}

impl Drop for Completion {
    fn drop(&mut self) {
        self.0.0.answer.set(Answer::Failed).ok();
    }
}
