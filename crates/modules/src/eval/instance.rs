//! One instance of a module, and where its values are kept.

use std::sync::{Arc, OnceLock, Weak};

use stepwright_hcl::Value;
use stepwright_internal::address::{Address, InstanceKey, ModuleStep};

use super::{BlockInstance, Outcome};
use crate::graph::{Graph, NodeId};
use crate::tree::ModuleId;

pub(crate) struct Instance {
    pub module: ModuleId,
    pub address: Address,
    /// Weak, since the parent owns this.
    parent: Weak<Instance>,
    /// By the slots of its module's nodes.
    pub cells: Box<[Cell]>,
}

/// What is known of one node in one instance.
#[derive(Default)]
pub(crate) struct Cell {
    pub(super) real: OnceLock<Outcome>,
    pub(super) early: OnceLock<Outcome>,
    pub(super) confirmation: OnceLock<Outcome<()>>,
    pub members: OnceLock<Members>,
    /// Set if the run leaves it out, wholly or in part.
    pub absence: OnceLock<Absence>,
}

/// What a node has come to. Instances are in the order of their keys.
pub(crate) enum Members {
    /// Of a `count`, a `for_each` or an import: the value that the run goes by.
    Decided(Value),
    Modules(Vec<Arc<Instance>>),
    /// Of a resource or a provider.
    Blocks(Vec<Arc<BlockInstance>>),
}

/// Why a run leaves something out. What depends on it is left out for the same reason.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Absence {
    /// Its instances are not known yet.
    Deferred,
    /// It is not targeted, or depends on a resource that has failed.
    Skipped,
}

impl Instance {
    /// An instance with no caller.
    pub(crate) fn detached(graph: &Graph, module: ModuleId, address: Address) -> Arc<Instance> {
        Instance::new(graph, module, address, Weak::new())
    }

    pub(crate) fn called(self: &Arc<Self>, graph: &Graph, module: ModuleId, key: InstanceKey) -> Arc<Instance> {
        let name = graph.tree.modules[module].address.modules.last().expect("it is called").name.clone();
        let mut address = self.address.clone();
        address.modules.push(ModuleStep { name, key });
        Instance::new(graph, module, address, Arc::downgrade(self))
    }

    fn new(graph: &Graph, module: ModuleId, address: Address, parent: Weak<Instance>) -> Arc<Instance> {
        Arc::new(Instance {
            module,
            address,
            parent,
            cells: graph.modules[module].all.iter().map(|_| Cell::default()).collect(),
        })
    }

    pub(crate) fn parent(&self) -> Arc<Instance> {
        self.parent.upgrade().expect("an instance is used only while its evaluation lasts")
    }

    /// This instance or the one around it that is of `module`.
    pub(crate) fn enclosing(self: &Arc<Self>, module: ModuleId) -> Arc<Instance> {
        if self.module == module { self.clone() } else { self.parent().enclosing(module) }
    }

    pub(crate) fn cell(&self, graph: &Graph, id: NodeId) -> &Cell {
        &self.cells[graph.nodes[id].slot]
    }

    /// The instances of a resource or a provider of its own module.
    pub(crate) fn blocks(&self, graph: &Graph, id: NodeId) -> &[Arc<BlockInstance>] {
        if let Some(Members::Blocks(blocks)) = self.cell(graph, id).members.get() { blocks } else { &[] }
    }

    pub(crate) fn block(&self, graph: &Graph, id: NodeId, key: &InstanceKey) -> Option<&Arc<BlockInstance>> {
        let blocks = self.blocks(graph, id);
        blocks.binary_search_by(|block| block.key.cmp(key)).ok().map(|at| &blocks[at])
    }

    /// The instances of a module that it calls.
    pub(crate) fn instances_of(&self, graph: &Graph, module: ModuleId) -> &[Arc<Instance>] {
        match graph.modules[module].call.and_then(|call| self.cell(graph, call).members.get()) {
            Some(Members::Modules(called)) => called,
            _ => &[],
        }
    }

    /// The instances in which a node of this one finds the node `need`: one around it, or all that it calls.
    pub(crate) fn holders_of(self: &Arc<Self>, graph: &Graph, need: NodeId) -> Vec<Arc<Instance>> {
        let module = graph.nodes[need].module;
        match graph.tree.modules[module].parent == Some(self.module) {
            true => self.instances_of(graph, module).to_vec(),
            false => vec![self.enclosing(module)],
        }
    }

    /// This instance and all within it.
    pub(crate) fn with_descendants(self: &Arc<Self>, graph: &Graph) -> Vec<Arc<Instance>> {
        let (mut all, mut next) = (vec![self.clone()], 0);
        while let Some(instance) = all.get(next).cloned() {
            let children = graph.tree.modules[instance.module].children.values();
            all.extend(children.flat_map(|child| instance.instances_of(graph, *child)).cloned());
            next += 1;
        }
        all
    }

    /// The address of something that its module calls `name`.
    pub(crate) fn name_of(&self, name: &str) -> String {
        if self.address.modules.is_empty() { name.into() } else { format!("{}.{name}", self.address) }
    }
}
