//! The shapes of values. Attributes, nested attributes and blocks all make one tree.

use std::fmt;
use std::sync::Arc;

use serde_json::{Value as Json, json};
use stepwright::{Map, Value};

/// The type of a value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Type {
    /// True or false.
    Bool,
    /// An exact number.
    Number,
    /// Text.
    String,
    /// Any value, which carries its own type.
    Dynamic,
    /// Items of one type, in order.
    List(Box<Type>),
    /// Items of one type, in no order.
    Set(Box<Type>),
    /// Values of one type, under any names.
    Map(Box<Type>),
    /// A fixed number of items, each with its own type.
    Tuple(Vec<Type>),
    /// A fixed set of properties.
    Object(Block),
}

/// The properties of a resource type, a data source, a provider's settings or a nested object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Block {
    properties: Vec<Property>,
    pub(super) description: String,
    pub(crate) has_sensitive: bool,
    pub(crate) has_write_only: bool,
    has_dynamic: bool,
}

/// One named part of a [`Block`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Property {
    /// Its name.
    pub name: Arc<str>,
    /// The type of its whole value: a list of objects, say, for a repeated block.
    pub value_type: Type,
    /// How the provider declares it.
    pub form: Form,
    /// A program must set it.
    pub required: bool,
    /// A program may set it.
    pub optional: bool,
    /// The provider fills it in, where a program does not set it.
    pub computed: bool,
    /// Its value is secret.
    pub sensitive: bool,
    /// Its value is sent to the provider, and never stored.
    pub write_only: bool,
    /// It is due to be removed.
    pub deprecated: bool,
    /// The fewest blocks that a program may give.
    pub min_items: usize,
    /// The most blocks that a program may give, if there is a limit.
    pub max_items: Option<usize>,
    /// What it is for; often empty.
    pub description: String,
}

/// How a provider declares a [`Property`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Form {
    /// A plain value. The members of any objects in it are all optional.
    Attribute,
    /// Objects whose members have flags of their own. Null when absent.
    Nested,
    /// Like `Nested`, but never computed, and a collection of them is empty when absent.
    Block,
    /// A single block that is never null: when absent, its members are.
    Group,
}

impl Block {
    pub(crate) fn new(properties: impl IntoIterator<Item = Property>) -> Block {
        let mut properties: Vec<Property> = properties.into_iter().collect();
        properties.sort_by(|a, b| a.name.cmp(&b.name));
        properties.dedup_by(|a, b| a.name == b.name);
        let inner = || properties.iter().filter_map(|property| property.value_type.block());
        Block {
            has_sensitive: properties.iter().any(|it| it.sensitive) || inner().any(|it| it.has_sensitive),
            has_write_only: properties.iter().any(|it| it.write_only) || inner().any(|it| it.has_write_only),
            has_dynamic: properties.iter().any(|it| it.value_type.has_dynamic()),
            description: String::new(),
            properties,
        }
    }

    /// The properties, in order of name.
    pub fn properties(&self) -> &[Property] {
        &self.properties
    }

    /// The property of this name.
    pub fn property(&self, name: &str) -> Option<&Property> {
        self.place_of(name).map(|place| &self.properties[place])
    }

    /// What it is for; often empty.
    pub fn description(&self) -> &str {
        &self.description
    }

    pub(crate) fn has_dynamic(&self) -> bool {
        self.has_dynamic
    }

    pub(crate) fn place_of(&self, name: &str) -> Option<usize> {
        self.properties.binary_search_by(|property| (*property.name).cmp(name)).ok()
    }

    /// An object with the value that `value_of` gives each property.
    pub(crate) fn object(&self, mut value_of: impl FnMut(&Property) -> Value) -> Map {
        self.properties.iter().map(|property| (property.name.clone(), value_of(property))).collect()
    }

    /// `object`, with `change` applied to each property in it at every depth, innermost first. One
    /// for which it gives nothing is dropped, as is a name that the schema lacks.
    pub(crate) fn rewrite(&self, object: &Map, change: &impl Fn(&Property, Value) -> Option<Value>) -> Map {
        let rewritten = object.iter().filter_map(|(name, value)| {
            let property = self.property(name)?;
            Some((property.name.clone(), change(property, property.value_type.rewrite(value, change))?))
        });
        rewritten.collect()
    }
}

impl Property {
    /// A member of a plain object type.
    pub(crate) fn member(name: impl Into<Arc<str>>, value_type: Type) -> Property {
        Property {
            name: name.into(),
            value_type,
            form: Form::Attribute,
            required: false,
            optional: true,
            computed: false,
            sensitive: false,
            write_only: false,
            deprecated: false,
            min_items: 0,
            max_items: None,
            description: String::new(),
        }
    }

    /// Whether it is a list or set of at most one block, which a program may write as a lone map.
    pub fn is_single_block(&self) -> bool {
        self.max_items == Some(1) && matches!(self.value_type, Type::List(_) | Type::Set(_))
    }

    pub(crate) fn is_block(&self) -> bool {
        matches!(self.form, Form::Block | Form::Group)
    }

    pub(crate) fn is_settable(&self) -> bool {
        self.required || self.optional
    }

    /// The properties inside it, if they have flags of their own.
    pub(crate) fn nested(&self) -> Option<&Block> {
        self.value_type.block().filter(|_| self.form != Form::Attribute)
    }

    /// Whether it travels with its type, as blocks do whose items may differ in theirs.
    #[doc(hidden)]
    pub fn is_dynamic_block(&self) -> bool {
        self.form == Form::Block && matches!(&self.value_type, Type::List(item) | Type::Map(item) if item.has_dynamic())
    }

    /// Its value where a program leaves it out.
    pub(crate) fn absent(&self) -> Value {
        match (self.form, &self.value_type) {
            (Form::Block, Type::List(_)) => Value::List(Arc::default()),
            (Form::Block, Type::Set(_)) => Value::set::<Value>([]),
            (Form::Block, Type::Map(_)) => Map::new().into(),
            (Form::Group, Type::Object(block)) => block.object(Property::absent).into(),
            _ => Value::Null,
        }
    }
}

impl Type {
    /// The properties of this object, or of the objects in this collection.
    pub fn block(&self) -> Option<&Block> {
        match self {
            Type::Object(block) => Some(block),
            Type::List(item) | Type::Set(item) | Type::Map(item) => item.block(),
            _ => None,
        }
    }

    /// Whether it leaves the type of any part open.
    #[doc(hidden)]
    pub fn has_dynamic(&self) -> bool {
        match self {
            Type::Bool | Type::Number | Type::String => false,
            Type::Dynamic => true,
            Type::List(item) | Type::Set(item) | Type::Map(item) => item.has_dynamic(),
            Type::Tuple(items) => items.iter().any(Type::has_dynamic),
            Type::Object(block) => block.has_dynamic,
        }
    }

    /// Like [`Block::rewrite`], for the objects in a value of this type.
    pub(crate) fn rewrite(&self, value: &Value, change: &impl Fn(&Property, Value) -> Option<Value>) -> Value {
        match (self, value) {
            _ if self.block().is_none() => value.clone(),
            (_, Value::Secret(inner)) => Value::secret(self.rewrite(inner, change)),
            (Type::Object(block), Value::Map(object)) => block.rewrite(object, change).into(),
            (Type::List(item) | Type::Set(item), Value::Map(_)) => item.rewrite(value, change),
            (Type::List(item) | Type::Set(item) | Type::Map(item), _) => {
                value.map_children(|child| item.rewrite(child, change))
            }
            _ => value.clone(),
        }
    }

    /// Reads Terraform's JSON notation for types, such as `["list","string"]`.
    #[doc(hidden)]
    pub fn parse(text: &[u8]) -> Option<Type> {
        Type::from_json(&serde_json::from_slice(text).ok()?)
    }

    fn from_json(json: &Json) -> Option<Type> {
        let boxed = |inner| Type::from_json(inner).map(Box::new);
        let (kind, inner) = match json {
            Json::Array(parts) => (parts.first()?, parts.get(1)),
            primitive => (primitive, None),
        };
        Some(match (kind.as_str()?, inner) {
            ("bool", None) => Type::Bool,
            ("number", None) => Type::Number,
            ("string", None) => Type::String,
            ("dynamic", None) => Type::Dynamic,
            ("list", Some(item)) => Type::List(boxed(item)?),
            ("set", Some(item)) => Type::Set(boxed(item)?),
            ("map", Some(item)) => Type::Map(boxed(item)?),
            ("tuple", Some(Json::Array(items))) => {
                Type::Tuple(items.iter().map(Type::from_json).collect::<Option<_>>()?)
            }
            ("object", Some(Json::Object(members))) => {
                let members = members.iter().map(|(name, it)| Some(Property::member(&**name, Type::from_json(it)?)));
                Type::Object(Block::new(members.collect::<Option<Vec<_>>>()?))
            }
            _ => return None,
        })
    }

    pub(crate) fn to_json(&self) -> Json {
        match self {
            Type::Bool => json!("bool"),
            Type::Number => json!("number"),
            Type::String => json!("string"),
            Type::Dynamic => json!("dynamic"),
            Type::List(item) => json!(["list", item.to_json()]),
            Type::Set(item) => json!(["set", item.to_json()]),
            Type::Map(item) => json!(["map", item.to_json()]),
            Type::Tuple(items) => json!(["tuple", items.iter().map(Type::to_json).collect::<Json>()]),
            Type::Object(block) => {
                let members = block.properties.iter().map(|it| (&*it.name, it.value_type.to_json()));
                json!(["object", members.collect::<Json>()])
            }
        }
    }

    /// What a value of this type is, for messages: "a string", "a list".
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Type::Bool => "a boolean",
            Type::Number => "a number",
            Type::String => "a string",
            Type::Dynamic => "plain data",
            Type::List(_) | Type::Set(_) | Type::Tuple(_) => "a list",
            Type::Map(_) | Type::Object(_) => "a map",
        }
    }
}

impl fmt::Display for Type {
    /// Writes the type much as Terraform does, as in `list(string)`, less the members of objects.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Bool => f.write_str("bool"),
            Type::Number => f.write_str("number"),
            Type::String => f.write_str("string"),
            Type::Dynamic => f.write_str("any"),
            Type::List(item) => write!(f, "list({item})"),
            Type::Set(item) => write!(f, "set({item})"),
            Type::Map(item) => write!(f, "map({item})"),
            Type::Tuple(items) => write!(f, "tuple({})", Vec::from_iter(items.iter().map(Type::to_string)).join(", ")),
            Type::Object(_) => f.write_str("object"),
        }
    }
}
