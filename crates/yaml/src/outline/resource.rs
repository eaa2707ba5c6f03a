//! Reading what the engine is told of: resources, components, providers and calls of `fn::invoke`.

use std::sync::Arc;

use stepwright::Path;
use stepwright::model::{Segment, package_of};

use super::reader::Reader;
use super::{Body, Declared, Expr, Field, Form, Relation, Role};
use crate::project::check_urn;
use crate::scalar::Literal;
use crate::source::Span;
use crate::tree::{Entry, Node, Shape};
use crate::words;

const STACK_REFERENCE: &str = "pulumi:pulumi:StackReference";
const READ_STACK_OUTPUTS: &str = "pulumi:pulumi:readStackOutputs";

impl Reader<'_> {
    /// Makes each output of a component an item, so that using one waits for no other.
    pub(super) fn name_outputs(&mut self, index: usize, entry: &Entry) {
        if !entry.value.flag("component", self.faults) {
            return;
        }
        let outputs = entry.value.get("outputs").map_or(&[][..], |outputs| outputs.map(self.faults));
        let reserve = |it: &Entry| (it.key.clone(), self.reserve(format!("{}.{}", entry.key, it.key).into(), it.span));
        let mut members: Vec<_> = outputs.iter().map(reserve).collect();
        members.sort();
        self.members.insert(index, members);
    }

    pub(super) fn resource(&mut self, index: usize, entry: &Entry) -> Body {
        let node = &entry.value;
        for stranger in node.map(self.faults).iter().filter(|it| !words::RESOURCE.contains(&&*it.key)) {
            let message = match &*stranger.key {
                key if words::OPTIONS.contains(&key) => format!("`{key}` belongs under `options`"),
                key => words::unknown("key", key, words::RESOURCE),
            };
            self.faults.add(stranger.span, message);
        }
        let (type_name, type_span) = self.type_name(entry, "type");
        let role = self.role(index, entry, &type_name);
        let state = node.get("get").and_then(|get| get.get("state"));
        let inputs = self.fields_of(state.or(node.get("properties")));
        let name = node.word("name", self.faults).unwrap_or_else(|| entry.key.clone());
        let mut declared =
            Declared { role, type_name, type_span, name, version: None, source: None, inputs, options: Vec::new() };
        self.options(index, node, words::OPTIONS, &mut declared);
        if node.flag("defaultProvider", self.faults) {
            self.make_default(index, node, &declared);
        }
        Body::Declared(declared)
    }

    pub(super) fn invoke(&mut self, label: Arc<str>, call: &Entry) -> Form {
        let node = &call.value;
        node.check_keys("key", words::INVOKE, self.faults);
        let index = self.reserve(label.clone(), call.span);
        let ((type_name, type_span), inputs) =
            (self.type_name(call, "function"), self.fields_of(node.get("arguments")));
        let mut declared = Declared {
            role: Role::Invoke,
            type_name,
            type_span,
            name: label,
            version: None,
            source: None,
            inputs,
            options: Vec::new(),
        };
        self.options(index, node, words::INVOKE_OPTIONS, &mut declared);
        self.outline.items[index].body = Body::Declared(declared);
        Form::Reference(index, node.word("return", self.faults).map(Path::key).unwrap_or_default())
    }

    /// `fn::stackReference: [STACK, OUTPUT]`.
    pub(super) fn output_of_stack(&mut self, label: Arc<str>, call: &Entry) -> Form {
        let (stack, output) = match &call.value.shape {
            Shape::List(pair)
                if let [stack, Node { shape: Shape::Scalar(output, _), .. }] = &**pair
                    && !output.contains("${") =>
            {
                (stack, output)
            }
            _ => {
                self.faults
                    .add(call.span, "fn::stackReference takes [stack, output], with the output's name written out");
                return Form::Invalid;
            }
        };
        let index = self.reserve(label.clone(), call.span);
        let inputs = vec![Field { key: "name".into(), span: stack.span, value: self.expr(stack) }];
        let (role, type_name, type_span, options) = (Role::Invoke, READ_STACK_OUTPUTS.into(), call.span, Vec::new());
        let declared =
            Declared { role, type_name, type_span, name: label, version: None, source: None, inputs, options };
        self.outline.items[index].body = Body::Declared(declared);
        Form::Reference(index, Path::key("outputs").join(Segment::Key(output.clone())))
    }

    /// Empty if it is missing or wrong.
    fn type_name(&mut self, owner: &Entry, key: &str) -> (Arc<str>, Span) {
        let Some(node) = owner.value.get(key) else {
            if owner.value.is_null() || matches!(owner.value.shape, Shape::Map(_)) {
                self.faults.add(owner.span, format!("`{}` needs a `{key}`", owner.key));
            }
            return ("".into(), owner.span);
        };
        let name = owner.value.word(key, self.faults);
        let name = name.filter(|name| self.faults.ok(node.span, check_urn("project", name, "name")).is_some());
        (name.unwrap_or_default(), node.span)
    }

    fn role(&mut self, index: usize, entry: &Entry, type_name: &str) -> Role {
        let (node, is_provider) = (&entry.value, type_name.starts_with("pulumi:providers:"));
        if let Some(members) = self.members.get(&index).cloned() {
            self.refuse(node, "component", is_provider, "a provider cannot be a component");
            self.refuse(node, "get", true, "a component cannot be read with `get`");
            let mut outputs: Vec<&Entry> = node.get("outputs").map_or(&[][..], Node::entries).iter().collect();
            outputs.sort_by_key(|output| &output.key);
            for ((_, member), output) in members.iter().zip(outputs) {
                self.define(*member, |reader| Body::Variable(reader.expr(&output.value)));
            }
            return Role::Component(members);
        }
        self.refuse(
            node,
            "outputs",
            true,
            "only a component has `outputs`; add `component: true`, or check the indentation",
        );
        if is_provider {
            self.refuse(node, "get", true, "a provider cannot be read with `get`");
            return Role::Provider;
        }
        if type_name == STACK_REFERENCE && node.entry("get").is_none() {
            // It is read by the stack's name, which is its own unless it gives one.
            let name = node.get("properties").and_then(|it| it.get("name")).map(|name| self.expr(name));
            let own = || Expr { span: entry.span, form: Form::Literal(Literal::of(entry.key.clone())) };
            return Role::External(Box::new(name.unwrap_or_else(own)));
        }
        // Even an empty `get` must not leave a resource to be created.
        let Some(get) = node.entry("get") else { return Role::Managed };
        get.value.check_keys("key", words::GET, self.faults);
        self.refuse(
            node,
            "properties",
            true,
            "a resource that is read has no `properties`; put them under `get.state`",
        );
        let id = get.value.get("id").map(|id| self.expr(id)).unwrap_or_else(|| {
            self.faults.add(get.span, "`get` needs an `id`");
            Expr { span: get.span, form: Form::Invalid }
        });
        Role::External(Box::new(id))
    }

    fn refuse(&mut self, node: &Node, key: &str, wrong: bool, message: &str) {
        if let Some(entry) = node.entry(key).filter(|entry| wrong && !entry.value.is_null()) {
            self.faults.add(entry.span, message);
        }
    }

    fn options(&mut self, index: usize, owner: &Node, known: &[&str], declared: &mut Declared) {
        let Some(node) = owner.get("options") else { return };
        node.check_keys("option", known, self.faults);
        let is_owned = matches!(declared.role, Role::Managed);
        self.refuse(node, "import", !is_owned, "only a resource that the stack is to own can be imported");
        for entry in node.entries().iter().filter(|entry| known.contains(&&*entry.key) && !entry.value.is_null()) {
            let relation = match &*entry.key {
                "dependsOn" => Relation::DependsOn,
                "parent" => Relation::Parent,
                "provider" | "providers" => Relation::Provider,
                "deletedWith" => Relation::DeletedWith,
                "replaceWith" => Relation::ReplaceWith,
                "version" => {
                    declared.version = node.word("version", self.faults);
                    continue;
                }
                "source" => {
                    let message = "only a provider has a `source`; give it to one, or name it under `plugins`";
                    self.refuse(node, "source", !matches!(declared.role, Role::Provider), message);
                    declared.source = node.word("source", self.faults);
                    continue;
                }
                _ => {
                    declared.options.push(self.field(entry));
                    continue;
                }
            };
            let targets = self.expr(&entry.value);
            self.unlinked.push((index, relation, targets));
        }
        declared.options.sort_by(|a, b| a.key.cmp(&b.key));
    }

    fn make_default(&mut self, index: usize, node: &Node, declared: &Declared) {
        let package = package_of(&declared.type_name);
        if !matches!(declared.role, Role::Provider) {
            let message = "only a provider, of the type `pulumi:providers:NAME`, can be the default provider";
            self.refuse(node, "defaultProvider", true, message);
        } else if let Some(other) = self.outline.default_providers.insert(package.into(), index) {
            let message =
                format!("`{}` is the default provider of `{package}` already", self.outline.items[other].name);
            self.refuse(node, "defaultProvider", true, &message);
        }
    }
}
