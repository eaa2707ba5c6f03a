//! Finding secrets in every spelling, and the parts that a secret was composed from.

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use stepwright_internal::{SecretMatcher, SecretTexts};
use stepwright_model::{Map, Value};

use crate::samples::{map, seeded};

fn knowing<T: Into<Value>>(secrets: impl IntoIterator<Item = T>) -> SecretMatcher {
    let mut matcher = SecretMatcher::default();
    secrets.into_iter().for_each(|secret| matcher.add(&Value::secret(secret)));
    matcher
}

fn parts(matcher: &mut SecretMatcher, input: impl Into<Value>) -> Vec<String> {
    let parts = matcher.parts_of(&Map::new().with("input", Value::secret(input)));
    assert!(parts.iter().all(Value::is_secret));
    parts.iter().map(|part| part.as_str().unwrap().to_owned()).collect()
}

const AWKWARD: &str = "p&<w> \"q'/\\+%é\u{a0}\x07\x7f\u{2028}😀\u{e0001}z";

/// What Go and Python print for [`AWKWARD`], and what should be left of it.
const PRINTED: &[(&str, &str, &str)] = &[
    (
        "Go: json.Marshal",
        "\"p\\u0026\\u003cw\\u003e \\\"q'/\\\\+%é\u{a0}\\u0007\x7f\\u2028😀\u{e0001}z\"",
        r#""[secret]""#,
    ),
    ("Go: %q", r#""p&<w> \"q'/\\+%é\u00a0\a\x7f\u2028😀\U000e0001z""#, r#""[secret]""#),
    ("Go: %+q", r#""p&<w> \"q'/\\+%\u00e9\u00a0\a\x7f\u2028\U0001f600\U000e0001z""#, r#""[secret]""#),
    (
        "Go: %q of JSON",
        r#""\"p\\u0026\\u003cw\\u003e \\\"q'/\\\\+%é\u00a0\\u0007\x7f\\u2028😀\U000e0001z\"""#,
        r#""\"[secret]\"""#,
    ),
    (
        "Go: %q of JSON that holds JSON",
        r#""{\"e\":\"\\\"p\\\\u0026\\\\u003cw\\\\u003e \\\\\\\"q'/\\\\\\\\+%é\u00a0\\\\u0007\x7f\\\\u2028😀\U000e0001z\\\"\"}""#,
        r#""{\"e\":\"\\\"[secret]\\\"\"}""#,
    ),
    (
        "Go: QueryEscape",
        "p%26%3Cw%3E+%22q%27%2F%5C%2B%25%C3%A9%C2%A0%07%7F%E2%80%A8%F0%9F%98%80%F3%A0%80%81z",
        "[secret]",
    ),
    ("Go: PathEscape", "p&%3Cw%3E%20%22q%27%2F%5C+%25%C3%A9%C2%A0%07%7F%E2%80%A8%F0%9F%98%80%F3%A0%80%81z", "[secret]"),
    (
        "Python: json.dumps",
        r#""p&<w> \"q'/\\+%\u00e9\u00a0\u0007\u007f\u2028\ud83d\ude00\udb40\udc01z""#,
        r#""[secret]""#,
    ),
    ("Python: repr", r#"'p&<w> "q\'/\\+%é\xa0\x07\x7f\u2028😀\U000e0001z'"#, "'[secret]'"),
    ("Python: ascii", r#"'p&<w> "q\'/\\+%\xe9\xa0\x07\x7f\u2028\U0001f600\U000e0001z'"#, "'[secret]'"),
    (
        "Python: repr of bytes",
        r#"b'p&<w> "q\'/\\+%\xc3\xa9\xc2\xa0\x07\x7f\xe2\x80\xa8\xf0\x9f\x98\x80\xf3\xa0\x80\x81z'"#,
        "b'[secret]'",
    ),
    (
        "Python: repr of JSON",
        r#"'"p&<w> \\"q\'/\\\\+%\\u00e9\\u00a0\\u0007\\u007f\\u2028\\ud83d\\ude00\\udb40\\udc01z"'"#,
        r#"'"[secret]"'"#,
    ),
    (
        "Python: quote",
        "p%26%3Cw%3E%20%22q%27/%5C%2B%25%C3%A9%C2%A0%07%7F%E2%80%A8%F0%9F%98%80%F3%A0%80%81z",
        "[secret]",
    ),
    (
        "Python: quote_plus of JSON",
        "%22p%26%3Cw%3E+%5C%22q%27%2F%5C%5C%2B%25%5Cu00e9%5Cu00a0%5Cu0007%5Cu007f%5Cu2028%5Cud83d%5Cude00%5Cudb40%5Cudc01z%22",
        "%22[secret]%22",
    ),
];

#[test]
fn a_secret_is_found_as_go_and_python_print_it() {
    let (mut matcher, texts) = (knowing([AWKWARD]), SecretTexts::of(&Map::new().with("a", Value::secret(AWKWARD))));
    for &(printer, printed, left) in PRINTED {
        assert_eq!(matcher.redact(printed), left, "{printer}");
        assert_eq!(texts.redact(printed), left, "{printer}");
        assert!(texts.mark(&printed.into()).is_secret(), "{printer}");
        assert_eq!(parts(&mut matcher, printed), [AWKWARD], "{printer}");
    }
}

#[test]
fn an_encoder_that_leaves_the_percent_sign_alone_does_not_hide_a_secret_from_the_search() {
    assert_eq!(knowing(["50%25 off"]).redact("GET /50%25%20off"), "GET /[secret]");
}

#[test]
fn what_only_looks_like_an_escape_is_left_as_it_is() {
    let message = r"C:\users \u12 \ud83d \u{} \u{110000} \Uffffffff \xé 100% %f %zz %e2%82 a%20b \";
    assert_eq!(knowing(["a b"]).redact(message), message.replace("a%20b", "[secret]"));
}

#[test]
fn a_short_secret_is_a_whole_word_after_an_escaped_line_break() {
    assert_eq!(knowing(["on"]).redact(r#""one\non""#), r#""one\n[secret]""#);
}

#[test]
fn a_line_of_a_secret_is_hidden_in_a_message_but_marks_no_value() {
    let key = "-----BEGIN-----\nline \"two\"\nend";
    assert_eq!(knowing([key]).redact(r#"at "line \"two\"", before end"#), r#"at "[secret]", before end"#);
    assert!(!SecretTexts::of(&Map::new().with("a", Value::secret(key))).mark(&"-----BEGIN-----".into()).is_secret());
}

#[test]
fn parts_are_the_known_secrets_strictly_inside_a_secret_input() {
    let mut matcher = knowing(["token", "hunter2\n", "abc", "unused", "Bearer token"]);
    matcher.add(&Value::secret(4711));
    assert_eq!(parts(&mut matcher, "Bearer token"), ["token"]);
    assert_eq!(parts(&mut matcher, ["token:4711", "abc:hunter2:token"]), ["4711", "hunter2", "token"]);
    assert!(parts(&mut matcher, " token\n").is_empty());
    assert_eq!(matcher.parts_of(&map(r#"{"plain": "Bearer token", "flag": {"$secret": true}}"#)), []);
}

#[test]
fn parts_are_found_inside_base64_but_bytes_are_no_part_of_themselves() {
    let bytes = Value::Bytes(b"hunter2"[..].into());
    let mut matcher = knowing([bytes.clone()]);
    assert_eq!(parts(&mut matcher, "Basic dXNlcjpodW50ZXIy"), ["hunter2"]);
    assert!(parts(&mut matcher, bytes).is_empty());
}

#[test]
fn debug_shows_no_secret() {
    let texts = SecretTexts::of(&Map::new().with("a", Value::secret("hunter2")));
    assert!(!format!("{:?} {texts:?}", knowing(["hunter2"])).contains("hunter2"));
}

fn unquoted(quoted: &str) -> String {
    quoted[1..quoted.len() - 1].to_owned()
}

fn json(text: &str) -> String {
    unquoted(&Value::from(text).to_string())
}

fn ascii_json(text: &str) -> String {
    let escape = |unit: u16| if unit < 127 { char::from(unit as u8).to_string() } else { format!("\\u{unit:04X}") };
    json(text).encode_utf16().map(escape).collect()
}

const PATH: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'%').add(b'/');

const ENCODERS: &[fn(&str) -> String] = &[
    json,
    ascii_json,
    |text| json(text).replace('/', "\\/").replace('&', "\\u0026"),
    |text| unquoted(&format!("{text:?}")),
    |text| text.escape_default().to_string(),
    |text| utf8_percent_encode(text, PATH).to_string(),
    |text| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string().replace("%20", "+"),
    |text| text.bytes().map(|byte| format!("%{byte:02x}")).collect(),
];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_secret_is_hidden_exactly_under_any_four_layers_of_quoting(
        middle in "[\\\\%+ \"'/&\n\t\0nux0-4aé\u{a0}\u{301}😀]{2,24}",
        layers in vec(select(ENCODERS), 0..=4),
    ) {
        let secret = format!("S{middle}Z");
        let encoded = |text: &str| layers.iter().fold(text.to_owned(), |text, encode| encode(&text));
        let (before, after) = (encoded("got \""), encoded("\", é"));
        let message = format!("{before}{}{after}", encoded(&secret));
        let mut matcher = knowing([&*secret]);
        prop_assert_eq!(matcher.redact(&message), format!("{before}[secret]{after}"));
        prop_assert_eq!(parts(&mut matcher, message), [secret]);
    }

    /// Two letters make secrets overlap and share their first bytes, and there are enough for several automata.
    #[test]
    fn searches_between_additions_agree_with_trying_each_secret_in_turn(
        rounds in vec((vec("[aé]{4,24}", 0..40), "[aé]{0,60}"), 1..8),
    ) {
        let (mut matcher, mut known) = (SecretMatcher::default(), Vec::new());
        for (secrets, filler) in rounds {
            secrets.iter().for_each(|secret| matcher.add(&Value::secret(&**secret)));
            let message = format!("{filler}-{}", secrets.first().map_or("", |secret| secret));
            known.extend(secrets);
            known.sort();
            known.dedup();

            let (mut expected, mut hidden_until) = (String::new(), None);
            for (at, character) in message.char_indices() {
                let end = known.iter().filter(|it| message[at..].starts_with(*it)).map(|it| at + it.len()).max();
                if end.is_some() && hidden_until < Some(at) {
                    expected.push_str("[secret]");
                }
                hidden_until = hidden_until.max(end);
                if hidden_until <= Some(at) {
                    expected.push(character);
                }
            }
            prop_assert_eq!(matcher.redact(&message), expected);
            let inside: Vec<_> = known.iter().filter(|it| message.contains(*it)).cloned().collect();
            prop_assert_eq!(parts(&mut matcher, message), inside);
        }
    }
}
