//! `--target`, `--exclude` and `--replace`, as Terraform reads them: they are addresses, and a target brings what it depends on.

mod select;

use std::collections::{BTreeSet, HashMap, HashSet};

use stepwright::model::Key;
use stepwright::{BoxError, Snapshot, Urn};
use stepwright_internal::address::Address;

pub(crate) use self::select::select;
use crate::eval::Instance;
use crate::graph::{Graph, NodeId};
use crate::stored::Stored;

#[derive(Default)]
pub(crate) struct Targets {
    targets: Vec<Address>,
    excludes: Vec<Address>,
    /// By node. Empty if there are no targets.
    wanted: Vec<Wanted>,
    /// By a module's address with no keys: where targets need all of it. That includes the objects whose blocks are gone.
    whole_modules: HashMap<Address, Wanted>,
    /// By node: whether it is a block that the run wholly leaves out, or depends on one or on a block with an excluded
    /// instance. Empty if the run takes in everything.
    left_out: Vec<bool>,
}

/// Why a node is part of a targeted run.
#[derive(Clone, Default)]
struct Wanted {
    /// A target names some of its instances.
    is_named: bool,
    /// Targets need it in these instances of modules.
    within: BTreeSet<Address>,
}

impl Wanted {
    /// A target in one instance of a module needs nothing of its other instances.
    fn is_needed_at(&self, address: &Address) -> bool {
        self.within.iter().any(|it| it.contains(address))
    }
}

fn parse_all(texts: &[String]) -> Result<Vec<Address>, BoxError> {
    let parse =
        |text: &String| text.parse::<Urn>().map_or(text.clone(), |urn| urn.name().into()).trim().parse::<Address>();
    Ok(texts.iter().map(parse).collect::<Result<_, _>>()?)
}

impl Targets {
    pub(crate) fn new(
        graph: &Graph,
        targets: &[String],
        excludes: &[String],
        with_dependents: bool,
    ) -> Result<Targets, BoxError> {
        let (targets, excludes) = (parse_all(targets)?, parse_all(excludes)?);
        if targets.is_empty() {
            return Ok(Targets { excludes, ..Targets::default() }.with_left_out(graph));
        }
        let mut wanted = vec![Wanted::default(); graph.nodes.len()];
        // The instances of modules in which each node is named.
        let mut named_within = vec![BTreeSet::new(); graph.nodes.len()];
        let mut is_dependent = vec![false; graph.nodes.len()];
        let blocks: Vec<Address> = targets.iter().map(|target| target.clone().without_keys()).collect();
        for &id in &graph.order {
            is_dependent[id] =
                with_dependents && graph.nodes[id].needs().any(|need| is_dependent[need] || wanted[need].is_named);
            let Some(address) = graph.resource(id).and_then(|_| graph.address_of(id)) else { continue };
            let naming = targets.iter().zip(&blocks).filter(|(_, block)| block.contains(&address));
            named_within[id].extend(naming.map(|(target, _)| Address::of_module(&target.modules)));
            wanted[id].is_named = !named_within[id].is_empty();
            wanted[id].within.extend(is_dependent[id].then(Address::default));
        }
        let depth = |id: NodeId| graph.tree.modules[graph.nodes[id].module].address.modules.len();
        for &id in graph.order.iter().rev() {
            let within: Vec<Address> = wanted[id].within.iter().chain(&named_within[id]).cloned().collect();
            for need in graph.nodes[id].needs() {
                let shared = |it: &Address| Address::of_module(&it.modules[..depth(need).min(it.modules.len())]);
                wanted[need].within.extend(within.iter().map(shared));
            }
        }
        let whole = |module: usize| {
            Some((graph.tree.modules[module].address.clone(), wanted[graph.modules[module].whole?].clone()))
        };
        let whole_modules = (0..graph.modules.len()).filter_map(whole).collect();
        Ok(Targets { targets, excludes, wanted, whole_modules, left_out: Vec::new() }.with_left_out(graph))
    }

    fn with_left_out(self, graph: &Graph) -> Targets {
        if self.is_everything() {
            return self;
        }
        let mut left_out = vec![false; graph.nodes.len()];
        // Dependencies are between blocks, so one excluded instance counts for its block in every instance of the module.
        let mut has_excluded = vec![false; graph.nodes.len()];
        let blocks: Vec<Address> = self.excludes.iter().map(|exclude| exclude.clone().without_keys()).collect();
        for &id in &graph.order {
            let address = graph.resource(id).and_then(|_| graph.address_of(id));
            let is_in =
                |addresses: &[Address]| addresses.iter().any(|it| address.as_ref().is_some_and(|own| it.contains(own)));
            has_excluded[id] = is_in(&blocks);
            left_out[id] = (address.is_some() && !self.reaches(id))
                || is_in(&self.excludes)
                || graph.nodes[id].needs().any(|need| left_out[need] || has_excluded[need]);
        }
        Targets { left_out, ..self }
    }

    pub(crate) fn leaves_out(&self, id: NodeId) -> bool {
        self.left_out.get(id) == Some(&true)
    }

    /// By node: whether it depends on a resource block that is wholly left out.
    pub(crate) fn out_of_reach(&self, graph: &Graph) -> Vec<bool> {
        let mut out_of_reach = vec![false; graph.nodes.len()];
        for &id in &graph.order {
            out_of_reach[id] = (graph.resource(id).is_some() && self.leaves_out(id))
                || graph.nodes[id].needs().any(|need| out_of_reach[need]);
        }
        out_of_reach
    }

    pub(crate) fn is_everything(&self) -> bool {
        self.targets.is_empty() && self.excludes.is_empty()
    }

    /// Whether any instance of a node may be targeted, or needed by a target.
    pub(crate) fn reaches(&self, id: NodeId) -> bool {
        self.wanted.get(id).is_none_or(|wanted| wanted.is_named || !wanted.within.is_empty())
    }

    /// Whether the run may take in any instance that the block `id` has in this instance of its module.
    pub(crate) fn may_include(&self, graph: &Graph, instance: &Instance, id: NodeId) -> bool {
        let is_excluded = |mut address: Address| {
            address.modules.splice(..instance.address.modules.len(), instance.address.modules.iter().cloned());
            self.excludes.iter().any(|exclude| exclude.contains(&address))
        };
        self.reaches(id)
            && (self.excludes.is_empty() || !(self.leaves_out(id) || graph.address_of(id).is_some_and(is_excluded)))
    }

    /// Whether the run takes in the instance at this address. `node` is its block, if that is still there.
    pub(crate) fn includes(&self, node: Option<NodeId>, address: &Address) -> bool {
        let is_in = |addresses: &[Address]| addresses.iter().any(|it| it.contains(address));
        let module = |end: usize| Address::of_module(&address.modules[..end]).without_keys();
        let is_needed = match node {
            Some(id) => self.wanted.get(id).is_some_and(|it| it.is_needed_at(address)),
            None => (1..=address.modules.len())
                .filter_map(|end| self.whole_modules.get(&module(end)))
                .any(|it| it.is_needed_at(address)),
        };
        (self.targets.is_empty() || is_in(&self.targets) || is_needed) && !is_in(&self.excludes)
    }

    /// Whether the run takes in every instance of the block `id` at this address, even one that is only stored.
    pub(crate) fn includes_all(&self, id: NodeId, block: &Address) -> bool {
        self.includes(Some(id), block) && !self.excludes.iter().any(|exclude| block.contains(exclude))
    }

    /// Those of the `gone` objects that must stay for a gone instance which the run leaves out, of a block that a target
    /// names. A target on one tenant's schema would otherwise drop another tenant's database from under its schema.
    pub(crate) fn spared<'a>(&self, graph: &Graph, stored: &Snapshot, gone: Vec<&'a Stored>) -> HashSet<&'a Urn> {
        let is_beside_a_target = |object: &&&Stored| {
            let block = graph.find_resource(&object.address);
            block.and_then(|id| self.wanted.get(id)).is_some_and(|it| it.is_named)
                && !self.includes(block, &object.address)
        };
        let users: HashSet<&Urn> = gone.iter().filter(is_beside_a_target).map(|it| &it.entry.urn).collect();
        let used = used_by(stored, &users);
        let is_only_needed = |address: &Address| {
            self.includes(graph.find_resource(address), address) && !self.targets.iter().any(|it| it.contains(address))
        };
        gone.iter()
            .filter(|it| used.contains(&it.entry.urn) && is_only_needed(&it.address))
            .map(|it| &it.entry.urn)
            .collect()
    }
}

/// `users`, and all that they use.
fn used_by(stored: &Snapshot, users: &HashSet<&Urn>) -> HashSet<Urn> {
    let needs = |key| stored.get(key).map(|entry| entry.edges.targets().collect()).unwrap_or_default();
    reached(stored, |urn| users.contains(urn), needs)
}

/// The entries that `is_start` picks, and all that `next` leads to from them.
fn reached(stored: &Snapshot, is_start: impl Fn(&Urn) -> bool, next: impl Fn(Key) -> Vec<Key>) -> HashSet<Urn> {
    let mut open: Vec<Key> = stored.entries().filter(|entry| is_start(&entry.urn)).map(|entry| entry.key).collect();
    let mut seen: HashSet<Key> = open.iter().copied().collect();
    while let Some(key) = open.pop() {
        open.extend(next(key).into_iter().filter(|key| seen.insert(*key)));
    }
    seen.into_iter().filter_map(|key| Some(stored.get(key)?.urn.clone())).collect()
}
