use stepwright::{Map, Value};

use super::{attribute, generate_object, map, sample, whole};
use crate::schema::Block;
use crate::wire::{decode, encode, from_json, with_types};

fn only(notation: &str) -> Block {
    Block::new([attribute("a", notation, "optional")])
}

fn holding(value: &[u8]) -> Vec<u8> {
    [b"\x81\xa1a", value].concat()
}

fn typed(notation: &str, value: &[u8]) -> Vec<u8> {
    [&[0x92, 0xc4, notation.len() as u8], notation.as_bytes(), value].concat()
}

#[test]
fn generated_objects_survive_msgpack_and_json() {
    let (block, mut random) = (sample(), fastrand::Rng::with_seed(1));
    for _ in 0..500 {
        let object = generate_object(&block, &mut random, &mut 40);
        let bytes = encode(&block, &object, &Map::new()).unwrap();
        let decoded = decode(&block, &bytes).unwrap().unwrap();
        assert_eq!(decoded.values, object);
        assert_eq!(encode(&block, &object, &decoded.types).unwrap(), bytes);
        if !object.has_unknown() {
            let json = with_types(&object, &decoded.types).to_string();
            assert_eq!(from_json(&block, json.as_bytes()), Ok(Some(decoded)));
        }
    }
}

#[test]
fn a_number_takes_the_shortest_exact_form() {
    let number = only(r#""number""#);
    for (text, bytes) in [
        ("-1", &b"\xff"[..]),
        ("0.5", b"\xcb\x3f\xe0\0\0\0\0\0\0"),
        ("0.1", b"\xa30.1"),
        ("9223372036854775808", b"\xb39223372036854775808"),
    ] {
        assert_eq!(encode(&number, &map(&format!(r#"{{"a": {text}}}"#)), &Map::new()).unwrap(), holding(bytes));
    }
    let float = [&[0xcb], &0.1_f64.to_be_bytes()[..]].concat();
    assert_eq!(decode(&number, &holding(&float)).unwrap().unwrap().values, map(r#"{"a": 0.1}"#));
    let infinite = Map::from([("a", f64::NEG_INFINITY)]);
    assert_eq!(decode(&number, &encode(&number, &infinite, &Map::new()).unwrap()).unwrap().unwrap().values, infinite);
}

#[test]
fn text_is_composed_and_every_extension_is_unknown() {
    let read = |bytes| decode(&only(r#""string""#), &holding(bytes)).unwrap().unwrap().values["a"].clone();
    assert_eq!([read(b"\xa3e\xcc\x81"), read(b"\xc7\x03\x0c\x81\x01\xc2")], ["é".into(), Value::Unknown]);
}

#[test]
fn absent_blocks_are_empty_and_absent_attributes_null() {
    let absent = whole("{}").filtered(|_, value| !value.is_null()).to_string();
    assert_eq!(absent, r#"{"group":{"note":null},"members":[],"open":[],"rules":[],"single":[]}"#);
}

#[test]
fn a_dynamic_value_keeps_the_type_that_the_provider_gave_it() {
    let any = only(r#""dynamic""#);
    let list = holding(&typed(r#"["list","string"]"#, b"\x91\xa1x"));
    let kept = decode(&any, &list).unwrap().unwrap();
    assert_eq!(encode(&any, &kept.values, &kept.types).unwrap(), list);
    assert_eq!(
        encode(&any, &kept.values, &Map::new()).unwrap(),
        holding(&typed(r#"["tuple",["string"]]"#, b"\x91\xa1x"))
    );
    assert_eq!(encode(&any, &map(r#"{"a": true}"#), &kept.types).unwrap(), holding(&typed(r#""bool""#, b"\xc3")));
    assert_eq!(with_types(&kept.values, &kept.types), map(r#"{"a": {"type": ["list", "string"], "value": ["x"]}}"#));
}

#[test]
fn a_dynamic_value_keeps_a_type_that_leaves_parts_open() {
    let any = only(r#""dynamic""#);
    let list = typed(r#"["list","string"]"#, b"\x91\xa1x");
    let labels = b"\x82\xa6labels\x81\xa1k\xa1v\xa4spec";
    for bytes in [
        typed(r#"["object",{"labels":["map","string"],"spec":"dynamic"}]"#, &[&labels[..], &list].concat()),
        typed(r#"["map","dynamic"]"#, &[&b"\x81\xa1k"[..], &list].concat()),
        typed(r#"["list","dynamic"]"#, &[&b"\x92"[..], &list, &typed(r#""bool""#, b"\xc3")].concat()),
        typed(r#"["set",["tuple",["dynamic"]]]"#, &[&b"\x91\x91"[..], &list].concat()),
    ] {
        let kept = decode(&any, &holding(&bytes)).unwrap().unwrap();
        assert_eq!(encode(&any, &kept.values, &kept.types).unwrap(), holding(&bytes), "{kept:?}");
        let json = with_types(&kept.values, &kept.types).to_string();
        assert_eq!(from_json(&any, json.as_bytes()), Ok(Some(kept)));
    }
}

#[test]
fn a_list_of_blocks_with_dynamic_values_is_itself_dynamic() {
    let bytes = encode(&sample(), &map(r#"{"open": [{"value": 1}, {"value": "x"}]}"#), &Map::new()).unwrap();
    let notation = r#"["tuple",[["object",{"value":"number"}],["object",{"value":"string"}]]]"#;
    assert_eq!(decode(&sample(), &bytes).unwrap().unwrap().types, Map::from([("open", notation)]));
}

#[test]
fn hostile_bytes_are_refused_without_harm() {
    let any = only(r#""dynamic""#);
    let endless = typed(r#"["list","dynamic"]"#, b"\x91").repeat(100_000);
    let untyped = typed(r#""dynamic""#, b"").repeat(100_000);
    let huge = typed(r#"["list","bool"]"#, b"\xdd\xff\xff\xff\xff\xc3");
    for bytes in [&endless[..], &untyped, &huge, b"\xc0\xc0", b"\xdb\xff\xff\xff\xff"] {
        assert!(decode(&any, &holding(bytes)).is_err());
    }
    for bytes in [&b"\x80"[..], b"\x81\xa1b\xc0", b"\x82\xa1a\xc0\xa1a\xc0", b""] {
        assert!(decode(&any, bytes).is_err());
    }
    let (block, mut random) = (sample(), fastrand::Rng::with_seed(2));
    for _ in 0..2000 {
        let mut bytes = encode(&block, &generate_object(&block, &mut random, &mut 20), &Map::new()).unwrap();
        let place = random.usize(..bytes.len());
        assert!(decode(&block, &bytes[..place]).is_err());
        bytes[place] = random.u8(..);
        if let Ok(Some(decoded)) = decode(&block, &bytes) {
            assert_eq!(decoded.values.len(), block.properties().len());
        }
    }
}
