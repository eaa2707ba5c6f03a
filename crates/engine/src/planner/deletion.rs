//! Deletes, and the order among them: each waits only for those of its own users.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use petgraph::algo::{has_path_connecting, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};
use stepwright_model::{Entry, Key, Kind, Map, Op, Snapshot, Status, Urn};

use super::attempted::{as_its_delete_sees_it, unconfirmed};
use super::edges::uses;
use crate::state::Change;
use crate::step::Detail;
use crate::wording::listed;
use crate::{Code, Diagnostic, Step};

/// Taking one entry out of the stack.
#[derive(Clone)]
pub(crate) struct Deletion {
    pub entry: Arc<Entry>,
    /// The entry stays, hollow, for the successor of a delete-first replacement.
    pub hollow: bool,
    /// It is part of a delete-first replacement, its own or another's.
    pub ahead: bool,
    /// The object stays, and is only forgotten.
    pub retain: bool,
    /// Why it stays, if that is not for an option of its own.
    pub spared_for: Option<Spared>,
    /// An entry of another provider has its type and id. What its own provider's new settings find by that id
    /// may be the other's object, so only the old settings may delete it.
    pub has_a_twin: bool,
    /// Those that are deleted with this one. They leave the state in the same commit, and so are not lost
    /// if this delete fails.
    pub contents: Vec<Deletion>,
}

/// The resource for whose sake a departing entry's object stays.
#[derive(Clone)]
pub(crate) enum Spared {
    /// A `get` that reads it.
    Reader(Urn),
    /// One whose own object is the same in every way.
    Heir(Urn),
}

impl Deletion {
    pub(crate) fn of(entry: &Arc<Entry>) -> Deletion {
        let retain = entry.options.retain_on_delete;
        Deletion {
            entry: entry.clone(),
            hollow: false,
            ahead: false,
            retain,
            spared_for: None,
            has_a_twin: false,
            contents: Vec::new(),
        }
    }

    /// Whether a real object is to go.
    pub(crate) fn destroys(&self) -> bool {
        self.entry.kind == Kind::Managed && self.entry.exists() && !self.retain
    }

    /// Whether its entry must stay for now, so that it only keeps other deletes in order. A provider may be
    /// needed until the very end, and a group in a cascade has users that stay.
    pub(crate) fn only_orders(&self) -> bool {
        self.entry.kind == Kind::Provider || (self.entry.kind == Kind::Group && self.ahead)
    }

    pub(crate) fn op(&self) -> Op {
        match (self.entry.status, self.entry.kind) {
            (Status::Hollow, _) => Op::RemovePendingReplace,
            (Status::Doomed, Kind::External) => Op::DiscardReplaced,
            (_, Kind::External) => Op::Discard,
            (Status::Doomed, _) => Op::DeleteReplaced,
            _ if self.hollow => Op::DeleteReplaced,
            _ => Op::Delete,
        }
    }

    pub(crate) fn steps(&self) -> Vec<Step> {
        if self.entry.kind == Kind::Group {
            return Vec::new();
        }
        let is_retained = self.retain && self.entry.kind == Kind::Managed;
        let own = self.step(is_retained.then(|| match &self.spared_for {
            Some(Spared::Reader(urn)) => format!("{} reads an object with its id, so the object stays", urn.name()),
            Some(Spared::Heir(urn)) => format!("{} has this very object now, so the object stays", urn.name()),
            None => "it is retained, so the object stays".into(),
        }));
        let with_this = || Some(format!("it is deleted with {}", self.entry.urn.name()));
        self.contents.iter().map(|content| content.step(with_this())).chain([own]).collect()
    }

    /// Tells a preview's reader that the delete uses the values of a cut-off update, and not the stored ones.
    pub(crate) fn warning(&self) -> Option<Diagnostic> {
        let values = unconfirmed(&self.entry).filter(|_| self.destroys())?;
        let names = listed(values.keys().map(|name| &**name));
        let why = format!("an update of it was cut off, so its delete goes by what that tried to set for {names}");
        Some(Diagnostic::warning(Code::ChangePending, why).about(&self.entry.urn))
    }

    fn step(&self, reason: Option<String>) -> Step {
        let before =
            if self.op().is_logical() { as_its_delete_sees_it(&self.entry).object.outputs.clone() } else { Map::new() };
        let owns_nothing = self.entry.kind != Kind::Managed;
        let retains = self.retain && !owns_nothing;
        let step = Step::new(self.op(), &self.entry.urn).showing((before, Map::new()));
        Step { duration: self.entry.took, ..step }.detailed(Detail {
            reason,
            retains,
            owns_nothing,
            ..Detail::default()
        })
    }

    /// Its contents, and then itself.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Deletion> {
        self.contents.iter().chain([self])
    }

    /// What the state is to say once it is done.
    pub(crate) fn results(&self) -> Vec<Change> {
        let result = |it: &Deletion| match it.hollow {
            true => Change::edit(&it.entry, |entry| entry.status = Status::Hollow),
            false => Change::Remove(it.entry.key),
        };
        self.all().map(result).collect()
    }
}

/// Some deletes, each with what it waits for. A place is an index into `nodes`.
pub(crate) struct DeletionGraph {
    pub nodes: Vec<DeletionNode>,
    /// The place of a delete, and what must succeed before it starts.
    pub waits: Vec<(usize, Predecessor)>,
}

pub(crate) struct DeletionNode {
    pub entry: Arc<Entry>,
    /// `None` if it only keeps others in order.
    pub work: Option<Deletion>,
    /// The place of the delete after which its object is gone: its own, or its container's.
    pub gone_after: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Predecessor {
    Place(usize),
    /// The delete of this entry, which was started before these.
    Earlier(Key),
}

impl DeletionGraph {
    /// Orders `deletions` by the edges that `snapshot` knows of. `being_deleted` gives the present entry
    /// of a key whose delete was started before.
    pub(crate) fn new(
        mut deletions: Vec<Deletion>,
        snapshot: &Snapshot,
        being_deleted: impl Fn(Key) -> Option<Arc<Entry>>,
    ) -> DeletionGraph {
        let places: HashMap<Key, usize> = deletions.iter().map(|it| it.entry.key).zip(0..).collect();
        let containers = outermost_containers(&deletions, &places);
        let gone_after = |place: usize| containers[place].unwrap_or(place);

        let (mut waits, mut after_containers) = (Vec::new(), Vec::new());
        for (place, deletion) in deletions.iter().enumerate() {
            let key = deletion.entry.key;
            for user in snapshot.users(key) {
                if let Some(&user) = places.get(&user) {
                    waits.push((place, Predecessor::Place(user)));
                    // The user's object lasts until its container is gone, so what it uses should too.
                    let container = containers[user].filter(|container| *container != gone_after(place));
                    after_containers.extend(container.map(|container| (place, container)));
                } else if being_deleted(user).is_some_and(|user| uses(&user, key)) {
                    waits.push((place, Predecessor::Earlier(user)));
                }
            }
        }
        // A wait that would close a cycle is dropped. Those of objects that are destroyed by a call of their own never
        // close one, and matter most, so they are added first.
        after_containers.sort_by_key(|&(place, container)| {
            (!deletions[place].destroys() || containers[place].is_some(), place, container)
        });
        after_containers.dedup();
        add_unless_cyclic(&mut waits, after_containers, deletions.len());

        for (content, container) in containers.iter().enumerate() {
            if let Some(container) = *container {
                let content = deletions[content].clone();
                deletions[container].contents.push(content);
            }
        }
        let node = |(place, deletion): (usize, Deletion)| DeletionNode {
            entry: deletion.entry.clone(),
            work: (containers[place].is_none() && !deletion.only_orders()).then_some(deletion),
            gone_after: gone_after(place),
        };
        DeletionGraph { nodes: deletions.into_iter().enumerate().map(node).collect(), waits }
    }
}

fn add_unless_cyclic(waits: &mut Vec<(usize, Predecessor)>, wanted: Vec<(usize, usize)>, count: usize) {
    if wanted.is_empty() {
        return;
    }
    let mut graph = DiGraph::<(), (), usize>::with_capacity(count, waits.len());
    (0..count).for_each(|_| _ = graph.add_node(()));
    for (place, predecessor) in &*waits {
        if let Predecessor::Place(first) = predecessor {
            graph.add_edge(NodeIndex::new(*first), NodeIndex::new(*place), ());
        }
    }
    for (place, first) in wanted {
        if !has_path_connecting(&graph, NodeIndex::new(place), NodeIndex::new(first), None) {
            graph.add_edge(NodeIndex::new(first), NodeIndex::new(place), ());
            waits.push((place, Predecessor::Place(first)));
        }
    }
}

/// For each deletion, the one whose provider call takes its object too, if there is one.
///
/// Such an object lasts until its container is gone. If it uses something that must go before the
/// container, it is deleted by a call of its own instead.
fn outermost_containers(deletions: &[Deletion], places: &HashMap<Key, usize>) -> Vec<Option<usize>> {
    if deletions.iter().all(|deletion| deletion.entry.edges.deleted_with.is_none()) {
        return vec![None; deletions.len()];
    }
    let needs = |place: usize| deletions[place].entry.edges.targets().filter_map(|key| places.get(&key).copied());
    let edges: Vec<(usize, usize)> =
        (0..deletions.len()).flat_map(|user| needs(user).map(move |used| (user, used))).collect();
    let mut deleted_alone = HashSet::new();
    loop {
        let container = |place: &usize| {
            let container = *places.get(&deletions[*place].entry.edges.deleted_with?)?;
            let both_go = deletions[*place].destroys() && deletions[container].destroys();
            (both_go && !deleted_alone.contains(place)).then_some(container)
        };
        let containers: Vec<_> =
            (0..deletions.len()).map(|place| std::iter::successors(container(&place), container).last()).collect();
        let gone_after = |place: usize| containers[place].unwrap_or(place);
        let leaves_its_container = |(user, used): &&(usize, usize)| {
            let is_real = deletions[*used].destroys() || deletions[*used].entry.kind == Kind::Group;
            containers[*user].is_some() && is_real && gone_after(*user) != gone_after(*used)
        };
        let outward = || edges.iter().filter(leaves_its_container);
        let order = edges.iter().copied().chain(outward().map(|(user, used)| (gone_after(*user), *used)));
        let cycles = kosaraju_scc(&DiGraph::<(), (), usize>::from_edges(order));
        let cycle_of: HashMap<usize, usize> = cycles
            .iter()
            .enumerate()
            .flat_map(|(cycle, members)| members.iter().map(move |it| (it.index(), cycle)))
            .collect();
        let in_a_cycle = outward().filter(|(user, used)| cycle_of[&gone_after(*user)] == cycle_of[used]);
        let in_a_cycle: Vec<usize> = in_a_cycle.map(|(user, _)| *user).collect();
        if in_a_cycle.is_empty() {
            return containers;
        }
        deleted_alone.extend(in_a_cycle);
    }
}
