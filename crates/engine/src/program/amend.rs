//! A declaration as a policy sees it.

use std::sync::Arc;

use stepwright_model::{Entry, Kind, Map, Value};

use super::Output;
use super::builder::Draft;
use crate::planner::Role;
use crate::policy::Policies;

/// A resource, a component or a provider that the program declares, for a [`Policy`](crate::Policy) to change.
#[derive(Debug)]
pub struct DeclaredResource<'a> {
    project: &'a str,
    stack: &'a str,
    kind: Kind,
    draft: &'a mut Draft,
}

/// Whether the `policies` would protect the resource of `entry`, or refuse it, if it were declared as it is stored.
pub(super) fn protects(policies: &Policies, entry: &Entry) -> bool {
    let mut draft = Draft::new(entry.urn.type_name(), entry.urn.name(), Role::Managed);
    draft.inputs = entry.inputs.iter().map(|(name, value)| (name.clone(), value.clone().into())).collect();
    let (project, stack) = (entry.urn.project(), entry.urn.stack());
    let amended = policies.amend(&mut DeclaredResource { project, stack, kind: entry.kind, draft: &mut draft });
    amended.is_err() || draft.protect == Some(true)
}

impl<'a> DeclaredResource<'a> {
    /// `None` for a function or a group.
    pub(super) fn of(project: &'a str, stack: &'a str, draft: &'a mut Draft) -> Option<DeclaredResource<'a>> {
        let kind = draft.role.kind().filter(|kind| *kind != Kind::Group)?;
        Some(DeclaredResource { project, stack, kind, draft })
    }

    /// The name of its stack's project.
    pub fn project(&self) -> &str {
        self.project
    }

    /// The name of its stack.
    pub fn stack(&self) -> &str {
        self.stack
    }

    /// Whether it is an object that the stack owns, one that it only reads, a component or a provider.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Its type, such as `aws_s3_bucket`, or `pulumi:providers:aws` for a provider.
    pub fn type_name(&self) -> &str {
        &self.draft.type_name
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.draft.name
    }

    /// An input as the program gives it. Its value may be known only later, so judge that in
    /// [`check_plan`](crate::Policy::check_plan).
    pub fn input(&self, name: &str) -> Option<&Output> {
        self.draft.inputs.iter().rfind(|(given, _)| **given == *name).map(|(_, input)| input)
    }

    /// Sets an input, in place of what the program gives. It also drops each of the program's `ignore_changes` paths
    /// that starts with this name, so that the value reaches an existing object. A path that starts with `*` stays.
    pub fn set(&mut self, name: impl Into<Arc<str>>, value: impl Into<Output>) {
        let name = name.into();
        self.draft.options.ignore_changes.retain(|path| path.property() != Some(&name));
        self.replace(name, value);
    }

    fn replace(&mut self, name: Arc<str>, value: impl Into<Output>) {
        self.draft.inputs.retain(|(given, _)| *given != name);
        self.draft.inputs.push((name, value.into()));
    }

    /// Sets one key of an input that is a map, such as a tag, and keeps the program's other keys. It does not reach an
    /// existing object if the program ignores changes to that map.
    pub fn insert(&mut self, input: &str, key: &str, value: impl Into<Output>) {
        let (map, key) = (self.input(input).cloned().unwrap_or_else(|| Value::Null.into()), key.to_owned());
        let with_key = Output::derive([map, value.into()], move |values| {
            let (map, value) = (&values[0], values[1].clone());
            let entries = match map.as_map() {
                Some(entries) => entries.clone(),
                None if map.is_unknown() => return Ok(map.clone()),
                None if map.plain().is_null() => Map::new(),
                None => return Err(format!("a policy adds the key {key}, and this is {}", map.describe()).into()),
            };
            Ok(Value::from(entries.with(&*key, value)).secret_if(map.is_secret()))
        });
        self.replace(input.into(), with_key);
    }

    /// Refuses to delete or replace it, whatever the program says. [`Stack::unprotect`](crate::Stack::unprotect) lifts that
    /// until it is next declared.
    pub fn protect(&mut self) {
        self.draft.protect = Some(true);
    }
}
