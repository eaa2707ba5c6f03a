//! Putting the nodes in order, and passing facts along their edges.

use std::collections::HashSet;

use stepwright_hcl::Errors;
use stepwright_internal::address::Mode;

use super::{Kind, Node, NodeId};
use crate::tree::Tree;

/// The most nodes of a cycle that its error names.
const MOST_NAMED: usize = 12;

/// Gives the nodes in an order in which each comes after all that it needs.
pub(super) fn settle(nodes: &mut [Node], tree: &Tree) -> Result<Vec<NodeId>, Errors> {
    for node in nodes.iter_mut() {
        for edges in [&mut node.uses, &mut node.after] {
            edges.sort_unstable();
            edges.dedup();
        }
    }
    detach_circular_validations(nodes);
    let order = sorted(nodes).map_err(|cycle| explain(&cycle, nodes, tree))?;
    for &id in &order {
        let any_use = |has_it: fn(&Node) -> bool| nodes[id].uses.iter().any(|used| has_it(&nodes[*used]));
        let (is_static, is_ephemeral) = match &nodes[id].kind {
            Kind::Resource(resource) => (false, resource.address.mode == Mode::Ephemeral),
            // These are ephemeral only if they say so.
            Kind::Variable { .. } | Kind::Output { .. } | Kind::Validation(_) => (!any_use(|it| !it.is_static), false),
            _ => (!any_use(|it| !it.is_static), any_use(|it| it.may_be_ephemeral)),
        };
        nodes[id].is_static = is_static;
        nodes[id].may_be_ephemeral |= is_ephemeral;
    }
    Ok(order)
}

/// A validation may look at a local that is made from the variable. It is then checked, but holds no user back.
fn detach_circular_validations(nodes: &mut [Node]) {
    for id in 0..nodes.len() {
        let Kind::Validated { variable, validation: Some(validation) } = nodes[id].kind else { continue };
        let mut open: Vec<NodeId> = nodes[validation].uses.clone();
        open.retain(|used| !matches!(nodes[*used].kind, Kind::Variable { .. }));
        let mut seen = HashSet::new();
        while let Some(next) = open.pop().filter(|_| !seen.contains(&id)) {
            if seen.insert(next) {
                open.extend(nodes[next].needs());
            }
        }
        if seen.contains(&id) {
            nodes[id].kind = Kind::Validated { variable, validation: None };
            nodes[id].uses = vec![variable];
        }
    }
}

/// The error is a cycle. This keeps a list of its own, since a chain may be longer than the thread's stack allows.
fn sorted(nodes: &[Node]) -> Result<Vec<NodeId>, Vec<NodeId>> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        Due,
        Open,
        Done,
    }
    let (mut order, mut visits) = (Vec::with_capacity(nodes.len()), vec![Visit::Due; nodes.len()]);
    for first in 0..nodes.len() {
        let mut path = Vec::from_iter((visits[first] == Visit::Due).then(|| (first, nodes[first].needs())));
        while let Some((id, needs)) = path.last_mut() {
            visits[*id] = Visit::Open;
            match needs.find(|need| visits[*need] != Visit::Done) {
                Some(need) if visits[need] == Visit::Open => {
                    return Err(path.iter().map(|(id, _)| *id).skip_while(|id| *id != need).collect());
                }
                Some(need) => path.push((need, nodes[need].needs())),
                None => {
                    visits[*id] = Visit::Done;
                    order.push(*id);
                    path.pop();
                }
            }
        }
    }
    Ok(order)
}

fn explain(cycle: &[NodeId], nodes: &[Node], tree: &Tree) -> Errors {
    let name = |id: &NodeId| match tree.modules[nodes[*id].module].address.to_string() {
        module if module.is_empty() => nodes[*id].name.clone(),
        module => format!("{module}.{}", nodes[*id].name),
    };
    let mut names: Vec<String> = cycle.iter().map(name).collect();
    names.dedup();
    if names.len() > MOST_NAMED {
        names.splice(MOST_NAMED.., ["…".to_owned()]);
    }
    let why = match &names[..] {
        [only] => format!("{only} refers to itself; even another of its instances cannot be used"),
        _ => format!("this is part of a cycle: {} → {}", names.join(" → "), names[0]),
    };
    nodes[cycle[0]].place.error(why).into()
}
