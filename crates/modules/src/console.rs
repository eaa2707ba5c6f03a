//! Answering expressions about a folder.

use std::fmt;
use std::path::Path;

use stepwright::Snapshot;
use stepwright_hcl::{Error, Errors, Expression, Source, Type, Value};
use stepwright_terraform::Terraform;

use crate::config::{Condition, Module, not_a_bool};
use crate::files::Folder;
use crate::root::Host;
use crate::scope::Scope;
use crate::tree::ROOT;
use crate::{Inputs, RootModule, offline};

/// Evaluates expressions with a folder's variables and locals, as `tofu console` does.
pub struct Console {
    scope: Scope,
    warnings: Vec<Error>,
}

impl Console {
    /// Reads the folder, and evaluates its variables and locals. The folder need have no Terraform files.
    /// Resources, data sources, module calls and variables with no value are unknown.
    pub fn open(folder: impl AsRef<Path>, inputs: &Inputs) -> Result<Console, Errors> {
        let (path, folder) = (folder.as_ref(), Folder::list(folder.as_ref())?);
        let (module, mut warnings) = (Module::read(&folder)?, Vec::new());
        let scope = Scope::of_root(path, &folder, &module, inputs, &mut warnings)?;
        Console::with_locals(scope, &module, warnings)
    }

    /// Like [`open`](Self::open), with the resources of a `stored` state, the outputs of modules, and providers' functions.
    /// Data sources are not stored, so they stay unknown. Nothing is asked of any real object.
    pub async fn open_with_state(
        module: &RootModule,
        providers: &Terraform,
        inputs: &Inputs,
        stored: &Snapshot,
    ) -> Result<Console, Errors> {
        let (config, host, mut warnings) = (module.config(), Host::new(providers), Vec::new());
        let mut scope = Scope::of_root(module.folder(), &module.tree().folder, config, inputs, &mut warnings)?;
        let variables =
            config.variables.keys().filter_map(|name| Some((name.clone(), scope.get(&format!("var.{name}"))?.clone())));
        let objects = offline::stored_objects(module, &host, variables.collect(), inputs, stored).await?;
        objects.into_iter().for_each(|(address, value)| scope.define(address, value));
        let (graph, plugins) = module.graph(&host, module.folder()).await?;
        scope.call_functions_with(host.functions(&graph.tree.modules[ROOT].config, &plugins));
        Console::with_locals(scope, config, warnings)
    }

    /// The console is where a broken local is looked into, so one does not stop it.
    fn with_locals(mut scope: Scope, module: &Module, mut warnings: Vec<Error>) -> Result<Console, Errors> {
        scope.define_locals(module, &mut warnings)?;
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

/// A condition that is unknown passes for now.
fn validate(Condition { condition, error_message }: &Condition, scope: &Scope) -> Result<(), Errors> {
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
