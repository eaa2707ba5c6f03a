//! The same values under Terraform's names and Pulumi's. The keys of maps are data, and stay.

use std::sync::Arc;

use stepwright::model::Segment;
use stepwright::provider::{ProviderError, Result};
use stepwright::{Map, Path, Value};
use stepwright_terraform::schema::{Block, Form, Property, Type};

use super::names;
use super::overrides::PROPERTIES;
use crate::marks::references_as_ids;

/// The properties of an object.
pub(super) struct Fields(Vec<Field>);

struct Field {
    terraform: Arc<str>,
    pulumi: Arc<str>,
    shape: Shape,
    /// For repeated blocks: the empty collection that Terraform has where there are none.
    empty: Option<Value>,
    /// A list of at most one to Terraform, and that one or null to Pulumi.
    single: bool,
}

enum Shape {
    Plain,
    Object(Fields),
    Each(Box<Shape>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Towards {
    Config,
    State,
    Pulumi,
}

impl Fields {
    /// `place` is the type's name, and the path within it.
    pub(super) fn of(block: &Block, place: &str) -> Result<Fields> {
        let fields: Vec<Field> = block.properties().iter().map(|it| Field::of(it, place)).collect::<Result<_>>()?;
        for field in &fields {
            let clashes =
                |it: &&Field| it.terraform != field.terraform && [&it.pulumi, &it.terraform].contains(&&field.pulumi);
            if let Some(other) = fields.iter().find(clashes) {
                return Err(ProviderError::failed(format_args!(
                    "{} is ambiguous in {place}: it may be {} or {}; use the Terraform type, or install the Pulumi plugin",
                    field.pulumi, field.terraform, other.terraform
                )));
            }
        }
        Ok(Fields(fields))
    }

    /// The field with this name in either language, which is never two.
    fn field(&self, name: &str) -> Option<&Field> {
        self.0.iter().find(|field| *field.pulumi == *name || *field.terraform == *name)
    }

    pub(super) fn terraform_name<'a>(&'a self, name: &'a str) -> &'a str {
        self.field(name).map_or(name, |field| &field.terraform)
    }

    /// Inputs under Terraform's names. One that the schema lacks stays, for the provider to refuse.
    pub(super) fn config(&self, inputs: &Map) -> Map {
        self.convert(&inputs.map_values(|_, value| references_as_ids(value)), Towards::Config)
    }

    /// Outputs under Terraform's names, less those that the schema lacks.
    pub(super) fn state(&self, outputs: &Map) -> Map {
        self.convert(outputs, Towards::State)
    }

    pub(super) fn pulumi(&self, values: &Map) -> Map {
        self.convert(values, Towards::Pulumi)
    }

    fn convert(&self, values: &Map, towards: Towards) -> Map {
        let blocks = self.0.iter().filter(|_| towards == Towards::State);
        let blocks = blocks.filter_map(|field| Some((field.terraform.clone(), field.empty.clone()?)));
        let converted = values.iter().filter_map(|(name, value)| match (self.field(name), towards) {
            (Some(field), Towards::Pulumi) => Some((field.pulumi.clone(), field.to_pulumi(value))),
            // Two spellings of one input: the provider refuses the one that it does not know.
            (Some(field), Towards::Config) if *name != field.terraform && values.contains(&field.terraform) => {
                Some((name.clone(), value.clone()))
            }
            (Some(field), _) => Some((field.terraform.clone(), field.to_terraform(value, towards))),
            // The bridge keeps notes of its own, such as `__defaults`, among the inputs.
            (None, _) => (towards != Towards::State && !name.starts_with("__")).then(|| (name.clone(), value.clone())),
        });
        blocks.chain(converted).collect()
    }

    pub(super) fn terraform_path(&self, path: &Path) -> Path {
        self.path(path.segments(), Towards::Config).into_iter().collect()
    }

    pub(super) fn pulumi_path(&self, path: &Path) -> Path {
        self.path(path.segments(), Towards::Pulumi).into_iter().collect()
    }

    fn path(&self, path: &[Segment], towards: Towards) -> Vec<Segment> {
        let [Segment::Key(name), rest @ ..] = path else { return path.to_vec() };
        let Some(field) = self.field(name) else { return path.to_vec() };
        let lacks_index = field.single && matches!(rest.first(), Some(Segment::Key(_)));
        let rest: Vec<Segment> =
            lacks_index.then_some(Segment::Index(0)).into_iter().chain(rest.iter().cloned()).collect();
        let (name, skipped) =
            if towards == Towards::Pulumi { (&field.pulumi, field.single) } else { (&field.terraform, false) };
        let rest = field.shape.path(&rest, towards).into_iter().skip(skipped.into());
        [Segment::Key(name.clone())].into_iter().chain(rest).collect()
    }
}

impl Field {
    fn of(property: &Property, place: &str) -> Result<Field> {
        let path = format!("{place}.{}", property.name);
        let known = PROPERTIES.iter().find(|it| it.path == path);
        let is_list = matches!(property.value_type, Type::List(_) | Type::Set(_));
        let empty = match (property.form, &property.value_type) {
            (Form::Block, Type::List(_)) => Some(Value::list::<Value>([])),
            (Form::Block, Type::Set(_)) => Some(Value::set::<Value>([])),
            _ => None,
        };
        let single = empty.is_some() && known.map_or(property.is_single_block(), |it| it.single);
        let pulumi =
            known.map_or_else(|| names::property(&property.name, is_list && !single).into(), |it| it.name.into());
        Ok(Field {
            terraform: property.name.clone(),
            pulumi,
            shape: Shape::of(&property.value_type, &path)?,
            empty,
            single,
        })
    }

    fn to_terraform(&self, value: &Value, towards: Towards) -> Value {
        let whole = match (value.plain(), &self.empty) {
            (Value::Null, Some(empty)) => empty.clone(),
            (Value::Map(_), Some(Value::Set(_))) => Value::set([value]),
            (Value::Map(_), Some(_)) => Value::list([value]),
            _ => value.clone(),
        };
        self.shape.convert(&whole, towards)
    }

    fn to_pulumi(&self, value: &Value) -> Value {
        let value = self.shape.convert(value, Towards::Pulumi);
        match value.as_items().filter(|_| self.single) {
            Some([]) => Value::Null,
            Some([only]) => only.clone().secret_if(value.is_secret()),
            _ => value,
        }
    }
}

impl Shape {
    fn of(value_type: &Type, place: &str) -> Result<Shape> {
        Ok(match value_type {
            Type::Object(block) => Shape::Object(Fields::of(block, place)?),
            Type::List(item) | Type::Set(item) | Type::Map(item) => Shape::Each(Box::new(Shape::of(item, place)?)),
            _ => Shape::Plain,
        })
    }

    fn convert(&self, value: &Value, towards: Towards) -> Value {
        match (self, value) {
            (_, Value::Secret(inner)) => Value::secret(self.convert(inner, towards)),
            (Shape::Object(fields), Value::Map(object)) => fields.convert(object, towards).into(),
            (Shape::Each(item), _) => value.map_children(|child| item.convert(child, towards)),
            _ => value.clone(),
        }
    }

    fn path(&self, path: &[Segment], towards: Towards) -> Vec<Segment> {
        match (self, path) {
            (Shape::Object(fields), _) => fields.path(path, towards),
            (Shape::Each(item), [first, rest @ ..]) => [vec![first.clone()], item.path(rest, towards)].concat(),
            _ => path.to_vec(),
        }
    }
}
