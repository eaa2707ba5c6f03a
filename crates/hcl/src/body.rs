//! The content of a file or a block, in either syntax.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use crate::error::{Error, Errors};
use crate::expression::Expression;
use crate::source::{Place, Source, Span};
use crate::syntax;
use crate::syntax::json::{self, Json, JsonKind};
use crate::syntax::tree::{Item, ItemContent, Name};
use crate::text::{self, Text, quoted, suggestion};

/// The attributes and blocks of a file or of a block. JSON does not say which is which, so they are read by a [`Schema`].
#[derive(Clone)]
pub struct Body {
    /// The start of the file, or the block's type.
    place: Place,
    form: Form,
    /// Names that an earlier schema has taken.
    taken: Vec<Text>,
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Body").field(&self.place).finish()
    }
}

#[derive(Clone)]
enum Form {
    Native(Arc<[Item]>),
    Json(Json),
}

/// The attributes and blocks that a body may have.
#[derive(Clone, Debug, Default)]
pub struct Schema {
    entries: Vec<(Text, Expected)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Expected {
    Required,
    Optional,
    Block { labels: usize },
}

/// What a [`Schema`] found in a [`Body`], in the order of the file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Content {
    /// The attributes. No two have the same name.
    pub attributes: Vec<Attribute>,
    /// The blocks.
    pub blocks: Vec<Block>,
}

/// `name = expression`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Attribute {
    /// Its name.
    pub name: Arc<str>,
    /// Where the name is.
    pub place: Place,
    /// Its value, not yet evaluated.
    pub expression: Expression,
}

/// `kind "label" { body }`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Block {
    /// The word that it starts with, such as `resource`.
    pub kind: Arc<str>,
    /// As many as the schema says.
    pub labels: Vec<Arc<str>>,
    /// Where its kind and labels are; in JSON, the last of them.
    pub place: Place,
    /// What is in its braces.
    pub body: Body,
}

impl Schema {
    /// A schema that allows nothing.
    pub fn new() -> Schema {
        Schema::default()
    }

    /// Demands an attribute.
    pub fn required(self, name: &str) -> Schema {
        self.with(name, Expected::Required)
    }

    /// Allows an attribute.
    pub fn optional(self, name: &str) -> Schema {
        self.with(name, Expected::Optional)
    }

    /// Allows any number of blocks of a kind, each with this many labels.
    pub fn blocks(self, kind: &str, labels: usize) -> Schema {
        self.with(kind, Expected::Block { labels })
    }

    fn with(mut self, name: &str, expected: Expected) -> Schema {
        self.entries.push((text::normalised(name), expected));
        self
    }

    fn find(&self, name: &str, is_block: Option<bool>) -> Option<Expected> {
        let fits = |it: &Expected| is_block.is_none_or(|is_block| is_block == matches!(it, Expected::Block { .. }));
        self.entries.iter().filter(|(known, _)| **known == *name).map(|(_, expected)| *expected).find(fits)
    }
}

impl Content {
    /// The expression of the attribute with this name.
    pub fn get(&self, name: &str) -> Option<&Expression> {
        self.attributes.iter().find(|it| *it.name == *name).map(|it| &it.expression)
    }
}

impl Body {
    /// Parses a file in the native syntax. After an error it goes on with the next attribute or block.
    pub fn parse(source: &Source) -> Result<Body, Errors> {
        Ok(Body::new(source.start(), Form::Native(syntax::file(source)?.into())))
    }

    /// Parses a file in the JSON syntax.
    pub fn parse_json(source: &Source) -> Result<Body, Errors> {
        Ok(Body::new(source.start(), Form::Json(json::document(source)?)))
    }

    fn new(place: Place, form: Form) -> Body {
        Body { place, form, taken: Vec::new() }
    }

    /// Reads the body. Whatever the schema does not allow is an error.
    pub fn content(&self, schema: &Schema) -> Result<Content, Errors> {
        self.read(schema, Others::Errors)
    }

    /// Reads what the schema has, and gives the rest as a body for another schema.
    pub fn partial_content(&self, schema: &Schema) -> Result<(Content, Body), Errors> {
        let mut rest = self.clone();
        rest.taken.extend(schema.entries.iter().map(|(name, _)| name.clone()));
        Ok((self.read(schema, Others::Left)?, rest))
    }

    /// Reads a body that has attributes of any name and no blocks, as `locals` does.
    pub fn attributes(&self) -> Result<Vec<Attribute>, Errors> {
        Ok(self.read(&Schema::new(), Others::Attributes)?.attributes)
    }

    /// Whether it has a block of this kind, or a `dynamic` one with that label. JSON has neither, until a schema says so.
    #[doc(hidden)]
    pub fn has_block(&self, kind: &str) -> bool {
        let Form::Native(items) = &self.form else { return false };
        items.iter().any(|item| match &item.content {
            ItemContent::Block { labels, .. } if &*item.name.text == "dynamic" => {
                labels.iter().any(|it| *it.text == *kind)
            }
            ItemContent::Block { .. } => *item.name.text == *kind,
            ItemContent::Attribute(_) => false,
        })
    }

    fn read(&self, schema: &Schema, others: Others) -> Result<Content, Errors> {
        let mut reader = Reader { body: self, schema, others, content: Content::default(), errors: Vec::new() };
        match &self.form {
            Form::Native(items) => items.iter().for_each(|item| reader.native_item(item)),
            Form::Json(json) => reader.json_body(json),
        }
        let is_missing = |(name, expected): &&(Text, Expected)| {
            *expected == Expected::Required && reader.content.get(name).is_none()
        };
        let missing = schema.entries.iter().filter(is_missing);
        let missing: Vec<Error> =
            missing.map(|(name, _)| self.place.error(format!("the attribute {} is required", quoted(name)))).collect();
        Errors::check(reader.content, reader.errors.into_iter().chain(missing))
    }
}

/// What becomes of the names that a schema does not have.
#[derive(Clone, Copy, PartialEq)]
enum Others {
    Errors,
    Left,
    Attributes,
}

struct Reader<'a> {
    body: &'a Body,
    schema: &'a Schema,
    others: Others,
    content: Content,
    errors: Vec<Error>,
}

impl Reader<'_> {
    fn at(&self, span: Span) -> Place {
        self.body.place.source().at(span)
    }

    fn fail(&mut self, span: Span, message: impl Into<String>) {
        self.errors.push(self.at(span).error(message));
    }

    /// How to read the item of this name, or nothing if it is not to be read.
    fn expected(&mut self, name: &Name, is_block: Option<bool>) -> Option<Expected> {
        if self.body.taken.contains(&name.text) {
            return None;
        }
        let shown = || quoted(&name.text);
        let message = match (self.schema.find(&name.text, is_block), self.schema.find(&name.text, None), self.others) {
            (Some(expected), ..) => return Some(expected),
            (_, Some(Expected::Block { .. }), _) => format!("{} is a block; write it without `=`", shown()),
            (_, Some(_), _) => format!("{} is an attribute; write it with `=`", shown()),
            (_, _, Others::Left) => return None,
            (_, _, Others::Attributes) if is_block != Some(true) => return Some(Expected::Optional),
            (_, _, Others::Attributes) => "only attributes are allowed here, and this is a block".to_owned(),
            (_, _, Others::Errors) => {
                let hint = suggestion(&name.text, self.schema.entries.iter().map(|(known, _)| &**known));
                format!("{} is not expected here{hint}", shown())
            }
        };
        self.fail(name.span, message);
        None
    }

    fn add_attribute(&mut self, name: &Name, expression: Expression) {
        self.content.attributes.push(Attribute { name: name.text.clone(), place: self.at(name.span), expression });
    }

    fn add_block(&mut self, kind: &Name, labels: &[Name], span: Span, form: Form) {
        let labels = labels.iter().map(|label| label.text.clone()).collect();
        let body = Body::new(self.at(span), form);
        self.content.blocks.push(Block { kind: kind.text.clone(), labels, place: self.at(span), body });
    }

    fn native_item(&mut self, Item { name, content }: &Item) {
        match (self.expected(name, Some(matches!(content, ItemContent::Block { .. }))), content) {
            (None, _) => {}
            (Some(_), ItemContent::Attribute(node)) => {
                self.add_attribute(name, Expression::native(self.body.place.source(), node.clone()));
            }
            (Some(expected), ItemContent::Block { labels, items }) => {
                let span = name.span.to(labels.last().unwrap_or(name).span);
                match expected {
                    Expected::Block { labels: wanted } if wanted != labels.len() => {
                        let noun = if wanted == 1 { "label" } else { "labels" };
                        self.fail(
                            span,
                            format!(
                                "a {} block takes {wanted} {noun}, and this has {}",
                                quoted(&name.text),
                                labels.len()
                            ),
                        );
                    }
                    _ => self.add_block(name, labels, span, Form::Native(items.clone())),
                }
            }
        }
    }

    fn json_body(&mut self, json: &Json) {
        let mut seen = HashSet::new();
        for (name, value) in self.properties(json) {
            if &*name.text == "//" {
                continue;
            }
            match self.expected(&name, None) {
                None => {}
                Some(Expected::Block { labels }) => self.json_blocks(&name, &mut Vec::new(), labels, value),
                Some(_) if !seen.insert(name.text.clone()) => {
                    self.fail(name.span, format!("the attribute {} is already set in this block", quoted(&name.text)));
                }
                Some(_) => self.add_attribute(&name, Expression::json(self.body.place.source(), value.clone())),
            }
        }
    }

    /// Each label is the name of a property, one level further in.
    fn json_blocks(&mut self, kind: &Name, labels: &mut Vec<Name>, wanted: usize, json: &Json) {
        if labels.len() < wanted {
            let properties = self.properties(json);
            if properties.is_empty() {
                self.fail(
                    json.span,
                    format!("a {} block needs another label here, as a property's name", quoted(&kind.text)),
                );
            }
            for (label, value) in properties {
                labels.push(label);
                self.json_blocks(kind, labels, wanted, value);
                labels.pop();
            }
            return;
        }
        for object in self.objects(json) {
            self.add_block(kind, labels, labels.last().unwrap_or(kind).span, Form::Json(object.clone()));
        }
    }

    /// One object, an array of them, or null for none.
    fn objects<'j>(&mut self, json: &'j Json) -> Vec<&'j Json> {
        let all = match &json.kind {
            JsonKind::Array(items) => &**items,
            JsonKind::Scalar(value) if value.is_null() => &[],
            _ => std::slice::from_ref(json),
        };
        let (objects, others): (Vec<_>, Vec<_>) = all.iter().partition(|it| matches!(it.kind, JsonKind::Object(_)));
        others.iter().for_each(|other| self.fail(other.span, "a JSON object is required here, or an array of objects"));
        objects
    }

    fn properties<'j>(&mut self, json: &'j Json) -> Vec<(Name, &'j Json)> {
        let of = |object: &'j Json| if let JsonKind::Object(properties) = &object.kind { &**properties } else { &[] };
        let name = |key: &Json| Name { text: text::normalised(key.as_str().unwrap_or_default()), span: key.span };
        self.objects(json).into_iter().flat_map(of).map(|(key, value)| (name(key), value)).collect()
    }
}
