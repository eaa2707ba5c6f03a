//! From one type's protobuf messages to its tree of properties.

use std::error::Error;

use bytes::Bytes;
use prost::Message;
use stepwright::model::MAX_DEPTH;

use super::{Block, Definition, Form, Property, Type};
use crate::rpc::Protocol;
use crate::rpc::proto::schema as proto;

pub(super) type Decoded<T> = Result<T, Box<dyn Error>>;

pub(super) fn definition(
    protocol: Protocol,
    name: &str,
    schema: Bytes,
    identity: Option<Bytes>,
) -> Decoded<Definition> {
    let schema = proto::Schema::decode(schema)?;
    Ok(Definition {
        name: name.into(),
        version: schema.version,
        block: block(protocol, schema.block.unwrap_or_default(), 0)?,
        identity: identity.map(identity_of).transpose()?,
    })
}

fn identity_of(bytes: Bytes) -> Decoded<(i64, Block)> {
    let identity = proto::Identity::decode(bytes)?;
    let member = |it: proto::IdentityAttribute| {
        let member = Property::member(it.name, plain(&it.value_type)?);
        Ok(Property { required: it.required_for_import, optional: !it.required_for_import, ..member })
    };
    let members = identity.attributes.into_iter().map(member);
    Ok((identity.version, Block::new(members.collect::<Decoded<Vec<_>>>()?)))
}

fn block(protocol: Protocol, declared: proto::Block, depth: usize) -> Decoded<Block> {
    if depth > MAX_DEPTH {
        return Err("it is nested too deeply".into());
    }
    let attributes = declared.attributes.into_iter().map(|bytes| attribute(protocol, bytes, depth));
    let blocks = declared.blocks.into_iter().map(|nested| nested_block(protocol, nested, depth));
    let mut block = Block::new(attributes.chain(blocks).collect::<Decoded<Vec<_>>>()?);
    block.description = declared.description;
    Ok(block)
}

fn attribute(protocol: Protocol, bytes: Bytes, depth: usize) -> Decoded<Property> {
    let proto::Attribute { name, value_type, description, required, optional, computed, sensitive, deprecated } =
        proto::Attribute::decode(bytes.clone())?;
    let proto::AttributeIn6 { nested, write_only } = match protocol {
        Protocol::Five => {
            proto::AttributeIn6 { nested: None, write_only: proto::AttributeIn5::decode(bytes)?.write_only }
        }
        Protocol::Six => proto::AttributeIn6::decode(bytes)?,
    };
    let (form, value_type) = match nested {
        Some(proto::Object { attributes, nesting }) => {
            let members = block(protocol, proto::Block { attributes, ..proto::Block::default() }, depth + 1)?;
            (Form::Nested, nest(nesting, members)?)
        }
        None => (Form::Attribute, plain(&value_type)?),
    };
    let base = Property::member(name, value_type);
    Ok(Property { form, required, optional, computed, sensitive, write_only, deprecated, description, ..base })
}

fn nested_block(protocol: Protocol, nested: proto::NestedBlock, depth: usize) -> Decoded<Property> {
    let declared = nested.block.unwrap_or_default();
    let (deprecated, description) = (declared.deprecated, declared.description.clone());
    let min_items = usize::try_from(nested.min_items)?;
    Ok(Property {
        form: if nested.nesting == proto::GROUP { Form::Group } else { Form::Block },
        required: min_items > 0,
        optional: min_items == 0,
        min_items,
        max_items: Some(usize::try_from(nested.max_items)?).filter(|limit| *limit > 0),
        deprecated,
        description,
        ..Property::member(nested.name, nest(nested.nesting, block(protocol, declared, depth + 1)?)?)
    })
}

fn nest(nesting: i32, block: Block) -> Decoded<Type> {
    let object = Type::Object(block);
    match nesting {
        proto::SINGLE | proto::GROUP => Ok(object),
        proto::LIST => Ok(Type::List(object.into())),
        proto::SET => Ok(Type::Set(object.into())),
        proto::MAP => Ok(Type::Map(object.into())),
        other => Err(format!("{other} is not a known kind of nesting").into()),
    }
}

pub(super) fn plain(notation: &[u8]) -> Decoded<Type> {
    Type::parse(notation).ok_or_else(|| format!("{:?} is not a type", String::from_utf8_lossy(notation)).into())
}
