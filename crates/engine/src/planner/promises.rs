//! What a preview promises, and whether a run keeps to it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};
use stepwright_internal::first_departure;
use stepwright_model::{Entry, Key, Kind, Map, Op, Urn, Value, without_blanks};

use super::secrecy::without_secret_values;
use super::{DeletePlan, Expected, Goal, Links, Registrations};
use crate::state::Change;
use crate::wording::listed;
use crate::{Code, Diagnostic, Remedy, Step, StepStatus};

#[derive(Clone, Default)]
pub(crate) struct Promises {
    pub source: Source,
    /// Each resource's random seed is made from it.
    pub seed: [u8; 32],
    pub incomplete: bool,
    /// What reading found: the state that the rest was planned on.
    pub readings: Vec<Change>,
    /// The cut-off creates to finish.
    pub resumes: BTreeSet<Key>,
    /// Boxed, since a table has up to half its places empty.
    pub resources: HashMap<Urn, Box<Expected>>,
    /// The resources that the preview was kept from planning.
    pub skipped: HashSet<Urn>,
    pub deletes: BTreeSet<Key>,
    /// Those of `deletes` whose objects stay.
    pub forgets: BTreeSet<Key>,
    pub component_outputs: BTreeMap<Urn, Map>,
    /// The results of functions, so that the run builds on the same: by provider, name and arguments, and
    /// then by label, since two calls that are alike may give different results.
    pub calls: BTreeMap<(Urn, String, Map), BTreeMap<String, Map>>,
    /// What each of those calls depends on, by its URN.
    pub call_sources: BTreeMap<Urn, Box<[Urn]>>,
    /// What each output of the stack is made from, if the plan changes it.
    pub output_sources: BTreeMap<Arc<str>, Box<[Urn]>>,
    /// Of a saved plan: the stack's outputs, as the preview showed them.
    pub outputs: Map,
    /// Of a rebased plan: the outputs that it changes. All others stay as they are stored.
    pub changed_outputs: HashSet<Arc<str>>,
    /// What the program has [noted](crate::Context::note_in_plan).
    pub notes: Map,
    pub versions: BTreeMap<Urn, String>,
    pub estimate: Duration,
}

/// Where a plan comes from.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Source {
    #[default]
    ThisProcess,
    /// A file, so the program may have changed since.
    Saved,
    /// Another plan, which has been [carried over](super::rebase) to a state that has moved on.
    Rebased,
    /// A file of version 1, which names each descendant of a component where a group now stands for them.
    SavedBeforeGroups,
}

pub(crate) fn beyond_plan(why: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(Code::StalePlan, format_args!("refused, because {why}; preview again"))
}

impl Promises {
    /// Whether the program or the state may differ from its preview's, so that it must be rehearsed.
    pub(crate) fn needs_rehearsal(&self) -> bool {
        self.source != Source::ThisProcess
    }

    pub(crate) fn is_rebased(&self) -> bool {
        self.source == Source::Rebased
    }

    /// Tells it from every other plan, and gives nothing of its seed away.
    pub(crate) fn id(&self) -> String {
        hex::encode(&Sha256::digest(self.seed)[..8])
    }

    /// The program's `outputs`, with those that the plan is not to change as they are `stored`.
    pub(crate) fn outputs_to_store(&self, outputs: Map, stored: &Map) -> Map {
        if !self.is_rebased() {
            return outputs;
        }
        let changed = &self.changed_outputs;
        stored.filtered(|name, _| !changed.contains(name)).merged(&outputs.filtered(|name, _| changed.contains(name)))
    }

    pub(crate) fn note_skipped(&mut self, steps: &[Step]) {
        let skipped = steps.iter().filter(|step| step.status == StepStatus::Skipped).map(|step| &step.urn);
        self.skipped = skipped.filter(|urn| !self.resources.contains_key(urn)).cloned().collect();
    }

    /// Whether the preview has asked the provider this very question, and found nothing to do.
    pub(crate) fn found_unchanged(&self, urn: &Urn, inputs: &Map, old: &Entry) -> bool {
        let expected = self.resources.get(urn).filter(|expected| expected.certainty.is_unchanged);
        expected.is_some_and(|it| it.old == Some(old.key) && old.exists() && it.inputs == *inputs)
    }

    /// The value that the preview showed for an input, if the goal now asks for another and this one can be kept
    /// without giving an object a value that it does not have already.
    pub(crate) fn outdated_input<'a>(&'a self, goal: &Goal, old: &'a Entry, name: &str) -> Option<&'a Value> {
        let expected = self.resources.get(&goal.urn)?;
        // A plan has no inputs for a component, whose stored ones are as it declared them.
        let shown = if old.kind == Kind::Component { &old.inputs[name] } else { &expected.inputs[name] };
        let can_be_kept = match (expected.op, old.kind) {
            (Op::Same, _) | (Op::Update, Kind::Provider) => true,
            (Op::Update, Kind::Managed) => shown.equivalent(&old.inputs[name]),
            _ => false,
        };
        let is_known = !shown.has_unknown() && !goal.transient.contains(name);
        let is_outdated = || !shown.equivalent(&expected.ignoring_changes(&goal.inputs)[name]);
        (can_be_kept && is_known && is_outdated()).then_some(shown)
    }

    /// The value that the preview showed for an input of a resource that it changes, if `actual` has another.
    pub(crate) fn other_input(&self, urn: &Urn, actual: &Expected, name: &str) -> Option<&Value> {
        let expected = self.resources.get(urn).filter(|it| it.op != Op::Same)?;
        let only = |inputs: &Map| inputs.filtered(|it, _| it == name);
        first_departure(&only(&expected.inputs), &only(&actual.inputs)).map(|_| &expected.inputs[name])
    }

    /// Whether the preview planned this resource against that stored entry.
    pub(crate) fn planned_on(&self, urn: &Urn, old: &Entry) -> bool {
        self.resources.get(urn).is_some_and(|it| it.old == Some(old.key) && it.import.is_none())
    }

    pub(crate) fn result_of(&self, question: &(Urn, String, Map), label: &str) -> Option<&Map> {
        let results = self.calls.get(question)?;
        results.get(label).or_else(|| results.values().next())
    }

    /// Refuses a step that goes beyond what the preview showed.
    pub(crate) fn admit(&self, urn: &Urn, actual: &Expected) -> Result<(), Diagnostic> {
        let Some(why) = self.objection(urn, actual) else { return Ok(()) };
        let refusal = beyond_plan(why).about(urn);
        // A preview that was made a moment ago, from the same program, would only be refused again.
        let varies = !self.needs_rehearsal() && self.resources.get(urn).is_some_and(|it| it.is_asked_otherwise(actual));
        Err(if varies { refusal.with(Remedy::SkipPreview) } else { refusal })
    }

    fn objection(&self, urn: &Urn, actual: &Expected) -> Option<String> {
        let Some(expected) = self.resources.get(urn) else {
            let is_admitted = match actual.op {
                Op::Same => true,
                Op::Create | Op::Update | Op::Read => self.incomplete,
                // A preview that did not see it declared has shown its object deleted.
                Op::Replace => self.incomplete && actual.old.is_some_and(|old| self.deletes.contains(&old)),
                _ => false,
            };
            return (!is_admitted)
                .then(|| format!("the preview showed no step for it, and now it needs `{}`", actual.op));
        };
        let op = if actual.certainty.only_rotates_secrets { Op::Same } else { actual.op };
        if !op.constrained_to(expected.op) && (op, expected.op) != (Op::Read, Op::ReadReplacement) {
            return Some(format!("the preview showed `{}`, and now it needs `{}`", expected.op, actual.op));
        }
        // A provider's credentials may be rotated while a plan waits.
        let plain_departure =
            || first_departure(&without_secret_values(&expected.inputs), &without_secret_values(&actual.inputs));
        if let Some(path) = expected
            .first_other_input(actual)
            .and_then(|it| if urn.is_provider() { plain_departure() } else { Some(it) })
        {
            return Some(format!("the input {path} is not what the preview showed"));
        }
        if !expected.admits_options(&actual.options) {
            return Some("its options are not those of the preview".into());
        }
        // Edges that a program finds by looking at values may grow once those are known.
        if !self.incomplete && !self.has_links(&expected.links, &actual.links) {
            return Some("its parent, provider, dependencies or aliases are not those of the preview".into());
        }
        let is_promised = |name: &str| expected.complete || expected.state.contains(name);
        let state = actual.state.filtered(|name, _| is_promised(name));
        let path = match self.is_rebased() {
            // Another run's refresh may have stored the same in other words.
            true => first_departure(&without_blanks(&expected.state), &without_blanks(&state)),
            false => first_departure(&expected.state, &state),
        };
        path.filter(|_| actual.op == expected.op)
            .map(|path| format!("its provider now plans {path} otherwise than in the preview"))
    }

    fn has_links(&self, expected: &Links, actual: &Links) -> bool {
        if self.source != Source::SavedBeforeGroups {
            return expected == actual;
        }
        let is_group = |urn: &Urn| urn.type_name() == Entry::GROUP_TYPE;
        let has_dependencies = expected.dependencies == actual.dependencies
            || (actual.dependencies.iter().any(is_group)
                && actual
                    .dependencies
                    .iter()
                    .all(|it| is_group(it) || expected.dependencies.binary_search(it).is_ok()));
        // Version 1 also kept an alias under the stack that it was written for.
        let local = |links: &Links| -> BTreeSet<(String, String)> {
            links.aliases.iter().map(|urn| (urn.types().into(), urn.name().into())).collect()
        };
        (&expected.parent, &expected.provider, &expected.deleted_with)
            == (&actual.parent, &actual.provider, &actual.deleted_with)
            && has_dependencies
            && local(actual).is_subset(&local(expected))
    }

    /// The `outputs` that an import or an upgrade has given, with those that the preview built on in place of its own. A
    /// provider may make up others each time, such as a salted hash.
    pub(crate) fn as_previewed(&self, urn: &Urn, outputs: Map) -> Map {
        match self.resources.get(urn).map(|expected| &expected.found) {
            Some(found) if found.get("id").is_none_or(|id| id.equivalent(&outputs["id"])) => outputs.merged(found),
            _ => outputs,
        }
    }

    /// Refuses an import that the preview did not show.
    pub(crate) fn admit_import(&self, urn: &Urn, op: Op) -> Result<(), Diagnostic> {
        match self.resources.get(urn).map_or(self.incomplete, |expected| expected.import == Some(op)) {
            true => Ok(()),
            false => Err(beyond_plan(format_args!("the preview did not show `{op}`")).about(urn)),
        }
    }

    pub(crate) fn admit_version(&self, provider: &Urn, version: Option<&String>) -> Result<(), Diagnostic> {
        match self.versions.get(provider).filter(|promised| Some(*promised) != version) {
            None => Ok(()),
            Some(it) => {
                Err(beyond_plan(format_args!("the plan was made with version {it} of this provider")).about(provider))
            }
        }
    }

    pub(crate) fn admit_component_outputs(&self, component: &Urn, outputs: &Map) -> Result<(), Diagnostic> {
        let promised = self.component_outputs.get(component).filter(|_| self.needs_rehearsal() && !self.incomplete);
        match promised.and_then(|promised| first_departure(promised, outputs)) {
            None => Ok(()),
            Some(path) => {
                Err(beyond_plan(format_args!("its output {path} is not what the preview showed")).about(component))
            }
        }
    }

    /// Refuses to delete an object first, where a saved plan showed its successor made first.
    pub(crate) fn admit_orders(&self, deletes: &DeletePlan) -> Vec<Diagnostic> {
        let is_reversed = |it: &Expected| {
            it.op == Op::Replace && !it.delete_first && it.old.is_some_and(|old| deletes.is_deleted_first(old))
        };
        // Version 1 did not show every order that its runs kept to.
        let has_shown_all = matches!(self.source, Source::Saved | Source::Rebased);
        let reversed = self.resources.iter().filter(|(_, it)| has_shown_all && is_reversed(it));
        let why = "it must be deleted before it is replaced, which the preview did not show";
        reversed.map(|(urn, _)| beyond_plan(why).about(urn)).collect()
    }

    /// Once the program has ended: refuses a run in which steps of the plan never came.
    pub(crate) fn require_all_steps(&self, registrations: &Registrations, has_errors: bool) -> Result<(), Diagnostic> {
        let declared: HashSet<&Urn> = registrations.iter().map(|it| &it.urn).collect();
        let undeclared = self.resources.iter().filter(|(urn, it)| it.op != Op::Same && !declared.contains(urn));
        let is_kept_after_all = |key: &&Key| {
            registrations.of(**key).is_some_and(|it| it.role.is_resource() && !self.resources.contains_key(&it.urn))
        };
        let kept = self.deletes.iter().filter(|_| !self.incomplete && !has_errors).filter(is_kept_after_all);
        let kept = kept.filter_map(|key| registrations.base().get(*key)).map(|entry| &entry.urn);
        let mut names: Vec<&str> = undeclared.map(|(urn, _)| urn).chain(kept).map(Urn::name).collect();
        if names.is_empty() {
            return Ok(());
        }
        names.sort_unstable();
        let why =
            format!("the plan has steps for {}, which the program no longer asks for; preview again", listed(&names));
        Err(Diagnostic::error(Code::StalePlan, why))
    }
}
