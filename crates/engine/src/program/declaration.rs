//! What a program tells a run.

use std::sync::{Arc, LazyLock};

use stepwright_model::{Options, Urn};

use super::removed::Removal;
use super::{Completion, Output, Resource};
use crate::hook::Hooks;
use crate::planner::Role;

pub(crate) enum Message {
    Declare(Arc<Declaration>, Completion),
    Export(String, Output),
    Removed(Box<Removal>),
}

/// A resource or a call, with its inheritance, aliases and default provider worked out.
pub(crate) struct Declaration {
    pub resource: Resource,
    pub role: Role,
    pub inputs: Box<[(Arc<str>, Output)]>,
    pub parent: Option<Resource>,
    pub provider: Option<Resource>,
    pub deleted_with: Option<Resource>,
    /// A component here is followed by its descendants, or by a group of them.
    pub depends_on: Box<[Resource]>,
    pub aliases: Box<[Urn]>,
    pub options: Arc<Options>,
    pub(super) extras: Option<Box<Extras>>,
}

/// What few declarations have, kept apart so that the others take less memory.
#[derive(Debug, Default)]
pub(crate) struct Extras {
    /// For a resource that is only read: its id.
    pub read_id: Option<Output>,
    /// For a provider that the program never mentioned: the first resource that needed it.
    pub implied_by: Option<Urn>,
    pub hooks: Hooks,
    pub replace_triggers: Vec<Resource>,
}

impl Extras {
    pub(super) fn boxed(self) -> Option<Box<Extras>> {
        let Extras { read_id, implied_by, hooks, replace_triggers } = &self;
        let is_empty = read_id.is_none() && implied_by.is_none() && hooks.0.is_empty() && replace_triggers.is_empty();
        (!is_empty).then(|| Box::new(self))
    }

    pub(super) fn dependencies(&self) -> impl Iterator<Item = &Resource> {
        self.read_id.iter().flat_map(Output::sources).chain(&self.replace_triggers)
    }
}

impl Declaration {
    pub(crate) fn urn(&self) -> &Urn {
        self.resource.urn()
    }

    /// Its own URN, and then its aliases.
    pub(crate) fn urns(&self) -> impl Iterator<Item = &Urn> {
        [self.urn()].into_iter().chain(&self.aliases)
    }

    pub(crate) fn extras(&self) -> &Extras {
        static NONE: LazyLock<Extras> = LazyLock::new(Extras::default);
        self.extras.as_deref().unwrap_or(&NONE)
    }

    /// What its inputs are made from, and what it was told to come after.
    pub(crate) fn dependencies(&self) -> impl Iterator<Item = &Resource> {
        let sources = self.inputs.iter().flat_map(|(_, input)| input.sources());
        sources.chain(self.extras().dependencies()).chain(&self.depends_on)
    }

    /// Everything that must be answered before it can start. One may come more than once.
    pub(crate) fn needs(&self) -> impl Iterator<Item = &Resource> {
        [&self.parent, &self.provider, &self.deleted_with].into_iter().flatten().chain(self.dependencies())
    }
}
