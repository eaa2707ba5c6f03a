//! What a program file says, with every name resolved to an index.

mod expression;
mod links;
mod reader;
mod resource;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use stepwright::Path;
use stepwright::model::{Segment, package_of};

use crate::config::ConfigType;
use crate::evaluate::Function;
use crate::scalar::Literal;
use crate::source::Span;

#[derive(Default)]
pub(crate) struct Outline {
    pub project: String,
    /// It has a `runtime`, and so was written for Pulumi.
    pub is_for_pulumi: bool,
    pub plugins: BTreeMap<Arc<str>, Plugin>,
    pub items: Vec<Item>,
    pub outputs: Vec<Field>,
    /// The resource marked `defaultProvider`, by package.
    pub default_providers: BTreeMap<Arc<str>, usize>,
    /// What each run says of things in the file that have no effect.
    pub warnings: Vec<String>,
}

#[derive(Clone, Default)]
pub(crate) struct Plugin {
    pub source: Option<Arc<str>>,
    pub version: Option<Arc<str>>,
}

/// A plugin that the program needs.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Requirement<'a> {
    pub package: &'a str,
    pub version: Option<&'a str>,
    pub source: Option<&'a str>,
}

/// Something that can be referred to.
pub(crate) struct Item {
    pub name: Arc<str>,
    pub span: Span,
    pub body: Body,
    pub links: Vec<Link>,
}

pub(crate) enum Body {
    Config(Config),
    /// A variable, or an output of a component.
    Variable(Expr),
    Declared(Declared),
}

pub(crate) struct Config {
    pub kind: ConfigType,
    pub default: Option<Expr>,
    pub secret: bool,
}

/// What the engine is told of: a resource of any kind, or a call of `fn::invoke`.
pub(crate) struct Declared {
    pub role: Role,
    pub type_name: Arc<str>,
    pub type_span: Span,
    /// The name in its URN.
    pub name: Arc<str>,
    pub version: Option<Arc<str>>,
    /// Where a provider's plugin comes from, in place of what `plugins` says.
    pub source: Option<Arc<str>>,
    pub inputs: Vec<Field>,
    /// The options that are values, and not other resources.
    pub options: Vec<Field>,
}

pub(crate) enum Role {
    Managed,
    /// Read by this id.
    External(Box<Expr>),
    Provider,
    /// With the item that holds each output.
    Component(Vec<(Arc<str>, usize)>),
    Invoke,
}

/// An option that names another resource.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub relation: Relation,
    pub target: usize,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Relation {
    DependsOn,
    Parent,
    Provider,
    DeletedWith,
    ReplaceWith,
}

/// An entry of a map. Lists of them are sorted by key.
pub(crate) struct Field {
    pub key: Arc<str>,
    pub span: Span,
    pub value: Expr,
}

pub(crate) struct Expr {
    pub span: Span,
    pub form: Form,
}

pub(crate) enum Form {
    Literal(Literal),
    Reference(usize, Path),
    /// `${pulumi.stack}`.
    Stack,
    /// `${pulumi.cwd}` and `${pulumi.rootDirectory}`.
    Folder,
    Template(Vec<Expr>),
    List(Vec<Expr>),
    Map(Vec<Field>),
    Call(Function, Vec<Expr>),
    /// Its fault is noted already.
    Invalid,
}

impl Outline {
    pub(crate) fn declared(&self) -> impl Iterator<Item = (usize, &Declared)> {
        self.items.iter().enumerate().filter_map(|(index, item)| Some((index, item.declared()?)))
    }

    pub(crate) fn configs(&self) -> impl Iterator<Item = (&Item, &Config)> {
        self.items
            .iter()
            .map_while(|item| if let Body::Config(config) = &item.body { Some((item, config)) } else { None })
    }

    /// The parent, its parent, and so on. Endless in a cycle.
    pub(crate) fn ancestors(&self, index: usize) -> impl Iterator<Item = usize> {
        let parent = |index: &usize| self.items[*index].linked(Relation::Parent).next();
        std::iter::successors(parent(&index), parent)
    }

    /// An item and its ancestors.
    fn family(&self, index: usize) -> impl Iterator<Item = &Item> {
        [index].into_iter().chain(self.ancestors(index).take(crate::limits::NESTING)).map(|member| &self.items[member])
    }

    /// The types in an item's URN, its own first.
    pub(crate) fn types(&self, index: usize) -> impl Iterator<Item = &str> {
        self.family(index).filter_map(|member| Some(&*member.declared()?.type_name))
    }

    /// The package whose default provider serves an item, if one does.
    pub(crate) fn default_package(&self, index: usize) -> Option<&str> {
        let declared = self.items[index].declared().filter(|it| it.role.needs_provider())?;
        // Its own provider serves it even if that is of another package.
        if self.items[index].linked(Relation::Provider).next().is_some() {
            return None;
        }
        let mut providers = self.family(index).flat_map(|member| member.linked(Relation::Provider));
        let serves =
            |provider: usize| self.items[provider].declared().map(Declared::package) == Some(declared.package());
        (!providers.any(serves)).then(|| declared.package())
    }

    /// Each package with each version and source that is asked for.
    pub(crate) fn packages(&self) -> BTreeSet<Requirement<'_>> {
        let brings_provider = |(index, declared): &(usize, &Declared)| match self.default_package(*index) {
            Some(package) => !self.default_providers.contains_key(package),
            None => matches!(declared.role, Role::Provider),
        };
        let used = self.declared().filter(brings_provider).map(|(_, declared)| self.requirement_of(declared));
        used.chain(self.plugins.keys().map(|package| self.usual_requirement(package))).collect()
    }

    /// Whether the file says nothing of where a package comes from, and uses only Pulumi's types of it.
    pub(crate) fn has_only_pulumi_types(&self, package: &str) -> bool {
        let declared = || self.declared().map(|(_, it)| it).filter(|it| it.package() == package);
        !self.plugins.contains_key(package)
            && declared().any(|it| it.role.needs_provider())
            && declared().all(|it| it.type_name.contains(':') && it.source.is_none())
    }

    fn requirement_of<'a>(&'a self, declared: &'a Declared) -> Requirement<'a> {
        let usual = self.usual_requirement(declared.package());
        Requirement {
            version: declared.version.as_deref().or(usual.version),
            source: declared.source.as_deref().or(usual.source),
            ..usual
        }
    }

    /// What `plugins` says of a package.
    fn usual_requirement<'a>(&'a self, package: &'a str) -> Requirement<'a> {
        let plugin = self.plugins.get(package);
        Requirement {
            package,
            version: plugin.and_then(|it| it.version.as_deref()),
            source: plugin.and_then(|it| it.source.as_deref()),
        }
    }

    /// Whether a provider may serve the types of `package`, as `google-beta` serves those of `google`. Only
    /// its plugin knows for sure, so one with a source is believed.
    fn may_serve(&self, provider: &Declared, package: &str) -> bool {
        let suffix = provider.package().strip_prefix(package);
        suffix.is_some_and(|it| it.is_empty() || it.starts_with('-')) || self.requirement_of(provider).source.is_some()
    }
}

impl Item {
    pub(crate) fn declared(&self) -> Option<&Declared> {
        if let Body::Declared(declared) = &self.body { Some(declared) } else { None }
    }

    pub(crate) fn is_component(&self) -> bool {
        self.declared().is_some_and(|declared| matches!(declared.role, Role::Component(_)))
    }

    pub(crate) fn linked(&self, relation: Relation) -> impl Iterator<Item = usize> {
        self.links.iter().filter(move |link| link.relation == relation).map(|link| link.target)
    }

    /// Adds each item that its values refer to.
    pub(crate) fn references(&self, found: &mut Vec<usize>) {
        match &self.body {
            Body::Config(config) => config.default.iter().for_each(|default| default.references(found)),
            Body::Variable(value) => value.references(found),
            Body::Declared(declared) => {
                declared.inputs.iter().chain(&declared.options).for_each(|field| field.value.references(found));
                if let Role::External(id) = &declared.role {
                    id.references(found);
                }
            }
        }
    }
}

impl Declared {
    pub(crate) fn package(&self) -> &str {
        package_of(&self.type_name)
    }
}

impl Role {
    pub(crate) fn needs_provider(&self) -> bool {
        matches!(self, Role::Managed | Role::External(_) | Role::Invoke)
    }
}

impl Field {
    pub(crate) fn find<'a>(fields: &'a [Field], key: &str) -> Option<&'a Field> {
        fields.binary_search_by(|field| (*field.key).cmp(key)).ok().map(|place| &fields[place])
    }

    /// The place of as much of a path as is written out among `fields`.
    pub(crate) fn place_of(fields: &[Field], path: &Path) -> Option<Span> {
        let field = Field::find(fields, path.property()?)?;
        let (mut span, mut here) = (field.span, &field.value);
        for segment in &path.segments()[1..] {
            match (here.part(segment), &here.form, segment) {
                (Some(part), ..) => (span, here) = part,
                // A lone map stands for a list of one block.
                (None, Form::Map(_), Segment::Index(0)) => {}
                (None, Form::List(blocks), Segment::Key(_)) if blocks.len() == 1 => match blocks[0].part(segment) {
                    Some(part) => (span, here) = part,
                    None => break,
                },
                _ => break,
            }
        }
        Some(span)
    }
}

impl Expr {
    /// An item or an entry that is written out, with the place of its key.
    pub(crate) fn part(&self, segment: &Segment) -> Option<(Span, &Expr)> {
        match (&self.form, segment) {
            (Form::List(items), Segment::Index(index)) => items.get(*index).map(|item| (item.span, item)),
            (Form::Map(fields), Segment::Key(key)) => Field::find(fields, key).map(|field| (field.span, &field.value)),
            _ => None,
        }
    }

    fn references(&self, found: &mut Vec<usize>) {
        match &self.form {
            Form::Reference(target, _) => found.push(*target),
            Form::Template(parts) | Form::List(parts) | Form::Call(_, parts) => {
                parts.iter().for_each(|part| part.references(found));
            }
            Form::Map(fields) => fields.iter().for_each(|field| field.value.references(found)),
            Form::Literal(_) | Form::Stack | Form::Folder | Form::Invalid => {}
        }
    }
}
