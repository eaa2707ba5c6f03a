use std::collections::{BTreeMap, HashSet};

use proptest::prelude::*;
use stepwright_model::{MAX_DEPTH, Map, Number, Value};

use crate::samples::{path, plain_value, seeded, value};

fn number(text: &str) -> Number {
    text.parse().unwrap()
}

#[test]
fn equal_numbers_are_equal_hash_alike_and_have_one_text() {
    for spellings in [
        &["100", "1e2", "100.00", "+100", "0100", "1000E-1", "100."][..],
        &["0", "-0", "-0.0", "0e5", ".0"],
        &["-0.5", "-.5", "-5e-1", "-0.50"],
        &["-9223372036854775808", "-9223372036854775808.0", "-9.223372036854775808e18"],
        &["9223372036854775808", "9223372036854775808.0"],
        &["100000000000000000000", "1e20", "10e+19"],
    ] {
        let distinct: HashSet<_> = spellings.iter().map(|text| number(text)).collect();
        assert_eq!(distinct.iter().map(Number::to_string).collect::<Vec<_>>(), spellings[..1]);
    }
    assert_eq!(Number::from(u64::MAX), number("18446744073709551615"));
}

#[test]
fn numbers_that_one_float_stands_for_stay_apart_and_in_order() {
    let finite =
        ["-1e400", "-1", "0.1", "0.10000000000000000001", "9007199254740992", "9007199254740993", "1e400"].map(number);
    let [low, high] = [f64::NEG_INFINITY, f64::INFINITY].map(Number::from_f64);
    assert!(low.into_iter().chain(finite).chain(high).is_sorted_by(|a, b| a < b));
    assert_eq!(Number::from_f64(f64::NAN), None);
}

#[test]
fn a_number_may_have_4096_digits_and_no_more() {
    for text in ["1e4095", "-1e-4095", &"9".repeat(4096), &format!("-0.{}", "9".repeat(4095))] {
        assert_eq!(number(&number(text).to_string()), number(text));
    }
    for text in [
        "1e4096",
        "1e-4096",
        "1e999999999",
        "1e9223372036854775808",
        "1e-9223372036854775807",
        "1e99999999999999999999",
        &"9".repeat(4097),
    ] {
        assert!(text.parse::<Number>().is_err(), "{text}");
    }
}

#[test]
fn only_a_decimal_is_a_number() {
    for text in ["", "-", ".", "1_000", "0x10", " 1", "1e", "NaN", "inf", "1.2.3", "١", ".-5"] {
        assert!(text.parse::<Number>().is_err(), "{text}");
    }
}

#[test]
fn json_is_written_compact_sorted_and_exact() {
    let read =
        Value::from_json(r#" {"b": [ 0.10000000000000000001, 1E2 , true], "a": "\u00e9\n", "a": null } "#).unwrap();
    assert_eq!(read.to_string(), r#"{"a":null,"b":[0.10000000000000000001,100,true]}"#);
    let special = [Value::Unknown, Value::secret(1), Value::Bytes([255].into()), f64::INFINITY.into()];
    assert_eq!(Value::list(special).to_string(), r#"["[unknown]","[secret]","/w==","Infinity"]"#);
}

#[test]
fn bad_or_too_deep_json_is_refused() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(Value::from_json(&nested(MAX_DEPTH)).is_ok());
    for text in ["", "{", "[1,]", "1 2", "1e99999", r#""\ud800""#, &nested(MAX_DEPTH + 1), &nested(20_000)] {
        assert!(Value::from_json(text).is_err(), "{text:.20}");
    }
}

#[test]
fn rust_types_convert_both_ways_unless_a_part_is_unknown() {
    let data = BTreeMap::from([("a".to_owned(), (u64::MAX, i128::MIN, Some(0.25), "é".to_owned()))]);
    assert_eq!(Value::secret(Map::from_serde(&data).unwrap()).to_serde(), Ok(data));
    assert!(value(r#"["?"]"#).to_serde::<Vec<String>>().is_err() && Map::from_serde(&1).is_err());
}

#[test]
fn a_misfit_is_named_by_its_path_as_far_as_that_is_no_secret() {
    let refusal = |inner: Value| {
        let outer = Map::from([("fine", Value::secret(Map::new())), ("outer", inner)]);
        outer.to_serde::<BTreeMap<String, BTreeMap<String, u8>>>().unwrap_err().to_string()
    };
    let inner = || Value::from(Map::from([("inner", true)]));
    assert_eq!(refusal(inner()), "outer.inner: invalid type: boolean `true`, expected u8");
    assert_eq!(refusal(Value::secret(inner())), "outer: a value that holds a secret does not fit here");
    assert_eq!(refusal(Value::Unknown), "outer: the value is not known yet");
}

#[test]
fn an_unknown_equals_nothing_hides_its_parts_and_never_merges_in_a_set() {
    assert!(!Value::Unknown.equivalent(&Value::Unknown));
    assert_eq!(value(r#"{"a": "?"}"#).at(&path("a.b[3]")), Some(Value::Unknown));
    assert_eq!(value(r#"{"$set": ["?", 1, "?", 1]}"#).children().count(), 3);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn json_reads_back_as_it_was_written(value in plain_value(), text in any::<String>(), digits in r"-?[1-9][0-9]{0,30}\.[0-9]{1,30}e-?[0-9]") {
        let json = Value::list([value, Map::new().with(&*text, number(&digits)).into(), text.into()]).to_string();
        prop_assert_eq!(Value::from_json(&json).unwrap().to_string(), json);
    }

    #[test]
    fn a_float_survives_as_a_number(float in any::<f64>()) {
        prop_assert_eq!(Number::from_f64(float).unwrap().to_f64(), float);
    }

    #[test]
    fn a_map_holds_the_last_value_of_each_name_in_order(entries in proptest::collection::vec(("[a-d]", any::<i32>()), 0..9)) {
        let expected: BTreeMap<_, _> = entries.iter().cloned().collect();
        prop_assert_eq!(Map::from_iter(entries), Map::from_serde(&expected).unwrap());
    }
}
