//! What a preview promises.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use stepwright_internal::first_departure;
use stepwright_model::{Key, Map, Op, Options, Path, Urn};

use crate::program::{Declaration, Resource};
use crate::selection::Selection;
use crate::state::{Basis, Change};
use crate::{Report, StepStatus};

/// The result of a preview: an upper bound on what applying it may do. Cheap to clone.
///
/// Give it to [`Operation::plan`](crate::Operation::plan), or [save](crate::Stack::save_plan) it.
#[derive(Clone)]
pub struct Plan(pub(crate) Arc<Contents>);

pub(crate) struct Contents {
    pub stack: String,
    pub command: String,
    pub arguments: Vec<String>,
    pub basis: Basis,
    pub selection: Selection,
    pub promises: Promises,
    pub report: Report,
    /// It was read from a file, so the program may have changed since.
    pub saved: bool,
}

#[derive(Default)]
pub(crate) struct Promises {
    /// Each resource's random seed is made from it.
    pub seed: [u8; 32],
    pub incomplete: bool,
    /// What reading found: the state that the rest was planned on.
    pub readings: Vec<Change>,
    /// The cut-off creates to finish.
    pub resumes: BTreeSet<Key>,
    pub resources: HashMap<Urn, Expected>,
    pub deletes: BTreeSet<Key>,
    pub component_outputs: BTreeMap<Urn, Map>,
    /// The results of functions, by provider, name and arguments, so that `up` builds on the same.
    pub calls: BTreeMap<(Urn, String, Map), Map>,
    pub versions: BTreeMap<Urn, String>,
    pub estimate: Duration,
}

/// What the preview showed for one registration.
#[derive(Clone)]
pub(crate) struct Expected {
    /// Same, create, update, replace, read or read-replacement.
    pub op: Op,
    /// The import or import-replacement that comes first.
    pub import: Option<Op>,
    pub old: Option<Key>,
    /// The program's inputs, with write-only ones unknown.
    pub inputs: Map,
    pub state: Map,
    pub complete: bool,
    /// `None` where the provider was not asked what forces the replacement.
    pub forcing: Option<Vec<Path>>,
    pub delete_first: bool,
    /// The provider would change nothing, in the world or in the state, so it need not be asked again.
    pub settled: bool,
    pub options: Arc<Options>,
    pub links: Links,
    /// The length of the longest path from here, in milliseconds.
    pub rank: u64,
}

/// A registration's edges and aliases, by name.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Links {
    pub parent: Option<Urn>,
    pub provider: Option<Urn>,
    pub deleted_with: Option<Urn>,
    pub dependencies: Box<[Urn]>,
    pub aliases: Box<[Urn]>,
}

impl Links {
    pub(crate) fn of(declaration: &Declaration) -> Links {
        let urn = |resource: &Option<Resource>| resource.as_ref().map(|resource| resource.urn().clone());
        let dependencies: BTreeSet<&Urn> = declaration.dependencies().map(Resource::urn).collect();
        Links {
            parent: urn(&declaration.parent),
            provider: urn(&declaration.provider),
            deleted_with: urn(&declaration.deleted_with),
            dependencies: dependencies.into_iter().cloned().collect(),
            aliases: declaration.aliases.clone(),
        }
    }
}

impl Expected {
    pub(crate) fn new(op: Op, declaration: &Declaration, old: Option<Key>, inputs: Map) -> Expected {
        Expected {
            op,
            import: None,
            old,
            inputs,
            state: Map::new(),
            complete: false,
            forcing: None,
            delete_first: false,
            settled: false,
            options: declaration.options.clone(),
            links: Links::of(declaration),
            rank: 0,
        }
    }
}

impl Plan {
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

    /// The least time that applying it should take, by the durations that earlier runs recorded.
    pub fn estimate(&self) -> Duration {
        self.0.promises.estimate
    }

    pub(crate) fn promises(&self) -> &Promises {
        &self.0.promises
    }

    /// The resources that the preview was kept from planning.
    pub(crate) fn skipped(&self) -> HashSet<Urn> {
        let skipped = self.report().steps.iter().filter(|step| step.status == StepStatus::Skipped);
        skipped.map(|step| step.urn.clone()).filter(|urn| !self.promises().resources.contains_key(urn)).collect()
    }

    /// Whether the preview had to plan this without knowing its provider's settings.
    pub(crate) fn was_unchecked(&self, expected: &Expected) -> bool {
        let provider = expected.links.provider.as_ref().and_then(|urn| self.promises().resources.get(urn));
        provider.is_some_and(|provider| provider.inputs.has_unknown())
    }

    /// Refuses, in words, a step that goes beyond what the preview showed.
    pub(crate) fn admit(&self, urn: &Urn, actual: &Expected) -> Result<(), String> {
        let Some(expected) = self.promises().resources.get(urn) else {
            let unforeseen_is_fine =
                self.promises().incomplete && matches!(actual.op, Op::Create | Op::Update | Op::Read);
            return match actual.op {
                Op::Same => Ok(()),
                _ if unforeseen_is_fine => Ok(()),
                op => Err(format!("the preview showed no step for it, and now it needs `{op}`")),
            };
        };
        if !actual.op.constrained_to(expected.op) && (actual.op, expected.op) != (Op::Read, Op::ReadReplacement) {
            return Err(format!("the preview showed `{}`, and now it needs `{}`", expected.op, actual.op));
        }
        if let Some(path) = first_departure(&expected.inputs, &actual.inputs) {
            return Err(format!("the input {path} is not what the preview showed"));
        }
        if actual.options != expected.options {
            return Err("its options are not those of the preview".into());
        }
        // Edges that a program finds by looking at values may grow once those are known.
        if actual.links != expected.links && !self.promises().incomplete {
            return Err("its parent, provider, dependencies or aliases are not those of the preview".into());
        }
        let promised = |name: &str| expected.complete || expected.state.contains(name);
        match first_departure(&expected.state, &actual.state.filtered(|name, _| promised(name))) {
            Some(path) if actual.op == expected.op => {
                Err(format!("its provider now plans {path} otherwise than in the preview"))
            }
            _ => Ok(()),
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
