//! Who waits for whom, what is ready, and which of that goes first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashSet, VecDeque};
use std::ops::{Index, IndexMut};
use std::sync::Arc;
use std::time::Duration;

use petgraph::graph::{DiGraph, EdgeIndex, NodeIndex};
use petgraph::visit::EdgeRef;
use stepwright_model::Urn;
use tokio::time::Instant;

use crate::Activity;
use crate::journal::Journal;
use crate::slots::{Claimant, Lane, Slot};

pub(super) type Id = NodeIndex;

pub(super) trait Named {
    fn urn(&self) -> &Urn;
}

/// How one node waits for another. The edge leads from what is awaited to what waits.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    /// It is skipped unless the other succeeds.
    Success,
    /// It only comes after.
    Order,
    /// It comes after, unless that turns out to be a cycle.
    Preference,
    Met,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// It is being given its edges.
    Held,
    Waiting,
    Ready,
    Running,
    Finished {
        succeeded: bool,
    },
}

pub(super) enum Start {
    Go(Option<Slot>),
    Skip,
}

struct Node<J> {
    job: J,
    state: State,
    unmet: u32,
    /// Something that it needs has failed.
    spoiled: bool,
    lane: Option<Lane>,
    needs_slot: bool,
    /// Its own weight, and once ranked, that of the longest path from it.
    rank: u64,
    ranked: bool,
    /// When it entered its state.
    since: Instant,
    busy: Duration,
    /// The time worked along the longest chain that leads to it, and that chain's last link.
    behind: (Duration, Option<Id>),
}

pub(super) struct Graph<J> {
    nodes: DiGraph<Node<J>, Need>,
    claimant: Claimant,
    journal: Arc<Journal>,
    /// Ready, and in need of a slot: highest rank first, then oldest.
    queues: BTreeMap<Lane, BinaryHeap<(u64, Reverse<Id>)>>,
    /// Ready, and to be skipped or in need of no slot.
    immediate: VecDeque<Id>,
    preferences: Vec<EdgeIndex>,
    unfinished: usize,
    /// The longest chain so far, and the one that the present phase comes after.
    longest: (Duration, Option<Id>),
    phase_start: (Duration, Option<Id>),
    short_of_slots: (Duration, Option<Instant>),
}

impl<J> Index<Id> for Graph<J> {
    type Output = J;

    fn index(&self, id: Id) -> &J {
        &self.nodes[id].job
    }
}

impl<J> IndexMut<Id> for Graph<J> {
    fn index_mut(&mut self, id: Id) -> &mut J {
        &mut self.nodes[id].job
    }
}

impl<J: Named> Graph<J> {
    pub(super) fn new(claimant: Claimant, journal: Arc<Journal>) -> Graph<J> {
        Graph {
            nodes: DiGraph::new(),
            claimant,
            journal,
            queues: BTreeMap::new(),
            immediate: VecDeque::new(),
            preferences: Vec::new(),
            unfinished: 0,
            longest: (Duration::ZERO, None),
            phase_start: (Duration::ZERO, None),
            short_of_slots: (Duration::ZERO, None),
        }
    }

    pub(super) fn reserve(&mut self, nodes: usize) {
        self.nodes.reserve_nodes(nodes);
    }

    /// Adds a node, which is held until [released](Self::release). With a package, it needs a slot.
    pub(super) fn add(&mut self, job: J, package: Option<&str>, weight: u64) -> Id {
        self.unfinished += 1;
        let lane = package.map(|package| self.claimant.lane(package));
        self.nodes.add_node(Node {
            job,
            state: State::Held,
            unmet: 0,
            spoiled: false,
            lane,
            needs_slot: true,
            rank: weight,
            ranked: false,
            since: Instant::now(),
            busy: Duration::ZERO,
            behind: Default::default(),
        })
    }

    /// Makes `id`, which has not started, wait for `other`.
    pub(super) fn wait_for(&mut self, id: Id, other: Id, need: Need) {
        if let Some(succeeded) = self.succeeded(other) {
            return self.hear_of(id, other, succeeded || need != Need::Success);
        }
        let edge = self.nodes.add_edge(other, id, need);
        self.preferences.extend((need == Need::Preference).then_some(edge));
        self.nodes[id].unmet += 1;
    }

    pub(super) fn release(&mut self, id: Id) {
        self.enter(id, State::Waiting);
        self.wake(id);
    }

    /// Has a node that is running run again, after `waits`.
    pub(super) fn resume_after(&mut self, id: Id, needs_slot: bool, waits: impl IntoIterator<Item = (Id, Need)>) {
        self.enter(id, State::Held);
        self.nodes[id].needs_slot = needs_slot;
        waits.into_iter().for_each(|(other, need)| self.wait_for(id, other, need));
        self.release(id);
    }

    pub(super) fn finish(&mut self, id: Id, succeeded: bool) {
        self.enter(id, State::Finished { succeeded });
        self.unfinished -= 1;
        self.longest = self.longest.max(self.chain_through(id));
        let mut edges = self.nodes.neighbors(id).detach();
        while let Some(edge) = edges.next_edge(&self.nodes) {
            self.meet(edge, succeeded);
        }
    }

    fn meet(&mut self, edge: EdgeIndex, succeeded: bool) {
        let need = std::mem::replace(&mut self.nodes[edge], Need::Met);
        if let Some((other, id)) = self.nodes.edge_endpoints(edge).filter(|_| need != Need::Met) {
            self.nodes[id].unmet -= 1;
            self.hear_of(id, other, succeeded || need != Need::Success);
            self.wake(id);
        }
    }

    fn hear_of(&mut self, id: Id, other: Id, is_content: bool) {
        let chain = self.succeeded(other).map(|_| self.chain_through(other)).unwrap_or_default();
        let node = &mut self.nodes[id];
        node.spoiled |= !is_content;
        if !matches!(node.state, State::Finished { .. }) {
            node.behind = node.behind.max(chain);
        }
    }

    /// A node is skipped as soon as it is spoiled, so that a cascade does not delete it in vain.
    fn wake(&mut self, id: Id) {
        let node = &self.nodes[id];
        if node.state != State::Waiting || (node.unmet > 0 && !node.spoiled) {
            return;
        }
        match node.lane.filter(|_| node.needs_slot && !node.spoiled) {
            Some(lane) => self.queues.entry(lane).or_default().push((node.rank, Reverse(id))),
            None => self.immediate.push_back(id),
        }
        self.enter(id, State::Ready);
    }

    /// The one place where a node changes state.
    fn enter(&mut self, id: Id, state: State) {
        let node = &mut self.nodes[id];
        match node.state {
            State::Waiting => self.journal.spent(node.job.urn(), Activity::Dependencies, node.since),
            State::Ready => self.journal.spent(node.job.urn(), Activity::Slot, node.since),
            State::Running => node.busy += node.since.elapsed(),
            State::Held | State::Finished { .. } => {}
        }
        if state == State::Running {
            node.behind = node.behind.max(self.phase_start);
        }
        (node.state, node.since) = (state, Instant::now());
    }

    /// The next node to start. Once the run is `halted`, each is skipped and needs no slot.
    pub(super) fn next(&mut self, halted: bool) -> Option<(Id, Start)> {
        let (id, slot) = match self.immediate.pop_front() {
            Some(id) => (id, None),
            None => self.next_queued(halted)?,
        };
        self.enter(id, State::Running);
        Some((id, if halted || self.nodes[id].spoiled { Start::Skip } else { Start::Go(slot) }))
    }

    fn next_queued(&mut self, halted: bool) -> Option<(Id, Option<Slot>)> {
        let mut lanes: Vec<Lane> =
            self.queues.iter().filter(|(_, queue)| !queue.is_empty()).map(|(lane, _)| *lane).collect();
        lanes.sort_by_key(|lane| Reverse(self.queues[lane].peek()));
        let slot = self.claimant.take(if halted { &[] } else { &lanes });
        let lane = if halted { lanes.first().copied() } else { slot.as_ref().map(Slot::lane) };
        let (total, since) = &mut self.short_of_slots;
        *total += since.take().map_or(Duration::ZERO, |since| since.elapsed());
        *since = (lane.is_none() && !lanes.is_empty()).then(Instant::now);
        let (_, Reverse(id)) = self.queues.get_mut(&lane?)?.pop()?;
        Some((id, slot))
    }

    pub(super) async fn slot_freed(&self) {
        self.claimant.freed().await;
    }

    pub(super) fn has_ready(&self) -> bool {
        !self.immediate.is_empty() || self.queues.values().any(|queue| !queue.is_empty())
    }

    pub(super) fn has_unfinished(&self) -> bool {
        self.unfinished > 0
    }

    /// `None` until it has finished.
    pub(super) fn succeeded(&self, id: Id) -> Option<bool> {
        if let State::Finished { succeeded } = self.nodes[id].state { Some(succeeded) } else { None }
    }

    /// Whether it has yet to hear from what it waits for.
    pub(super) fn is_waiting(&self, id: Id) -> bool {
        matches!(self.nodes[id].state, State::Held | State::Waiting)
    }

    /// Has a node that is held skipped.
    pub(super) fn spoil(&mut self, id: Id) {
        self.nodes[id].spoiled = true;
    }

    pub(super) fn spoil_all(&mut self) {
        for id in self.nodes.node_indices() {
            self.spoil(id);
            self.wake(id);
        }
    }

    /// Everything that waits for `id`, however indirectly.
    pub(super) fn downstream(&self, id: Id) -> HashSet<Id> {
        let (mut found, mut open) = (HashSet::new(), vec![id]);
        while let Some(id) = open.pop() {
            let waiting = self.nodes.edges(id).filter(|edge| *edge.weight() != Need::Met).map(|edge| edge.target());
            open.extend(waiting.filter(|waiting| found.insert(*waiting)));
        }
        found
    }

    /// Gives up one preference that closes a cycle, if there is one.
    pub(super) fn drop_a_preference(&mut self) -> bool {
        self.preferences.retain(|edge| self.nodes[*edge] == Need::Preference);
        let closes_cycle = |edge: &&EdgeIndex| {
            self.nodes.edge_endpoints(**edge).is_some_and(|(other, id)| self.downstream(id).contains(&other))
        };
        let edge = self.preferences.iter().find(closes_cycle).copied();
        edge.map(|edge| self.meet(edge, true)).is_some()
    }

    /// Each node that waits, with what it waits for.
    pub(super) fn waits(&self) -> Vec<(Id, Id)> {
        self.nodes
            .edge_references()
            .filter(|edge| *edge.weight() != Need::Met)
            .map(|edge| (edge.target(), edge.source()))
            .collect()
    }

    /// Gives each new node the length of the longest path from it, or `least` if that is more, and
    /// releases them.
    pub(super) fn release_ranked(&mut self, new: &[Id], least: impl Fn(&J) -> u64) {
        let mut open: Vec<(Id, bool)> = new.iter().map(|id| (*id, false)).collect();
        while let Some((id, is_expanded)) = open.pop() {
            if is_expanded {
                let onward = self.nodes.neighbors(id).map(|next| self.nodes[next].rank).max().unwrap_or(0);
                let node = &mut self.nodes[id];
                node.rank = node.rank.saturating_add(onward).max(least(&node.job));
            } else if !std::mem::replace(&mut self.nodes[id].ranked, true) {
                open.push((id, true));
                open.extend(
                    self.nodes.neighbors(id).filter(|next| !self.nodes[*next].ranked).map(|next| (next, false)),
                );
            }
        }
        new.iter().for_each(|id| self.release(*id));
    }

    /// What follows comes after everything so far.
    pub(super) fn begin_phase(&mut self) {
        self.phase_start = self.longest;
    }

    fn chain_through(&self, id: Id) -> (Duration, Option<Id>) {
        (self.nodes[id].behind.0 + self.nodes[id].busy, Some(id))
    }

    pub(super) fn critical_path(&self) -> Vec<(Id, Duration)> {
        let links = std::iter::successors(self.longest.1, |id| self.nodes[*id].behind.1).take(self.nodes.node_count());
        let mut path: Vec<_> = links.map(|id| (id, self.nodes[id].busy)).collect();
        path.reverse();
        path
    }

    pub(super) fn short_of_slots(&self) -> Duration {
        self.short_of_slots.0
    }
}
