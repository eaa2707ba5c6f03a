//! Whatever a provider sends is refused, or can be sent back to it unchanged.
//!
//! The first byte picks the type of an object's one property, and the rest is its value in msgpack.

#![no_main]

use stepwright_terraform::internals::{block, decode, encode};

const TYPES: [&str; 8] = [
    r#""dynamic""#,
    r#""number""#,
    r#"["map","string"]"#,
    r#"["set","number"]"#,
    r#"["list",["map","dynamic"]]"#,
    r#"["set","dynamic"]"#,
    r#"["tuple",["bool","dynamic",["set",["list","string"]]]]"#,
    r#"["set",["object",{"a":"string","b":["list","number"],"c":"dynamic"}]]"#,
];

/// A map of one entry, named `v`.
const OPENING: &[u8] = b"\x81\xa1v";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, value)) = bytes.split_first() else { return };
    let notation = format!(r#"["object",{{"v":{}}}]"#, TYPES[usize::from(choice) % TYPES.len()]);
    let block = block(&notation).expect("the type is well formed");
    if let Ok(Some(first)) = decode(&block, &[OPENING, value].concat()) {
        let sent = encode(&block, &first.values, &first.types).expect("what was read can be written");
        let second = decode(&block, &sent).expect("what was written can be read").expect("it is not null");
        assert_eq!(first.values, second.values);
    }
});
