//! Evaluating one expression, and saying what went into it if that fails.

use std::collections::BTreeMap;
use std::sync::Arc;

use stepwright_hcl::{Context, Error, Errors, Marks, Reference, Type, Value};
use stepwright_internal::address::InstanceKey;

use super::{Evaluation, Instance, Outcome, Stop, View};
use crate::config::{RepetitionKind, not_a_bool};
use crate::graph::{Bound, BoundCondition, Names, NodeId, Use};
use crate::source::tidied;

/// The most values that are shown with one error.
const MOST_NOTES: usize = 5;
/// A longer text is only described.
const LONGEST_SHOWN: usize = 100;

/// Where an expression is evaluated.
#[derive(Clone, Copy)]
pub(crate) struct Frame<'a> {
    pub evaluation: &'a Evaluation,
    pub instance: &'a Arc<Instance>,
    pub view: View,
    pub repeated: Repeated<'a>,
    /// `self`.
    pub own: Option<&'a Value>,
    /// Those of the `dynamic` blocks around it, the outermost first.
    pub iterators: &'a [Value],
}

/// What `count` and `each` stand for.
#[derive(Clone, Copy)]
pub(crate) enum Repeated<'a> {
    No,
    /// With no key they are unknown.
    Instance {
        repeat: Option<NodeId>,
        key: &'a InstanceKey,
    },
    Element {
        key: &'a Value,
        value: &'a Value,
    },
}

impl Frame<'_> {
    pub(crate) fn evaluate(&self, bound: &Bound) -> Outcome {
        let context = self.evaluation.outside.contexts[self.instance.module].clone();
        // What is known early decides instances, so it must hold whatever the resources turn out to be.
        self.evaluate_in(if self.view == View::Early { context.cautious() } else { context }, bound)
    }

    /// As [`evaluate`](Self::evaluate), where the time and chance may be used even if the frame is a preview's.
    pub(crate) fn evaluate_applying(&self, bound: &Bound) -> Outcome {
        self.evaluate_in(self.evaluation.outside.contexts[self.instance.module].clone().applying(), bound)
    }

    fn evaluate_in(&self, outside: Context, bound: &Bound) -> Outcome {
        let context = bound
            .names
            .iter()
            .try_fold(outside, |context, (name, it)| Ok::<_, Stop>(context.variable(name, self.named(it)?)))?;
        bound.expression.evaluate(&context).map_err(|errors| self.explained(errors, bound))
    }

    /// An error about the whole of an expression.
    pub(crate) fn error(&self, bound: &Bound, message: impl Into<String>) -> Stop {
        self.explained(bound.expression.place().error(message).into(), bound)
    }

    /// Fails with each condition that is false. One that is unknown passes for now.
    pub(crate) fn require(&self, conditions: &[BoundCondition], what: &str) -> Outcome<()> {
        Ok(Errors::check((), self.unmet(conditions, what)?)?)
    }

    /// An error for each condition that is false, which begins with `what`.
    pub(crate) fn unmet(&self, conditions: &[BoundCondition], what: &str) -> Outcome<Vec<Error>> {
        let mut unmet = Vec::new();
        for BoundCondition { condition, error_message } in conditions {
            let holds = self.evaluate(condition)?.convert(&Type::Bool).ok().filter(|it| !it.is_null());
            if holds.ok_or_else(|| not_a_bool(&condition.expression))?.as_bool() == Some(false) {
                let message =
                    self.evaluate(error_message)?.convert(&Type::String).ok().filter(|it| it.marks().is_empty());
                let shown = message.as_ref().and_then(Value::as_str).unwrap_or("its message cannot be shown");
                let error = condition.expression.place().error(format!("{what}: {}", shown.trim().replace('\n', " ")));
                unmet.push(self.with_notes(error, condition));
            }
        }
        Ok(unmet)
    }

    fn named(&self, names: &Names) -> Outcome {
        match names {
            Names::Value(used) => self.used(*used),
            Names::Object(inner) => {
                let attributes = inner.iter().map(|(name, it)| Ok((name, self.named(it)?)));
                Ok(Value::object(attributes.collect::<Outcome<Vec<_>>>()?))
            }
        }
    }

    fn used(&self, used: Use) -> Outcome {
        let (evaluation, outside) = (self.evaluation, &self.evaluation.outside);
        let folder = |path: &std::path::Path| match tidied(&outside.root_folder.join(path)) {
            path if path.as_os_str().is_empty() => Value::from("."),
            path => Value::from(&*path.to_string_lossy()),
        };
        Ok(match (used, self.repeated) {
            (Use::Node(node), _) => evaluation.value(self.instance, node, self.view)?,
            (Use::Key(_), Repeated::Element { key, .. }) => key.clone(),
            (Use::Key(_), Repeated::Instance { key: InstanceKey::Index(index), .. }) => (*index as i64).into(),
            (Use::Key(_), Repeated::Instance { key: InstanceKey::Name(name), .. }) => (**name).into(),
            (Use::Key(kind), _) => {
                Value::unknown(if kind == RepetitionKind::Count { Type::Number } else { Type::String })
            }
            (Use::EachValue, Repeated::Element { value, .. }) => value.clone(),
            (Use::EachValue, Repeated::Instance { repeat: Some(repeat), key: InstanceKey::Name(name) }) => {
                let all = evaluation.value(self.instance, repeat, self.view)?;
                all.get(name).cloned().unwrap_or(Value::unknown(Type::Any)).marked(all.marks())
            }
            (Use::EachValue, _) => Value::unknown(Type::Any),
            (Use::SelfObject, _) => self.own.cloned().unwrap_or(Value::unknown(Type::Any)),
            (Use::Iterator(depth), _) => self.iterators[depth].clone(),
            (Use::PathModule, _) => folder(&evaluation.graph.tree.modules[self.instance.module].path),
            (Use::PathRoot, _) => folder("".as_ref()),
            (Use::PathCwd, _) => Value::from(&*outside.started_in.to_string_lossy()),
            (Use::Workspace, _) => outside.workspace.as_str().into(),
            (Use::Applying, _) => Value::from(outside.is_applying).marked(Marks::EPHEMERAL),
        })
    }

    fn explained(&self, errors: Errors, bound: &Bound) -> Stop {
        Stop::Failed(
            Errors::check((), errors.into_iter().map(|error| self.with_notes(error, bound)))
                .expect_err("there were errors"),
        )
    }

    /// Adds the values that the expression was given, unless they are secret, and the instance that it is in.
    fn with_notes(&self, error: Error, bound: &Bound) -> Error {
        let (mut notes, at) = (Vec::new(), error.place().bytes());
        // The error is often at one argument or index, and the other values on its line say why.
        let mut references = bound.expression.references();
        references
            .sort_by_key(|it| it.place.bytes().start.abs_diff(at.start).min(it.place.bytes().end.abs_diff(at.start)));
        for note in references.iter().filter_map(|reference| self.describe(reference, &bound.names)) {
            if !notes.contains(&note) && notes.len() < MOST_NOTES {
                notes.push(note);
            }
        }
        notes.extend((!self.instance.address.modules.is_empty()).then(|| format!("in {}", self.instance.address)));
        notes.iter().fold(error, |error, note| error.with_note(note))
    }

    /// What as much of a reference as has a value stands for.
    fn describe(&self, reference: &Reference, names: &BTreeMap<Arc<str>, Names>) -> Option<String> {
        let (mut written, mut named, mut steps) =
            (reference.root.to_string(), names.get(&reference.root)?, reference.steps.iter());
        while let Names::Object(inner) = named {
            let name = steps.next()?.as_str()?;
            (written, named) = (format!("{written}.{name}"), inner.get(name)?);
        }
        let mut value = self.named(named).ok()?;
        for step in steps {
            let index = step.as_number().and_then(|it| usize::try_from(it.to_i64()?).ok());
            let part = step.as_str().and_then(|name| value.get(name)).or_else(|| value.items().get(index?));
            let Some(part) = part.filter(|_| value.marks().is_empty()).cloned() else { break };
            written += &step
                .as_str()
                .filter(|it| stepwright_hcl::is_identifier(it))
                .map_or(format!("[{step}]"), |it| format!(".{it}"));
            value = part;
        }
        Some(format!("{written} is {}", described(&value)))
    }
}

fn described(value: &Value) -> String {
    let count = value.items().len() + value.entries().len();
    let holding = |kind: &str, part: &str| format!("{kind} with {count} {part}{}", if count == 1 { "" } else { "s" });
    match value.ty() {
        _ if !value.marks().is_empty() => "secret".into(),
        _ if !value.is_known() => "not known yet".into(),
        _ if value.is_null() => "null".into(),
        Type::List(_) | Type::Tuple(_) => holding("a list", "element"),
        Type::Set(_) => holding("a set", "element"),
        Type::Map(_) => holding("a map", "element"),
        Type::Object(_) => holding("an object", "attribute"),
        _ => match value.as_str() {
            Some(text) if text.len() > LONGEST_SHOWN => format!("a string of {} bytes", text.len()),
            Some(text) => stepwright_internal::address::quoted(text),
            None => value.to_string(),
        },
    }
}

/// The same errors, each with one more note.
pub(super) fn noting(errors: Errors, note: &str) -> Errors {
    Errors::check((), errors.into_iter().map(|error| error.with_note(note))).expect_err("there were errors")
}
