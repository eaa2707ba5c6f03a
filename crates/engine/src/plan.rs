//! The result of a preview.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use stepwright_model::{Map, Op, Snapshot, Urn, Value};

use crate::Report;
use crate::format::{Digests, digests};
use crate::hook::DeleteHooks;
use crate::planner::{DeletePlan, Expected, Promises};
use crate::selection::Selection;
use crate::state::Basis;

/// The result of a preview: an upper bound on what applying it may do. Cheap to clone.
///
/// Give it to [`Operation::plan`](crate::Operation::plan), or [save](crate::Stack::save_plan) it.
#[derive(Clone)]
pub struct Plan(pub(crate) Arc<Contents>);

#[derive(Default)]
pub(crate) struct Contents {
    pub stack: String,
    pub command: String,
    pub arguments: Vec<String>,
    pub basis: Basis,
    pub seen: Seen,
    pub selection: Selection,
    pub promises: Arc<Promises>,
    pub report: Report,
    /// `None` in a plan that was read from a file. The preview that checks such a plan works it out again.
    pub foresight: Option<Foresight>,
}

/// The state that a plan was made on.
#[derive(Default)]
pub(crate) enum Seen {
    /// Most plans are applied at once, and never need its digests.
    Whole(Snapshot),
    Digests(Digests),
    /// In a file of version 1.
    #[default]
    NotRecorded,
}

impl Seen {
    pub(crate) fn digests(&self) -> Option<Cow<'_, Digests>> {
        match self {
            Seen::Whole(snapshot) => Some(Cow::Owned(digests(snapshot))),
            Seen::Digests(digests) => Some(Cow::Borrowed(digests)),
            Seen::NotRecorded => None,
        }
    }
}

/// What a preview of the whole program tells a run that has seen only part of it so far.
#[derive(Clone)]
pub(crate) struct Foresight {
    pub deletes: Arc<DeletePlan>,
    /// For a delete that comes before the program has declared the resource again.
    pub hooks: Arc<DeleteHooks>,
}

impl Plan {
    /// The stack that it is for, as `PROJECT/NAME`.
    pub fn stack(&self) -> &str {
        &self.0.stack
    }

    /// What it is a preview of, such as `up` or `destroy`.
    pub fn command(&self) -> &str {
        &self.0.command
    }

    /// The steps, drift, outputs and diagnostics of the preview.
    pub fn report(&self) -> &Report {
        &self.0.report
    }

    /// Whether it [changes a resource or an output](Report::has_changes). Apply it even if not, or new
    /// options such as `protect` are not stored.
    pub fn has_changes(&self) -> bool {
        self.report().has_changes()
    }

    /// False if the program may declare more once it knows values that the preview did not. Applying
    /// the plan then also admits creates and updates that it does not show.
    pub fn is_complete(&self) -> bool {
        !self.0.promises.incomplete
    }

    /// What the program has [noted](crate::Context::note_in_plan) in it.
    pub fn notes(&self) -> &Map {
        &self.0.promises.notes
    }

    /// What it expects of a resource that the program declares, changed or not.
    pub fn resource(&self, urn: &Urn) -> Option<PlannedResource<'_>> {
        let (urn, expected) = self.0.promises.resources.get_key_value(urn)?;
        Some(PlannedResource::new(urn, expected))
    }

    /// Every resource, component and provider that the program declares, changed or not, in the order of their URNs. One
    /// that the targets leave out has its stored inputs or, if it is not made yet, is not among them.
    pub fn resources(&self) -> impl Iterator<Item = PlannedResource<'_>> {
        let will_exist = |it: &Expected| it.op != Op::Same || it.old.is_some() || it.import.is_some();
        let resources = self.0.promises.resources.iter().filter(|(_, expected)| will_exist(expected));
        let mut resources: Vec<_> = resources.map(|(urn, expected)| PlannedResource::new(urn, expected)).collect();
        resources.sort_unstable_by_key(|it| it.urn);
        resources.into_iter()
    }

    /// The least time that applying it should take, by the durations that earlier runs recorded.
    pub fn estimate(&self) -> Duration {
        self.0.promises.estimate
    }
}

/// What a [`Plan`] expects of one resource.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct PlannedResource<'a> {
    /// The resource.
    pub urn: &'a Urn,
    /// What is to be done: same, create, update, replace, read or read-replacement.
    pub op: Op,
    /// Whether it is to be protected.
    pub is_protected: bool,
    /// Its inputs as the program gives them, with those that are never stored unknown. Its provider may yet convert
    /// them, as from `"true"` to `true`, or fill in defaults; `outputs` has the result.
    pub inputs: &'a Map,
    /// The outputs that it will have, as far as its provider can tell.
    pub outputs: &'a Map,
    /// The provider of a real object.
    pub provider: Option<&'a Urn>,
    /// The id that it is imported by, or null.
    pub import_id: &'a Value,
    /// For a provider: where its plugin comes from.
    pub source: Option<&'a str>,
    /// For a provider: the versions of its plugin that will do.
    pub version: Option<&'a str>,
}

impl<'a> PlannedResource<'a> {
    fn new(urn: &'a Urn, expected: &'a Expected) -> PlannedResource<'a> {
        PlannedResource {
            urn,
            op: expected.op,
            is_protected: expected.options.protect,
            inputs: &expected.inputs,
            outputs: if expected.state.is_empty() { &expected.estimate } else { &expected.state },
            provider: expected.links.provider.as_ref(),
            import_id: &expected.options.import_id,
            source: expected.options.source.as_deref(),
            version: expected.options.version.as_deref(),
        }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report().fmt(f)
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("stack", &self.0.stack)
            .field("summary", &self.report().summary())
            .finish_non_exhaustive()
    }
}
