//! What a program tells a run.

use std::sync::{Arc, LazyLock};

use stepwright_model::{Options, Urn};

use super::removed::Removal;
use super::{Completion, Output, Resource};
use crate::hook::Hooks;
use crate::planner::Role;

pub(crate) enum Message {
    Declare(Arc<Declaration>, Completion),
    Export(Destination, Output),
    Removed(Box<Removal>),
    /// Whether a stored resource is protected, whatever the state says.
    Protect(Urn, bool),
    /// A stored resource that is not declared, and has not left the program; and its new name, if it gets one.
    Keep(Urn, Option<String>),
    /// The name of a part that is left for a later run.
    Defer(String),
    DeleteEagerly,
    /// Stored resources that have left the program, and the declarations whose changes they must outlast.
    Outlast(Vec<Urn>, Vec<usize>),
}

/// Where a value goes that is worked out once every declaration is answered.
pub(crate) enum Destination {
    Output(String),
    /// Whether the value of the output of this name only stands in for one that cannot be worked out.
    IsUnavailable(String),
    StateNote(String),
    PlanNote(String),
    /// Only its error matters.
    Nowhere,
}

/// A resource or a call, with its inheritance, aliases and default provider worked out.
pub(crate) struct Declaration {
    pub resource: Resource,
    pub role: Role,
    pub inputs: Box<[(Arc<str>, Output)]>,
    pub parent: Option<Resource>,
    pub provider: Option<Resource>,
    /// A component here is followed by its descendants, or by a group of them.
    pub depends_on: Box<[Resource]>,
    pub options: Arc<Options>,
    pub(super) extras: Option<Box<Extras>>,
}

/// What few declarations have, kept apart so that the others take less memory.
#[derive(Debug, Default)]
pub(crate) struct Extras {
    /// Its old URNs, with those that follow from its parent's. The registry works them out.
    pub aliases: Box<[Urn]>,
    /// Its own setting, or else its parent's.
    pub deleted_with: Option<Resource>,
    /// For a resource that is only read: its id.
    pub read_id: Option<Output>,
    /// For a provider that the program never mentioned: the first resource that needed it.
    pub implied_by: Option<Urn>,
    pub hooks: Hooks,
    pub replaced_when_changed: Vec<Resource>,
    /// Those whose replacement alone, and no update, replaces it.
    pub replaced_with: Vec<Resource>,
    pub replace_condition: Option<Output>,
    pub replacement_trigger: Option<Output>,
    pub hints: Option<Output>,
    /// For a function or a read: the only resources whose pending changes defer it, if not all its dependencies.
    pub deferred_by: Option<Vec<Resource>>,
    /// For a function: its failure is only a warning.
    pub is_advisory: bool,
    /// For a provider: it plans new objects even while its settings are not known.
    pub plans_with_unknown_settings: bool,
    /// Its provider is asked to take over an object of another package that an alias names.
    pub converts_aliased: bool,
    /// For a component: the plan promises nothing about it.
    pub is_provisional: bool,
    /// For a `get`: it is read though it is not among the run's targets.
    pub is_read_without_target: bool,
    /// It does not change unless all that has left the program has been deleted.
    pub needs_deletes: bool,
}

impl Extras {
    pub(super) fn boxed(self) -> Option<Box<Extras>> {
        let is_empty = self.outputs().next().is_none()
            && self.aliases.is_empty()
            && self.deleted_with.is_none()
            && self.implied_by.is_none()
            && self.deferred_by.is_none()
            && !self.is_advisory
            && !self.plans_with_unknown_settings
            && !self.converts_aliased
            && !self.is_provisional
            && !self.is_read_without_target
            && !self.needs_deletes
            && !self.are_for_owned_resources();
        (!is_empty).then(|| Box::new(self))
    }

    pub(super) fn are_for_owned_resources(&self) -> bool {
        let follows_others = !self.replaced_when_changed.is_empty() || !self.replaced_with.is_empty();
        !self.hooks.0.is_empty() || follows_others || self.replace_condition.is_some()
    }

    fn outputs(&self) -> impl Iterator<Item = &Output> {
        [&self.read_id, &self.replace_condition, &self.replacement_trigger, &self.hints].into_iter().flatten()
    }

    pub(super) fn dependencies(&self) -> impl Iterator<Item = &Resource> {
        let named =
            self.replaced_when_changed.iter().chain(&self.replaced_with).chain(self.deferred_by.iter().flatten());
        self.outputs().flat_map(Output::sources).chain(named)
    }
}

impl Declaration {
    pub(crate) fn urn(&self) -> &Urn {
        self.resource.urn()
    }

    /// Its own URN, and then its aliases.
    pub(crate) fn urns(&self) -> impl Iterator<Item = &Urn> {
        [self.urn()].into_iter().chain(&self.extras().aliases)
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

    /// The dependencies whose pending changes keep a preview from reading it.
    pub(crate) fn deferring(&self) -> impl Iterator<Item = &Resource> {
        let chosen = self.extras().deferred_by.as_deref();
        chosen.unwrap_or_default().iter().chain(self.dependencies().filter(move |_| chosen.is_none()))
    }

    /// Everything that must be answered before it can start. One may come more than once.
    pub(crate) fn needs(&self) -> impl Iterator<Item = &Resource> {
        [&self.parent, &self.provider, &self.extras().deleted_with].into_iter().flatten().chain(self.dependencies())
    }
}
