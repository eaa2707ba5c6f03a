//! Reading the body of a block by its provider's schema, and binding what is in it.

use std::slice;
use std::sync::Arc;

use stepwright_hcl::{Block, Errors, Expression, Place, Schema, Type};
use stepwright_terraform::schema::{self, Form, Property};

use super::binder::Binder;
use super::{Bound, NodeId};
use crate::boundary::{language_type, written_type};
use crate::config::Layers;

/// What is written in a block, in the order of the names.
#[derive(Default)]
pub(crate) struct Body {
    pub parts: Vec<Part>,
    /// In a nested block: each property that is not written, with the value that it then has.
    pub absent: Vec<(Arc<str>, stepwright_hcl::Value)>,
}

/// One property that is written.
pub(crate) struct Part {
    pub name: Arc<str>,
    pub place: Place,
    /// What its value is converted to.
    pub ty: Type,
    pub is_write_only: bool,
    /// An attribute within it is write-only.
    pub has_write_only: bool,
    pub nesting: Nesting,
    /// An attribute has one, and each block is one.
    pub items: Vec<Item>,
    pub uses: Vec<NodeId>,
    pub uses_applying: bool,
}

/// How a property's items make its value.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Nesting {
    /// At most one.
    Single,
    List,
    /// By their labels.
    Map,
    /// An attribute that is written as blocks. With none it is null, as if it were left out.
    ListOrNull,
}

pub(crate) enum Item {
    Attribute(Bound),
    Block { label: Option<Arc<str>>, body: Body },
    Dynamic { for_each: Bound, label: Option<Bound>, content: Body },
}

enum Written<'a> {
    Attribute(&'a Expression),
    Block(&'a Block),
}

/// Whether the provider needs a top-level property is left to it and its host.
pub(super) fn bind_body(binder: &mut Binder<'_, '_>, layers: &Layers, block: &schema::Block) -> Result<Body, Errors> {
    let is_written_as_blocks = |it: &Property| match it.form {
        Form::Attribute => holds_objects(it) && layers.has_block(&it.name),
        Form::Nested => false,
        _ => true,
    };
    let mut schema = Schema::new().blocks("dynamic", 1);
    for property in block.properties() {
        let labels = usize::from(matches!(property.value_type, schema::Type::Map(_)));
        schema = match is_written_as_blocks(property) {
            true => schema.blocks(&property.name, labels),
            false => schema.optional(&property.name),
        };
    }
    let content = layers.content(&schema)?;
    let attributes = content.attributes.iter().map(|it| (&it.name, &it.place, Written::Attribute(&it.expression)));
    let blocks = content
        .blocks
        .iter()
        .map(|it| (if is_dynamic(it) { &it.labels[0] } else { &it.kind }, &it.place, Written::Block(it)));

    let (mut parts, mut errors) = (Vec::<Part>::new(), Vec::new());
    for (name, place, written) in attributes.chain(blocks) {
        let is_attribute = matches!(written, Written::Attribute(_));
        let takes_it = |it: &&Property| is_attribute || is_written_as_blocks(it) || holds_objects(it);
        let Some(property) = block.property(name).filter(takes_it) else {
            errors.push(place.error(format!("no blocks named {name:?} are expected here")));
            continue;
        };
        let (first_use, applied_before) = (binder.uses.len(), std::mem::take(&mut binder.uses_applying));
        let item = match written {
            Written::Attribute(expression) => binder.bind(expression).map(Item::Attribute),
            Written::Block(inner) => bind_block(binder, inner, property),
        };
        let at = parts.binary_search_by(|part| part.name.cmp(name)).unwrap_or_else(|at| {
            parts.insert(at, Part::of(property, place, is_attribute));
            at
        });
        parts[at].items.extend(item.map_err(|unbound| errors.extend(unbound)));
        parts[at].uses.extend_from_slice(&binder.uses[first_use..]);
        parts[at].uses_applying |= binder.uses_applying;
        binder.uses_applying |= applied_before;
    }
    Errors::check(Body { parts, absent: Vec::new() }, errors)
}

/// As [`bind_body`], and every required property must be written.
pub(super) fn bind_whole_body(
    binder: &mut Binder<'_, '_>,
    layers: &Layers,
    block: &schema::Block,
) -> Result<Body, Errors> {
    let body = bind_body(binder, layers, block)?;
    let missing = unwritten(&body, block).filter(|it| it.required).map(|it| match it.form {
        Form::Attribute | Form::Nested => layers.place.error(format!("the attribute {:?} is required", it.name)),
        _ => layers.place.error(format!("a {:?} block is required", it.name)),
    });
    let missing: Vec<_> = missing.collect();
    Errors::check(body, missing)
}

fn bind_block(binder: &mut Binder<'_, '_>, block: &Block, property: &Property) -> Result<Item, Errors> {
    let schema = property.value_type.block().expect("only objects are written as blocks");
    let bind_nested = |binder: &mut Binder<'_, '_>, block: &Block| {
        let body = bind_whole_body(binder, &Layers::of(slice::from_ref(block)), schema)?;
        let absent = unwritten(&body, schema).map(|it| (it.name.clone(), absent(it))).collect();
        Ok::<_, Errors>(Body { absent, ..body })
    };
    if !is_dynamic(block) {
        return Ok(Item::Block { label: block.labels.first().cloned(), body: bind_nested(binder, block)? });
    }
    let has_labels = matches!(property.value_type, schema::Type::Map(_));
    let own = Schema::new().required("for_each").optional("iterator").blocks("content", 0);
    let content = block.body.content(&if has_labels { own.required("labels") } else { own })?;
    let [inner] = &content.blocks[..] else {
        return Err(block.place.error("a `dynamic` block needs exactly one `content` block").into());
    };
    let for_each = binder.bind(content.get("for_each").expect("the schema requires it"))?;
    let iterator = match content.get("iterator") {
        Some(it) => it.as_keyword().ok_or_else(|| it.place().error("this must be a name, without quotes"))?.into(),
        None => property.name.clone(),
    };
    binder.iterators.push(iterator);
    let label = content.get("labels").map(|labels| match labels.as_items().as_deref() {
        Some([label]) => binder.bind(label),
        _ => Err(labels.place().error("this must be a list of one label, in square brackets").into()),
    });
    let content = bind_nested(binder, inner);
    binder.iterators.pop();
    Ok(Item::Dynamic { for_each, label: label.transpose()?, content: content? })
}

impl Part {
    fn of(property: &Property, place: &Place, is_attribute: bool) -> Part {
        let nesting = match &property.value_type {
            _ if is_attribute => Nesting::Single,
            _ if property.form == Form::Attribute => Nesting::ListOrNull,
            schema::Type::Object(_) => Nesting::Single,
            schema::Type::Map(_) => Nesting::Map,
            _ => Nesting::List,
        };
        Part {
            name: property.name.clone(),
            place: place.clone(),
            // Blocks that hold dynamic values may differ in their types.
            ty: if property.is_dynamic_block() { Type::Any } else { written_type(&property.value_type) },
            is_write_only: property.write_only,
            has_write_only: property.value_type.block().is_some_and(has_write_only),
            nesting,
            items: Vec::new(),
            uses: Vec::new(),
            uses_applying: false,
        }
    }
}

fn has_write_only(block: &schema::Block) -> bool {
    block.properties().iter().any(|it| it.write_only || it.value_type.block().is_some_and(has_write_only))
}

fn is_dynamic(block: &Block) -> bool {
    &*block.kind == "dynamic"
}

/// The old SDK has attributes that people write as blocks, such as a security group's `ingress`.
fn holds_objects(property: &Property) -> bool {
    let (schema::Type::List(item) | schema::Type::Set(item)) = &property.value_type else { return false };
    property.form == Form::Attribute && matches!(**item, schema::Type::Object(_))
}

fn unwritten<'a>(body: &'a Body, block: &'a schema::Block) -> impl Iterator<Item = &'a Property> {
    block.properties().iter().filter(|it| body.parts.binary_search_by(|part| part.name.cmp(&it.name)).is_err())
}

fn absent(property: &Property) -> stepwright_hcl::Value {
    use stepwright_hcl::Value;
    let ty = language_type(&property.value_type);
    let none = match (property.form, &ty) {
        (Form::Block, Type::List(_) | Type::Set(_)) => Value::tuple([]),
        (Form::Block, Type::Map(_)) => Value::object::<&str>([]),
        _ => return Value::null(ty),
    };
    none.convert(&ty).unwrap_or(none)
}
