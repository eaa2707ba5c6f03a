//! A round's nodes with their names and references worked out, and the program that declares them.

use std::collections::BTreeMap;
use std::sync::Arc;

use stepwright::model::Entry;
use stepwright::{Answer, BoxError, Context, Output, Program, Registered, Resource, Urn, Value, program};

use crate::judge::Judge;
use crate::scenario::{Label, Node, Round, Trait, Way};

pub(crate) const PROJECT: &str = "simulation";
pub(crate) const STACK: &str = "dev";

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Sort {
    Owned,
    /// With the id to read.
    Read(String),
    Component,
    Provider,
}

/// One node, with only the traits that make sense.
#[derive(Clone)]
pub(crate) struct Part {
    pub node: Node,
    pub sort: Sort,
    pub urn: Urn,
    pub aliases: Vec<Urn>,
    pub import: Option<String>,
    pub region: Value,
}

/// How an input is made.
pub(crate) enum Source {
    Constant(Value),
    /// A list: this output of each of these.
    Outputs(&'static str, Vec<Label>),
}

#[derive(Clone, Default)]
pub(crate) struct Blueprint {
    pub parts: Vec<Part>,
}

/// The label of a resource or an object's maker.
pub(crate) fn label_of(urn: &Urn) -> Label {
    match urn.name() {
        _ if urn.type_name() == Entry::GROUP_TYPE => '#',
        "default" => '*',
        name => name.chars().next().expect("no name is empty"),
    }
}

macro_rules! values {
    ($node:expr, $variant:path) => {
        $node.traits.iter().filter_map(|it| if let $variant(value) = *it { Some(value) } else { None })
    };
}

impl Blueprint {
    /// `id_for` gives the id for a trait that names an existing object, and `urns` has every URN so far.
    pub(crate) fn new(
        nodes: &[Node],
        urns: &mut Vec<Urn>,
        mut id_for: impl FnMut(&Node, &Urn, Trait) -> String,
    ) -> Blueprint {
        let mut blueprint = Blueprint::default();
        for node in nodes {
            let mut node = node.clone();
            // Components share the type of objects, so that a node can become one and keep its URN.
            let type_name = if node.has(Trait::Provider) { "pulumi:providers:fake" } else { "fake:Thing" };
            let is_real = !node.has(Trait::Provider) && !node.has(Trait::Component);
            let gets = [Trait::GetsOwn, Trait::GetsForeign].into_iter().find(|gets| is_real && node.has(*gets));
            // Children inherit `deleted_with`, which would be a lie: they are not in the container.
            let may_be_within = is_real && gets.is_none() && !nodes.iter().any(|it| it.has(Trait::Parent(node.label)));
            node.traits.retain(|given| blueprint.admits(*given, may_be_within));
            // A name would make it unlike the object to import, and what contains it would take it by surprise.
            let may_hold = is_real
                && gets.is_none()
                && !node.traits.iter().any(|it| matches!(it, Trait::Imports | Trait::Within(_)));
            node.traits.retain(|given| may_hold || !matches!(given, Trait::Holds(_)));
            let parent = values!(node, Trait::Parent).next().map(|parent| blueprint.part(parent));
            let name = format!("{}-{}", node.label, values!(node, Trait::Named).next().unwrap_or(0));
            let urn = Urn::new(STACK, PROJECT, parent.map(|it| &it.urn), type_name, &name).expect("a valid name");
            let sort = match gets {
                Some(gets) => Sort::Read(id_for(&node, &urn, gets)),
                None if is_real => Sort::Owned,
                None if node.has(Trait::Provider) => Sort::Provider,
                None => Sort::Component,
            };
            let region = match (&sort, values!(node, Trait::ProvidedBy).next()) {
                (Sort::Provider, _) => values!(node, Trait::Fixed).next().map(i64::from).into(),
                (_, Some(provider)) => blueprint.part(provider).region.clone(),
                (_, None) => parent.map_or(Value::Null, |parent| parent.region.clone()),
            };
            let was_own = |old: &&Urn| label_of(old) == node.label && old.is_provider() == urn.is_provider();
            let aliases = urns.iter().filter(|_| node.has(Trait::Aliased)).filter(was_own).cloned().collect();
            urns.extend((!urns.contains(&urn)).then(|| urn.clone()));
            // An object that was made by hand refers to nothing, so importing it for these is always refused.
            let is_bound = |it: &Trait| matches!(it, Trait::FixedUses(_) | Trait::FixedFollows(_) | Trait::Within(_));
            let imports = sort == Sort::Owned && node.has(Trait::Imports) && !node.traits.iter().any(is_bound);
            let import = imports.then(|| id_for(&node, &urn, Trait::Imports));
            blueprint.parts.push(Part { node, sort, urn, aliases, import, region });
        }
        blueprint
    }

    pub(crate) fn find(&self, label: Label) -> Option<&Part> {
        self.parts.iter().find(|part| part.node.label == label)
    }

    /// How the program now has the resource of an entry.
    pub(crate) fn part_of(&self, entry: &Entry) -> Option<&Part> {
        self.find(label_of(&entry.urn)).filter(|part| part.urn == entry.urn || part.aliases.contains(&entry.urn))
    }

    pub(crate) fn comes_after(&self, part: &Part, earlier: Label) -> bool {
        part.needs().any(|need| need == earlier || self.comes_after(self.part(need), earlier))
    }

    pub(crate) fn ancestors(&self, part: &Part) -> impl Iterator<Item = &Part> {
        let parent = |part: &Part| values!(part.node, Trait::Parent).next().map(|parent| self.part(parent));
        std::iter::successors(parent(part), move |part| parent(part))
    }

    fn part(&self, label: Label) -> &Part {
        self.find(label).expect("other references were dropped")
    }

    fn admits(&self, given: Trait, may_be_within: bool) -> bool {
        let sort = |label| self.find(label).map(|part| &part.sort);
        match given {
            Trait::Parent(it) => sort(it).is_some_and(|sort| *sort != Sort::Provider),
            Trait::ProvidedBy(it) => sort(it) == Some(&Sort::Provider),
            Trait::DependsOn(it) => sort(it).is_some(),
            Trait::Within(it) => {
                may_be_within && self.find(it).is_some_and(|it| it.sort == Sort::Owned && it.name().is_none())
            }
            // A program that gives one name to two objects is wrong.
            Trait::Holds(name) => self.parts.iter().all(|part| part.name() != Some(name)),
            Trait::Uses(it) | Trait::FixedUses(it) | Trait::Follows(it) | Trait::FixedFollows(it) => {
                matches!(sort(it), Some(Sort::Owned | Sort::Read(_)))
            }
            _ => true,
        }
    }

    pub(crate) fn program(self: &Arc<Self>, round: &Round, judge: &Arc<Judge>) -> Program {
        let (blueprint, round, judge) = (self.clone(), Arc::new(round.clone()), judge.clone());
        program(move |cx| blueprint.clone().declare_all(cx, round.clone(), judge.clone()))
    }

    async fn declare_all(self: Arc<Self>, cx: Context, round: Arc<Round>, judge: Arc<Judge>) -> Result<(), BoxError> {
        if round.has(Way::Eager) {
            cx.delete_eagerly();
        }
        let mut declared = BTreeMap::new();
        'parts: for part in &self.parts {
            if round.has(Way::ProgramFailsAt(part.node.label)) {
                return Err("the program gave up".into());
            }
            let mut answers = BTreeMap::new();
            for need in part.needs() {
                let Some(resource) = declared.get(&need) else { continue 'parts };
                if round.has(Way::Awaiting) {
                    let Answer::Done(answer) = cx.answer(resource).await else { continue 'parts };
                    answers.insert(need, answer);
                }
            }
            let outputs = |labels: &[Label], name: &str| {
                let resources = labels.iter().map(|label| Resource::clone(&declared[label]));
                if answers.is_empty() {
                    return Ok(Output::list(resources.map(|resource| resource.output(name))));
                }
                let value = |label| match (&answers[label], name) {
                    (Registered { id, .. }, "id") => id.clone(),
                    (answer, name) => answer.outputs.get(name).cloned().unwrap_or(Value::Unknown),
                };
                let sources =
                    if part.node.has(Trait::ThroughGroup) { vec![cx.group(resources)?] } else { resources.collect() };
                Ok(Output::resolved(Value::list(labels.iter().map(value)), sources))
            };
            let resource = part.declare(&cx, &declared, outputs)?;
            if round.has(Way::Listening) && !cx.is_preview() {
                judge.listen(&cx, &resource);
            }
            if round.has(Way::OneByOne) {
                cx.answer(&resource).await;
            }
            declared.insert(part.node.label, resource);
        }
        Ok(())
    }
}

impl Part {
    /// The name that its object is known by.
    pub(crate) fn name(&self) -> Option<u8> {
        values!(self.node, Trait::Holds).next()
    }

    /// Its own `deleteBeforeReplace`.
    pub(crate) fn order(&self) -> Option<bool> {
        values!(self.node, Trait::DeleteBeforeReplace).next_back()
    }

    pub(crate) fn needs(&self) -> impl Iterator<Item = Label> {
        use Trait::{DependsOn, FixedFollows, FixedUses, Follows, Parent, ProvidedBy, Uses, Within};
        self.node.traits.iter().filter_map(|given| match *given {
            Parent(it) | DependsOn(it) | Within(it) => Some(it),
            ProvidedBy(it) if self.sort != Sort::Provider => Some(it),
            Follows(it) if !matches!(self.sort, Sort::Read(_)) => Some(it),
            Uses(it) | FixedUses(it) | FixedFollows(it) if self.sort == Sort::Owned => Some(it),
            _ => None,
        })
    }

    pub(crate) fn inputs(&self) -> Vec<(&'static str, Source)> {
        let node = &self.node;
        let constant = |number: Option<u8>| number.map(|number| Source::Constant(i64::from(number).into()));
        let outputs = |name, labels: Vec<Label>| (!labels.is_empty()).then_some(Source::Outputs(name, labels));
        let (value, fixed) =
            (constant(values!(node, Trait::Value).next()), constant(values!(node, Trait::Fixed).next()));
        let follows = outputs("revision", values!(node, Trait::Follows).collect());
        let inputs = match self.sort {
            Sort::Read(_) => vec![],
            Sort::Component => vec![("value", value), ("follows", follows)],
            Sort::Provider => vec![("value", value), ("follows", follows), ("region", fixed)],
            Sort::Owned => vec![
                ("value", value),
                ("follows", follows),
                ("fixed", outputs("revision", values!(node, Trait::FixedFollows).collect()).or(fixed)),
                ("uses", outputs("id", values!(node, Trait::Uses).collect())),
                ("fixedUses", outputs("id", values!(node, Trait::FixedUses).collect())),
                ("within", outputs("id", values!(node, Trait::Within).collect())),
                ("uniqueName", constant(self.name())),
                ("deleteFirst", node.has(Trait::PrefersDeleteFirst).then(|| Source::Constant(true.into()))),
            ],
        };
        inputs.into_iter().filter_map(|(name, source)| Some((name, source?))).collect()
    }

    fn declare(
        &self,
        cx: &Context,
        declared: &BTreeMap<Label, Resource>,
        outputs: impl Fn(&[Label], &str) -> Result<Output, stepwright::Error>,
    ) -> Result<Resource, stepwright::Error> {
        let (type_name, name) = (self.urn.type_name(), self.urn.name());
        let mut builder = match &self.sort {
            Sort::Component => cx.component(type_name, name),
            Sort::Read(id) => cx.resource(type_name, name).get(id),
            Sort::Owned | Sort::Provider => cx.resource(type_name, name),
        };
        for (name, source) in self.inputs() {
            builder = match source {
                Source::Constant(value) => builder.set(name, value),
                Source::Outputs(of, labels) => builder.set(name, outputs(&labels, of)?),
            };
        }
        for given in &self.node.traits {
            builder = match *given {
                Trait::Parent(it) => builder.parent(&declared[&it]),
                Trait::ProvidedBy(it) if self.sort != Sort::Provider => builder.provider(&declared[&it]),
                Trait::DependsOn(it) if !self.node.has(Trait::ThroughGroup) => builder.depends_on(&declared[&it]),
                Trait::ThroughGroup => {
                    builder.depends_on(&cx.group(values!(self.node, Trait::DependsOn).map(|it| declared[&it].clone()))?)
                }
                Trait::Within(it) => builder.deleted_with(&declared[&it]),
                Trait::DeleteBeforeReplace(first) => builder.delete_before_replace(first),
                Trait::IgnoresValue => builder.ignore_changes("value"),
                Trait::ReplacedOn(input) => builder.replace_on_changes(input),
                _ => builder,
            };
        }
        builder = self.aliases.iter().fold(builder, |builder, alias| builder.alias(alias.clone()));
        builder = self.import.iter().fold(builder, |builder, id| builder.import(id));
        builder.protected(self.node.has(Trait::Protect)).retain_on_delete(self.node.has(Trait::Retain)).declare()
    }
}
