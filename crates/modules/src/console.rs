//! Answering expressions about a folder.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use stepwright_hcl::{Context, Disk, Error, Errors, Expression, Files, Marks, Source, Type, Value};

use crate::files::{Folder, unreadable};
use crate::inputs::Inputs;
use crate::locals;
use crate::module::Module;
use crate::scope::Scope;
use crate::variable::{Validation, not_a_bool};

/// The size of all of a module's locals together.
const LOCALS_BYTES: u64 = 512 << 20;

/// Evaluates expressions with a folder's variables and locals, as `tofu console` does before anything is applied.
///
/// Resources, data sources, module calls and variables with no value are unknown.
pub struct Console {
    scope: Scope,
    warnings: Vec<Error>,
}

impl Console {
    /// Reads the folder, and evaluates its variables and locals. The folder need have no Terraform files.
    pub fn open(folder: impl AsRef<Path>, inputs: &Inputs) -> Result<Console, Errors> {
        let (path, folder) = (folder.as_ref(), Folder::list(folder.as_ref())?);
        let module = Module::read(&folder)?;
        let mut warnings = Vec::new();
        let given = inputs.gather(&folder, &module, &mut warnings)?;

        let mut scope = scope_in(path, inputs.workspace_name())?;
        module.objects.iter().for_each(|address| scope.define(address, Value::unknown(Type::Any)));
        let mut errors = Vec::new();
        for (name, variable) in &module.variables {
            warnings.extend_from_slice(&variable.warnings);
            match variable.value(given.get(name), &mut warnings) {
                Ok(value) => scope.define(format!("var.{name}"), value),
                Err(unfit) => errors.extend(unfit),
            }
        }
        Errors::check((), errors)?;

        // The console is where a broken local is looked into, so one does not stop it.
        let mut bytes = 0;
        for name in locals::in_order(&module.locals)? {
            let value = scope.evaluate(&module.locals[name]).map_err(|errors| warnings.extend(errors));
            bytes += value.as_ref().map_or(0, Value::size);
            if bytes > LOCALS_BYTES {
                let message = format!("with this, the locals are larger than the limit of {} MiB", LOCALS_BYTES >> 20);
                return Err(module.locals[name].place().error(message).into());
            }
            scope.define(format!("local.{name}"), value.unwrap_or(Value::unknown(Type::Any)));
        }
        let validations = module.variables.values().flat_map(|variable| &variable.validations);
        warnings.extend(validations.filter_map(|validation| validate(validation, &scope).err()).flatten());
        Ok(Console { scope, warnings })
    }

    /// What is wrong with the folder and did not stop it from opening: a value or attribute that nothing takes, a validation
    /// that fails, or a local that does. Such a local is unknown.
    pub fn warnings(&self) -> &[Error] {
        &self.warnings
    }

    /// The value of an expression.
    pub fn evaluate(&self, expression: &Expression) -> Result<Value, Errors> {
        self.scope.evaluate(expression)
    }

    /// What `tofu console` prints for this text: its value with secrets hidden, or a type for `type(…)`.
    pub fn answer(&self, text: &str) -> Result<String, Errors> {
        let expression = Expression::parse(&Source::new("input", text))?;
        match expression.as_call() {
            Some((name, arguments)) if name == "type" && arguments.len() == 1 => {
                Ok(self.evaluate(&arguments[0])?.ty().to_console_text())
            }
            _ => Ok(self.evaluate(&expression)?.to_string()),
        }
    }
}

impl fmt::Debug for Console {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Console").field("warnings", &self.warnings).finish_non_exhaustive()
    }
}

/// A scope with the values that no file declares.
fn scope_in(folder: &Path, workspace: &str) -> Result<Scope, Errors> {
    let disk = Disk::new(folder).map_err(|cause| unreadable(folder, &cause))?;
    let absolute = Value::from(&*disk.folder().to_string_lossy());
    let mut scope = Scope::new(Context::new().files(Arc::new(disk)).applying());
    scope.define("path.cwd", absolute);
    scope.define("path.module", ".".into());
    scope.define("path.root", ".".into());
    for tool in ["terraform", "tofu"] {
        scope.define(format!("{tool}.workspace"), workspace.into());
        scope.define(format!("{tool}.applying"), Value::from(false).marked(Marks::EPHEMERAL));
    }
    Ok(scope)
}

/// A condition that is unknown passes for now.
fn validate(Validation { condition, error_message }: &Validation, scope: &Scope) -> Result<(), Errors> {
    let holds = scope.evaluate(condition)?.convert(&Type::Bool).ok().filter(|it| !it.is_null());
    if holds.ok_or_else(|| not_a_bool(condition))?.as_bool() != Some(false) {
        return Ok(());
    }
    let message = scope.evaluate(error_message)?;
    let shown = message.as_str().filter(|_| message.marks().is_empty()).unwrap_or("its message cannot be shown");
    Err(condition
        .place()
        .error(format!("the variable's value is not valid: {}", shown.trim().replace('\n', " ")))
        .into())
}
