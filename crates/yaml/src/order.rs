//! The order of declaration.
//!
//! Each item is two nodes: itself, and itself with all of its descendants. Whatever depends on a
//! component comes after the second.

use std::collections::{HashMap, HashSet};

use crate::config;
use crate::outline::{Outline, Relation};
use crate::problem::Faults;

/// How many members of a cycle are named.
const MAX_NAMED: usize = 20;

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    Unseen,
    /// At this place on the path.
    Open(usize),
    Done,
}

/// Every item, after all that it needs, and otherwise in the order of the file.
pub(crate) fn of(outline: &Outline, faults: &mut Faults) -> Vec<usize> {
    let count = outline.items.len();
    let mut needs = needs(outline);
    prefer_default_providers(outline, &mut needs);

    // Providers' settings come first, since the engine must have them before any resource.
    let settings = outline.configs().enumerate().filter(|(_, (item, _))| config::setting(&item.name).is_some());
    let (mut visits, mut order) = (vec![Visit::Unseen; needs.len()], Vec::with_capacity(count));
    let mut path: Vec<(usize, std::slice::Iter<usize>)> = Vec::new();
    for root in settings.map(|(index, _)| index).chain(0..count) {
        let mut next = Some(root);
        loop {
            match next.map(|node| (node, visits[node])) {
                Some((node, Visit::Unseen)) => {
                    visits[node] = Visit::Open(path.len());
                    path.push((node, needs[node].iter()));
                }
                Some((_, Visit::Open(place))) => report_cycle(outline, path[place..].iter().map(|step| step.0), faults),
                Some((_, Visit::Done)) => {}
                None => {
                    let Some((node, _)) = path.pop() else { break };
                    visits[node] = Visit::Done;
                    order.extend((node < count).then_some(node));
                }
            }
            next = path.last_mut().and_then(|(_, rest)| rest.next().copied());
        }
    }
    order
}

fn needs(outline: &Outline) -> Vec<Vec<usize>> {
    let count = outline.items.len();
    let mut needs = vec![Vec::new(); 2 * count];
    for (index, item) in outline.items.iter().enumerate() {
        item.references(&mut needs[index]);
        for link in &item.links {
            let is_whole = link.relation == Relation::DependsOn && outline.items[link.target].is_component();
            needs[index].push(link.target);
            needs[index].extend(is_whole.then_some(count + link.target));
            if link.relation == Relation::Parent {
                needs[count + link.target].extend([index, count + index]);
            }
        }
    }
    needs
}

/// Puts a default provider before its package's resources, except those that it needs itself.
fn prefer_default_providers(outline: &Outline, needs: &mut [Vec<usize>]) {
    let mut users: HashMap<&str, Vec<usize>> = HashMap::new();
    for index in 0..outline.items.len() {
        if let Some(package) = outline.default_package(index) {
            users.entry(package).or_default().push(index);
        }
    }
    for (package, &provider) in &outline.default_providers {
        let Some(users) = users.get(&**package) else { continue };
        let (mut needed, mut open) = (HashSet::new(), vec![provider]);
        while let Some(node) = open.pop() {
            open.extend(needs[node].iter().filter(|&&other| needed.insert(other)));
        }
        for &user in users.iter().filter(|user| !needed.contains(user)) {
            needs[user].push(provider);
        }
    }
}

fn report_cycle(outline: &Outline, nodes: impl ExactSizeIterator<Item = usize>, faults: &mut Faults) {
    let (count, length) = (outline.items.len(), nodes.len());
    let members: Vec<usize> = nodes.take(MAX_NAMED).collect();
    let name = |&node: &usize| match node.checked_sub(count) {
        Some(whole) => format!("all that is under `{}`", outline.items[whole].name),
        None => format!("`{}`", outline.items[node].name),
    };
    let mut names: Vec<String> = members.iter().map(name).collect();
    // A variable and its call of `fn::invoke` have one name.
    names.dedup();
    names.extend((length > MAX_NAMED).then(|| format!("{} more", length - MAX_NAMED)));
    let message = format!("a cycle, in which each needs the next: {} -> {}", names.join(" -> "), names[0]);
    faults.add(outline.items[members[0] % count].span, message);
}
