use stepwright_model::{Entry, Key, Kind, Map, Object, Snapshot, Tag, Value};

use crate::samples::{path, value};

#[test]
fn no_secret_or_private_data_shows_in_debug_or_display() {
    let secret = Value::secret("hunter2");
    let holder = Map::new().with("set", Value::set([&secret])).with("list", [&secret]);
    let holder = holder.with("asset", Value::tagged(Tag::Asset, holder.clone()));
    let mut entry = Entry::new(Key(1), "urn:pulumi:a::b::c::d".parse().unwrap(), Kind::Managed);
    (entry.inputs, entry.object) = (holder.clone(), Object::new(&secret, holder.clone()));
    entry.object.private = Map::new().with("bytes", "hunter2");
    let refusal = secret.to_serde::<u8>().unwrap_err();
    let text = format!("{holder} {:#?} {refusal}", Snapshot::from_iter([entry]));
    assert!(text.contains("[secret]") && !text.contains("hunter2"), "{text}");
}

#[test]
fn a_part_of_a_secret_is_secret_and_a_secret_item_hides_its_set() {
    assert_eq!(value(r#"{"a": {"$secret": {"b": [1]}}}"#).at(&path("a.b[0]")), Some(Value::secret(1)));
    assert_eq!(Value::set([1.into(), Value::secret(2)]), Value::secret(Value::set([2, 1])));
}
