//! What a preview showed for one resource, and how a run's own plan for it may differ.

use std::sync::Arc;

use stepwright_internal::{first_departure, restore_ignored};
use stepwright_model::{Entry, Key, Map, Op, Options, Path, Urn};

use super::Subject;

/// What the preview showed for one registration.
#[derive(Clone)]
pub(crate) struct Expected {
    /// Same, create, update, replace, read or read-replacement.
    pub op: Op,
    /// The import or import-replacement that comes first.
    pub import: Option<Op>,
    /// The outputs that its import found or that upgrading its state gave, other than those which the program sets.
    pub found: Map,
    pub old: Option<Key>,
    /// The program's inputs, with those that are never stored unknown.
    pub inputs: Map,
    pub state: Map,
    pub complete: bool,
    /// In place of `state`, from a provider that only estimates it. The run is not held to this.
    pub estimate: Map,
    /// `None` where the provider was not asked what forces the replacement.
    pub forcing: Option<Vec<Path>>,
    /// The order that it would be replaced in: at first by itself, and in a finished plan among the others.
    pub delete_first: bool,
    pub certainty: Certainty,
    pub options: Arc<Options>,
    pub links: Links,
    /// The length of the longest path from here, in milliseconds.
    pub rank: u64,
}

/// How far an [`Expected`] can be relied on. This is not saved, since a saved plan is previewed again.
#[derive(Clone, Copy, Default)]
pub(crate) struct Certainty {
    /// The provider would change nothing, in the world or in the state, so it need not be asked again.
    pub is_unchanged: bool,
    /// The replacement rests on a value that is not known yet, and may turn out to be needless.
    pub may_not_replace: bool,
    /// It was planned without knowing its provider's settings.
    pub is_unchecked: bool,
    /// It is a provider, and differs from the stored one only in the values of its secret settings.
    pub only_rotates_secrets: bool,
}

/// A registration's edges and aliases, by name.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Links {
    pub parent: Option<Urn>,
    pub provider: Option<Urn>,
    pub deleted_with: Option<Urn>,
    /// Sorted.
    pub dependencies: Box<[Urn]>,
    pub aliases: Box<[Urn]>,
}

impl Links {
    /// All that its edges lead to.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Urn> {
        [&self.parent, &self.provider, &self.deleted_with].into_iter().flatten().chain(&self.dependencies)
    }
}

impl Expected {
    /// Its links are left for whoever knows the declaration to fill in.
    pub(crate) fn new(op: Op, subject: &Subject<'_>, inputs: Map) -> Expected {
        Expected::of(op, subject.old.map(|old| old.key), inputs, subject.goal.options.clone())
    }

    /// For an entry that a plan leaves as it is.
    pub(super) fn as_stored(entry: &Entry, provider: Option<Urn>) -> Expected {
        let same = Expected::of(Op::Same, Some(entry.key), entry.inputs.clone(), entry.options.clone());
        Expected { state: entry.object.outputs.clone(), links: Links { provider, ..Links::default() }, ..same }
    }

    pub(super) fn of(op: Op, old: Option<Key>, inputs: Map, options: Arc<Options>) -> Expected {
        Expected {
            op,
            import: None,
            found: Map::new(),
            old,
            inputs,
            state: Map::new(),
            complete: false,
            estimate: Map::new(),
            forcing: None,
            delete_first: false,
            certainty: Certainty::default(),
            options,
            links: Links::default(),
            rank: 0,
        }
    }

    pub(super) fn first_other_input(&self, actual: &Expected) -> Option<Path> {
        let is_in_place = matches!(actual.op, Op::Same | Op::Update);
        let inputs = if is_in_place { self.ignoring_changes(&actual.inputs) } else { actual.inputs.clone() };
        first_departure(&self.inputs, &inputs)
    }

    pub(super) fn admits_options(&self, actual: &Options) -> bool {
        self.admits_trigger(actual) && {
            let mut actual = actual.clone();
            actual.replacement_trigger = self.options.replacement_trigger.clone();
            // This changes no object, and a plan of version 1 does not have it.
            actual.exact_secrets = self.options.exact_secrets;
            actual == *self.options
        }
    }

    pub(super) fn admits_trigger(&self, actual: &Options) -> bool {
        let trigger = |options: &Options| Map::from([("trigger", &options.replacement_trigger)]);
        *self.options == *actual || first_departure(&trigger(&self.options), &trigger(actual)).is_none()
    }

    /// Whether the program gives other values than it gave the preview.
    pub(super) fn is_asked_otherwise(&self, actual: &Expected) -> bool {
        self.first_other_input(actual).is_some() || !self.admits_trigger(&actual.options)
    }

    /// `inputs`, with what was shown in place of whatever `ignoreChanges` keeps from reaching an existing object.
    pub(super) fn ignoring_changes(&self, inputs: &Map) -> Map {
        restore_ignored(inputs, &self.inputs, &self.options.ignore_changes).0
    }
}
