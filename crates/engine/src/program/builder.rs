//! Describing one resource, or one call of a function.

use std::sync::Arc;

use serde::Serialize;
use stepwright_model::{Options, Path, Timeouts, Value};

use super::output::typed::fields_of;
use super::{Alias, Context, Extras, Output, Resource};
use crate::planner::Role;
use crate::{Error, Hook};

/// What the program said, before inheritance and defaults.
#[derive(Debug)]
pub(super) struct Draft {
    pub type_name: String,
    pub name: String,
    pub role: Role,
    pub inputs: Vec<(Arc<str>, Output)>,
    pub parent: Option<Resource>,
    pub providers: Vec<Resource>,
    pub depends_on: Vec<Resource>,
    pub aliases: Vec<Alias>,
    pub protect: Option<bool>,
    pub retain_on_delete: Option<bool>,
    pub is_default: bool,
    pub is_transient: bool,
    pub options: Options,
    pub extras: Extras,
    /// The first thing that was wrong, kept for `declare` to return.
    pub fault: Option<String>,
}

impl Draft {
    pub(super) fn new(type_name: &str, name: &str, role: Role) -> Draft {
        Draft {
            type_name: type_name.into(),
            name: name.into(),
            role,
            inputs: Vec::new(),
            parent: None,
            providers: Vec::new(),
            depends_on: Vec::new(),
            aliases: Vec::new(),
            protect: None,
            retain_on_delete: None,
            is_default: false,
            is_transient: false,
            options: Options::default(),
            extras: Extras::default(),
            fault: None,
        }
    }

    fn path(&mut self, text: &str) -> Option<Path> {
        let parsed = text.parse().map_err(|error| format!("{text:?} is not a property path: {error}"));
        parsed.map_err(|fault| self.fault.get_or_insert(fault)).ok()
    }
}

/// Describes a resource, a component or a provider. Nothing happens until [`declare`](Self::declare).
#[derive(Debug)]
#[must_use = "a resource that is never declared has left the program, and is deleted"]
pub struct ResourceBuilder<'a> {
    pub(super) cx: &'a Context,
    pub(super) draft: Draft,
}

impl ResourceBuilder<'_> {
    fn with(mut self, change: impl FnOnce(&mut Draft)) -> Self {
        change(&mut self.draft);
        self
    }

    /// Sets an input to a value, or to an [`Output`] of other resources.
    pub fn set(self, name: impl Into<Arc<str>>, value: impl Into<Output>) -> Self {
        self.with(|draft| draft.inputs.push((name.into(), value.into())))
    }

    /// Sets many inputs.
    pub fn set_all<K: Into<Arc<str>>, V: Into<Output>>(self, inputs: impl IntoIterator<Item = (K, V)>) -> Self {
        inputs.into_iter().fold(self, |builder, (name, value)| builder.set(name, value))
    }

    /// Sets an input for each field of a struct. A field may be an [`Output`], or a [`Value`] such as a secret, at any depth.
    ///
    /// ```
    /// use stepwright::{Output, Value};
    ///
    /// #[derive(serde::Serialize)]
    /// struct Role { name: Output, password: Value, login: bool }
    ///
    /// let program = stepwright::program(|cx| async move {
    ///     let pet = cx.resource("random_pet", "pet").declare()?;
    ///     let role = Role { name: pet.output("id"), password: Value::secret("hunter2"), login: true };
    ///     cx.resource("postgresql_role", "owner").set_typed(&role).declare()?;
    ///     Ok(())
    /// });
    /// ```
    pub fn set_typed<T: Serialize + ?Sized>(self, inputs: &T) -> Self {
        match fields_of(inputs) {
            Ok(inputs) => self.set_all(inputs),
            Err(why) => self.with(|draft| _ = draft.fault.get_or_insert(format!("its inputs do not convert: {why}"))),
        }
    }

    /// Reads the existing object with this id, without owning it. Inputs only help to find it.
    pub fn get(self, id: impl Into<Output>) -> Self {
        self.with(|draft| match draft.role {
            Role::Managed | Role::External => (draft.role, draft.extras.read_id) = (Role::External, Some(id.into())),
            _ => draft.fault = Some("a component or a provider cannot be read with `get`".into()),
        })
    }

    /// For a resource that is only [read](Self::get): as [`InvokeBuilder::deferred_only_by`].
    #[doc(hidden)]
    pub fn deferred_only_by(self, others: impl IntoIterator<Item = Resource>) -> Self {
        self.with(|draft| draft.extras.deferred_by = Some(others.into_iter().collect()))
    }

    /// For a resource that is only [read](Self::get): has it read even by a run that [targets](crate::Operation::target)
    /// others, as a function is called. One that is excluded, or that the stack owned until now, is still left as it is.
    #[doc(hidden)]
    pub fn read_without_target(self) -> Self {
        self.with(|draft| draft.extras.is_read_without_target = true)
    }

    /// For a component in an [incomplete](Context::mark_incomplete) preview: stands in for one that cannot be described
    /// yet. The run that applies the plan may give it other inputs and options.
    pub fn provisional(self) -> Self {
        self.with(|draft| match draft.role {
            Role::Component => draft.extras.is_provisional = true,
            _ => draft.fault = Some("only a component can be provisional".into()),
        })
    }

    /// Comes after `other`; after a component, also after its descendants declared so far.
    pub fn depends_on(self, other: &Resource) -> Self {
        self.with(|draft| draft.depends_on.push(other.clone()))
    }

    /// Belongs to `parent`, and inherits its protection, retention, `deleted_with` and providers.
    pub fn parent(self, parent: &Resource) -> Self {
        self.with(|draft| draft.parent = Some(parent.clone()))
    }

    /// Uses this provider. A component may be given one for each package, for its descendants.
    ///
    /// A resource can be given a provider of another package if that has a [source](Self::source), or if
    /// its package is the resource's own with a suffix, as `google-beta` is for `google_*` types.
    pub fn provider(self, provider: &Resource) -> Self {
        self.with(|draft| draft.providers.push(provider.clone()))
    }

    /// For a provider: serves the resources of its package that are declared later and name none.
    pub fn default_provider(self) -> Self {
        self.with(|draft| draft.is_default = true)
    }

    /// Asks for this version, or range of versions, of the provider.
    pub fn version(self, version: impl Into<String>) -> Self {
        self.with(|draft| draft.options.version = Some(version.into()))
    }

    /// For a provider: says where its plugin comes from, such as `hashicorp/google-beta`, in place of
    /// what the program [requires](Context::require_source) for its package.
    pub fn source(self, source: impl Into<String>) -> Self {
        self.with(|draft| draft.options.source = Some(source.into()))
    }

    /// Calls this hook as the resource changes, after the hooks given before it. A resource that has
    /// left the program gets its hooks from [`Context::removed`].
    pub fn hook(self, hook: impl Hook) -> Self {
        self.with(|draft| draft.extras.hooks.0.push(Arc::new(hook)))
    }

    /// Comes after `other`, and is replaced in any run that updates or replaces that, or a member of
    /// that [group](Context::group).
    #[doc(hidden)]
    pub fn replace_when_changed(self, other: &Resource) -> Self {
        self.with(|draft| draft.extras.replaced_when_changed.push(other.clone()))
    }

    /// Comes after `other`, and is replaced in any run that replaces that, or a member of that [group](Context::group).
    pub fn replace_with(self, other: &Resource) -> Self {
        self.with(|draft| draft.extras.replaced_with.push(other.clone()))
    }

    /// Stores this value with it, and replaces it when the value changes. A change from or to null replaces nothing.
    pub fn replacement_trigger(self, value: impl Into<Output>) -> Self {
        self.with(|draft| draft.extras.replacement_trigger = Some(value.into()))
    }

    /// Replaces it in any run in which `condition` is true. While the condition is unknown, a preview shows it replaced.
    pub fn replace_if(self, condition: impl Into<Output>) -> Self {
        self.with(|draft| draft.extras.replace_condition = Some(condition.into()))
    }

    /// In a program that [deletes eagerly](Context::delete_eagerly): leaves it unchanged if the delete of anything that has
    /// left the program fails. For a resource that comes after one which has lost instances.
    #[doc(hidden)]
    pub fn needs_deletes(self) -> Self {
        self.with(|draft| draft.extras.needs_deletes = true)
    }

    /// Where an [alias](Self::alias) names an object of another package, has this resource's provider
    /// [convert](crate::provider::Provider::upgrade) that object or fail. Otherwise it is replaced.
    #[doc(hidden)]
    pub fn convert_aliased(self) -> Self {
        self.with(|draft| draft.extras.converts_aliased = true)
    }

    /// For a provider: while its settings are not known and none are stored, a preview gives it the unknowns and lets it
    /// plan new objects, as Terraform does. Otherwise their inputs go unchecked.
    #[doc(hidden)]
    pub fn plan_with_unknown_settings(self) -> Self {
        self.with(|draft| draft.extras.plans_with_unknown_settings = true)
    }

    /// Gives its provider a map that says how to read the inputs, as [`PlanRequest::hints`](crate::provider::PlanRequest).
    /// Hints describe no object, so they are neither shown nor stored, and no plan is held to them.
    pub fn hints(self, hints: impl Into<Output>) -> Self {
        self.with(|draft| draft.extras.hints = Some(hints.into()))
    }

    /// Refuses to delete or replace it.
    pub fn protect(self) -> Self {
        self.protected(true)
    }

    /// Says whether it is protected, whatever its parent is.
    pub fn protected(self, protect: bool) -> Self {
        self.with(|draft| draft.protect = Some(protect))
    }

    /// Says whether to forget the object instead of deleting it, whatever its parent says.
    pub fn retain_on_delete(self, retain: bool) -> Self {
        self.with(|draft| draft.retain_on_delete = Some(retain))
    }

    /// Deleting `other` takes this object with it, so its own provider need not be asked.
    pub fn deleted_with(self, other: &Resource) -> Self {
        self.with(|draft| draft.extras.deleted_with = Some(other.clone()))
    }

    /// Decides the order of a replacement. `false` passes to the dependencies that do not say.
    pub fn delete_before_replace(self, delete_first: bool) -> Self {
        self.with(|draft| draft.options.delete_before_replace = Some(delete_first))
    }

    /// Does not apply changes at this path, such as `tags["built"]`. `*` is any key or index.
    pub fn ignore_changes(self, path: &str) -> Self {
        self.with(|draft| {
            let path = draft.path(path);
            draft.options.ignore_changes.extend(path);
        })
    }

    /// Replaces the resource when anything at or below this path changes.
    pub fn replace_on_changes(self, path: &str) -> Self {
        self.with(|draft| {
            let path = draft.path(path);
            draft.options.replace_on_changes.extend(path);
        })
    }

    /// Leaves the changes at or below this path out of its [diffs](crate::Step::diff). They are still applied.
    pub fn hide_diffs(self, path: &str) -> Self {
        self.with(|draft| {
            let path = draft.path(path);
            draft.options.hide_diffs.extend(path);
        })
    }

    /// Keeps a value in the [notes](Options::notes) of its stored options. It must be known.
    pub fn note(self, name: &str, value: impl Into<Value>) -> Self {
        let value = value.into();
        self.with(|draft| {
            if value.has_unknown() {
                draft.fault = Some(format!("its note {name} is not known"));
            } else if stepwright_internal::is_too_deep(&value) {
                draft.fault = Some(format!("its note {name} is nested too deeply"));
            } else {
                draft.options.notes = draft.options.notes.with(name, value);
            }
        })
    }

    /// It had this name or URN before, so rename its entry instead of replacing it.
    pub fn alias(self, alias: impl Into<Alias>) -> Self {
        self.with(|draft| draft.aliases.push(alias.into()))
    }

    /// Takes the existing object with this id into the stack, instead of making one.
    pub fn import(self, id: impl Into<Value>) -> Self {
        self.with(|draft| draft.options.import_id = id.into())
    }

    /// Limits how long its changes may take.
    pub fn timeouts(self, timeouts: Timeouts) -> Self {
        self.with(|draft| draft.options.timeouts = timeouts)
    }

    /// Treats this output as secret.
    pub fn secret_output(self, name: impl Into<String>) -> Self {
        self.with(|draft| draft.options.additional_secret_outputs.push(name.into()))
    }

    /// Looks in its outputs only for texts that are secrets by themselves: not for all that is inside a secret map or
    /// list, nor for its [secret outputs](Self::secret_output). This is for Pulumi's types, where one password makes a
    /// whole list of containers secret, names and all, and where a schema lists the secret outputs.
    #[doc(hidden)]
    pub fn exact_secrets(self) -> Self {
        self.with(|draft| draft.options.exact_secrets = true)
    }

    /// Hands the resource to the engine, and returns at once. An error here fails the run, even if
    /// the program goes on.
    pub fn declare(self) -> Result<Resource, Error> {
        self.cx.declare(self.draft)
    }
}

/// Describes a call of a provider's function, or a read of a data source.
#[derive(Debug)]
#[must_use = "nothing is called until it is declared"]
pub struct InvokeBuilder<'a>(pub(super) ResourceBuilder<'a>);

impl InvokeBuilder<'_> {
    /// Sets an argument.
    pub fn set(self, name: impl Into<Arc<str>>, value: impl Into<Output>) -> Self {
        InvokeBuilder(self.0.set(name, value))
    }

    /// Sets many arguments.
    pub fn set_all<K: Into<Arc<str>>, V: Into<Output>>(self, arguments: impl IntoIterator<Item = (K, V)>) -> Self {
        InvokeBuilder(self.0.set_all(arguments))
    }

    /// As [`ResourceBuilder::set_typed`].
    pub fn set_typed<T: Serialize + ?Sized>(self, arguments: &T) -> Self {
        InvokeBuilder(self.0.set_typed(arguments))
    }

    /// Comes after `other`.
    pub fn depends_on(self, other: &Resource) -> Self {
        InvokeBuilder(self.0.depends_on(other))
    }

    /// Uses this provider.
    pub fn provider(self, provider: &Resource) -> Self {
        InvokeBuilder(self.0.provider(provider))
    }

    /// Asks for this version, or range of versions, of the provider.
    pub fn version(self, version: impl Into<String>) -> Self {
        InvokeBuilder(self.0.version(version))
    }

    /// Makes the result [transient](Output::transient), as it also is if an argument is. No plan keeps
    /// it, so the run that applies a plan calls the function again.
    pub fn transient(self) -> Self {
        InvokeBuilder(self.0.with(|draft| draft.is_transient = true))
    }

    /// As [`ResourceBuilder::hints`].
    pub fn hints(self, hints: impl Into<Output>) -> Self {
        InvokeBuilder(self.0.hints(hints))
    }

    /// Comes after `others`. A preview leaves the call to `up` for a change that is pending on one of these, and not
    /// for one on any other dependency.
    #[doc(hidden)]
    pub fn deferred_only_by(self, others: impl IntoIterator<Item = Resource>) -> Self {
        InvokeBuilder(self.0.deferred_only_by(others))
    }

    /// Makes it a call that only observes, such as a health check. Its failure is a warning and leaves its result unknown,
    /// and the run that applies a plan makes the call again.
    #[doc(hidden)]
    pub fn advisory(self) -> Self {
        InvokeBuilder(self.0.with(|draft| draft.extras.is_advisory = true))
    }

    /// Hands the call to the engine, and gives its result as a map. A preview leaves the call to
    /// `up` while an argument is unknown or a dependency has a change pending.
    pub fn declare(self) -> Result<Output, Error> {
        Ok(self.declare_resource()?.outputs())
    }

    /// Like [`declare`](Self::declare), but gives a handle that others can depend on, or be answered by.
    #[doc(hidden)]
    pub fn declare_resource(self) -> Result<Resource, Error> {
        self.0.declare()
    }
}
