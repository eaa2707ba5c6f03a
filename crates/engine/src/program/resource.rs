//! The handle to a declared resource, and the answer that it gets.

use std::fmt;

use stepwright_model::{Key, Path, Urn};
use tokio::sync::SetOnce;
use triomphe::Arc;

use super::Output;
use crate::Registered;

/// A declared resource. Cheap to clone, and good only in the run that declared it.
#[derive(Clone)]
pub struct Resource(Arc<Handle>);

/// A run keeps one for each resource, so it is kept small: its `Arc` has no weak count.
struct Handle {
    /// Its place in the order of declaration.
    serial: u32,
    urn: Urn,
    /// It is a function whose result may not be stored.
    is_transient: bool,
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

impl Resource {
    pub(super) fn new(serial: usize, urn: Urn, is_transient: bool) -> Resource {
        let serial = u32::try_from(serial).expect("memory runs out long before four billion declarations");
        Resource(Arc::new(Handle { serial, urn, is_transient, answer: SetOnce::new() }))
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
        self.0.serial as usize
    }

    pub(crate) fn is_transient(&self) -> bool {
        self.0.is_transient
    }

    /// `None` until it is answered. This is for an [`Output`] that is [derived](Output::derive) from it. To decide what to
    /// declare, use [`Context::answer`](crate::Context::answer).
    pub fn answer(&self) -> Option<&Answer> {
        self.0.answer.get()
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
        self.keys().next()
    }

    /// The entries that an edge to it leads to, once it is registered.
    pub(crate) fn keys(&self) -> impl Iterator<Item = Key> {
        self.registered().into_iter().flat_map(|it| it.keys.iter().copied())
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
