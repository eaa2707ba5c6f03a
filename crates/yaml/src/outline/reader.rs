//! Reading a program file's sections.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Body, Config, Expr, Field, Form, Item, Outline, Plugin, Relation};
use crate::config::{self, ConfigType};
use crate::evaluate::Function;
use crate::problem::Faults;
use crate::source::Span;
use crate::tree::{Entry, Node, Shape, respell};
use crate::{Project, words};

/// Pulumi's own settings that say nothing about resources.
const IGNORED_CONFIG: [&str; 2] = ["pulumi:tags", "pulumi:template"];

pub(super) struct Reader<'a> {
    pub outline: Outline,
    pub faults: &'a mut Faults,
    pub names: HashMap<Arc<str>, usize>,
    /// For each component, the item that holds each of its outputs.
    pub members: HashMap<usize, Vec<(Arc<str>, usize)>>,
    /// Options that name resources. They may do so through variables, so they wait until all is read.
    pub unlinked: Vec<(usize, Relation, Expr)>,
    /// What is being read, and its calls of `fn::invoke` so far, which are labelled after it.
    pub owner: (Arc<str>, usize),
    /// Inside a secret, no part of which may be quoted.
    pub in_secret: bool,
}

impl Outline {
    /// Reads as much as it can, and notes what is wrong.
    pub(crate) fn read(root: &Node, faults: &mut Faults) -> Outline {
        let project = Project::read(root, faults);
        if let (Some(runtime), Some(node)) = (project.runtime, root.get("runtime")) {
            faults.add(node.span, format!("this is a `{runtime}` program, which cannot be run as a YAML one"));
            return Outline::default();
        }
        let is_for_pulumi = root.get("runtime").is_some();
        let root = &if is_for_pulumi { respell::as_pulumi_reads(root) } else { root.clone() };
        let is_known = |entry: &&Entry| words::SECTIONS.contains(&&*entry.key) || entry.key.starts_with("x-");
        for entry in root.entries().iter().filter(|entry| !is_known(entry)) {
            faults.add(entry.span, words::unknown("section", &entry.key, words::SECTIONS));
        }
        let outline = Outline { project: project.name, is_for_pulumi, ..Outline::default() };
        let (names, members, unlinked, owner) = Default::default();
        let mut reader = Reader { outline, faults, names, members, unlinked, owner, in_secret: false };
        reader.sections(root);
        let Reader { mut outline, unlinked, .. } = reader;
        outline.link(unlinked, faults);
        outline
    }
}

/// Whether this entry of `plugins` is Pulumi's list of paths, which the host of its plugins reads.
fn lists_plugin_paths(entry: &Entry) -> bool {
    &*entry.key == "providers" && matches!(entry.value.shape, Shape::List(_))
}

impl Reader<'_> {
    fn sections(&mut self, root: &Node) {
        let [plugins, config, variables, resources, outputs] =
            ["plugins", "config", "variables", "resources", "outputs"]
                .map(|name| root.get(name).map_or(&[][..], |section| section.map(self.faults)));
        self.sections_for_pulumi(root);
        for Entry { key, value, .. } in plugins.iter().filter(|entry| !lists_plugin_paths(entry)) {
            value.check_keys("key", words::PLUGIN, self.faults);
            let [source, version] = ["source", "version"].map(|key| value.word(key, self.faults));
            self.outline.plugins.insert(key.clone(), Plugin { source, version });
        }

        // Anything may refer to anything, so all are named before any is read.
        let config: Vec<&Entry> = config.iter().filter(|entry| !IGNORED_CONFIG.contains(&&*entry.key)).collect();
        for entry in &config {
            self.name(config::own_key(&self.outline.project, &entry.key).into(), entry.span);
        }
        for entry in variables.iter().chain(resources) {
            self.name(entry.key.clone(), entry.span);
        }
        let first_resource = config.len() + variables.len();
        for (index, entry) in (first_resource..).zip(resources) {
            self.name_outputs(index, entry);
        }

        for (index, entry) in config.iter().enumerate() {
            self.define(index, |reader| Body::Config(reader.config(&entry.value)));
        }
        for (index, entry) in (config.len()..).zip(variables) {
            self.define(index, |reader| Body::Variable(reader.variable(entry)));
        }
        for (index, entry) in (first_resource..).zip(resources) {
            self.define(index, |reader| reader.resource(index, entry));
        }
        for entry in outputs {
            self.owner = (format!("outputs.{}", entry.key).into(), 0);
            let value = self.expr(&entry.value);
            self.outline.outputs.push(Field { key: entry.key.clone(), span: entry.span, value });
        }
        self.outline.outputs.sort_by(|a, b| a.key.cmp(&b.key));
    }

    /// Checks what only a `Pulumi.yaml` has.
    fn sections_for_pulumi(&mut self, root: &Node) {
        if let Some(compiler) = root.get("runtime").and_then(|it| it.get("options")?.entry("compiler")) {
            self.faults.add(compiler.span, "a `compiler` is not supported; put what it prints in this file");
        }
        for package in root.get("packages").map_or(&[][..], |packages| packages.map(self.faults)) {
            let source = package.value.get("source").unwrap_or(&package.value);
            if !matches!(&source.shape, Shape::Scalar(path, _) if path.starts_with(['.', '/'])) {
                self.faults.add(source.span, "a program in YAML can only give the path of a package's plugin here");
            }
        }
        let plugin_paths = root.get("plugins").and_then(|it| it.entry("providers")).filter(|it| lists_plugin_paths(it));
        let for_pulumi = [root.entry("stackConfigDir"), root.entry("packages"), plugin_paths].into_iter().flatten();
        for entry in for_pulumi.filter(|_| !self.outline.is_for_pulumi) {
            self.faults
                .add(entry.span, format!("`{}` is only for a Pulumi project, which has `runtime: yaml`", entry.key));
        }
        crate::Storage::read(root, self.faults);
    }

    fn name(&mut self, name: Arc<str>, span: Span) {
        let index = self.reserve(name.clone(), span);
        if name.is_empty() {
            self.faults.add(span, "a name may not be empty");
        }
        if let Some(other) = self.names.insert(name.clone(), index) {
            let line = self.outline.items[other].span.line;
            let rule = "config, variables and resources share their names";
            self.faults.add(span, format!("duplicate name `{name}`; it is also on line {line}, and {rule}"));
        }
    }

    /// Adds an item that is yet to be defined.
    pub(super) fn reserve(&mut self, name: Arc<str>, span: Span) -> usize {
        let body = Body::Variable(Expr { span, form: Form::Invalid });
        self.outline.items.push(Item { name, span, body, links: Vec::new() });
        self.outline.items.len() - 1
    }

    pub(super) fn define(&mut self, index: usize, read: impl FnOnce(&mut Self) -> Body) {
        let outer = std::mem::replace(&mut self.owner, (self.outline.items[index].name.clone(), 0));
        self.outline.items[index].body = read(self);
        self.owner = outer;
    }

    /// A variable that is a call of `fn::invoke` lends the call its name.
    fn variable(&mut self, entry: &Entry) -> Expr {
        match entry.value.entries() {
            [call] if &*call.key == "fn::invoke" && call.is_function() => {
                Expr { span: call.span, form: self.invoke(entry.key.clone(), call) }
            }
            _ => self.expr(&entry.value),
        }
    }

    fn config(&mut self, node: &Node) -> Config {
        let is_described = matches!(&node.shape, Shape::Map(entries) if !entries.iter().any(Entry::is_function));
        let (mut default, mut secret, mut kind) = (Some(node).filter(|node| !node.is_null()), false, None);
        if is_described {
            node.check_keys("key", words::CONFIG, self.faults);
            if let (Some(_), Some(value)) = (node.entry("default"), node.entry("value")) {
                self.faults.add(value.span, "`value` is another word for `default`; give only one");
            }
            default = node.entry("default").or(node.entry("value")).map(|entry| &entry.value);
            secret = node.flag("secret", self.faults);
            kind = self.config_type(node);
        }
        let default = default.map(|node| self.expr_in(node, secret));
        secret |= matches!(default, Some(Expr { form: Form::Call(Function::Secret, _), .. }));
        Config { kind: kind.unwrap_or_else(|| ConfigType::of_default(default.as_ref())), default, secret }
    }

    fn config_type(&mut self, node: &Node) -> Option<ConfigType> {
        let named = node.word("type", self.faults).zip(node.get("type"));
        let kind = named.and_then(|(name, at)| self.faults.ok(at.span, ConfigType::named(&name)));
        let Some(items) = node.get("items") else { return kind };
        items.check_keys("key", &["type", "items"], self.faults);
        if !matches!(kind, Some(ConfigType::List(_))) {
            self.faults.add(items.span, "`items` goes with `type: array`");
        }
        Some(ConfigType::List(Box::new(self.config_type(items).unwrap_or(ConfigType::Any))))
    }
}
