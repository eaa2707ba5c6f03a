//! Which deletes come before related changes, for a program that [deletes eagerly](crate::Context::delete_eagerly).
//!
//! Many objects are only a part of another, as a grant is of a database and a rule of a firewall. If the same part is now made by a
//! resource of another type, or by the whole, a delete that came afterwards would take it away again. Terraform deletes first.
//! Nothing says which objects are related in this way, so any two of one package that have a text in common may be.

use std::collections::HashSet;

use stepwright_model::{Entry, Key, Kind, Op, Status};

use super::edges::reach;
use super::{DeletePlan, Forecast};

/// The objects that have left the program, less those that something must first move off or outlast.
pub(super) fn left_and_unused<'a>(plan: &DeletePlan, forecast: &Forecast<'a>) -> Vec<&'a Entry> {
    let (base, registrations) = (forecast.base(), forecast.registrations());
    let has_left = |entry: &Entry| {
        let is_sure = !plan.with_successor.contains(&entry.key) && !plan.undeclared.contains(&entry.key);
        plan.leaving.contains(&entry.key) && is_sure && plan.may_free(entry.key) && registrations.may_go_in_use(entry)
    };
    let only_passes_on = |entry: &Entry| entry.kind == Kind::Group || has_left(entry);
    let users = base
        .entries()
        .filter(|it| it.status != Status::Hollow && !only_passes_on(it) && !plan.is_deleted_first(it.key));
    let used_by = |key| base.get(key).filter(|it| only_passes_on(it)).map(|it| it.edges.targets().collect());
    let mut in_use: HashSet<Key> = users.flat_map(|user| held_by(user, forecast)).collect();
    reach(in_use.clone(), |key| used_by(key).unwrap_or_default(), &mut in_use);
    base.entries().map(|it| &**it).filter(|it| has_left(it) && !in_use.contains(&it.key)).collect()
}

/// What an entry that stays for now needs until its own step is done, or until the end.
fn held_by(user: &Entry, forecast: &Forecast<'_>) -> Vec<Key> {
    match forecast.expected_of(user.key).filter(|_| user.kind == Kind::Managed).map(|it| it.op) {
        Some(Op::Same) => Vec::new(),
        // An entry with no inputs is from another tool's state, which does not tell a reference from a mere order.
        Some(Op::Update) if !user.inputs.is_empty() => user.edges.input_sources.iter().map(|(_, key)| *key).collect(),
        _ => user.edges.targets().collect(),
    }
}
