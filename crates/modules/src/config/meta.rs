//! The arguments that several kinds of block share, and values that must be written out.

use std::fmt;
use std::sync::Arc;

use stepwright_hcl::{
    Block, Content, Error, Errors, Expression, PathStep, Place, Reference, Schema, Source, Type, Value,
};
use stepwright_internal::address::InstanceKey;

/// What decides the instances of a block.
#[derive(Clone)]
pub(crate) struct Repetition {
    pub kind: RepetitionKind,
    pub expression: Expression,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RepetitionKind {
    Count,
    ForEach,
    Enabled,
}

impl RepetitionKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            RepetitionKind::Count => "count",
            RepetitionKind::ForEach => "for_each",
            RepetitionKind::Enabled => "enabled",
        }
    }
}

impl Repetition {
    pub(super) fn of(block: &Content, lifecycle: &Content) -> Result<Option<Repetition>, Errors> {
        let places =
            [(RepetitionKind::Count, block), (RepetitionKind::ForEach, block), (RepetitionKind::Enabled, lifecycle)];
        let given = |(kind, content): (RepetitionKind, &Content)| {
            Some(Repetition { kind, expression: content.get(kind.name())?.clone() })
        };
        let mut given = places.into_iter().filter_map(given);
        match (given.next(), given.next()) {
            (Some(first), Some(second)) => {
                let why = format!("a block cannot have both `{}` and `{}`", first.kind.name(), second.kind.name());
                Err(second.expression.place().error(why).into())
            }
            (only, _) => Ok(only),
        }
    }
}

/// A `validation`, `precondition`, `postcondition` or `assert` block.
#[derive(Clone)]
pub(crate) struct Condition {
    pub condition: Expression,
    pub error_message: Expression,
}

impl Condition {
    pub(super) fn of(block: &Block) -> Result<Condition, Errors> {
        let content = block.body.content(&Schema::new().required("condition").required("error_message"))?;
        let required = |name: &str| content.get(name).expect("the schema requires it").clone();
        let condition = required("condition");
        if condition.references().is_empty() {
            return Err(condition.place().error("this refers to nothing, so it checks nothing").into());
        }
        Ok(Condition { condition, error_message: required("error_message") })
    }

    pub(super) fn all(content: &Content, kind: &str) -> Result<Vec<Condition>, Errors> {
        blocks_of(content, kind).map(Condition::of).collect()
    }
}

/// What a module calls one configuration of a provider: `aws`, or `aws.west`.
#[derive(Clone, PartialEq)]
pub(crate) struct ProviderName {
    pub local_name: Arc<str>,
    pub alias: Option<Arc<str>>,
}

impl fmt::Display for ProviderName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.local_name)?;
        self.alias.iter().try_for_each(|alias| write!(f, ".{alias}"))
    }
}

/// `aws.by_region[each.key]`.
#[derive(Clone)]
pub(crate) struct ProviderRef {
    pub name: ProviderName,
    pub key: Option<Expression>,
    pub place: Place,
}

impl ProviderRef {
    pub(super) fn of(expression: &Expression) -> Result<ProviderRef, Errors> {
        let (local_name, alias, key) = match path_of(expression).as_deref() {
            Some([PathStep::Name(name)]) => (name.clone(), None, None),
            Some([PathStep::Name(name), PathStep::Name(alias)]) => (name.clone(), Some(alias.clone()), None),
            Some([PathStep::Name(name), PathStep::Name(alias), PathStep::Index(key)]) => {
                (name.clone(), Some(alias.clone()), Some(key.clone()))
            }
            _ => return Err(expression.place().error("this must name a provider, as `aws` or `aws.west` does").into()),
        };
        Ok(ProviderRef { name: ProviderName { local_name, alias }, key, place: expression.place() })
    }
}

pub(super) fn depends_on(content: &Content) -> Result<Vec<Reference>, Errors> {
    let reference = |item: &Expression| {
        let mut reference = unquoted(item)
            .as_reference()
            .ok_or_else(|| item.place().error("this must name a whole resource or module, as `aws_vpc.main` does"))?;
        reference.place = item.place();
        Ok(reference)
    };
    items_of(content, "depends_on")?.iter().map(reference).collect()
}

/// The items of an attribute that must be a list which is written out; none if it is not there.
pub(super) fn items_of(content: &Content, name: &str) -> Result<Vec<Expression>, Errors> {
    let Some(list) = content.get(name) else { return Ok(Vec::new()) };
    list.as_items().ok_or_else(|| list.place().error(format!("`{name}` must be a list in square brackets")).into())
}

pub(super) fn blocks_of<'a>(content: &'a Content, kind: &'a str) -> impl Iterator<Item = &'a Block> {
    content.blocks.iter().filter(move |block| *block.kind == *kind)
}

/// Until Terraform 0.12, references and keywords were written in quotes. OpenTofu still takes that.
pub(super) fn unquoted(expression: &Expression) -> Expression {
    let text = expression.as_path().is_none().then(|| expression.constant().ok()).flatten();
    let source = text.as_ref().and_then(Value::as_str).map(|text| Source::new(&expression.place().to_string(), text));
    source.and_then(|source| Expression::parse(&source).ok()).unwrap_or_else(|| expression.clone())
}

pub(super) fn path_of(expression: &Expression) -> Option<Vec<PathStep>> {
    unquoted(expression).as_path()
}

/// The key that a string or a whole number is.
pub(crate) fn key_of(value: &Value) -> Option<InstanceKey> {
    let index = || usize::try_from(value.as_number()?.to_i64()?).ok().map(InstanceKey::Index);
    value.as_str().map(|name| InstanceKey::Name(name.into())).or_else(index)
}

pub(super) fn optional_attributes(names: &[&str]) -> Schema {
    names.iter().fold(Schema::new(), |schema, name| schema.optional(name))
}

pub(super) fn required<'a>(content: &'a Content, name: &str, place: &Place) -> Result<&'a Expression, Error> {
    content.get(name).ok_or_else(|| place.error(format!("the attribute \"{name}\" is required")))
}

/// False if it is not there.
pub(super) fn flag(content: &Content, name: &str) -> Result<bool, Errors> {
    content.get(name).map_or(Ok(false), truth_of)
}

pub(super) fn truth_of(expression: &Expression) -> Result<bool, Errors> {
    let truth = expression.constant()?.convert(&Type::Bool).ok().and_then(|it| it.as_bool());
    truth.ok_or_else(|| not_a_bool(expression).into())
}

pub(super) fn text_of(expression: &Expression) -> Result<String, Errors> {
    let text = expression.constant()?.convert(&Type::String).ok().and_then(|it| it.as_str().map(str::to_owned));
    text.ok_or_else(|| expression.place().error("this must be a string").into())
}

/// What a `deprecated` attribute says to use instead.
pub(super) fn deprecation(content: &Content) -> Result<Option<String>, Errors> {
    let Some(advice) = content.get("deprecated") else { return Ok(None) };
    let text = Some(text_of(advice)?).filter(|text| !text.trim().is_empty());
    text.map(Some).ok_or_else(|| advice.place().error("this must say what to use instead").into())
}

pub(crate) fn not_a_bool(expression: &Expression) -> Error {
    expression.place().error("this must be true or false")
}
