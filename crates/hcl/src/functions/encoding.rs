//! Base64, gzip and URLs.

use std::io::Read;

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::{Call, Function, gzip, string, text_from_bytes};
use crate::limits::VALUE_BYTES;
use crate::problem::{Outcome, Problem};
use crate::types::Type;
use crate::value::Value;

pub(super) const BASE64: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));

const ESCAPED_IN_QUERIES: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b' ');

pub(super) fn functions() -> Vec<Function> {
    let of_text = |name, body| Function::new(name, [string("text")], Type::String, body);
    let of_marked = |name, body| Function::new(name, [string("text").with_marks()], Type::String, body);
    vec![
        of_text("base64encode", |call| Ok(BASE64.encode(call.text(0)).into())),
        of_marked("base64decode", |call| {
            let text = String::from_utf8(from_base64(call.text(0))?).map_err(|_| "what it holds is not UTF-8")?;
            Ok(Value::from(text).marked(call.marks()))
        }),
        of_text("base64gzip", |call| {
            call.outside.budget.spend(4 * call.text(0).len() as u64)?;
            Ok(BASE64.encode(gzip::compress(call.text(0).as_bytes())).into())
        }),
        of_marked("base64gunzip", gunzip),
        of_text("urlencode", |call| {
            call.will_build(3 * call.text(0).len() as u64)?;
            Ok(utf8_percent_encode(call.text(0), ESCAPED_IN_QUERIES).to_string().replace(' ', "+").into())
        }),
        of_text("urldecode", url_decode),
    ]
}

/// Line endings in it are skipped.
pub(super) fn from_base64(text: &str) -> Outcome<Vec<u8>> {
    BASE64.decode(text.replace(['\r', '\n'], "")).map_err(|_| Problem::from("it is not base64").in_argument(0))
}

fn gunzip(call: &Call) -> Outcome<Value> {
    let (packed, mut plain) = (from_base64(call.text(0))?, Vec::new());
    let read = flate2::read::MultiGzDecoder::new(&packed[..]).take(VALUE_BYTES + 1).read_to_end(&mut plain);
    call.will_build(plain.len() as u64)?;
    read.ok().filter(|_| !packed.is_empty()).ok_or("what it holds is not gzip, or is damaged")?;
    Ok(text_from_bytes(plain)?.marked(call.marks()))
}

fn url_decode(call: &Call) -> Outcome<Value> {
    let is_escape =
        |after: &str| after.as_bytes().first_chunk::<2>().is_some_and(|it| it.iter().all(u8::is_ascii_hexdigit));
    if !call.text(0).split('%').skip(1).all(is_escape) {
        return Err(Problem::from("a `%` is not followed by two hexadecimal digits").in_argument(0));
    }
    text_from_bytes(percent_decode_str(&call.text(0).replace('+', " ")).collect())
}
