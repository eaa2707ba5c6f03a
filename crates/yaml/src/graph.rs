//! Which resources need which, as the text of a program says.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::outline::{Outline, Relation, Role};

/// A resource in a [graph](crate::ProgramFile::graph). Others are named by their place in that graph.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Vertex {
    /// The name in its URN.
    pub name: String,
    /// Its type.
    pub type_name: String,
    /// Its parent.
    pub parent: Option<usize>,
    /// Those that its inputs and other options refer to, through variables and functions too. Sorted.
    pub dependencies: Vec<usize>,
}

pub(crate) fn of(outline: &Outline) -> Vec<Vertex> {
    let resources = || outline.declared().filter(|(_, it)| !matches!(it.role, Role::Provider | Role::Invoke));
    let places: HashMap<usize, usize> = resources().enumerate().map(|(place, (index, _))| (index, place)).collect();
    let vertices = resources().map(|(index, declared)| Vertex {
        name: declared.name.to_string(),
        type_name: declared.type_name.to_string(),
        parent: outline.ancestors(index).next().and_then(|parent| places.get(&parent).copied()),
        dependencies: nearest(outline, index, &places).into_iter().collect(),
    });
    vertices.collect()
}

/// The places of the resources that an item reaches without passing through another.
fn nearest(outline: &Outline, start: usize, places: &HashMap<usize, usize>) -> BTreeSet<usize> {
    let (mut found, mut seen, mut open) = (BTreeSet::new(), HashSet::new(), vec![start]);
    while let Some(index) = open.pop() {
        if let Some(&place) = places.get(&index).filter(|_| index != start) {
            found.insert(place);
        } else if seen.insert(index) {
            let item = &outline.items[index];
            item.references(&mut open);
            open.extend(item.linked(Relation::DependsOn).chain(item.linked(Relation::DeletedWith)));
        }
    }
    found
}
