//! What targets and excludes leave a run to change.

use std::collections::{HashMap, HashSet};

use stepwright_model::{Entry, Intent, Key, Kind, Snapshot, Status, Urn};

use super::edges::{reach, targets_of};
use super::promises::beyond_plan;
use super::registrations::Registration;
use super::{Declared, Role, Serial};
use crate::selection::{Selection, first_unmatched};
use crate::wording::suggestion;
use crate::{Code, Diagnostic};

/// Which of the stored entries a run may change.
pub(crate) struct Scope {
    pub selection: Selection,
    /// What the `import` operation names. That operation changes nothing else.
    pub import: Option<Urn>,
    /// The entries that are targeted only because they depend on a target.
    dependents: HashSet<Key>,
    /// What the program has [asked to leave as it is](crate::Context::keep_stored).
    pub kept: HashSet<Urn>,
}

impl Scope {
    pub(crate) fn new(selection: &Selection, snapshot: &Snapshot) -> Scope {
        let mut dependents = HashSet::new();
        if selection.dependents && !selection.targets.is_empty() && selection.selected.is_none() {
            let named = snapshot.entries().filter(|entry| selection.names(&entry.urn)).map(|entry| entry.key);
            reach(named, |key| snapshot.users(key).collect(), &mut dependents);
        }
        Scope { selection: selection.clone(), import: None, dependents, kept: HashSet::new() }
    }

    pub(crate) fn is_everything(&self) -> bool {
        self.selection.is_everything() && self.import.is_none()
    }

    pub(crate) fn includes(&self, entry: &Entry) -> bool {
        let is_targeted = self.selection.names(&entry.urn) || self.dependents.contains(&entry.key);
        let is_left_out = self.selection.excludes(&entry.urn) || self.kept.contains(&entry.urn);
        self.import.is_none() && is_targeted && !is_left_out
    }

    /// Refuses a name that matches none of the `known` resources, or a replacement of none of the `stored`.
    pub(crate) fn refuse_unmatched(&self, known: &[&Urn], stored: &[&Urn], lacking: &str) -> Result<(), Diagnostic> {
        let selection = &self.selection;
        if selection.selected.is_some() {
            return Ok(());
        }
        let hint = |name, among: &[&Urn]| suggestion(name, among.iter().map(|urn| urn.name()));
        let unknown = [&selection.targets, &selection.excludes]
            .into_iter()
            .find_map(|patterns| first_unmatched(patterns, known.iter().copied()))
            .map(|name| format!("{lacking} resource named {name}{}", hint(name, known)));
        let unstored = first_unmatched(&selection.replaces, stored.iter().copied())
            .map(|name| format!("the state has no resource named {name} to replace{}", hint(name, stored)));
        unknown.or(unstored).map_or(Ok(()), |message| Err(Diagnostic::error(Code::NoSuchResource, message)))
    }
}

/// What the scope makes of one declaration.
#[derive(Clone, Default)]
pub(crate) struct Standing {
    /// The run may change it.
    pub selected: bool,
    /// A target names it or, with dependents, something that it needs.
    targeted: bool,
    /// The resource that is not targeted, and so never made, that it is or is made from.
    absent: Option<Urn>,
    /// It is a `get` that needs no target, and only `absent` keeps it from being read.
    is_unread: bool,
}

impl Standing {
    /// Whether it will have outputs.
    pub(crate) fn is_present(&self) -> bool {
        self.absent.is_none()
    }

    /// A program may fail for want of what a `get` gives, with no word of its own on why.
    pub(crate) fn warning(&self) -> Option<Diagnostic> {
        let absent = self.absent.as_ref().filter(|_| self.is_unread)?.name();
        let why = format!(
            "it is not read, because it needs {absent}, which is not targeted and so is not created; if the program \
             cannot do without it, target that too"
        );
        Some(Diagnostic::warning(Code::NotTargeted, why))
    }
}

/// Whether a declaration may be acted on, given the `earlier` ones; an error if it may but cannot be.
pub(super) fn standing(
    scope: &Scope,
    earlier: &[Registration],
    declared: &Declared<'_>,
    old: Option<&Entry>,
) -> Result<Standing, Diagnostic> {
    // A program with a selector of its own declares only what the run may change.
    let (selection, has_selector) = (&scope.selection, scope.selection.selected.is_some());
    if scope.is_everything() || (has_selector && selection.left_alone.is_empty()) {
        return Ok(Standing { selected: true, ..Standing::default() });
    }
    let needs = || declared.needs.iter().map(|need| &earlier[*need].standing);
    let urns = || [declared.urn].into_iter().chain(old.map(|old| &old.urn)).filter(|_| declared.role != Role::Group);
    let is_excluded =
        urns().any(|urn| if has_selector { selection.left_alone.contains(urn) } else { selection.excludes(urn) });
    let is_dependent = selection.dependents
        && (needs().any(|need| need.targeted) || old.is_some_and(|old| scope.dependents.contains(&old.key)));
    let targeted = match &scope.import {
        Some(urn) => urn == declared.urn,
        None => has_selector || is_dependent || urns().any(|urn| selection.names(urn)),
    };
    let absent = needs().find_map(|need| need.absent.clone());
    let lost = absent.as_ref().filter(|it| selection.left_alone.contains(it));
    let is_excluded = is_excluded || (lost.is_some() && !selection.left_alone.changed_by_plan.contains(declared.urn));
    let is_read_in_any_case =
        declared.is_read_without_target && scope.import.is_none() && old.is_none_or(|old| old.kind == Kind::External);
    let selected = match declared.role {
        Role::External if is_read_in_any_case && !targeted => absent.is_none() && !is_excluded,
        Role::Function | Role::Group => absent.is_none(),
        Role::Outputs => absent.is_none() && declared.parent.is_some_and(|it| earlier[it].standing.selected),
        Role::Provider => absent.is_none() && !is_excluded,
        Role::Managed | Role::External | Role::Component => targeted && !is_excluded,
    };
    if let Some(lost) = lost.filter(|_| selected) {
        return Err(
            beyond_plan(format_args!("it needs {}, which another run has removed", lost.name())).about(declared.urn)
        );
    }
    if let Some(absent) = absent.as_ref().filter(|_| selected) {
        let why =
            format!("it needs {}, which is not targeted and so will not be created; target that too", absent.name());
        return Err(Diagnostic::error(Code::NotTargeted, why).about(declared.urn));
    }
    // What is only a component so far has none of the outputs that the program takes from it.
    let has_outputs = |old: &Entry| old.kind.is_real() || matches!(declared.role, Role::Component | Role::Provider);
    // A plan does not read what it leaves alone, so it cannot tell whether another run's delete has happened.
    let may_be_gone = |old: &Entry| {
        old.pending.is_some_and(|pending| pending.intent == Intent::Delete) && selection.left_alone.contains(&old.urn)
    };
    let exists = old.is_some_and(|old| old.status == Status::Live && has_outputs(old) && !may_be_gone(old));
    let is_unread = is_read_in_any_case && !is_excluded && absent.is_some();
    let absent = (!selected && !exists).then(|| absent.unwrap_or_else(|| declared.urn.clone()));
    Ok(Standing { selected, targeted, absent, is_unread })
}

/// Finds where a target's new edges would close a cycle with the old edges that untargeted resources keep.
#[derive(Default)]
pub(super) struct CycleGuard {
    behind_untargeted: HashSet<Key>,
}

impl CycleGuard {
    pub(super) fn note_untargeted(&mut self, base: &Snapshot, key: Key) {
        reach([key], |key| targets_of(base, key), &mut self.behind_untargeted);
    }

    /// The untargeted resource whose old edges lead back to the entry `key` from its new `needs`.
    pub(super) fn find(
        &self,
        key: Key,
        needs: &[Serial],
        base: &Snapshot,
        registrations: &[Registration],
        claims: &HashMap<Key, Serial>,
    ) -> Option<Urn> {
        if !self.behind_untargeted.contains(&key) {
            return None;
        }
        let (mut seen, mut reached, mut open) = (HashSet::new(), HashSet::new(), needs.to_vec());
        while let Some(serial) = open.pop() {
            let Some(registration) = registrations.get(serial).filter(|_| seen.insert(serial)) else { continue };
            if registration.standing.selected {
                open.extend(&registration.needs);
                continue;
            }
            // What its old edges lead to may have its old edges still, or its new ones already.
            let old_edges = |from| {
                open.extend(claims.get(&from));
                targets_of(base, from)
            };
            reach(registration.old, old_edges, &mut reached);
            if reached.contains(&key) {
                return Some(registration.urn.clone());
            }
        }
        None
    }
}
