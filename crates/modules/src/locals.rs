//! The order in which locals can be evaluated.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use stepwright_hcl::{Errors, Expression, Reference};

#[derive(Clone, Copy)]
enum Visit {
    /// What it refers to is being put in order.
    Open,
    Done,
}

/// Each local comes after those that its text mentions, even in a branch that is not taken.
pub(crate) fn in_order(locals: &BTreeMap<Arc<str>, Expression>) -> Result<Vec<&str>, Errors> {
    let mentions = |name: &str| locals[name].references().into_iter();
    let local_of = |reference: &Reference| {
        let name = reference.steps.first().filter(|_| &*reference.root == "local")?.as_str()?;
        locals.get_key_value(name).map(|(name, _)| &**name)
    };
    let (mut order, mut visits) = (Vec::new(), HashMap::new());
    for first in locals.keys().map(|name| &**name) {
        if visits.contains_key(first) {
            continue;
        }
        visits.insert(first, Visit::Open);
        // A list of our own, since a chain of locals may be longer than the thread's stack allows.
        let mut path = vec![(first, mentions(first))];
        while let Some((name, references)) = path.last_mut() {
            let Some((next, reference)) = references.find_map(|it| Some((local_of(&it)?, it))) else {
                visits.insert(*name, Visit::Done);
                order.push(*name);
                path.pop();
                continue;
            };
            match visits.get(next) {
                Some(Visit::Done) => {}
                Some(Visit::Open) => {
                    let cycle = path.iter().map(|(name, _)| *name).skip_while(|name| *name != next).chain([next]);
                    let cycle: Vec<String> = cycle.map(|name| format!("local.{name}")).collect();
                    return Err(reference.place.error(format!("this closes a cycle: {}", cycle.join(" → "))).into());
                }
                None => {
                    visits.insert(next, Visit::Open);
                    path.push((next, mentions(next)));
                }
            }
        }
    }
    Ok(order)
}
