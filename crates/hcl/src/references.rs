//! What an expression refers to, found from its text alone.

use std::sync::Arc;

use crate::limits::with_stack;
use crate::source::{Place, Source};
use crate::syntax::tree::{For, Node, NodeKind, Step, StepKind};
use crate::value::Value;

/// A variable with the steps after it that are written out, such as `var.zones[0]`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reference {
    /// The variable's name: `var`.
    pub root: Arc<str>,
    /// An attribute's name or an index for each step: `"zones"` and `0`.
    pub steps: Vec<Value>,
    /// Where it is.
    pub place: Place,
}

impl Reference {
    /// The reference that begins this node, if one does.
    pub(crate) fn starting(source: &Source, node: &Node) -> Option<Reference> {
        let (root, steps) = match &node.kind {
            NodeKind::Access(root, steps) => (&**root, &steps[..]),
            _ => (node, &[][..]),
        };
        let (NodeKind::Variable(name) | NodeKind::BareKey(name)) = &root.kind else { return None };
        let keys: Vec<Value> = steps.iter().map_while(Step::fixed_key).collect();
        let span = root.span.to(steps[..keys.len()].last().map_or(root.span, |step| step.span));
        Some(Reference { root: name.clone(), steps: keys, place: source.at(span) })
    }
}

/// Every reference in a node, except those to a `for`'s own variables.
pub(crate) fn references(source: &Source, node: &Node) -> Vec<Reference> {
    let mut search = Search { source, bound: Vec::new(), found: Vec::new() };
    search.node(node);
    search.found
}

struct Search<'a> {
    source: &'a Source,
    bound: Vec<&'a str>,
    found: Vec<Reference>,
}

impl<'a> Search<'a> {
    fn node(&mut self, node: &'a Node) {
        with_stack(|| match &node.kind {
            NodeKind::Literal(_) | NodeKind::BareKey(_) | NodeKind::Invalid(_) => {}
            NodeKind::Variable(_) => self.reference(node),
            NodeKind::Access(root, steps) => {
                if matches!(root.kind, NodeKind::Variable(_)) {
                    self.reference(node)
                } else {
                    self.node(root)
                }
                self.steps(steps);
            }
            NodeKind::Enclosed(inner) | NodeKind::AmbiguousKey(inner) | NodeKind::Unary(_, inner) => self.node(inner),
            NodeKind::Template(parts) | NodeKind::Tuple(parts) => self.nodes(parts),
            NodeKind::Object(entries, _) => self.nodes(entries.iter().flat_map(|(key, value)| [key, value])),
            NodeKind::Call(call) => self.nodes(&call.arguments),
            NodeKind::Binary(first, rest) => self.nodes([&**first].into_iter().chain(rest.iter().map(|it| &it.1))),
            NodeKind::Conditional(parts) => self.nodes(&**parts),
            NodeKind::For(repeat) | NodeKind::Repeat(repeat) => self.repeat(repeat),
        })
    }

    fn nodes(&mut self, nodes: impl IntoIterator<Item = &'a Node>) {
        nodes.into_iter().for_each(|node| self.node(node));
    }

    fn reference(&mut self, node: &Node) {
        self.found.extend(Reference::starting(self.source, node).filter(|it| !self.bound.contains(&&*it.root)));
    }

    fn steps(&mut self, steps: &'a [Step]) {
        for step in steps {
            match &step.kind {
                StepKind::Attribute(_) => {}
                StepKind::Index(key) => self.node(key),
                StepKind::Splat(steps) => self.steps(steps),
            }
        }
    }

    fn repeat(&mut self, repeat: &'a For) {
        self.node(&repeat.collection);
        let outer = self.bound.len();
        self.bound.extend(repeat.key_name.as_deref().into_iter().chain([&*repeat.value_name]));
        self.nodes(repeat.key.iter().chain([&repeat.value]).chain(&repeat.condition));
        self.bound.truncate(outer);
    }
}
