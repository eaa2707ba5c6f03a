//! Base64, gzip, URLs and character sets.

use std::io::Read;

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use encoding_rs::Encoding;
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
    let with_encoding = |name, body| Function::new(name, [string("text"), string("encoding")], Type::String, body);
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
        with_encoding("textencodebase64", |call| {
            let bytes = Charset::named(call)?.encode(call.text(0));
            Ok(BASE64.encode(bytes.ok_or("the encoding lacks one of the text's characters")?).into())
        }),
        with_encoding("textdecodebase64", |call| {
            let text = Charset::named(call)?.decode(&from_base64(call.text(0))?).filter(|it| !it.contains('\u{fffd}'));
            Ok(text.ok_or("the bytes are not valid in that encoding")?.into())
        }),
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

/// A character set by IANA's definition. Those of the web, which `encoding_rs` has, take some of the same names
/// for larger sets.
enum Charset {
    /// Each byte up to this one is the character with its number.
    UpTo(u8),
    Utf16 {
        is_big_endian: bool,
        has_mark: bool,
    },
    Web(&'static Encoding),
}

impl Charset {
    fn named(call: &Call) -> Outcome<Charset> {
        const AS_ON_THE_WEB: &str = "utf-8 iso-8859-2 latin2 iso-8859-3 latin3 iso-8859-4 latin4 iso-8859-5 cyrillic \
            iso-8859-6 arabic iso-8859-7 greek iso-8859-8 hebrew iso-8859-10 latin6 iso-8859-13 iso-8859-14 iso-8859-15 \
            iso-8859-16 koi8-r koi8-u macintosh ibm866 cp866 windows-874 windows-1250 windows-1251 windows-1252 \
            windows-1253 windows-1254 windows-1255 windows-1256 windows-1257 windows-1258 shift_jis ms_kanji euc-jp \
            euc-kr gbk gb18030 big5";
        let name = call.text(1).trim().to_lowercase();
        Ok(match &*name {
            "us-ascii" | "us" | "ansi_x3.4-1968" | "iso646-us" => Charset::UpTo(0x7f),
            "iso-8859-1" | "iso_8859-1" | "iso_8859-1:1987" | "latin1" | "l1" => Charset::UpTo(0xff),
            "utf-16" => Charset::Utf16 { is_big_endian: true, has_mark: true },
            "utf-16be" | "utf-16le" => Charset::Utf16 { is_big_endian: name == "utf-16be", has_mark: false },
            _ => {
                let encoding =
                    Encoding::for_label(name.as_bytes()).filter(|_| AS_ON_THE_WEB.split(' ').any(|it| it == name));
                let unsupported =
                    || Problem::refusal(format!("{} is not a supported encoding", call.shown(call.text(1))));
                Charset::Web(encoding.ok_or_else(|| unsupported().in_argument(1))?)
            }
        })
    }

    fn encode(&self, text: &str) -> Option<Vec<u8>> {
        match *self {
            Charset::UpTo(last) => text.chars().map(|c| u8::try_from(c).ok().filter(|byte| *byte <= last)).collect(),
            Charset::Utf16 { is_big_endian, has_mark } => {
                let units = (has_mark && !text.is_empty()).then_some(0xfeff).into_iter().chain(text.encode_utf16());
                Some(units.flat_map(if is_big_endian { u16::to_be_bytes } else { u16::to_le_bytes }).collect())
            }
            Charset::Web(encoding) => {
                Some(encoding.encode(text)).filter(|(.., failed)| !failed).map(|it| it.0.into_owned())
            }
        }
    }

    fn decode(&self, bytes: &[u8]) -> Option<String> {
        let (encoding, mark_length) = match *self {
            Charset::UpTo(last) => {
                return bytes.iter().map(|byte| (*byte <= last).then_some(char::from(*byte))).collect();
            }
            Charset::Utf16 { is_big_endian, has_mark } => {
                let marked = Encoding::for_bom(bytes).filter(|(_, length)| has_mark && *length == 2);
                marked.unwrap_or((if is_big_endian { encoding_rs::UTF_16BE } else { encoding_rs::UTF_16LE }, 0))
            }
            Charset::Web(encoding) => (encoding, 0),
        };
        encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark_length..]).map(Into::into)
    }
}
