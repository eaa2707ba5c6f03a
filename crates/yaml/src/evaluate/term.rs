//! Values under evaluation, held within the limits.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use stepwright::{Output, Value};

use crate::limits::{self, NODE_BYTES};
use crate::scalar::Literal;

/// A value, or the way to get it once resources have answered. Cheap to clone.
#[derive(Clone)]
pub(super) struct Term {
    written: Output,
    /// The other reading of a [`Literal`] inside it, if there is one.
    numeric: Option<Output>,
    /// How many operations lie one upon another between it and resources. Zero for a constant.
    depth: u32,
    /// How many there are in all, counting shared ones each time.
    steps: u32,
}

/// Which reading of `1.10` an operation takes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Numerals {
    AsText,
    AsNumbers,
    /// It only moves values about, so its result has both readings.
    Kept,
}

pub(super) trait Compute: Fn(&[Value]) -> Result<Value, String> + Clone + Send + Sync + 'static {}

impl<F: Fn(&[Value]) -> Result<Value, String> + Clone + Send + Sync + 'static> Compute for F {}

/// How many bytes one run of a program has computed.
#[derive(Default)]
pub(super) struct Budget(AtomicUsize);

impl From<&Literal> for Term {
    fn from(literal: &Literal) -> Term {
        Term {
            written: (&literal.written).into(),
            numeric: literal.numeric.clone().map(Output::from),
            depth: 0,
            steps: 0,
        }
    }
}

impl Term {
    /// In a check: a value that will be known before anything is declared.
    pub(super) fn unknown() -> Term {
        Term::from(&Literal::of(Value::Unknown))
    }

    /// What a resource gives, or what stands in for it in a check.
    pub(super) fn pending(written: Output) -> Term {
        Term { written, numeric: None, depth: 1, steps: 1 }
    }

    pub(super) fn output(&self) -> Output {
        self.written.clone()
    }

    /// Makes it unknown in a preview while a resource that it comes from has a change pending.
    pub(super) fn await_changes(&mut self, cx: &stepwright::Context) {
        self.written = cx.once_settled(&self.written);
    }

    /// The value, unless it waits for a resource.
    pub(super) fn known(&self) -> Option<&Value> {
        self.partial_value().filter(|_| self.depth == 0)
    }

    /// The value as far as it is known. In a check there always is one.
    pub(super) fn partial_value(&self) -> Option<&Value> {
        self.written.as_constant()
    }

    /// Computes at once if it can, and otherwise when the engine asks.
    pub(super) fn combine(
        inputs: &[Term],
        numerals: Numerals,
        budget: &Arc<Budget>,
        compute: impl Compute,
    ) -> Result<Term, String> {
        let deepest = inputs.iter().map(|input| input.depth).max().unwrap_or(0);
        let own = u32::from(deepest > 0);
        let (depth, steps) = (deepest + own, inputs.iter().fold(own, |sum, input| sum.saturating_add(input.steps)));
        if depth > limits::PENDING_DEPTH {
            let limit = limits::PENDING_DEPTH;
            return Err(format!(
                "this is made from a resource's output through more than the limit of {limit} operations in a row"
            ));
        }
        if steps > limits::PENDING_STEPS {
            let limit = limits::PENDING_STEPS;
            return Err(format!("with its variables written out, this is past the limit of {limit} operations"));
        }
        let apply = |as_numbers: bool| {
            let readings =
                inputs.iter().map(|input| input.numeric.as_ref().filter(|_| as_numbers).unwrap_or(&input.written));
            apply(readings, budget.clone(), numerals != Numerals::Kept, compute.clone())
        };
        let has_two = numerals == Numerals::Kept && inputs.iter().any(|input| input.numeric.is_some());
        let written = apply(numerals == Numerals::AsNumbers)?;
        Ok(Term { written, numeric: has_two.then(|| apply(true)).transpose()?, depth, steps })
    }
}

fn apply<'a>(
    inputs: impl Iterator<Item = &'a Output> + Clone,
    budget: Arc<Budget>,
    makes_text: bool,
    compute: impl Compute,
) -> Result<Output, String> {
    // The engine may compute an output several times but keeps one result, so only the largest is charged to the
    // budget.
    let charged = AtomicUsize::new(0);
    let within_limits = move |values: &[Value]| {
        let value = compute(values)?;
        let mut size = Size::default();
        size.add(&value, 0)?;
        let cost = size.nodes + if makes_text { size.text } else { 0 };
        budget.charge(cost.saturating_sub(charged.fetch_max(cost, Ordering::Relaxed))).map(|()| value)
    };
    match inputs.clone().map(|input| input.as_constant().cloned()).collect::<Option<Vec<Value>>>() {
        Some(values) => within_limits(&values).map(Output::from),
        None => Ok(Output::derive(inputs.cloned(), move |values| Ok(within_limits(&values)?))),
    }
}

impl Budget {
    pub(super) fn is_spent(&self) -> bool {
        self.0.load(Ordering::Relaxed) > limits::COMPUTED_BYTES
    }

    fn charge(&self, bytes: usize) -> Result<(), String> {
        self.0.fetch_add(bytes, Ordering::Relaxed);
        if self.is_spent() {
            return Err(format!(
                "the program computes more than the limit of {}",
                limits::in_mib(limits::COMPUTED_BYTES)
            ));
        }
        Ok(())
    }
}

/// The bytes of a value with its shared parts written out.
#[derive(Default)]
struct Size {
    nodes: usize,
    text: usize,
}

impl Size {
    /// Stops at the limit, however large the value is.
    fn add(&mut self, value: &Value, depth: usize) -> Result<(), String> {
        if depth > limits::NESTING {
            return Err(format!("this value is nested deeper than the limit of {} levels", limits::NESTING));
        }
        self.nodes += NODE_BYTES;
        self.text += match value.plain() {
            Value::String(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            Value::Number(number) if number.as_i64().is_none() => number.to_string().len(),
            Value::Map(map) => map.keys().map(|key| key.len()).sum(),
            _ => 0,
        };
        check_size(self.nodes + self.text)?;
        value.plain().children().try_for_each(|child| self.add(child, depth + 1))
    }
}

pub(super) fn check_size(bytes: usize) -> Result<(), String> {
    if bytes > limits::VALUE_BYTES {
        return Err(format!("this value is larger than the limit of {}", limits::in_mib(limits::VALUE_BYTES)));
    }
    Ok(())
}
