//! What depends on what, found from the text alone.
//!
//! A node is one declaration of one called module. An edge names a whole node, whatever index or branch the text has it
//! in. Each reference is resolved here, once, so that evaluating only looks values up.

mod binder;
mod body;
mod build;
mod order;
mod providers;
mod resource;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use stepwright_hcl::{Error, Expression, Place};
use stepwright_internal::address::{Address, Mode, ResourceStep};

pub(crate) use binder::{Bound, BoundCondition, Names, Use};
pub(crate) use body::{Body, Item, Nesting, Part};
pub(crate) use providers::{Plugin, Plugins, ProviderUse};
pub(crate) use resource::{BoundProvisioner, BoundTrigger, ResourceNode, TriggerStep};

use crate::config::{Module, RepetitionKind};
use crate::tree::{ModuleId, ROOT, Tree};

/// A node's place in [`Graph::nodes`].
pub(crate) type NodeId = usize;

pub(crate) struct Graph {
    pub tree: Arc<Tree>,
    pub nodes: Vec<Node>,
    /// Each node comes after all that it needs.
    pub order: Vec<NodeId>,
    /// By [`ModuleId`].
    pub modules: Vec<ModuleNodes>,
    pub removals: Vec<Removal>,
    pub warnings: Vec<Error>,
}

#[derive(Default)]
pub(crate) struct ModuleNodes {
    /// By [`Node::slot`].
    pub all: Vec<NodeId>,
    /// By addresses such as `var.region`, `aws_vpc.main` and `module.network`.
    pub named: HashMap<String, NodeId>,
    /// The node of its call, which is in the calling module.
    pub call: Option<NodeId>,
    /// The node for a reference to all of it, which is in the calling module too.
    pub whole: Option<NodeId>,
}

pub(crate) struct Node {
    pub module: ModuleId,
    /// Its place among its module's nodes.
    pub slot: usize,
    /// Its address within its module.
    pub name: String,
    pub place: Place,
    pub kind: Kind,
    /// The nodes whose values it takes.
    pub uses: Vec<NodeId>,
    /// Those that it only comes after.
    pub after: Vec<NodeId>,
    /// No resource has a part in its value.
    pub is_static: bool,
    pub may_be_ephemeral: bool,
}

pub(crate) enum Kind {
    /// Only while the graph is built.
    Unbound,
    /// A variable as it is given. `argument` is evaluated in the calling module.
    Variable {
        name: Arc<str>,
        argument: Option<Bound>,
    },
    Validation(Vec<BoundCondition>),
    /// A variable that has passed its validation. That is left out if it depends on the variable's own users.
    Validated {
        variable: NodeId,
        validation: Option<NodeId>,
    },
    Local(Bound),
    Output {
        name: Arc<str>,
        value: Bound,
        preconditions: Vec<BoundCondition>,
    },
    /// The `count`, `for_each` or `enabled` of the node `of`.
    Repeat {
        kind: RepetitionKind,
        value: Bound,
        of: NodeId,
    },
    /// It makes the instances of a module. `chosen_by` has what the module's source must still come to.
    Call {
        module: ModuleId,
        repeat: Option<NodeId>,
        depends_on: Vec<NodeId>,
        chosen_by: Vec<(Bound, String)>,
    },
    /// The value of a call, with only these of its outputs. A module is not one node, so two may feed each other.
    Outputs {
        call: NodeId,
        outputs: Vec<NodeId>,
    },
    Provider(Box<ProviderNode>),
    Resource(Box<ResourceNode>),
    Import(Box<ImportNode>),
    Check(Vec<BoundCondition>),
}

pub(crate) struct ProviderNode {
    /// The name of its entry, less any key.
    pub address: String,
    pub plugin: Arc<Plugin>,
    pub repeat: Option<NodeId>,
    pub settings: Body,
}

pub(crate) struct ImportNode {
    /// With no keys.
    pub to: Address,
    /// One for each module step of `to`, and one for its resource.
    pub keys: Vec<Option<Bound>>,
    /// The id, or the identity.
    pub by: Bound,
    pub is_by_identity: bool,
    pub for_each: Option<Bound>,
    pub resource: NodeId,
}

/// A `removed` block.
pub(crate) struct Removal {
    /// From the root, with no keys.
    pub from: Address,
    pub module: ModuleId,
    pub destroys: bool,
    pub provisioners: Vec<BoundProvisioner>,
}

impl Graph {
    pub(crate) fn config(&self, module: ModuleId) -> &Module {
        &self.tree.modules[module].config
    }

    /// The node of the resource block that an address names, whatever its keys.
    pub(crate) fn find_resource(&self, address: &Address) -> Option<NodeId> {
        let module = self.tree.find(ROOT, &address.modules)?;
        let step = ResourceStep { key: Default::default(), ..address.resource.clone()? };
        self.modules[module].named.get(&step.to_string()).copied()
    }

    /// The name and the node of each output of the root module.
    pub(crate) fn root_outputs(&self) -> impl Iterator<Item = (&str, NodeId)> {
        self.modules[ROOT].all.iter().filter_map(|&id| match &self.nodes[id].kind {
            Kind::Output { name, .. } => Some((&**name, id)),
            _ => None,
        })
    }

    /// By node: whether it is replaced create-first. What such a resource depends on must be too, whatever its own block
    /// says, or it would be deleted from under the old object. Only the resources that `have_a_say` can ask for it.
    pub(crate) fn spread_create_first(&self, have_a_say: impl Fn(NodeId) -> bool) -> Vec<bool> {
        let mut creates_first = vec![false; self.nodes.len()];
        for &id in self.order.iter().rev() {
            creates_first[id] |= self.resource(id).is_some_and(|it| it.asks_to_create_first) && have_a_say(id);
            if creates_first[id] {
                self.nodes[id].needs().for_each(|need| creates_first[need] = true);
            }
        }
        creates_first
    }

    /// By node: whether it is one of `nodes`, or depends on one however indirectly.
    pub(crate) fn downstream_of(&self, nodes: &HashSet<NodeId>) -> Vec<bool> {
        let mut is_downstream = vec![false; self.nodes.len()];
        for &id in &self.order {
            is_downstream[id] = nodes.contains(&id) || self.nodes[id].needs().any(|need| is_downstream[need]);
        }
        is_downstream
    }

    /// By node: whether it is [downstream](Self::downstream_of) of `nodes`, or is needed by something that is.
    pub(crate) fn needed_with(&self, nodes: &HashSet<NodeId>) -> Vec<bool> {
        let mut is_needed = self.downstream_of(nodes);
        for &id in self.order.iter().rev() {
            if is_needed[id] {
                self.nodes[id].needs().for_each(|need| is_needed[need] = true);
            }
        }
        is_needed
    }

    pub(crate) fn has_provider(&self, address: &str) -> bool {
        self.nodes.iter().any(|node| matches!(&node.kind, Kind::Provider(provider) if provider.address == address))
    }

    /// `None` for a node of another kind.
    pub(crate) fn resource(&self, id: NodeId) -> Option<&ResourceNode> {
        if let Kind::Resource(resource) = &self.nodes[id].kind { Some(resource) } else { None }
    }

    pub(crate) fn is_resource(&self, id: NodeId, mode: Mode) -> bool {
        self.resource(id).is_some_and(|it| it.address.mode == mode)
    }

    /// The address of a resource or a call, with no keys.
    pub(crate) fn address_of(&self, id: NodeId) -> Option<Address> {
        let node = &self.nodes[id];
        match &node.kind {
            Kind::Resource(it) => {
                Some(Address { resource: Some(it.address.clone()), ..self.tree.modules[node.module].address.clone() })
            }
            Kind::Call { module, .. } => Some(self.tree.modules[*module].address.clone()),
            _ => None,
        }
    }

    /// The node that repeats this one, with its kind and its expression.
    pub(crate) fn repetition(&self, id: NodeId) -> Option<(NodeId, RepetitionKind, &Expression)> {
        let repeat = match &self.nodes[id].kind {
            Kind::Call { repeat, .. } => *repeat,
            Kind::Provider(provider) => provider.repeat,
            Kind::Resource(resource) => resource.repeat,
            _ => None,
        }?;
        let Kind::Repeat { kind, value, .. } = &self.nodes[repeat].kind else { return None };
        Some((repeat, *kind, &value.expression))
    }
}

impl Node {
    /// What must be known before its instances can be made.
    pub(crate) fn deciding(&self) -> &[NodeId] {
        match &self.kind {
            Kind::Repeat { .. } | Kind::Import(_) => &self.uses,
            Kind::Resource(resource) => &resource.provider.key_uses,
            _ => &[],
        }
    }

    pub(crate) fn needs(&self) -> impl Iterator<Item = NodeId> {
        self.uses.iter().chain(&self.after).copied()
    }
}
