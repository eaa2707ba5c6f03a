//! Who waits for whom, what is ready, and which of that goes first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashSet, VecDeque};
use std::ops::{Index, IndexMut};
use std::sync::Arc;
use std::time::Duration;

use petgraph::Direction;
use petgraph::graph::{DiGraph, EdgeIndex, EdgeReference, NodeIndex};
use petgraph::visit::EdgeRef;
use stepwright_model::{Urn, package_of};
use tokio::time::Instant;

use super::cycles::{Wait, waits_to_give_up};
use crate::Activity;
use crate::reporter::Reporter;
use crate::slots::{Claimant, Lane, Slot};

pub(crate) type Id = NodeIndex;

/// How one node waits for another. The edge leads from what is awaited to what waits.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Need {
    /// It is skipped unless the other succeeds.
    Success,
    /// It only comes after.
    Order,
    /// As `Success`, unless that turns out to close a cycle.
    SuccessUnlessCyclic,
    /// As `Order`, unless that turns out to close a cycle. Such a wait is the first to be given up.
    OrderUnlessCyclic,
    /// What any of the others becomes once the wait is over.
    Met,
}

impl Need {
    fn requires_success(self) -> bool {
        matches!(self, Need::Success | Need::SuccessUnlessCyclic)
    }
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

/// A length of time in half the memory of a `Duration`. Every node has three.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Nanos(u64);

impl Nanos {
    fn since(start: Instant) -> Nanos {
        Nanos(start.elapsed().as_nanos() as u64)
    }

    fn duration(self) -> Duration {
        Duration::from_nanos(self.0)
    }
}

/// Nodes that each waited for the one before. Chains are ordered by the time worked.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Chain {
    worked: Nanos,
    last: Option<Id>,
}

struct Node<J> {
    job: J,
    urn: Urn,
    /// How often it has been tried in vain.
    tries: u8,
    state: State,
    unmet: u32,
    /// Something that it needs has failed, or it was refused.
    must_skip: bool,
    lane: Option<Lane>,
    /// Its own weight, and once ranked, that of the longest path from it.
    rank: u64,
    ranked: bool,
    /// The graph's age when it entered its state.
    since: Nanos,
    busy: Nanos,
    /// The longest chain that leads to it.
    behind: Chain,
}

pub(crate) struct Graph<J> {
    nodes: DiGraph<Node<J>, Need>,
    began: Instant,
    claimant: Claimant,
    reporter: Arc<Reporter>,
    /// Ready, and in need of a slot: highest rank first, then oldest.
    queues: BTreeMap<Lane, BinaryHeap<(u64, Reverse<Id>)>>,
    /// Ready, and to be skipped or in need of no slot.
    immediate: VecDeque<Id>,
    optional_waits: Vec<EdgeIndex>,
    unfinished: usize,
    /// The longest chain so far, and the one that the present phase comes after.
    longest: Chain,
    phase_start: Chain,
    /// How long ready nodes have gone without a slot, and since when they have if they do now.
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

impl<J> Graph<J> {
    pub(super) fn new(claimant: Claimant, reporter: Arc<Reporter>) -> Graph<J> {
        Graph {
            nodes: DiGraph::new(),
            began: Instant::now(),
            claimant,
            reporter,
            queues: BTreeMap::new(),
            immediate: VecDeque::new(),
            optional_waits: Vec::new(),
            unfinished: 0,
            longest: Chain::default(),
            phase_start: Chain::default(),
            short_of_slots: (Duration::ZERO, None),
        }
    }

    pub(crate) fn reserve(&mut self, nodes: usize) {
        self.nodes.reserve_nodes(nodes);
    }

    /// Adds a node, which is held until [released](Self::release). Its slot, if it needs one, is
    /// one of its type's package.
    pub(crate) fn add(&mut self, job: J, urn: &Urn, needs_slot: bool, weight: u64) -> Id {
        self.unfinished += 1;
        let lane = needs_slot.then(|| self.claimant.lane(package_of(urn.type_name())));
        self.nodes.add_node(Node {
            job,
            urn: urn.clone(),
            tries: 0,
            state: State::Held,
            unmet: 0,
            must_skip: false,
            lane,
            rank: weight,
            ranked: false,
            // The time for which it is held does not count.
            since: Nanos::default(),
            busy: Nanos::default(),
            behind: Default::default(),
        })
    }

    /// Makes `id`, which has not started, wait for `other`.
    pub(crate) fn wait_for(&mut self, id: Id, other: Id, need: Need) {
        if let Some(succeeded) = self.succeeded(other) {
            return self.hear_of(id, other, succeeded || !need.requires_success());
        }
        let edge = self.nodes.add_edge(other, id, need);
        let is_optional = matches!(need, Need::SuccessUnlessCyclic | Need::OrderUnlessCyclic);
        self.optional_waits.extend(is_optional.then_some(edge));
        self.nodes[id].unmet += 1;
    }

    pub(crate) fn release(&mut self, id: Id) {
        self.enter(id, State::Waiting);
        self.wake(id);
    }

    /// Has a node that is running run again, after `waits`.
    pub(crate) fn resume_after(&mut self, id: Id, waits: impl IntoIterator<Item = (Id, Need)>) {
        self.enter(id, State::Held);
        waits.into_iter().for_each(|(other, need)| self.wait_for(id, other, need));
        self.release(id);
    }

    pub(crate) fn finish(&mut self, id: Id, succeeded: bool) {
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
            self.hear_of(id, other, succeeded || !need.requires_success());
            self.wake(id);
        }
    }

    fn hear_of(&mut self, id: Id, other: Id, is_met: bool) {
        let chain = self.succeeded(other).map(|_| self.chain_through(other)).unwrap_or_default();
        let node = &mut self.nodes[id];
        node.must_skip |= !is_met;
        if !matches!(node.state, State::Finished { .. }) {
            node.behind = node.behind.max(chain);
        }
    }

    /// A node is skipped as soon as it must be, so that a cascade does not delete it in vain.
    fn wake(&mut self, id: Id) {
        let node = &self.nodes[id];
        if node.state != State::Waiting || (node.unmet > 0 && !node.must_skip) {
            return;
        }
        match node.lane.filter(|_| !node.must_skip) {
            Some(lane) => self.queues.entry(lane).or_default().push((node.rank, Reverse(id))),
            None => self.immediate.push_back(id),
        }
        self.enter(id, State::Ready);
    }

    /// The one place where a node changes state.
    fn enter(&mut self, id: Id, state: State) {
        let (node, now) = (&mut self.nodes[id], Nanos::since(self.began));
        let since = self.began + node.since.duration();
        match node.state {
            State::Waiting => self.reporter.spent(&node.urn, Activity::Dependencies, since),
            State::Ready => self.reporter.spent(&node.urn, Activity::Slot, since),
            State::Running => node.busy.0 += now.0 - node.since.0,
            State::Held | State::Finished { .. } => {}
        }
        if state == State::Running {
            node.behind = node.behind.max(self.phase_start);
        }
        (node.state, node.since) = (state, now);
    }

    /// The next node to start. Once the run is `halted`, each is skipped and needs no slot.
    pub(super) fn next(&mut self, halted: bool) -> Option<(Id, Start)> {
        let (id, slot) = match self.immediate.pop_front() {
            Some(id) => (id, None),
            None => self.next_queued(halted)?,
        };
        self.enter(id, State::Running);
        Some((id, if halted || self.nodes[id].must_skip { Start::Skip } else { Start::Go(slot) }))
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

    /// Whether something that waits for `id` would start before all that is ready now, and so should get its slot.
    pub(crate) fn leads_to_the_best_job(&self, id: Id) -> bool {
        let best_ready = self.queues.values().filter_map(|queue| queue.peek().copied()).max();
        self.nodes.neighbors(id).any(|next| Some((self.nodes[next].rank, Reverse(next))) > best_ready)
    }

    /// Gives up the run's place in the queue for slots, which would otherwise keep one from other runs.
    pub(super) fn stop_asking_for_slots(&mut self) {
        self.claimant.take(&[]);
    }

    pub(crate) fn urn(&self, id: Id) -> &Urn {
        &self.nodes[id].urn
    }

    pub(crate) fn tries(&self, id: Id) -> u8 {
        self.nodes[id].tries
    }

    pub(super) fn count_try(&mut self, id: Id) {
        self.nodes[id].tries += 1;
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
    pub(crate) fn succeeded(&self, id: Id) -> Option<bool> {
        if let State::Finished { succeeded } = self.nodes[id].state { Some(succeeded) } else { None }
    }

    /// Whether it has yet to hear from what it waits for.
    pub(crate) fn is_waiting(&self, id: Id) -> bool {
        matches!(self.nodes[id].state, State::Held | State::Waiting)
    }

    /// Has a node that is held skipped.
    pub(crate) fn skip(&mut self, id: Id) {
        self.nodes[id].must_skip = true;
    }

    pub(crate) fn skip_all(&mut self) {
        for id in self.nodes.node_indices() {
            self.skip(id);
            self.wake(id);
        }
    }

    /// `id`, and everything that waits for it however indirectly.
    pub(crate) fn downstream(&self, id: Id) -> HashSet<Id> {
        self.downstream_of_all([id])
    }

    fn downstream_of_all(&self, ids: impl IntoIterator<Item = Id>) -> HashSet<Id> {
        let mut found: HashSet<Id> = ids.into_iter().collect();
        let mut open: Vec<Id> = found.iter().copied().collect();
        while let Some(id) = open.pop() {
            open.extend(self.unmet_edges(id).map(|edge| edge.target()).filter(|waiting| found.insert(*waiting)));
        }
        found
    }

    fn unmet_edges(&self, id: Id) -> impl Iterator<Item = EdgeReference<'_, Need>> {
        self.nodes.edges(id).filter(|edge| *edge.weight() != Need::Met)
    }

    /// Gives up enough of the waits that may be given up to open the cycles through them. Says whether
    /// there were any.
    pub(super) fn open_cycles(&mut self) -> bool {
        self.optional_waits.retain(|edge| self.nodes[*edge] != Need::Met);
        for kind in [Need::OrderUnlessCyclic, Need::SuccessUnlessCyclic] {
            let waiting = self.optional_waits.iter().filter(|edge| self.nodes[**edge] == kind);
            let reached = self.downstream_of_all(waiting.filter_map(|edge| Some(self.nodes.edge_endpoints(*edge)?.1)));
            let mut edges: Vec<_> = reached.iter().flat_map(|id| self.unmet_edges(*id)).collect();
            edges.sort_unstable_by_key(|edge| edge.id());
            let waits: Vec<_> = edges
                .iter()
                .map(|it| Wait { first: it.source(), then: it.target(), is_optional: *it.weight() == kind })
                .collect();
            let given_up: Vec<EdgeIndex> =
                waits_to_give_up(&waits).into_iter().map(|place| edges[place].id()).collect();
            if !given_up.is_empty() {
                given_up.into_iter().for_each(|edge| self.meet(edge, true));
                return true;
            }
        }
        false
    }

    /// Has a node that is waiting go on at once.
    pub(crate) fn stop_waiting(&mut self, id: Id) {
        let mut edges = self.nodes.neighbors_directed(id, Direction::Incoming).detach();
        while let Some(edge) = edges.next_edge(&self.nodes) {
            self.meet(edge, true);
        }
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
    pub(crate) fn release_ranked(&mut self, new: &[Id], least: impl Fn(&J) -> u64) {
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
    pub(crate) fn begin_phase(&mut self) {
        self.phase_start = self.longest;
    }

    fn chain_through(&self, id: Id) -> Chain {
        Chain { worked: Nanos(self.nodes[id].behind.worked.0 + self.nodes[id].busy.0), last: Some(id) }
    }

    pub(crate) fn critical_path(&self) -> Vec<(Urn, Duration)> {
        let links =
            std::iter::successors(self.longest.last, |id| self.nodes[*id].behind.last).take(self.nodes.node_count());
        let mut path: Vec<_> = links.map(|id| (self.nodes[id].urn.clone(), self.nodes[id].busy.duration())).collect();
        path.reverse();
        path
    }

    pub(crate) fn short_of_slots(&self) -> Duration {
        self.short_of_slots.0
    }
}
