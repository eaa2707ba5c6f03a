//! An expression, in either syntax: evaluating it, and reading its shape without evaluating it.

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::context::Context;
use crate::error::Errors;
use crate::eval;
use crate::references::{Reference, references};
use crate::source::{Place, Source};
use crate::syntax::Input;
use crate::syntax::json::{Json, JsonKind, Strings};
use crate::syntax::tree::{Node, NodeKind, Step, StepKind};
use crate::value::Value;

/// A parsed expression. It is cheap to clone, and can be evaluated any number of times, from any thread.
#[derive(Clone)]
pub struct Expression {
    source: Source,
    form: Form,
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Expression").field(&self.place()).finish()
    }
}

#[derive(Clone)]
enum Form {
    Native(Arc<Node>),
    /// With its tree, which is built when it is first needed: not every string in JSON is meant as a template.
    Json(Arc<(Json, OnceLock<Node>)>),
}

/// One step of an expression such as `aws_vpc.main[each.key]`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum PathStep {
    /// The first word, or one after a dot.
    Name(Arc<str>),
    /// What is in square brackets.
    Index(Expression),
}

impl Expression {
    /// Parses a source that is one expression.
    pub fn parse(source: &Source) -> Result<Expression, Errors> {
        Ok(Expression::native(source, Input::whole(source).expression()?.into()))
    }

    /// Parses a source that is the text of a template, as `templatefile` does.
    pub fn parse_template(source: &Source) -> Result<Expression, Errors> {
        Ok(Expression::native(source, Input::whole(source).template()?.into()))
    }

    pub(crate) fn native(source: &Source, node: Arc<Node>) -> Expression {
        Expression { source: source.clone(), form: Form::Native(node) }
    }

    pub(crate) fn json(source: &Source, json: Json) -> Expression {
        Expression { source: source.clone(), form: Form::Json(Arc::new((json, OnceLock::new()))) }
    }

    /// Where it is.
    pub fn place(&self) -> Place {
        self.source.at(match &self.form {
            Form::Native(node) => node.span,
            Form::Json(json) => json.0.span,
        })
    }

    /// Computes its value.
    pub fn evaluate(&self, context: &Context) -> Result<Value, Errors> {
        eval::evaluate(&self.source, self.node(), Some(context))
    }

    /// Computes its value with no variables and no functions, as a variable's default or a `.tfvars` file is read.
    /// Strings in JSON are then plain text.
    pub fn constant(&self) -> Result<Value, Errors> {
        match &self.form {
            Form::Native(node) => eval::evaluate(&self.source, node, None),
            Form::Json(json) => eval::evaluate(&self.source, &json.0.to_node(&self.source, Strings::ArePlain), None),
        }
    }

    /// Every variable that it mentions, in order, whether or not evaluating would reach it.
    pub fn references(&self) -> Vec<Reference> {
        references(&self.source, self.node())
    }

    /// The word that it is, such as `string` or `all`. In JSON it is written in a string.
    pub fn as_keyword(&self) -> Option<String> {
        self.as_native()?.as_word().map(str::to_owned)
    }

    /// The reference that it is, such as `aws_vpc.main[0]`. In JSON it is written in a string.
    pub fn as_reference(&self) -> Option<Reference> {
        let node = self.as_native()?;
        let node = if let NodeKind::AmbiguousKey(inner) = &node.kind { inner } else { &*node };
        Reference::starting(&self.source, node).filter(|_| node.is_reference() || node.as_word().is_some())
    }

    /// Its steps, if it is only a name with attributes and indices. Unlike a reference's, an index may be any expression.
    /// In JSON it is written in a string.
    pub fn as_path(&self) -> Option<Vec<PathStep>> {
        let node = self.as_native()?;
        let node = if let NodeKind::AmbiguousKey(inner) = &node.kind { inner } else { &*node };
        let (root, steps) =
            if let NodeKind::Access(root, steps) = &node.kind { (&**root, &steps[..]) } else { (node, &[][..]) };
        let (NodeKind::Variable(name) | NodeKind::BareKey(name)) = &root.kind else { return None };
        let step = |step: &Step| match &step.kind {
            StepKind::Attribute(name) => Some(PathStep::Name(name.clone())),
            StepKind::Index(key) => Some(PathStep::Index(self.part(key))),
            StepKind::Splat(_) => None,
        };
        [Some(PathStep::Name(name.clone()))].into_iter().chain(steps.iter().map(step)).collect()
    }

    /// The name and the arguments of the call that it is. In JSON it is written in a string.
    pub fn as_call(&self) -> Option<(String, Vec<Expression>)> {
        let node = self.as_native()?;
        let NodeKind::Call(call) = &node.kind else { return None };
        (!call.spreads_last)
            .then(|| (call.name.text.to_string(), call.arguments.iter().map(|it| self.part(it)).collect()))
    }

    /// Its items, if it is written in square brackets.
    pub fn as_items(&self) -> Option<Vec<Expression>> {
        match &self.form {
            Form::Native(node) if let NodeKind::Tuple(items) = &node.kind => {
                Some(items.iter().map(|it| self.part(it)).collect())
            }
            Form::Json(json) if let JsonKind::Array(items) = &json.0.kind => {
                Some(items.iter().map(|it| self.json_part(it)).collect())
            }
            _ => None,
        }
    }

    /// Its keys and values, if it is written in braces.
    pub fn as_entries(&self) -> Option<Vec<(Expression, Expression)>> {
        match &self.form {
            Form::Native(node) if let NodeKind::Object(entries, _) = &node.kind => {
                Some(entries.iter().map(|(key, value)| (self.part(key), self.part(value))).collect())
            }
            Form::Json(json) if let JsonKind::Object(entries) = &json.0.kind => {
                Some(entries.iter().map(|(key, value)| (self.json_part(key), self.json_part(value))).collect())
            }
            _ => None,
        }
    }

    fn part(&self, node: &Node) -> Expression {
        Expression::native(&self.source, Arc::new(crate::limits::with_stack(|| node.clone())))
    }

    fn json_part(&self, json: &Json) -> Expression {
        Expression::json(&self.source, json.clone())
    }

    fn node(&self) -> &Node {
        match &self.form {
            Form::Native(node) => node,
            Form::Json(json) => json.1.get_or_init(|| json.0.to_node(&self.source, Strings::AreTemplates)),
        }
    }

    /// For JSON, the expression that is written in its string.
    fn as_native(&self) -> Option<Arc<Node>> {
        match &self.form {
            Form::Native(node) => Some(node.clone()),
            Form::Json(json) => {
                Input::json_string(&self.source, json.0.span, json.0.as_str()?).expression().ok().map(Arc::new)
            }
        }
    }
}
