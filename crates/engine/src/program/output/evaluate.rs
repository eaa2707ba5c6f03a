//! Working out an [`Output`]: without recursion, so that a chain can be of any length, and each part once.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use stepwright_model::Value;

use super::{Derived, Form, Memo, Output, Part, Rule};
use crate::Registered;
use crate::reporter::Secrets;
use crate::wording::{listed, panic_message, suggestion};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum View {
    Whole,
    /// Each transient part is unknown.
    Storable,
}

pub(super) fn value_of(output: &Output, view: View, secrets: &Secrets) -> Result<Value, String> {
    let is_open = |derived: &&Derived| derived.memo(view).get().is_none();
    // Each with whether its inputs have been put above it, and so are worked out when it is reached again.
    let mut stack: Vec<(&Derived, bool)> = output.derived().filter(is_open).map(|it| (it, false)).into_iter().collect();
    while let Some((derived, has_inputs)) = stack.pop() {
        if derived.is_masked(view) {
            derived.memo(view).get_or_init(|| Ok(Value::Unknown));
        } else if has_inputs {
            derived.memo(view).get_or_init(|| derived.compute(view, secrets).map_err(Into::into));
        } else if is_open(&derived) {
            stack.push((derived, true));
            stack.extend(derived.inputs.iter().filter_map(Output::derived).filter(is_open).map(|it| (it, false)));
        }
    }
    ready_value(output, view).inspect(|value| secrets.add(value))
}

impl Derived {
    fn memo(&self, view: View) -> &Memo {
        self.storable_value.as_deref().filter(|_| view == View::Storable).unwrap_or(&self.value)
    }

    /// Whether it is unknown, whatever its inputs are.
    fn is_masked(&self, view: View) -> bool {
        match self.rule {
            Rule::Compute(_) => false,
            Rule::UnlessChanging => self.sources.iter().any(|it| it.registered().is_none_or(|it| it.changing)),
            Rule::Transient => view == View::Storable,
        }
    }

    fn compute(&self, view: View, secrets: &Secrets) -> Result<Value, String> {
        let mut values: Vec<Value> = self.inputs.iter().map(|it| ready_value(it, view)).collect::<Result<_, _>>()?;
        values.iter().for_each(|value| secrets.add(value));
        match &self.rule {
            Rule::UnlessChanging => Ok(values.remove(0)),
            Rule::Transient => Ok(Value::secret(values.remove(0))),
            Rule::Compute(compute) => match catch_unwind(AssertUnwindSafe(|| compute(values))) {
                Ok(computed) => computed.map_err(|error| secrets.redact(&error.to_string())),
                Err(panic) => Err(secrets.redact(&format!("working it out panicked: {}", panic_message(&*panic)))),
            },
        }
    }
}

/// The value of an output that needs no computing, or has had it.
fn ready_value(output: &Output, view: View) -> Result<Value, String> {
    match &output.0 {
        Form::Derived(derived) => derived.memo(view).get().cloned().unwrap_or(Ok(Value::Unknown)).map_err(Into::into),
        _ if view == View::Storable && output.is_transient() => Ok(Value::Unknown),
        Form::Constant(value) => Ok(value.clone()),
        Form::Id(resource) => {
            Ok(resource.registered().map_or(Value::Unknown, |it| it.output("id").cloned().unwrap_or_default()))
        }
        Form::Part(part) => part.resource.registered().map_or(Ok(Value::Unknown), |it| value_of_part(part, it)),
        Form::Resolved(resolved) => Ok(resolved.value.clone()),
    }
}

fn value_of_part(Part { resource, path }: &Part, registered: &Registered) -> Result<Value, String> {
    let Some((_, rest)) = path.segments().split_first() else {
        return Ok(if registered.complete { registered.outputs.clone().into() } else { Value::Unknown });
    };
    let name = || resource.urn().name();
    let Some(output) = path.property().and_then(|property| registered.output(property)) else {
        let names = registered.outputs.keys();
        let has = if registered.outputs.is_empty() { "none".into() } else { listed(names.clone()) };
        let hint = suggestion(path.property().unwrap_or_default(), names);
        return Err(format!("{} has no output {path}; it has {has}{hint}", name()));
    };
    output.at(&rest.iter().cloned().collect()).ok_or_else(|| format!("{} has nothing at {path}", name()))
}

/// Only single texts and numbers count. Taking one secret out of a map of many must not make the result
/// carry all the others.
pub(super) fn secret_operands(output: &Output) -> Vec<Value> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    let mut open: Vec<&Derived> = output.derived().into_iter().collect();
    while let Some(derived) = open.pop() {
        for input in &derived.inputs {
            let Some(value) = ready_value(input, View::Whole).ok().filter(Value::has_secret) else { continue };
            if matches!(value.plain(), Value::String(_) | Value::Number(_) | Value::Bytes(_)) {
                found.push(value);
            }
            open.extend(input.derived().filter(|it| seen.insert(std::ptr::from_ref(*it))));
        }
    }
    found
}
