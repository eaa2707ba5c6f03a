//! Tests that reach inside the crate, and the schema that most of them share.

mod aws;
mod config;
mod fake;
mod formats;
mod misbehaviour;
mod plan;
mod state;
mod wire;

use stepwright::{Map, Value};

use crate::schema::{Block, Form, Property, Type};

/// An object from JSON, in which `"?"` is unknown and `{"$": …}` is secret.
fn map(json: &str) -> Map {
    fn marked(value: &Value) -> Value {
        match value {
            _ if value.as_str() == Some("?") => Value::Unknown,
            Value::Map(map) if map.contains("$") => Value::secret(marked(&map["$"])),
            _ => value.map_children(marked),
        }
    }
    marked(&Value::from_json(json).unwrap()).as_map().unwrap().clone()
}

fn with_flags(property: Property, flags: &str) -> Property {
    let has = |flag| flags.split(' ').any(|it| it == flag);
    let (required, optional, computed) = (has("required"), has("optional"), has("computed"));
    Property { required, optional, computed, sensitive: has("sensitive"), write_only: has("write_only"), ..property }
}

fn attribute(name: &str, notation: &str, flags: &str) -> Property {
    with_flags(Property::member(name, Type::parse(notation.as_bytes()).unwrap()), flags)
}

fn string(name: &str, flags: &str) -> Property {
    attribute(name, r#""string""#, flags)
}

/// One property of each kind.
fn sample() -> Block {
    let object = |members: &[Property]| Type::Object(Block::new(members.to_vec()));
    let rule = || {
        let port = attribute("port", r#""number""#, "required");
        object(&[
            port,
            string("arn", "computed"),
            string("key", "optional sensitive"),
            string("once", "optional write_only"),
        ])
    };
    let of = |form, name: &str, value_type| Property { form, ..Property::member(name, value_type) };
    Block::new([
        string("id", "computed"),
        string("name", "optional computed"),
        string("password", "optional write_only"),
        attribute("on", r#""bool""#, "optional"),
        attribute("size", r#""number""#, "optional"),
        attribute("tags", r#"["map","string"]"#, "optional"),
        attribute("ingress", r#"["set",["object",{"from":"number","note":"string"}]]"#, "optional"),
        attribute("any", r#""dynamic""#, "optional"),
        of(Form::Block, "rules", Type::List(rule().into())),
        of(Form::Block, "members", Type::Set(rule().into())),
        Property { max_items: Some(1), ..of(Form::Block, "single", Type::List(rule().into())) },
        of(Form::Block, "open", Type::List(object(&[attribute("value", r#""dynamic""#, "optional")]).into())),
        of(Form::Block, "timeouts", object(&[string("create", "optional")])),
        of(Form::Group, "group", object(&[string("note", "optional")])),
        with_flags(of(Form::Nested, "nested", Type::Map(rule().into())), "optional computed"),
    ])
}

/// A whole object of the sample's shape, which may hold computed values too.
fn whole(json: &str) -> Map {
    let encoded = crate::wire::encode(&sample(), &map(json), &Map::new()).unwrap();
    crate::wire::decode(&sample(), &encoded).unwrap().unwrap().values
}

/// A random value of this type, with at most about `budget` parts that are not null.
fn generate(declared: &Type, random: &mut fastrand::Rng, budget: &mut usize) -> Value {
    if *budget == 0 || random.u8(..8) == 0 {
        return if random.u8(..4) == 0 { Value::Unknown } else { Value::Null };
    }
    *budget -= 1;
    let count = random.usize(..3);
    let mut items = |item| (0..count).map(|_| generate(item, random, budget)).collect::<Vec<_>>();
    match declared {
        Type::List(item) => Value::list(items(item)),
        Type::Set(item) => Value::set(items(item)),
        Type::Map(item) => Value::Map(["a", "b.é"].into_iter().zip(items(item)).collect()),
        Type::Tuple(types) => Value::list(types.iter().map(|item| generate(item, random, budget))),
        Type::Object(block) => generate_object(block, random, budget).into(),
        Type::Bool => random.bool().into(),
        Type::String => "añ漢\0".repeat(random.usize(..40)).into(),
        Type::Number => {
            let texts = [
                random.i64(..).to_string(),
                random.i128(..).to_string(),
                format!("{}.{}", random.i8(..), random.u8(..)),
            ];
            Value::Number(texts[count].parse().unwrap())
        }
        Type::Dynamic => {
            let notation = [r#""number""#, r#"["list","dynamic"]"#, r#"["map","dynamic"]"#][count];
            generate(&Type::parse(notation.as_bytes()).unwrap(), random, budget)
        }
    }
}

fn generate_object(block: &Block, random: &mut fastrand::Rng, budget: &mut usize) -> Map {
    block.object(|it| Some(generate(&it.value_type, random, budget)).filter(|it| !it.is_null()).unwrap_or(it.absent()))
}
