//! What a program has registered so far, by URN.

use std::collections::{BTreeMap, HashMap};

use parking_lot::Mutex;
use stepwright::{Map, Resource};

use crate::error::{Error, Result};
use crate::proto::callback::Callback;

pub(super) struct Registrations {
    /// The URN of the stack's own resource, which is not an entry.
    pub(super) root: String,
    by_urn: Mutex<HashMap<String, Registration>>,
    /// The resources that this run has replaced so far, by type and new id. An id that is not known yet is empty.
    replaced: Mutex<HashMap<(String, String), Vec<Resource>>>,
}

#[derive(Clone, Default)]
pub(super) struct Registration {
    /// `None` for the root, and for a component that is only [allowed](Registrations::allow).
    pub(super) resource: Option<Resource>,
    /// Empty while it is not known.
    pub(super) id: String,
    pub(super) outputs: Map,
    pub(super) parent: String,
    /// Its own provider, as `URN::ID`.
    pub(super) provider: String,
    /// For a component: the provider of each package, for its descendants.
    pub(super) providers: BTreeMap<String, String>,
    /// They apply to its descendants too.
    pub(super) transforms: Vec<Callback>,
    /// What its descendants have unless they say otherwise.
    pub(super) passed_down: Inherited,
    /// For a reference to a stack: some of its secrets could not be opened.
    pub(super) has_unopened_secrets: bool,
    /// The most that this run does to it or, for a component, to a descendant.
    pub(super) change: Change,
}

/// The engine passes these down too. But an SDK turns one that is not set into `false` when it constructs or transforms,
/// so they are filled in before it sees them.
#[derive(Clone, Default)]
pub(super) struct Inherited {
    pub(super) protect: Option<bool>,
    pub(super) retain_on_delete: Option<bool>,
    pub(super) deleted_with: String,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Change {
    #[default]
    None,
    /// It is updated or replaced.
    Altered,
    /// It does not exist yet, since this is a preview.
    NotMadeYet,
}

impl Registrations {
    pub(super) fn new(root: String) -> Registrations {
        let by_urn = Mutex::new(HashMap::from([(root.clone(), Registration::default())]));
        Registrations { by_urn, replaced: Mutex::default(), root }
    }

    pub(super) fn add(&self, urn: String, registration: Registration) {
        let mut by_urn = self.by_urn.lock();
        let mut above = registration.parent.clone();
        // An ancestor that has this change already has passed it up too.
        while let Some(ancestor) =
            by_urn.get_mut(&above).filter(|it| it.id.is_empty() && it.change < registration.change)
        {
            (ancestor.change, above) = (registration.change, ancestor.parent.clone());
        }
        by_urn.insert(urn, registration);
    }

    /// Lets the program refer to a component whose plugin has named it, but has registered nothing.
    pub(super) fn allow(&self, urn: &str) {
        self.by_urn.lock().entry(urn.into()).or_default();
    }

    pub(super) fn note_replaced(&self, resource: &Resource, id: &str) {
        self.replaced.lock().entry((resource.urn().type_name().into(), id.into())).or_default().push(resource.clone());
    }

    pub(super) fn replaced_so_far(&self, type_name: &str, id: &str) -> Vec<Resource> {
        self.replaced.lock().get(&(type_name.into(), id.into())).cloned().unwrap_or_default()
    }

    pub(super) fn note_unopened_secrets(&self, urn: &str) {
        self.by_urn.lock().get_mut(urn).into_iter().for_each(|it| it.has_unopened_secrets = true);
    }

    pub(super) fn set_outputs(&self, urn: &str, outputs: &Map) {
        self.by_urn.lock().get_mut(urn).into_iter().for_each(|it| it.outputs = outputs.clone());
    }

    /// What `read` takes of a registration; `None` if there is none with this URN.
    pub(super) fn read<T>(&self, urn: &str, read: impl FnOnce(&Registration) -> T) -> Option<T> {
        self.by_urn.lock().get(urn).map(read)
    }

    /// The resource with this URN; `None` for no URN, and for the root.
    pub(super) fn resource(&self, urn: &str) -> Result<Option<Resource>> {
        match self.read(urn, |it| it.resource.clone()) {
            Some(resource) => Ok(resource),
            None if urn.is_empty() => Ok(None),
            None => Err(Error::invalid(format_args!("it refers to {urn}, which the program has not registered"))),
        }
    }

    pub(super) fn resources(&self, urns: &[String]) -> Result<Vec<Resource>> {
        urns.iter().filter_map(|urn| self.resource(urn).transpose()).collect()
    }

    pub(super) fn change_of(&self, urn: &str) -> Change {
        self.read(urn, |it| it.change).unwrap_or_default()
    }

    /// The transforms of `parent`, and then those of each ancestor.
    pub(super) fn transforms_from(&self, parent: &str) -> Vec<Callback> {
        let by_urn = self.by_urn.lock();
        let family = std::iter::successors(by_urn.get(parent), |it| by_urn.get(&it.parent));
        family.flat_map(|it| it.transforms.iter().cloned()).collect()
    }
}
