//! The values that references stand for where there is no graph: in the console, a module's source and a backend.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use stepwright_hcl::{Context, Disk, Error, Errors, Expression, Files, Marks, Reference, Type, Value};
use stepwright_internal::wording::suggestion;

use crate::config::{Call, Module};
use crate::files::{Folder, unreadable};
use crate::{Inputs, locals};

/// The size of all of a module's locals together.
const LOCALS_BYTES: u64 = 512 << 20;

/// Values by addresses such as `var.region` and `data.aws_vpc.main`.
pub(crate) struct Scope {
    /// Everything but variables.
    outside: Context,
    values: BTreeMap<String, Value>,
}

impl Scope {
    /// The scope of a root module, with no locals yet. Resources, module calls and variables with no value are unknown.
    pub(crate) fn of_root(
        path: &Path,
        folder: &Folder,
        module: &Module,
        inputs: &Inputs,
        warnings: &mut Vec<Error>,
    ) -> Result<Scope, Errors> {
        let given = inputs.gather(folder, module)?;
        warnings.extend_from_slice(&given.warnings);
        let disk = Disk::new(path).map_err(|cause| unreadable(path, &cause))?;
        let absolute = Value::from(&*inputs.started_in_or(disk.folder()).to_string_lossy());
        let mut scope = Scope { outside: Context::new().files(Arc::new(disk)).applying(), values: BTreeMap::new() };
        scope.define("path.cwd", absolute);
        scope.define("path.module", ".".into());
        scope.define("path.root", ".".into());
        for tool in ["terraform", "tofu"] {
            scope.define(format!("{tool}.workspace"), inputs.workspace_or("default").into());
            scope.define(format!("{tool}.applying"), Value::from(false).marked(Marks::EPHEMERAL));
        }
        scope.define_objects(module);
        let mut errors = Vec::new();
        for (name, variable) in &module.variables {
            warnings.extend_from_slice(&variable.warnings);
            match variable.value(given.explicit.get(name).or(given.automatic.get(name)), warnings) {
                Ok(value) => scope.define(format!("var.{name}"), value),
                Err(unfit) => errors.extend(unfit),
            }
        }
        Errors::check(scope, errors)
    }

    /// The same for the `module` at `path` that this one calls. An argument that cannot be evaluated is unknown.
    pub(crate) fn of_call(&self, call: &Call, module: &Module, path: &Path) -> Scope {
        let mut values = self.values.clone();
        values.retain(|address, _| ["path.", "terraform.", "tofu."].iter().any(|start| address.starts_with(start)));
        let mut scope = Scope { outside: self.outside.clone(), values };
        scope.define("path.module", Value::from(&*path.to_string_lossy()));
        scope.define_objects(module);
        for (name, variable) in &module.variables {
            let value = match call.arguments.iter().find(|it| it.name == *name) {
                Some(given) => {
                    self.evaluate(&given.expression).and_then(|it| variable.value_from_caller(it, &given.place))
                }
                None => variable.value(None, &mut Vec::new()),
            };
            scope.define(format!("var.{name}"), value.unwrap_or_else(|_| variable.unknown()));
        }
        scope
    }

    fn define_objects(&mut self, module: &Module) {
        let addresses =
            module.resources.keys().cloned().chain(module.calls.keys().map(|name| format!("module.{name}")));
        addresses.for_each(|address| self.define(address, Value::unknown(Type::Any)));
    }

    /// A local that fails is unknown, and its errors are among the `warnings`.
    pub(crate) fn define_locals(&mut self, module: &Module, warnings: &mut Vec<Error>) -> Result<(), Errors> {
        let mut bytes = 0;
        for name in locals::in_order(&module.locals)? {
            let value = self.evaluate(&module.locals[name]).map_err(|errors| warnings.extend(errors));
            bytes += value.as_ref().map_or(0, Value::size);
            if bytes > LOCALS_BYTES {
                let message = format!("with this, the locals are larger than the limit of {} MiB", LOCALS_BYTES >> 20);
                return Err(module.locals[name].place().error(message).into());
            }
            self.define(format!("local.{name}"), value.unwrap_or(Value::unknown(Type::Any)));
        }
        Ok(())
    }

    pub(crate) fn get(&self, address: &str) -> Option<&Value> {
        self.values.get(address)
    }

    pub(crate) fn call_functions_with(&mut self, functions: Arc<dyn stepwright_hcl::ProviderFunctions>) {
        self.outside = self.outside.clone().provider_functions(functions);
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
