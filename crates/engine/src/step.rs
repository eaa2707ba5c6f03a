//! One step, as it is reported.

use std::fmt;
use std::time::Duration;

use stepwright_internal::mark_forcing;
use stepwright_model::{Difference, Map, Op, Path, Urn, Value, diff, drift};

/// Something that a run did to one resource, or that a preview says it would.
#[derive(Clone, Debug)]
pub struct Step {
    pub(crate) op: Op,
    pub(crate) effect: Op,
    pub(crate) urn: Urn,
    pub(crate) status: StepStatus,
    pub(crate) before: Map,
    pub(crate) after: Map,
    pub(crate) id: Value,
    pub(crate) outputs: Map,
    pub(crate) duration: Option<Duration>,
    /// Most steps have none, and there may be millions.
    pub(crate) detail: Option<Box<Detail>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Detail {
    pub ignored: Vec<Path>,
    pub forcing: Vec<Path>,
    pub causes: Vec<Urn>,
    pub reason: Option<String>,
    pub previous_urn: Option<Urn>,
    pub sets_guard: bool,
    pub retains: bool,
    /// It takes an entry out of the state that has no object of the stack's own, as a component has none.
    pub owns_nothing: bool,
}

/// What becomes of a real object that a step takes out of its stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fate {
    /// It is deleted: by its provider, or with what holds it.
    Destroyed,
    /// It stays as it is, and the stack forgets it.
    Retained,
}

impl Fate {
    /// `destroyed` or `retained`.
    pub const fn name(self) -> &'static str {
        match self {
            Fate::Destroyed => "destroyed",
            Fate::Retained => "retained",
        }
    }
}

/// How a step ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StepStatus {
    /// It is done and durable; in a preview, planned.
    Ok,
    /// It failed; a diagnostic says why.
    Failed,
    /// It was not tried, because of something else that failed or is blocked.
    Skipped,
}

impl StepStatus {
    /// `ok`, `failed` or `skipped`.
    pub const fn name(self) -> &'static str {
        match self {
            StepStatus::Ok => "ok",
            StepStatus::Failed => "failed",
            StepStatus::Skipped => "skipped",
        }
    }
}

impl Step {
    pub(crate) fn new(op: Op, urn: &Urn) -> Step {
        let (before, after, id, outputs, duration, detail) = Default::default();
        Step { op, effect: op, urn: urn.clone(), status: StepStatus::Ok, before, after, id, outputs, duration, detail }
    }

    pub(crate) fn showing(self, (before, after): (Map, Map)) -> Step {
        Step { before, after, ..self }
    }

    pub(crate) fn detailed(self, detail: Detail) -> Step {
        Step { detail: (detail != Detail::default()).then(|| Box::new(detail)), ..self }
    }

    pub(crate) fn ended(self, status: StepStatus) -> Step {
        Step { status, ..self }
    }

    /// What it does.
    pub fn op(&self) -> Op {
        self.op
    }

    /// What it counts as. A refresh counts as same, update or delete, by what it found; a read whose
    /// outputs did not change counts as same; a same that lifts `protect` or `retainOnDelete` counts as
    /// an update; any other step counts as its op.
    pub fn effect(&self) -> Op {
        self.effect
    }

    /// Whether a person should see it before it is applied: it changes or renames a resource, or
    /// changes a provider's settings in more than their secrets.
    pub fn is_change(&self) -> bool {
        if !self.urn.is_provider() {
            return self.effect != Op::Same || self.previous_urn().is_some();
        }
        let plain = |settings: &Map| settings.filtered(|_, value| !value.is_secret());
        let is_plain = |it: &Difference| !it.after.iter().chain(&it.before).any(|value| value.is_secret());
        diff(&plain(&self.before), &plain(&self.after), &[]).iter().any(is_plain)
    }

    /// Whether it leaves the object as it is, and sets `protect` or `retainOnDelete` without lifting the other.
    pub fn sets_guard(&self) -> bool {
        self.detail.as_ref().is_some_and(|detail| detail.sets_guard)
    }

    /// Whether it is a delete that only forgets the object, and leaves it as it is.
    #[doc(hidden)]
    pub fn retains(&self) -> bool {
        self.detail.as_ref().is_some_and(|detail| detail.retains)
    }

    /// For a delete, that of a replaced object too: what becomes of the object. `None` for any other step, and where the
    /// stack owns no object, as for a component.
    pub fn fate(&self) -> Option<Fate> {
        let owns_nothing = self.detail.as_ref().is_some_and(|detail| detail.owns_nothing);
        let fate = if self.retains() { Fate::Retained } else { Fate::Destroyed };
        (matches!(self.op, Op::Delete | Op::DeleteReplaced) && !owns_nothing).then_some(fate)
    }

    /// For a replacement: the properties whose changes force it.
    pub fn forcing(&self) -> &[Path] {
        self.detail.as_ref().map_or(&[], |detail| &detail.forcing)
    }

    /// The resource.
    pub fn urn(&self) -> &Urn {
        &self.urn
    }

    /// How it ended.
    pub fn status(&self) -> StepStatus {
        self.status
    }

    /// The changes from [`before`](Self::before) to [`after`](Self::after). A replacement's are on
    /// its [`Op::Replace`] step.
    pub fn diff(&self) -> Vec<Difference> {
        let (ignored, forcing) = self.detail.as_ref().map_or((&[][..], &[][..]), |it| (&it.ignored, &it.forcing));
        let compare = if self.op == Op::Refresh { drift } else { diff };
        let mut differences = compare(&self.before, &self.after, ignored);
        mark_forcing(&mut differences, forcing);
        differences
    }

    /// The state that the diff starts from. Empty where there is no diff.
    pub fn before(&self) -> &Map {
        &self.before
    }

    /// The planned state that the diff leads to. Empty where there is no diff.
    pub fn after(&self) -> &Map {
        &self.after
    }

    /// The resource's real id, once the step has succeeded. Null in a preview, and for a delete or a refresh.
    pub fn id(&self) -> &Value {
        &self.id
    }

    /// The resource's real outputs, once the step has succeeded. Empty in a preview, and for a delete or a refresh.
    pub fn outputs(&self) -> &Map {
        &self.outputs
    }

    /// For a replacement: the changing resources that the forcing properties are made from.
    pub fn causes(&self) -> &[Urn] {
        self.detail.as_ref().map_or(&[], |detail| &detail.causes)
    }

    /// What the diff does not show: why there is a step, or why it calls no provider.
    pub fn reason(&self) -> Option<&str> {
        self.detail.as_ref()?.reason.as_deref()
    }

    /// The resource's URN before this step renamed it.
    pub fn previous_urn(&self) -> Option<&Urn> {
        self.detail.as_ref()?.previous_urn.as_ref()
    }

    /// How long the provider took; in a preview, how long it took last time.
    pub fn duration(&self) -> Option<Duration> {
        self.duration
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ({}): {}", self.op.prefix(), self.urn.name(), self.urn.type_name(), self.op)?;
        match self.status {
            StepStatus::Ok => Ok(()),
            status => write!(f, " {}", status.name()),
        }
    }
}
