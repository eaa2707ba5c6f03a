//! Running an outline: evaluating its items in order, and declaring its resources.
//!
//! A check is the same run without an engine, in which whatever the engine would give is unknown.

mod alias;
mod claims;
mod declare;
mod functions;
mod options;
mod spellings;
mod term;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use stepwright::model::Tag;
use stepwright::{Context, Error, Map, Output, Path, Resource, Severity, Value};

pub(crate) use self::functions::Function;
use self::spellings::StoredSpellings;
use self::term::{Budget, Numerals, Term};
use crate::config::{self, Given};
use crate::outline::{Body, Config, Expr, Field, Form, Item, Outline, Role};
use crate::problem::Faults;
use crate::pulumi_numbers;
use crate::scalar::Literal;
use crate::source::Span;

pub(crate) struct Evaluator<'a> {
    outline: &'a Outline,
    /// `None` on loading, when any key may yet be given any value.
    given: Option<&'a Given>,
    /// `None` in a check.
    cx: Option<&'a Context>,
    faults: &'a mut Faults,
    /// By item: the value of a config entry or a variable, or the outputs of what is declared.
    terms: Vec<Term>,
    handles: Vec<Option<Resource>>,
    /// The default providers' settings, by package.
    settings: BTreeMap<Arc<str>, Map>,
    budget: Arc<Budget>,
    /// In a check: the item that makes the file at each path.
    claims: HashMap<std::path::PathBuf, usize>,
    stored_spellings: StoredSpellings,
}

impl<'a> Evaluator<'a> {
    pub(crate) fn new(
        outline: &'a Outline,
        given: Option<&'a Given>,
        cx: Option<&'a Context>,
        faults: &'a mut Faults,
    ) -> Self {
        let count = outline.items.len();
        let (terms, handles) = (vec![Term::unknown(); count], vec![None; count]);
        let settings = given.map(|given| given.settings.clone()).unwrap_or_default();
        Evaluator {
            stored_spellings: cx.map(|cx| StoredSpellings::of(cx.stored_before_reads())).unwrap_or_default(),
            outline,
            given,
            cx,
            faults,
            terms,
            handles,
            settings,
            budget: Arc::default(),
            claims: HashMap::new(),
        }
    }

    /// Notes every fault that needs no engine to be found.
    pub(crate) fn check(outline: &Outline, order: &[usize], given: Option<&Given>, faults: &mut Faults) {
        Evaluator::new(outline, given, None, faults).run(order).expect("only the engine refuses a declaration");
    }

    /// After a fault, it declares nothing more and goes on as a check.
    pub(crate) fn run(mut self, order: &[usize]) -> Result<(), Error> {
        let outline = self.outline;
        if let Some(cx) = self.cx {
            outline.warnings.iter().for_each(|warning| cx.log(Severity::Warning, None, warning));
            for (package, plugin) in &outline.plugins {
                plugin.source.iter().for_each(|source| cx.require_source(package, source));
                plugin.version.iter().for_each(|version| cx.require_version(package, version));
            }
            for (package, settings) in &self.settings {
                cx.conceal(&settings.clone().into());
                cx.default_settings(package, settings.clone());
            }
        }
        for &index in order {
            let item = &outline.items[index];
            self.terms[index] = match &item.body {
                Body::Config(config) => self.config(index, item, config),
                Body::Variable(value) => self.term(value),
                Body::Declared(declared) => self.declare(index, declared)?,
            };
        }
        let outputs = self.outputs(&outline.outputs);
        let Some(cx) = self.live() else { return Ok(()) };
        for (index, declared) in outline.declared() {
            if let (Role::Component(members), Some(handle)) = (&declared.role, &self.handles[index]) {
                cx.register_outputs(handle, members.iter().map(|(name, it)| (name.clone(), self.terms[*it].output())))?;
            }
        }
        outputs.into_iter().for_each(|(name, output)| cx.export(&*name, output));
        Ok(())
    }

    fn has_pulumis_numbers(&self) -> bool {
        self.outline.is_for_pulumi && self.cx.is_some_and(|cx| pulumi_numbers::are_used_in(cx.stored_before_reads()))
    }

    fn live(&self) -> Option<&'a Context> {
        self.cx.filter(|_| self.faults.is_empty())
    }

    fn config(&mut self, index: usize, item: &Item, config: &Config) -> Term {
        let name = &item.name;
        let given = self.given.and_then(|given| given.values.get(&index));
        let (term, span, origin) = match (given, &config.default) {
            (Some((_, value)), _) => (Term::from(value), item.span, "the value given for"),
            (None, Some(default)) => (self.term(default), default.span, "the default of"),
            (None, None) => {
                if self.given.is_some() {
                    self.faults.add(item.span, format!("`{name}` has no default, and is given no value"));
                }
                (Term::unknown(), item.span, "")
            }
        };
        let numerals = if config.kind.decides_text_or_number() { Numerals::AsText } else { Numerals::Kept };
        let (kind, secret, whose) = (config.kind.clone(), config.secret, format!("{origin} `{name}`"));
        let has_pulumis_type = self.has_pulumis_numbers() && config::setting(name).is_none();
        let convert = move |values: &[Value]| {
            let value = kind.convert(&values[0]).map_err(|fault| format!("{whose}: {fault}"))?;
            Ok(if has_pulumis_type { pulumi_numbers::in_config(&value) } else { value }.secret_if(secret))
        };
        let term = self.combine(span, vec![term], numerals, convert);
        if let (Some(cx), Some(value)) = (self.cx, term.known()) {
            cx.conceal(&stepwright_internal::secret_fields(value));
        }
        self.faults.attribute_to_config_key(item.span, given.map_or(name, |(written, _)| written));
        if let Some((package, setting)) = config::setting(name) {
            self.set_default(package, setting, &term, span);
        }
        if self.given.is_some() { term } else { Term::unknown() }
    }

    fn set_default(&mut self, package: &str, setting: &str, term: &Term, span: Span) {
        let Some(value) = term.known() else {
            let advice = "give it to a provider marked `defaultProvider` instead";
            return self.faults.add(span, format!("a setting in `config` cannot come from a resource; {advice}"));
        };
        let settings = self.settings.entry(package.into()).or_default();
        *settings = settings.with(setting, value);
        if let Some(cx) = self.cx {
            cx.default_settings(package, settings.clone());
        }
    }

    fn outputs(&mut self, fields: &[Field]) -> Vec<(Arc<str>, Output)> {
        fields.iter().map(|field| (field.key.clone(), self.term(&field.value).output())).collect()
    }

    fn terms<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Vec<Term> {
        exprs.into_iter().map(|expr| self.term(expr)).collect()
    }

    fn term(&mut self, expr: &Expr) -> Term {
        let of_run =
            |text: fn(&Context) -> String| self.cx.map_or(Term::unknown(), |cx| Term::from(&Literal::of(text(cx))));
        match &expr.form {
            Form::Literal(literal) => literal.into(),
            Form::Invalid => Term::unknown(),
            Form::Stack => of_run(|cx| cx.stack().name().into()),
            Form::Folder => of_run(|cx| {
                let folder = std::path::absolute(cx.folder()).unwrap_or_else(|_| cx.folder().into());
                folder.components().collect::<std::path::PathBuf>().display().to_string()
            }),
            Form::Reference(target, path) => match self.outline.declared_behind(expr) {
                Some((index, path)) => self.part_of_declared(index, path, expr.span),
                None => self.part_of_value(*target, path, expr.span),
            },
            Form::List(items) => self.list(expr.span, items, Self::term),
            Form::Map(fields) => self.map(expr.span, fields, Self::term),
            Form::Template(parts) => {
                let terms = self.terms(parts);
                let mut sound = true;
                for (part, value) in
                    parts.iter().zip(&terms).filter_map(|(part, term)| Some((part, term.partial_value()?)))
                {
                    sound &= self.faults.ok(part.span, functions::in_text(value)).is_some();
                }
                if sound && self.has_pulumis_numbers() {
                    let join = |parts: &[Value]| {
                        functions::concatenate(&Vec::from_iter(parts.iter().map(pulumi_numbers::in_text)))
                    };
                    self.combine(expr.span, terms, Numerals::Kept, join)
                } else if sound {
                    self.combine(expr.span, terms, Numerals::AsText, functions::concatenate)
                } else {
                    Term::unknown()
                }
            }
            Form::Call(function, arguments) => self.call(*function, arguments, expr.span),
        }
    }

    fn list(&mut self, span: Span, items: &[Expr], evaluate: fn(&mut Self, &Expr) -> Term) -> Term {
        let items = items.iter().map(|item| evaluate(self, item)).collect();
        self.combine(span, items, Numerals::Kept, |items| Ok(Value::list(items)))
    }

    fn map(&mut self, span: Span, fields: &[Field], evaluate: fn(&mut Self, &Expr) -> Term) -> Term {
        let keys: Arc<[Arc<str>]> = fields.iter().map(|field| field.key.clone()).collect();
        let values = fields.iter().map(|field| evaluate(self, &field.value)).collect();
        let zip = move |values: &[Value]| Ok(keys.iter().cloned().zip(values).collect::<Map>().into());
        self.combine(span, values, Numerals::Kept, zip)
    }

    fn call(&mut self, function: Function, arguments: &[Expr], span: Span) -> Term {
        let mut arguments = self.terms(arguments);
        if let Some(cx) = self.cx.filter(|_| function.looks_at_the_world()) {
            arguments.iter_mut().for_each(|path| path.await_changes(cx));
        }
        let folder: Option<Arc<std::path::Path>> = self.cx.map(|cx| cx.folder().into());
        self.combine(span, arguments, function.numerals(), move |values| function.call(values, folder.as_deref()))
    }

    fn part_of_value(&mut self, index: usize, path: &Path, span: Span) -> Term {
        let whole = self.terms[index].clone();
        if path.segments().is_empty() {
            return whole;
        }
        let (name, path) = (self.outline.items[index].name.clone(), path.clone());
        self.combine(span, vec![whole], Numerals::Kept, move |values| functions::part(&name, &values[0], &path))
    }

    fn part_of_declared(&mut self, index: usize, path: Path, span: Span) -> Term {
        let Some(declared) = self.outline.items[index].declared() else { return Term::unknown() };
        let part =
            |path: Path| Term::pending(self.cx.map_or(Value::Unknown.into(), |_| self.terms[index].output().at(path)));
        let urn = self.handles[index].as_ref().map_or(Value::Unknown, |handle| handle.urn().as_str().into());
        match &declared.role {
            Role::Invoke => part(path),
            // Some Terraform types have their own `urn` attribute, so for those `${name.urn}` is read as an output
            // instead.
            role if path.property() == Some("urn") && (declared.type_name.contains(':') || !role.needs_provider()) => {
                Term::pending(urn.into())
            }
            _ if !path.segments().is_empty() => part(path),
            role if role.needs_provider() => {
                let id = self.handles[index].as_ref().map_or(Value::Unknown.into(), Resource::id);
                self.reference(span, urn, id)
            }
            _ => self.reference(span, urn, Value::Null.into()),
        }
    }

    /// A resource as a value: its URN, and its id unless that is null.
    fn reference(&mut self, span: Span, urn: Value, id: Output) -> Term {
        self.combine(span, vec![Term::pending(id)], Numerals::AsText, move |values| {
            let fields = Map::new().with("urn", &urn).with("id", &values[0]);
            Ok(Value::tagged(Tag::Resource, fields.filtered(|_, value| !value.is_null())))
        })
    }

    fn combine(&mut self, span: Span, inputs: Vec<Term>, numerals: Numerals, compute: impl term::Compute) -> Term {
        if self.budget.is_spent() {
            return Term::unknown();
        }
        let combined = Term::combine(&inputs, numerals, &self.budget, compute);
        let term = self.faults.ok(span, combined).unwrap_or_else(Term::unknown);
        // Constants are computed here, so the engine would see `Bearer TOKEN` and never learn that
        // `TOKEN` alone is a secret. Secret configuration and `fn::secret` come through here too.
        if let (Some(cx), Some(value)) = (self.cx, term.known().filter(|value| value.has_secret())) {
            cx.conceal(value);
        }
        term
    }
}
