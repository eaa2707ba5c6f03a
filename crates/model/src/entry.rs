//! What the state records about one object.

use std::fmt;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use crate::{Map, Options, Urn, Value};

/// The identity of an [`Entry`] within its stack. A URN is only a name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub u64);

/// A real object, as its provider describes it.
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Object {
    /// The provider's name for it: a string, which may be secret, or null for a type without ids.
    pub id: Value,
    /// Its properties.
    pub outputs: Map,
    /// Whatever else the provider wants back later. Always sealed, and never shown.
    pub private: Map,
    /// It is damaged, and the next run must replace it.
    pub tainted: bool,
}

impl Object {
    /// An object with this id and these properties.
    pub fn new(id: impl Into<Value>, outputs: Map) -> Object {
        Object { id: id.into(), outputs, ..Object::default() }
    }

    /// This object with one more output.
    #[must_use]
    pub fn with(self, name: &str, value: impl Into<Value>) -> Object {
        Object { outputs: self.outputs.with(name, value), ..self }
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Object { id, outputs, tainted, private: _ } = self;
        f.debug_struct("Object")
            .field("id", id)
            .field("outputs", outputs)
            .field("tainted", tainted)
            .finish_non_exhaustive()
    }
}

/// What sort of thing an entry is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// A real object that the stack owns.
    Managed,
    /// A real object that the stack only reads.
    External,
    /// A parent for other resources, with no object of its own.
    Component,
    /// A provider; its inputs are its settings.
    Provider,
    /// Not a resource, but a list of them: an edge to it stands for an edge to each of its
    /// dependencies. The engine makes and drops these by itself, and reports no steps for them.
    Group,
}

impl Kind {
    /// Whether there is a real object, and so a provider to ask about it.
    pub fn is_real(self) -> bool {
        matches!(self, Kind::Managed | Kind::External)
    }
}

/// Where an entry is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// Its create was begun and never confirmed, so the object may or may not exist.
    Creating,
    /// It exists, and is the one that its URN names.
    Live,
    /// It has a successor, still exists, and awaits deletion.
    Doomed,
    /// Its object is deleted. The entry holds the place, and the edges to it, for a successor.
    Hollow,
}

/// A kind of change to a real object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Intent {
    /// Making it.
    Create,
    /// Changing it.
    Update,
    /// Deleting it.
    Delete,
}

impl Intent {
    /// `create`, `update` or `delete`.
    pub const fn name(self) -> &'static str {
        match self {
            Intent::Create => "create",
            Intent::Update => "update",
            Intent::Delete => "delete",
        }
    }
}

/// A change that was recorded before its provider was called, and has no recorded result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pending {
    /// What was begun.
    pub intent: Intent,
    /// Tells this attempt from every other in the stack. The idempotency key is made from it.
    pub attempt: u64,
}

impl Pending {
    /// The record of one attempt.
    pub fn new(intent: Intent, attempt: u64) -> Pending {
        Pending { intent, attempt }
    }
}

/// The entries that an entry needs. Only direct edges are kept.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Edges {
    /// Its parent. The stack's root is not an entry.
    pub parent: Option<Key>,
    /// The provider of a real object.
    pub provider: Option<Key>,
    /// An entry whose deletion takes this one's object with it.
    pub deleted_with: Option<Key>,
    /// Everything that it comes after, sorted.
    pub dependencies: Vec<Key>,
    /// Which input was made from which entry, sorted.
    pub input_sources: Vec<(Arc<str>, Key)>,
}

impl Edges {
    /// The target of every edge. One may come more than once.
    pub fn targets(&self) -> impl Iterator<Item = Key> {
        let single = [self.parent, self.provider, self.deleted_with].into_iter().flatten();
        single.chain(self.dependencies.iter().copied()).chain(self.input_sources.iter().map(|(_, key)| *key))
    }

    /// These edges in their stored order, each once.
    #[must_use]
    pub fn sorted(mut self) -> Edges {
        self.dependencies.sort_unstable();
        self.dependencies.dedup();
        self.input_sources.sort_unstable();
        self.input_sources.dedup();
        self.dependencies.shrink_to_fit();
        self.input_sources.shrink_to_fit();
        self
    }

    /// Drops the edges whose target `keep` refuses.
    pub fn retain(&mut self, keep: impl Fn(Key) -> bool) {
        for edge in [&mut self.parent, &mut self.provider, &mut self.deleted_with] {
            edge.take_if(|key| !keep(*key));
        }
        self.dependencies.retain(|key| keep(*key));
        self.input_sources.retain(|(_, key)| keep(*key));
    }
}

/// One object in a stack's state.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// Its identity.
    pub key: Key,
    /// Its name.
    pub urn: Urn,
    /// What sort of thing it is.
    pub kind: Kind,
    /// Where it is in its life.
    pub status: Status,
    /// A change to it that was begun and never confirmed.
    pub pending: Option<Pending>,
    /// The secret inputs of a pending update, so that they are known for secrets if a read finds them.
    #[doc(hidden)]
    pub pending_secrets: Map,
    /// Its create or delete was cut off, and its provider cannot say what is left. It is tainted, and
    /// goes before its successor is made, which may take its name.
    #[doc(hidden)]
    pub in_doubt: bool,
    /// It took a name that another object of its type may still have had, so deleting either may
    /// delete both. Runs read it until that danger is past.
    #[doc(hidden)]
    pub name_contested: bool,
    /// The inputs that it was last given.
    pub inputs: Map,
    /// What its provider last said of it.
    pub object: Object,
    /// What it needs.
    pub edges: Edges,
    /// How it is treated.
    pub options: Arc<Options>,
    /// Why its last change only partly worked. While there are any, the next run updates it.
    pub init_errors: Vec<String>,
    /// When it was made or imported.
    pub created: Option<SystemTime>,
    /// When it last changed.
    pub modified: Option<SystemTime>,
    /// How long its last create or update took.
    pub took: Option<Duration>,
    /// What another tool's state said that has no place here, kept for exporting it again.
    pub origin: Map,
    /// `None` if all of it is empty.
    extras: Option<Arc<Extras>>,
}

/// What few entries have, kept apart so that the others take less memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Extras {
    attempted: Map,
    superseded: Map,
    secret_parts: Arc<[Value]>,
    transient_settings: Arc<[Arc<str>]>,
}

static NO_EXTRAS: LazyLock<Extras> = LazyLock::new(Extras::default);

impl Entry {
    /// The type in the URN of every [group](Kind::Group).
    pub const GROUP_TYPE: &str = "stepwright:engine:Group";

    /// A live entry with nothing in it yet.
    pub fn new(key: Key, urn: Urn, kind: Kind) -> Entry {
        Entry {
            key,
            urn,
            kind,
            status: Status::Live,
            pending: None,
            pending_secrets: Map::new(),
            in_doubt: false,
            name_contested: false,
            inputs: Map::new(),
            object: Object::default(),
            edges: Edges::default(),
            options: Arc::default(),
            init_errors: Vec::new(),
            created: None,
            modified: None,
            took: None,
            origin: Map::new(),
            extras: None,
        }
    }

    /// Whether this is the entry that a program means by its URN.
    pub fn is_current(&self) -> bool {
        matches!(self.status, Status::Live | Status::Hollow)
    }

    /// Whether its object is known to have been made, and not known to be gone.
    pub fn exists(&self) -> bool {
        matches!(self.status, Status::Live | Status::Doomed)
    }
}

#[doc(hidden)]
impl Entry {
    /// What an update that is pending was to change. Once the object has been read: only what the read could not tell.
    pub fn attempted(&self) -> &Map {
        &self.extras().attempted
    }

    pub fn set_attempted(&mut self, attempted: Map) {
        if attempted != self.extras().attempted {
            self.set_extras(Extras { attempted, ..self.extras().clone() });
        }
    }

    /// Other values that the object may have, which no read can tell. A delete does not go by them.
    pub fn superseded(&self) -> &Map {
        &self.extras().superseded
    }

    pub fn set_superseded(&mut self, superseded: Map) {
        if superseded != self.extras().superseded {
            self.set_extras(Extras { superseded, ..self.extras().clone() });
        }
    }

    /// Whether the object may have other values than the stored ones, because a change was cut off.
    pub fn has_doubts(&self) -> bool {
        !self.attempted().is_empty() || !self.superseded().is_empty()
    }

    /// The secrets that its secret inputs were made from, so that one is hidden when it turns up alone.
    pub fn secret_parts(&self) -> &Arc<[Value]> {
        &self.extras().secret_parts
    }

    pub fn set_secret_parts(&mut self, secret_parts: Arc<[Value]>) {
        if secret_parts != self.extras().secret_parts {
            self.set_extras(Extras { secret_parts, ..self.extras().clone() });
        }
    }

    /// For a provider: the names of the settings that are transient, and so are missing from `inputs`.
    pub fn transient_settings(&self) -> &Arc<[Arc<str>]> {
        &self.extras().transient_settings
    }

    pub fn set_transient_settings(&mut self, transient_settings: Arc<[Arc<str>]>) {
        if transient_settings != self.extras().transient_settings {
            self.set_extras(Extras { transient_settings, ..self.extras().clone() });
        }
    }

    fn extras(&self) -> &Extras {
        self.extras.as_deref().unwrap_or(&NO_EXTRAS)
    }

    fn set_extras(&mut self, extras: Extras) {
        self.extras = (extras != *NO_EXTRAS).then(|| Arc::new(extras));
    }
}
