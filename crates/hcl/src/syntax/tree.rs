//! The tree of the native syntax.
//!
//! Chains of operators and of accesses are lists, so a tree is only as deep as its text is nested.

use std::sync::Arc;

use crate::problem::Problem;
use crate::source::Span;
use crate::text::Text;
use crate::value::Value;

/// An attribute or a block.
pub(crate) struct Item {
    pub name: Name,
    pub content: ItemContent,
}

pub(crate) enum ItemContent {
    Attribute(Arc<Node>),
    Block { labels: Vec<Name>, items: Arc<[Item]> },
}

#[derive(Clone)]
pub(crate) struct Name {
    pub text: Text,
    pub span: Span,
}

/// An expression.
#[derive(Clone)]
pub(crate) struct Node {
    pub span: Span,
    pub kind: NodeKind,
}

#[derive(Clone)]
pub(crate) enum NodeKind {
    Literal(Value),
    Variable(Text),
    /// An expression in parentheses, or alone in a template. It keeps its type.
    Enclosed(Box<Node>),
    /// Parts that are joined into a string.
    Template(Vec<Node>),
    /// A template's `for` directive.
    Repeat(Box<For>),
    Tuple(Vec<Node>),
    Object(Vec<(Node, Node)>, RepeatedKeys),
    /// An object's key that is a bare word, and stands for itself.
    BareKey(Text),
    /// An object's key such as `a.b`, which is an error to evaluate but can be read as a reference.
    AmbiguousKey(Box<Node>),
    For(Box<For>),
    Call(Box<Call>),
    Access(Box<Node>, Vec<Step>),
    Unary(UnaryOperator, Box<Node>),
    /// Applied from left to right.
    Binary(Box<Node>, Vec<(Operator, Node)>),
    /// The condition, and the results for true and for false.
    Conditional(Box<[Node; 3]>),
    /// A string in JSON that is not a valid template. That only matters if it is evaluated as one.
    Invalid(Problem),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RepeatedKeys {
    LastCounts,
    AreErrors,
}

#[derive(Clone)]
pub(crate) struct Call {
    /// With its namespace, such as `provider::aws::arn_parse`.
    pub name: Name,
    pub arguments: Vec<Node>,
    /// Whether `...` spreads the last argument into several.
    pub spreads_last: bool,
}

#[derive(Clone)]
pub(crate) struct For {
    pub key_name: Option<Text>,
    pub value_name: Text,
    pub collection: Node,
    /// Only a `for` that makes an object has one.
    pub key: Option<Node>,
    pub value: Node,
    pub condition: Option<Node>,
    /// Whether `...` gathers the values that share a key.
    pub groups: bool,
}

#[derive(Clone)]
pub(crate) struct Step {
    pub span: Span,
    pub kind: StepKind,
}

#[derive(Clone)]
pub(crate) enum StepKind {
    Attribute(Text),
    Index(Node),
    /// These steps, taken from each element.
    Splat(Vec<Step>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum UnaryOperator {
    Not,
    Negate,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Step {
    /// The attribute's name or the index, if it is written out.
    pub(crate) fn fixed_key(&self) -> Option<Value> {
        match &self.kind {
            StepKind::Attribute(name) => Some(Value::from_text(name.clone())),
            StepKind::Index(Node { kind: NodeKind::Literal(key), .. }) => Some(key.clone()),
            _ => None,
        }
    }
}

impl Node {
    /// The word that this is, if it is just one: a variable's name, `true`, `false` or `null`.
    pub(crate) fn as_word(&self) -> Option<&str> {
        match &self.kind {
            NodeKind::Variable(name) | NodeKind::BareKey(name) => Some(name),
            NodeKind::Literal(value) if value.is_null() => Some("null"),
            NodeKind::Literal(value) => value.as_bool().map(|truth| if truth { "true" } else { "false" }),
            _ => None,
        }
    }

    /// Whether this is a variable with fixed steps after it, and nothing else.
    pub(crate) fn is_reference(&self) -> bool {
        matches!(&self.kind, NodeKind::Access(root, steps)
            if matches!(root.kind, NodeKind::Variable(_)) && steps.iter().all(|step| step.fixed_key().is_some()))
    }
}
