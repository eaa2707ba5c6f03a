//! `terraform_data`: a resource with no real object, which only keeps a value and can be replaced.

use std::sync::LazyLock;

use bytes::Bytes;
use stepwright::{Map, Value};

use super::Usage;
use crate::rpc::proto;
use crate::schema::{Block, Property, Type};
use crate::wire::{self, Typed};

pub(super) const TYPE: &str = "terraform_data";
const TRIGGERS: &str = "triggers_replace";

pub(super) const ATTRIBUTES: [(&str, Type, Usage); 4] = [
    ("id", Type::String, Usage::Computed),
    ("input", Type::Dynamic, Usage::Optional),
    ("output", Type::Dynamic, Usage::Computed),
    (TRIGGERS, Type::Dynamic, Usage::Optional),
];

static BLOCK: LazyLock<Block> =
    LazyLock::new(|| Block::new(ATTRIBUTES.map(|(name, it, _)| Property::member(name, it))));

type Answer<T> = Result<T, String>;

fn decode(encoded: Option<proto::Encoded>) -> Answer<Option<Typed>> {
    wire::decode(&BLOCK, &encoded.unwrap_or_default().msgpack).map_err(|cause| cause.to_string())
}

fn encode(values: &Map, types: &Map) -> Answer<Option<proto::Encoded>> {
    Ok(Some(Bytes::from(wire::encode(&BLOCK, values, types).map_err(|cause| cause.to_string())?).into()))
}

pub(super) fn plan(request: proto::Plan) -> Answer<proto::PlanAnswer> {
    let (prior, proposed) = (decode(request.prior)?, decode(request.proposed)?.unwrap_or_default());
    let has_changed = |name: &str| {
        prior.as_ref().is_none_or(|it| {
            !it.values[name].equivalent(&proposed.values[name]) || it.types[name] != proposed.types[name]
        })
    };
    let (mut values, mut types) = (proposed.values.clone(), proposed.types.clone());
    if has_changed(TRIGGERS) {
        let input = &proposed.values["input"];
        values = values
            .with("id", Value::Unknown)
            .with("output", if input.is_null() { Value::Null } else { Value::Unknown });
        types = with_output_typed_as_input(&types);
    } else if has_changed("input") {
        values = values.with("output", Value::Unknown);
    }
    let triggers =
        proto::AttributePath { steps: vec![proto::Step { attribute: Some(TRIGGERS.into()), ..Default::default() }] };
    let requires_replace = Vec::from_iter((prior.is_some() && has_changed(TRIGGERS)).then_some(triggers));
    Ok(proto::PlanAnswer { planned: encode(&values, &types)?, requires_replace, ..Default::default() })
}

fn with_output_typed_as_input(types: &Map) -> Map {
    types.get("input").map_or_else(|| types.without("output"), |it| types.with("output", it))
}

pub(super) fn apply(request: proto::Apply) -> Answer<proto::ApplyAnswer> {
    let Some(Typed { mut values, mut types }) = decode(request.planned)? else { return Ok(Default::default()) };
    if values["output"].is_unknown() {
        (values, types) = (values.with("output", &values["input"]), with_output_typed_as_input(&types));
    }
    if values["id"].is_unknown() {
        values = values.with("id", uuid::Uuid::new_v4().to_string());
    }
    Ok(proto::ApplyAnswer { state: encode(&values, &types)?, ..Default::default() })
}

/// Only applying sets `output`, so it tells which input was applied last. An update that was cut off leaves no doubt.
pub(super) fn read(request: proto::Read) -> Answer<proto::ReadAnswer> {
    let state = match decode(request.state.clone())? {
        Some(Typed { values, types }) if !values["input"].equivalent(&values["output"]) => {
            let types = types.get("output").map_or_else(|| types.without("input"), |it| types.with("input", it));
            encode(&values.with("input", &values["output"]), &types)?
        }
        _ => request.state,
    };
    Ok(proto::ReadAnswer { state, private: request.private, ..Default::default() })
}

pub(super) fn import(request: proto::Import) -> Answer<proto::ImportAnswer> {
    let state = encode(&Map::from([("id", request.id)]), &Map::new())?;
    Ok(proto::ImportAnswer { objects: vec![proto::Imported { state, ..Default::default() }], ..Default::default() })
}

pub(super) fn upgrade(request: proto::Upgrade) -> Answer<proto::ValueAnswer> {
    let value = proto::Encoded { json: request.raw.unwrap_or_default().json, ..Default::default() };
    Ok(proto::ValueAnswer { value: Some(value), ..Default::default() })
}

pub(super) fn move_from_null_resource(request: proto::Move) -> Answer<proto::MoveAnswer> {
    if request.source_type != "null_resource" {
        return Err(format!("only a null_resource can become a {TYPE}, and this is a {}", request.source_type));
    }
    let old = Value::from_json(&String::from_utf8_lossy(&request.source.unwrap_or_default().json));
    let old = old.map_err(|cause| cause.to_string())?.as_map().cloned().unwrap_or_default();
    let state = encode(&Map::from([("id", &old["id"]), (TRIGGERS, &old["triggers"])]), &Map::new())?;
    Ok(proto::MoveAnswer { state, private: request.private, ..Default::default() })
}

#[test]
fn a_read_gives_the_input_that_was_applied_last() {
    let state = encode(&Map::from([("id", "1"), ("input", "tried"), ("output", "applied")]), &Map::new()).unwrap();
    let answer = read(proto::Read { state, ..Default::default() }).unwrap();
    assert_eq!(decode(answer.state).unwrap().unwrap().values["input"], "applied".into());
}
