//! What `--target` and `--exclude` leave a run to change.

use std::collections::HashSet;

use stepwright_model::{Entry, Key, Snapshot, Status, Urn};

use super::graph::Id;
use super::{Running, Scheduler};
use crate::program::{Declaration, Role};
use crate::run::Command;
use crate::selection::{Selection, first_unmatched};
use crate::wording::suggestion;
use crate::{Diagnostic, ErrorKind};

/// What the selection makes of one declaration.
#[derive(Clone, Default)]
pub(super) struct Standing {
    pub selected: bool,
    /// A target names it or, with dependents, something that it needs.
    targeted: bool,
    /// The resource that is not targeted, and so never made, that it is or is made from.
    absent: Option<Urn>,
}

impl Standing {
    /// Whether it will have outputs.
    pub(super) fn is_present(&self) -> bool {
        self.absent.is_none()
    }
}

fn closure(seeds: impl IntoIterator<Item = Key>, mut next: impl FnMut(Key) -> Vec<Key>, found: &mut HashSet<Key>) {
    let mut open: Vec<Key> = seeds.into_iter().flat_map(&mut next).collect();
    while let Some(key) = open.pop() {
        if found.insert(key) {
            open.extend(next(key));
        }
    }
}

fn targets_of(snapshot: &Snapshot, key: Key) -> Vec<Key> {
    snapshot.get(key).map(|entry| entry.edges.targets().collect()).unwrap_or_default()
}

/// Everything that `seeds` need, however indirectly.
pub(crate) fn needed_by(snapshot: &Snapshot, seeds: impl IntoIterator<Item = Key>) -> HashSet<Key> {
    let mut found = HashSet::new();
    closure(seeds, |key| targets_of(snapshot, key), &mut found);
    found
}

/// The entries that are targeted only because they depend on a target.
pub(super) fn dependents_of_targets(selection: &Selection, snapshot: &Snapshot) -> HashSet<Key> {
    let mut found = HashSet::new();
    if selection.dependents && !selection.targets.is_empty() {
        let named = snapshot.entries().filter(|entry| selection.names(&entry.urn)).map(|entry| entry.key);
        closure(named, |key| snapshot.users(key).collect(), &mut found);
    }
    found
}

impl Scheduler {
    /// Says of a stored entry whether the run may change it.
    pub(crate) fn selection_in(&self, snapshot: &Snapshot) -> impl Fn(&Entry) -> bool + use<> {
        let selection = self.session.request.selection.clone();
        let dependents = dependents_of_targets(&selection, snapshot);
        move |entry| !selection.excludes(&entry.urn) && (selection.names(&entry.urn) || dependents.contains(&entry.key))
    }

    pub(super) fn may_change(&self, entry: &Entry) -> bool {
        let selection = &self.session.request.selection;
        match self.registration_of(entry.key) {
            Some(registration) => registration.selected,
            None if matches!(self.session.request.command, Command::Import(_)) => false,
            None => {
                !selection.excludes(&entry.urn)
                    && (selection.names(&entry.urn) || self.declared.old_dependents.contains(&entry.key))
            }
        }
    }

    /// Decides whether a declaration may be acted on; an error if it may but cannot be.
    pub(super) fn standing(&mut self, declaration: &Declaration, old: Option<&Entry>) -> Result<Standing, String> {
        let (selection, declared) = (&self.session.request.selection, &self.declared);
        if selection.is_everything() && declared.adoption.is_none() {
            return Ok(Standing { selected: true, ..Standing::default() });
        }
        let of = |resource: &crate::Resource| &declared.standings[resource.serial()];
        let mut urns = [declaration.urn()].into_iter().chain(old.map(|old| &old.urn));
        let is_excluded = urns.clone().any(|urn| selection.excludes(urn));
        let is_dependent = selection.dependents
            && (declaration.needs().any(|need| of(need).targeted)
                || old.is_some_and(|old| declared.old_dependents.contains(&old.key)));
        let targeted = match &declared.adoption {
            Some((urn, _)) => urn == declaration.urn(),
            None => is_dependent || urns.any(|urn| selection.names(urn)),
        };
        let absent = declaration.needs().find_map(|need| of(need).absent.clone());
        let selected = match declaration.role {
            Role::Function => absent.is_none(),
            Role::Outputs => {
                absent.is_none() && declaration.parent.as_ref().is_some_and(|component| of(component).selected)
            }
            Role::Provider { .. } => absent.is_none() && !is_excluded,
            _ => targeted && !is_excluded,
        };
        if let Some(absent) = absent.as_ref().filter(|_| selected) {
            return Err(format!(
                "it needs {}, which is not targeted and so will not be created; target that too",
                absent.name()
            ));
        }
        // What is only a component so far has none of the outputs that the program takes from it.
        let stands_in = |old: &Entry| old.kind.is_real() || !declaration.role.needs_provider();
        let exists = old.is_some_and(|old| old.status == Status::Live && stands_in(old));
        let absent = (!selected && !exists).then(|| absent.unwrap_or_else(|| declaration.urn().clone()));
        match old {
            Some(old) if selected => self.check_for_cycle(declaration, old.key)?,
            Some(old) => {
                let base = self.session.base();
                closure([old.key], |key| targets_of(base, key), &mut self.declared.behind_untargeted);
            }
            None => {}
        }
        Ok(Standing { selected, targeted, absent })
    }

    /// Refuses to give the entry `key` the edges of `declaration`, where they would close a cycle.
    pub(super) fn check_for_cycle(&self, declaration: &Declaration, key: Key) -> Result<(), String> {
        let Some(other) = self.closes_cycle(declaration, key) else { return Ok(()) };
        Err(format!(
            "it would depend on {}, which is not targeted and still depends on it; target that too",
            other.name()
        ))
    }

    /// The untargeted resource whose old edges lead back to `key` from what `declaration` now needs.
    fn closes_cycle(&self, declaration: &Declaration, key: Key) -> Option<Urn> {
        if !self.declared.behind_untargeted.contains(&key) {
            return None;
        }
        let (base, declared) = (self.session.base(), &self.declared);
        let new_edges = |declaration: &Declaration| {
            declaration.needs().map(|need| declared.nodes[need.serial()]).collect::<Vec<Id>>()
        };
        let (mut seen, mut reached, mut open) = (HashSet::new(), HashSet::new(), new_edges(declaration));
        while let Some(id) = open.pop() {
            let Some(registration) = self.graph[id].registration().filter(|_| seen.insert(id)) else { continue };
            if registration.selected {
                open.extend(new_edges(&registration.declaration));
                continue;
            }
            // What its old edges lead to may have its old edges still, or its new ones already.
            let old_edges = |from| {
                open.extend(declared.claims.get(&from));
                targets_of(base, from)
            };
            closure(registration.old, old_edges, &mut reached);
            if reached.contains(&key) {
                return Some(registration.declaration.urn().clone());
            }
        }
        None
    }

    /// What is excluded and new stays unknown even in a real run, and the program may then leave out
    /// what it would decide from that. Targets, unlike excludes, name what may go.
    pub(super) fn is_misled_by_excludes(&self, program: &Running) -> bool {
        let is_misled = program.cx.met_unknown()
            && self.session.request.selection.targets.is_empty()
            && self.declared.adoption.is_none()
            && !self.declared.standings.iter().all(Standing::is_present);
        if is_misled {
            let why = "the program may have needed something that is excluded, so nothing is taken to have left it";
            self.session.journal.warn(None, why);
        }
        is_misled
    }

    /// Once the program has ended: refuses names that match nothing.
    pub(super) fn check_patterns(&self) {
        let (selection, base) = (&self.session.request.selection, self.session.base());
        if *selection == Selection::default() {
            return;
        }
        let named = |is_wanted: fn(&crate::worker::Registration) -> bool| {
            let declared = self.registrations().filter(|(_, it)| is_wanted(it)).map(|(_, it)| it.declaration.urn());
            declared.chain(base.entries().map(|entry| &entry.urn)).collect::<Vec<_>>()
        };
        let (known, stored) = (named(|it| it.declaration.role.kind().is_some()), named(|it| it.old.is_some()));
        let hint = |name, among: &[&Urn]| suggestion(name, among.iter().map(|urn| urn.name()));
        let unknown = [&selection.targets, &selection.excludes]
            .into_iter()
            .find_map(|it| first_unmatched(it, known.iter().copied()));
        let unknown = unknown
            .map(|name| format!("neither the program nor the state has a resource named {name}{}", hint(name, &known)));
        let unstored = first_unmatched(&selection.replaces, stored.iter().copied())
            .map(|name| format!("the state has no resource named {name} to replace{}", hint(name, &stored)));
        if let Some(message) = unknown.or(unstored) {
            self.session.refuse(ErrorKind::Invalid, Diagnostic::error(None, message));
        }
    }
}
