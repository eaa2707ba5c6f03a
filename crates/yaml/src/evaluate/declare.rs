//! Handing one resource, or one call of `fn::invoke`, to the engine.

use std::sync::Arc;

use stepwright::{Context, Error, Output, Path, Resource, ResourceBuilder, Value};

use super::alias::OldName;
use super::options::Choice;
use super::{Evaluator, Numerals, Term, spellings};
use crate::outline::{Declared, Expr, Field, Form, Relation, Role};
use crate::scalar::{self, Literal};

type Inputs = Vec<(Arc<str>, Output)>;

impl Evaluator<'_> {
    /// Gives its outputs.
    pub(super) fn declare(&mut self, index: usize, declared: &Declared) -> Result<Term, Error> {
        let mut inputs = self.outputs(&declared.inputs);
        let is_default = self.outline.default_providers.get(declared.package()) == Some(&index);
        if is_default {
            inputs.extend(self.settings_for(declared));
        }
        // Unlike the other options, a trigger may come from a resource.
        let (triggers, options): (Vec<_>, Vec<_>) =
            declared.options.iter().partition(|it| &*it.key == "replacementTrigger");
        let trigger = triggers.first().map(|trigger| self.term(&trigger.value).output());
        let choices: Vec<Choice> = options.into_iter().flat_map(|option| self.choices(option)).collect();
        let id = if let Role::External(id) = &declared.role { Some(self.id(id)) } else { None };
        if self.cx.is_none() {
            self.claim_path(index, declared);
        }
        let Some(cx) = self.live() else { return Ok(Term::pending(Value::Unknown.into())) };

        let type_name = &*self.stored_spellings.of_type(&declared.type_name, &declared.name);
        let mut builder = match declared.role {
            Role::Invoke => return self.invoke(cx, index, declared, inputs).map(Term::pending),
            Role::Component(_) => cx.component(type_name, &declared.name),
            _ => cx.resource(type_name, &declared.name),
        };
        let respelt = spellings::is_of_a_plugin(type_name).then(|| Choice::Alias(OldName::unchanged()));
        let choices = choices.into_iter().chain(respelt);
        builder =
            choices.fold(builder.set_all(inputs), |it, choice| choice.apply(it, type_name, &self.stored_spellings));
        builder = trigger.into_iter().fold(builder, ResourceBuilder::replacement_trigger);
        if self.outline.is_for_pulumi && spellings::is_of_a_plugin(type_name) {
            builder = builder.exact_secrets();
        }
        if self.outline.is_for_pulumi && id.is_some() {
            builder = builder.read_without_target();
        }
        builder = id.into_iter().fold(builder, ResourceBuilder::get);
        builder = declared.version.as_deref().into_iter().fold(builder, ResourceBuilder::version);
        builder = declared.source.as_deref().into_iter().fold(builder, ResourceBuilder::source);
        builder = self.links(index).fold(builder, |builder, (relation, other)| match relation {
            Relation::DependsOn => builder.depends_on(other),
            Relation::Parent => builder.parent(other),
            Relation::Provider => builder.provider(other),
            Relation::DeletedWith => builder.deleted_with(other),
            Relation::ReplaceWith => builder.replace_with(other),
        });
        let handle = if is_default { builder.default_provider() } else { builder }.declare()?;
        Ok(Term::pending(self.handles[index].insert(handle).outputs()))
    }

    fn invoke(&self, cx: &Context, index: usize, declared: &Declared, arguments: Inputs) -> Result<Output, Error> {
        let mut builder = cx.invoke(&declared.type_name, &declared.name).set_all(arguments);
        builder = declared.version.as_deref().into_iter().fold(builder, |builder, version| builder.version(version));
        builder = self.links(index).fold(builder, |builder, (relation, other)| match relation {
            Relation::Provider => builder.provider(other),
            _ => builder.depends_on(other),
        });
        builder.declare()
    }

    fn links(&self, index: usize) -> impl Iterator<Item = (Relation, &Resource)> {
        let handle = |target: usize| self.handles[target].as_ref().expect("a link's target is declared before it");
        self.outline.items[index].links.iter().map(move |link| (link.relation, handle(link.target)))
    }

    /// The settings from the configuration, for a provider that is marked as the default.
    fn settings_for(&mut self, provider: &Declared) -> Inputs {
        let (package, mut added) = (provider.package(), Vec::new());
        for (name, value) in self.settings.get(package).cloned().unwrap_or_default().iter() {
            let Some(own) = Field::find(&provider.inputs, name) else {
                added.push((name.clone(), value.into()));
                continue;
            };
            if self.given.is_some() && self.term(&own.value).known() != Some(value) {
                self.faults.add(own.span, format!("the config key `{package}:{name}` sets this too, to another value"));
            }
        }
        added
    }

    fn choices(&mut self, option: &Field) -> Vec<Choice> {
        let term = if &*option.key == "aliases" { self.with_urns(&option.value) } else { self.term(&option.value) };
        let needed_early =
            || format!("`{}` is needed before anything runs, so it cannot come from a resource", option.key);
        let value = self.faults.ok(option.value.span, term.known().ok_or_else(needed_early));
        value.map_or_else(Vec::new, |value| Choice::all_of(option, value, self.faults))
    }

    /// The value of an expression in which a resource stands for its URN, which is known before anything runs.
    fn with_urns(&mut self, expr: &Expr) -> Term {
        let whole_or_urn = |(_, path): &(usize, Path)| path.segments().is_empty() || *path == Path::key("urn");
        match (&expr.form, self.outline.declared_behind(expr).filter(whole_or_urn)) {
            (_, Some((index, _)))
                if self.outline.items[index].declared().is_some_and(|it| !matches!(it.role, Role::Invoke)) =>
            {
                let urn = self.handles[index].as_ref().map(|handle| Literal::of(handle.urn().as_str()));
                urn.as_ref().map_or_else(Term::unknown, Term::from)
            }
            (Form::List(items), _) => self.list(expr.span, items, Self::with_urns),
            (Form::Map(fields), _) => self.map(expr.span, fields, Self::with_urns),
            _ => self.term(expr),
        }
    }

    fn id(&mut self, id: &Expr) -> Output {
        let as_text = |values: &[Value]| match &values[0] {
            id if id.is_unknown() => Ok(id.clone()),
            id => Ok(Value::from(scalar::text(id)?).secret_if(id.is_secret())),
        };
        let term = self.term(id);
        self.combine(id.span, vec![term], Numerals::AsText, as_text).output()
    }
}
