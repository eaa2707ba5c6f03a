//! The values that references stand for.

use std::collections::BTreeMap;

use stepwright_hcl::{Context, Error, Errors, Expression, Reference, Value};
use stepwright_internal::wording::suggestion;

/// Values by addresses such as `var.region` and `data.aws_vpc.main`.
pub(crate) struct Scope {
    /// Everything but variables.
    outside: Context,
    values: BTreeMap<String, Value>,
}

impl Scope {
    pub(crate) fn new(outside: Context) -> Scope {
        Scope { outside, values: BTreeMap::new() }
    }

    pub(crate) fn define(&mut self, address: impl Into<String>, value: Value) {
        self.values.insert(address.into(), value);
    }

    /// Every reference is checked first, so `try` does not catch one to something that is not declared. Only what is
    /// referred to is put in the context, so the cost does not grow with the module.
    pub(crate) fn evaluate(&self, expression: &Expression) -> Result<Value, Errors> {
        let (mut used, mut errors) = (Branches::default(), Vec::new());
        for reference in expression.references() {
            match self.resolve(&reference) {
                Ok((names, value)) => used.insert(&names, value),
                Err(error) => errors.push(error),
            }
        }
        let roots = Errors::check(used, errors)?.0.into_iter();
        expression
            .evaluate(&roots.fold(self.outside.clone(), |context, (name, it)| context.variable(&name, it.value())))
    }

    /// The names with which a reference begins, and what they stand for.
    fn resolve(&self, reference: &Reference) -> Result<(Vec<String>, Value), Error> {
        let root = &*reference.root;
        if matches!(root, "count" | "each" | "self") {
            return Err(reference.place.error(format!("`{root}` has no value here")));
        }
        let length = if matches!(root, "data" | "ephemeral" | "resource") { 3 } else { 2 };
        let steps = reference.steps.iter().map_while(Value::as_str);
        let names: Vec<String> = [root].into_iter().chain(steps).take(length).map(str::to_owned).collect();
        let written = names.join(".");
        if names.len() < length {
            return Err(reference.place.error(format!("`{written}` is not a value; put a `.` and a name after it")));
        }
        let address = written.strip_prefix("resource.").unwrap_or(&written);
        let value = self.values.get(address).ok_or_else(|| {
            let hint = suggestion(address, self.values.keys().map(String::as_str));
            reference.place.error(format!("{address} is not declared{hint}"))
        })?;
        Ok((names, value.clone()))
    }
}

/// Values by their paths, on their way to being objects within objects.
#[derive(Default)]
struct Branches(BTreeMap<String, Tree>);

enum Tree {
    Leaf(Value),
    Branches(Branches),
}

impl Branches {
    fn insert(&mut self, path: &[String], value: Value) {
        match path {
            [] => {}
            [name] => self.0.extend([(name.clone(), Tree::Leaf(value))]),
            [name, rest @ ..] => {
                let tree = self.0.entry(name.clone()).or_insert_with(|| Tree::Branches(Branches::default()));
                if let Tree::Branches(branches) = tree {
                    branches.insert(rest, value);
                }
            }
        }
    }
}

impl Tree {
    fn value(self) -> Value {
        match self {
            Tree::Leaf(value) => value,
            Tree::Branches(branches) => Value::object(branches.0.into_iter().map(|(name, it)| (name, it.value()))),
        }
    }
}
