//! What a program tells the scheduler.

use std::sync::Arc;

use stepwright_model::{Kind, Options, Urn};

use super::{Completion, Output, Resource};

pub(crate) enum Message {
    Declare(Arc<Declaration>, Completion),
    Export(String, Output),
}

/// A registration with its inheritance, aliases and default provider worked out.
#[derive(Clone)]
pub(crate) struct Declaration {
    pub resource: Resource,
    pub role: Role,
    pub inputs: Arc<[(Arc<str>, Output)]>,
    pub parent: Option<Resource>,
    pub provider: Option<Resource>,
    pub deleted_with: Option<Resource>,
    /// With components expanded to their descendants.
    pub depends_on: Box<[Resource]>,
    pub aliases: Box<[Urn]>,
    pub options: Arc<Options>,
}

#[derive(Clone, Debug)]
pub(crate) enum Role {
    Managed,
    /// Read by this id.
    External(Output),
    Component,
    /// If the program never mentioned it, with the first resource that needed it.
    Provider {
        implied_by: Option<Urn>,
    },
    /// A call of the function that is its URN's type.
    Function,
    /// The outputs of the component that is its parent.
    Outputs,
}

impl Role {
    /// The kind of entry that it makes, if it makes one.
    pub(crate) fn kind(&self) -> Option<Kind> {
        match self {
            Role::Managed => Some(Kind::Managed),
            Role::External(_) => Some(Kind::External),
            Role::Component => Some(Kind::Component),
            Role::Provider { .. } => Some(Kind::Provider),
            Role::Function | Role::Outputs => None,
        }
    }

    pub(crate) fn needs_provider(&self) -> bool {
        matches!(self, Role::Managed | Role::External(_) | Role::Function)
    }
}

impl Declaration {
    pub(crate) fn urn(&self) -> &Urn {
        self.resource.urn()
    }

    /// What is still asked of it once it is answered: the same edges, without the inputs, which take
    /// most of its memory.
    pub(crate) fn answered(&self) -> Declaration {
        Declaration { inputs: [].into(), depends_on: self.dependencies().cloned().collect(), ..self.clone() }
    }

    /// What its inputs are made from, and what it was told to come after.
    pub(crate) fn dependencies(&self) -> impl Iterator<Item = &Resource> {
        let id = match &self.role {
            Role::External(id) => id.sources(),
            _ => &[],
        };
        self.inputs.iter().flat_map(|(_, input)| input.sources()).chain(id).chain(&self.depends_on)
    }

    /// Everything that must be answered before it can start. One may come more than once.
    pub(crate) fn needs(&self) -> impl Iterator<Item = &Resource> {
        [&self.parent, &self.provider, &self.deleted_with].into_iter().flatten().chain(self.dependencies())
    }
}
