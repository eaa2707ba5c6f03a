//! Resolving the references in an expression.

use std::collections::BTreeMap;
use std::sync::Arc;

use stepwright_hcl::{Error, Errors, Expression, Reference, Value};
use stepwright_internal::wording::suggestion;

use super::NodeId;
use super::build::Builder;
use super::resource::shape_of;
use crate::config::{Condition, RepetitionKind};
use crate::tree::ModuleId;

/// An expression, with what each name in it stands for.
pub(crate) struct Bound {
    pub expression: Expression,
    pub names: BTreeMap<Arc<str>, Names>,
}

pub(crate) struct BoundCondition {
    pub condition: Bound,
    pub error_message: Bound,
}

/// What a name stands for. `var` is an object that has only the variables which the expression mentions.
pub(crate) enum Names {
    Value(Use),
    Object(BTreeMap<Arc<str>, Names>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Use {
    Node(NodeId),
    /// `count.index` or `each.key`.
    Key(RepetitionKind),
    EachValue,
    /// `self`.
    SelfObject,
    /// That of the `dynamic` block at this depth.
    Iterator(usize),
    PathModule,
    PathRoot,
    PathCwd,
    Workspace,
    Applying,
}

/// What the expressions of one block may refer to, beside the declarations of their module.
#[derive(Clone, Default)]
pub(super) struct Allowed {
    pub count: bool,
    pub each: bool,
    /// The node that `each.value` comes from.
    pub repeat: Option<NodeId>,
    pub own: bool,
    /// The `check` block that they are in.
    pub check: Option<Arc<str>>,
    /// Variables are taken before their validation, as in a validation.
    pub unvalidated: bool,
    /// They run when their block may be gone, so only the instance itself is known.
    pub at_destroy: bool,
}

/// Binds the expressions of one node, and gathers what they use.
pub(super) struct Binder<'a, 'b> {
    pub builder: &'a mut Builder<'b>,
    pub module: ModuleId,
    pub allowed: Allowed,
    /// The names of the `dynamic` blocks around what is being bound, the outermost first.
    pub iterators: Vec<Arc<str>>,
    pub uses: Vec<NodeId>,
    pub uses_applying: bool,
}

impl Allowed {
    pub(super) fn repeated(repetition: Option<(NodeId, RepetitionKind)>) -> Allowed {
        let is = |kind| repetition.is_some_and(|(_, it)| it == kind);
        let (count, each) = (is(RepetitionKind::Count), is(RepetitionKind::ForEach));
        Allowed { count, each, repeat: repetition.map(|(node, _)| node), ..Allowed::default() }
    }
}

impl<'a, 'b> Binder<'a, 'b> {
    pub(super) fn new(builder: &'a mut Builder<'b>, module: ModuleId, allowed: Allowed) -> Self {
        Binder { builder, module, allowed, iterators: Vec::new(), uses: Vec::new(), uses_applying: false }
    }

    /// Every reference is checked, so `try` does not catch one to something that is not declared.
    pub(super) fn bind(&mut self, expression: &Expression) -> Result<Bound, Errors> {
        let (mut names, mut errors) = (BTreeMap::new(), Vec::new());
        // For each call that is mentioned: which of its outputs, or `None` for all of it.
        let mut calls: BTreeMap<Arc<str>, Option<Vec<Arc<str>>>> = BTreeMap::new();
        for reference in expression.references() {
            let resolved = match &*reference.root {
                "module" if !self.is_iterator(&reference) => self.call_output(&reference).map(|(call, output)| {
                    let wanted = calls.entry(call).or_insert(Some(Vec::new()));
                    *wanted = wanted.take().zip(output).map(|(wanted, output)| [wanted, vec![output]].concat());
                }),
                _ => self.resolve(&reference).map(|(path, used)| self.insert(&mut names, &path, used)),
            };
            errors.extend(resolved.err());
        }
        for (call, outputs) in calls {
            let node = self.builder.outputs_of(self.module, &call, outputs);
            self.insert(&mut names, &["module".into(), call], Use::Node(node));
        }
        Errors::check(Bound { expression: expression.clone(), names }, errors)
    }

    pub(super) fn bind_conditions(&mut self, conditions: &[Condition]) -> Result<Vec<BoundCondition>, Errors> {
        let mut bind = |it: &Condition| {
            Ok(BoundCondition { condition: self.bind(&it.condition)?, error_message: self.bind(&it.error_message)? })
        };
        conditions.iter().map(&mut bind).collect()
    }

    /// The nodes that a `depends_on` names. They do not count among the uses.
    pub(super) fn dependencies(&mut self, references: &[Reference]) -> Result<Vec<NodeId>, Errors> {
        let mut nodes = Vec::new();
        for reference in references {
            if &*reference.root == "module" {
                let (call, output) = self.call_output(reference)?;
                nodes.push(self.builder.outputs_of(self.module, &call, output.map(|it| vec![it])));
            } else if let (_, Use::Node(node)) = self.resolve(reference)? {
                nodes.push(node);
            }
        }
        Ok(nodes)
    }

    fn insert(&mut self, names: &mut BTreeMap<Arc<str>, Names>, path: &[Arc<str>], used: Use) {
        match path {
            [name, rest @ ..] if !rest.is_empty() => {
                if let Names::Object(inner) = names.entry(name.clone()).or_insert(Names::Object(BTreeMap::new())) {
                    self.insert(inner, rest, used);
                }
            }
            _ => {
                names.extend(path.first().map(|name| (name.clone(), Names::Value(used))));
                self.uses_applying |= used == Use::Applying;
                self.uses.extend(match used {
                    Use::Node(node) => Some(node),
                    Use::EachValue => self.allowed.repeat,
                    _ => None,
                });
            }
        }
    }

    fn is_iterator(&self, reference: &Reference) -> bool {
        self.iterators.contains(&reference.root)
    }

    /// The names with which a reference begins, and what they stand for.
    fn resolve(&mut self, reference: &Reference) -> Result<(Vec<Arc<str>>, Use), Error> {
        let (root, allowed) = (&reference.root, &self.allowed);
        if let Some(depth) = self.iterators.iter().rposition(|name| name == root) {
            return Ok((vec![root.clone()], Use::Iterator(depth)));
        }
        let path = path_of(reference)?;
        let written = path.join(".");
        let refuse = |why: &str| Err(reference.place.error(format!("`{written}` {why}")));
        let used = match &*written {
            "self" if allowed.own => Use::SelfObject,
            "self" => return refuse("has a value only in a provisioner or a postcondition"),
            "count.index" if allowed.count => Use::Key(RepetitionKind::Count),
            "count.index" => return refuse("has a value only in a block that has `count`"),
            "each.key" if allowed.each => Use::Key(RepetitionKind::ForEach),
            "path.module" => Use::PathModule,
            "path.root" => Use::PathRoot,
            "path.cwd" => Use::PathCwd,
            "terraform.workspace" | "tofu.workspace" => Use::Workspace,
            "terraform.applying" | "tofu.applying" => Use::Applying,
            _ if allowed.at_destroy => return refuse(ONLY_OWN),
            "each.value" if allowed.each => Use::EachValue,
            "each.key" | "each.value" => return refuse("has a value only in a block that has `for_each`"),
            _ => Use::Node(self.declared(
                written.strip_prefix("resource.").unwrap_or(&written),
                reference,
                path.len(),
            )?),
        };
        Ok((path, used))
    }

    /// The node at an address. The reference has `length` names for that, and may go on from there.
    fn declared(&mut self, address: &str, reference: &Reference, length: usize) -> Result<NodeId, Error> {
        let named = &self.builder.modules[self.module].named;
        let is_visible = |name: &&String| !name.starts_with("output.") && !name.starts_with("provider.");
        let Some((_, &node)) = named.get_key_value(address).filter(|(name, _)| is_visible(name)) else {
            let hint = suggestion(address, named.keys().filter(is_visible));
            return Err(reference.place.error(format!("{address} is not declared{hint}")));
        };
        if self.allowed.unvalidated
            && let Some(unvalidated) = self.builder.unvalidated.get(&node)
        {
            return Ok(*unvalidated);
        }
        if let Some(resource) = self.builder.tree.modules[self.module].config.resources.get(address) {
            if resource.check.is_some() && resource.check != self.allowed.check {
                return Err(reference.place.error(format!("{address} can be used only in its own `check` block")));
            }
            let schema = shape_of(self.builder, self.module, resource).ok();
            let kind = resource.repetition.as_ref().map(|it| it.kind);
            check_steps(address, kind, schema.as_deref().map(|it| &it.block), &reference.steps[length - 1..])
                .map_err(|why| reference.place.error(why))?;
        }
        Ok(node)
    }

    /// The call that a reference names, and the output if it names one that the module has.
    fn call_output(&mut self, reference: &Reference) -> Result<(Arc<str>, Option<Arc<str>>), Error> {
        let path = path_of(reference)?;
        if self.allowed.at_destroy {
            return Err(reference.place.error(format!("`{}` {ONLY_OWN}", path.join("."))));
        }
        self.declared(&path.join("."), reference, 2)?;
        let (tree, name) = (self.builder.tree, &path[1]);
        let caller = &tree.modules[self.module];
        let has_keys =
            caller.config.calls[name].repetition.as_ref().is_some_and(|it| it.kind != RepetitionKind::Enabled);
        let output = reference.steps.get(1 + usize::from(has_keys)).and_then(Value::as_str);
        let output = output.and_then(|it| tree.modules[caller.children[name]].config.outputs.get_key_value(it));
        if let Some((output, advice)) = output.and_then(|(name, it)| Some((name, it.deprecation.as_ref()?))) {
            self.builder.warnings.push(reference.place.error(format!("the output {output} is deprecated: {advice}")));
        }
        Ok((name.clone(), output.map(|(name, _)| name.clone())))
    }
}

const ONLY_OWN: &str = "cannot be used at a destroy, when only `self`, `count.index`, `each.key` and paths are known";

fn path_of(reference: &Reference) -> Result<Vec<Arc<str>>, Error> {
    let length = match &*reference.root {
        "self" => 1,
        "data" | "ephemeral" | "resource" => 3,
        _ => 2,
    };
    let steps = reference.steps.iter().map_while(Value::as_str).map(Arc::from);
    let path: Vec<Arc<str>> = [reference.root.clone()].into_iter().chain(steps).take(length).collect();
    if path.len() < length {
        return Err(reference
            .place
            .error(format!("`{}` is not a value; put a `.` and a name after it", path.join("."))));
    }
    Ok(path)
}

/// Checks the `steps` that follow a resource's address: its key, and its attribute.
fn check_steps(
    address: &str,
    repetition: Option<RepetitionKind>,
    schema: Option<&stepwright_terraform::schema::Block>,
    steps: &[Value],
) -> Result<(), String> {
    let is_attribute = |step: &Value| step.as_str().zip(schema).is_some_and(|(name, it)| it.property(name).is_some());
    let attribute = match (repetition, steps) {
        (Some(RepetitionKind::Count), [step, ..]) if is_attribute(step) => {
            return Err(format!(
                "{address} has `count`, so an index must come before the attribute, as in {address}[0]"
            ));
        }
        (Some(RepetitionKind::Count | RepetitionKind::ForEach), _) => steps.get(1),
        (_, [step, ..]) if step.as_number().is_some() => {
            return Err(format!("{address} has neither `count` nor `for_each`, so it takes no index"));
        }
        _ => steps.first(),
    };
    match attribute.and_then(Value::as_str).zip(schema) {
        Some((name, schema)) if schema.property(name).is_none() => {
            let hint = suggestion(name, schema.properties().iter().map(|it| &*it.name));
            Err(format!("{address} has no attribute {name:?}{hint}"))
        }
        _ => Ok(()),
    }
}
