use stepwright_internal::{SecretTexts, inherit_secrecy, mirror_secrecy};
use stepwright_model::{Map, Value};

use crate::samples::{map, value};

fn redact(secret: impl Into<Value>, message: &str) -> String {
    SecretTexts::of(&Map::new().with("a", Value::secret(secret))).redact(message)
}

#[test]
fn an_output_is_secret_where_its_input_is_where_it_repeats_one_or_when_listed() {
    let inputs = map(r#"{"same": {"k": {"$secret": "hunter2"}, "open": 1}, "reshaped": [{"$secret": true}]}"#);
    let outputs = r#"{"same": {"k": "hashed", "open": 1}, "reshaped": {"x": 1}, "urls": ["a", "u:hunter2@h"],
        "keyed": {"hunter2": 1}, "listed": 1, "other": 1}"#;
    let marked = r#"{"same": {"k": {"$secret": "hashed"}, "open": 1}, "reshaped": {"$secret": {"x": 1}},
        "urls": ["a", {"$secret": "u:hunter2@h"}], "keyed": {"$secret": {"hunter2": 1}}, "listed": {"$secret": 1}, "other": 1}"#;
    assert_eq!(inherit_secrecy(&map(outputs), &inputs, &["listed".into()]), map(marked));
}

#[test]
fn a_lone_map_and_a_list_of_one_map_have_the_same_shape() {
    let (lone, listed) = (r#"{"k": {"$secret": 1}, "open": 2}"#, r#"[{"k": {"$secret": 1}, "open": 2}]"#);
    for (input, output) in [(lone, listed), (listed, lone)] {
        assert_eq!(mirror_secrecy(&value(output).revealed(), &value(input)), value(output));
        let (input, output) = (format!(r#"{{"outer": {input}}}"#), format!(r#"[{{"outer": {output}}}]"#));
        assert_eq!(mirror_secrecy(&value(&output).revealed(), &value(&input)), value(&output));
    }
}

#[test]
fn a_block_is_secret_as_a_whole_if_the_place_of_its_secret_cannot_be_told() {
    let input = value(r#"{"k": {"$secret": 1}}"#);
    assert!(mirror_secrecy(&value(r#"[{"k": 1}, {"k": 1}]"#), &input).is_secret());
    assert_eq!(mirror_secrecy(&value(r#"[{"renamed": 1}]"#), &input), value(r#"[{"$secret": {"renamed": 1}}]"#));
}

#[test]
fn a_secret_is_redacted_as_written_as_quoted_and_line_by_line() {
    assert_eq!(redact("pé\"ss\n", r#"é pé"ss, "pé\"ss""#), r#"é [secret], "[secret]""#);
    assert_eq!(redact("first line\nsecond line", "at: second line"), "at: [secret]");
    assert_eq!(redact(4711, "pin 4711"), "pin [secret]");
    assert_eq!(redact(" ", "a b"), "a b");
}

#[test]
fn a_short_secret_is_redacted_only_as_a_whole_word() {
    assert_eq!(redact(1, "Terraform 0.12 has sha1, and pin=1."), "Terraform 0.12 has sha1, and pin=[secret].");
    assert_eq!(redact("on", "on: only a button, or \"on\""), "[secret]: only a button, or \"[secret]\"");
    assert_eq!(redact("#!", "a#!b"), "a[secret]b");
    assert_eq!(redact(471, "密码是471吗"), "密码是[secret]吗");
    assert_eq!(redact(4711, "pin4711x"), "pin[secret]x");
}

#[test]
fn secrets_that_overlap_leave_no_piece_showing() {
    assert_eq!(redact(["abcd", "cdef"], "abcdef!"), "[secret]!");
    assert_eq!(redact("éxéx", "éxéxéx!"), "[secret]!");
}

#[test]
fn secret_bytes_are_redacted_as_text_and_as_base64() {
    assert_eq!(redact(Value::Bytes(b"hunter2"[..].into()), "hunter2 aHVudGVyMg=="), "[secret] [secret]");
}
