//! Text in other character sets than UTF-8.

use base64::Engine;
use encoding_rs::Encoding;

use super::encoding::{BASE64, from_base64};
use super::{Call, Function, string};
use crate::problem::{Outcome, Problem};
use crate::types::Type;

pub(super) fn functions() -> Vec<Function> {
    let with_encoding = |name, body| Function::new(name, [string("text"), string("encoding")], Type::String, body);
    vec![
        with_encoding("textencodebase64", |call| {
            let charset = Charset::named(call)?;
            charset.refuse_disputed(call.text(0), is_written_otherwise)?;
            let bytes = charset.encode(call.text(0)).ok_or("the encoding lacks one of the text's characters")?;
            Ok(BASE64.encode(bytes).into())
        }),
        with_encoding("textdecodebase64", |call| {
            let charset = Charset::named(call)?;
            let text = charset.decode(&from_base64(call.text(0))?).filter(|it| !it.contains('\u{fffd}'));
            let text = text.ok_or("the bytes are not valid in that encoding")?;
            charset.refuse_disputed(&text, is_read_otherwise)?;
            Ok(text.into())
        }),
    ]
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
            Charset::Web(_) if self.lacks_any_of(text) => None,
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
        let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark_length..])?;
        (!self.lacks_any_of(&text)).then(|| text.into())
    }

    /// The web fills the gaps in a table of one-byte characters with control characters, and OpenTofu does not.
    fn lacks_any_of(&self, text: &str) -> bool {
        matches!(self, Charset::Web(encoding) if encoding.is_single_byte())
            && text.contains(|c| ('\u{80}'..='\u{9f}').contains(&c))
    }

    fn refuse_disputed(&self, text: &str, is_disputed: fn(char, &'static Encoding) -> bool) -> Outcome<()> {
        match self {
            Charset::Web(encoding) if text.contains(|c| is_disputed(c, encoding)) => {
                Err(Problem::refusal("the text has a character on which the tables of this encoding disagree"))
            }
            _ => Ok(()),
        }
    }
}

// These two were found by giving every character and every pair of bytes to `tofu console`.

/// Whether OpenTofu's table for an East Asian encoding lacks the bytes that the web's reads as this character.
fn is_read_otherwise(c: char, encoding: &'static Encoding) -> bool {
    let is_for_private_use = ('\u{e000}'..='\u{f8ff}').contains(&c);
    match encoding.name() {
        "Shift_JIS" => is_for_private_use,
        "GBK" | "gb18030" => is_for_private_use || matches!(c, 'ḿ' | '\u{9fb4}'..='\u{9fbb}' | '\u{fe10}'..='\u{fe19}'),
        _ => false,
    }
}

/// Whether OpenTofu may write this character otherwise than the web does. Some have two codes, and the tables choose
/// differently; in Shift JIS those are the ones from the first byte 0xfa on.
fn is_written_otherwise(c: char, encoding: &'static Encoding) -> bool {
    const TWICE_IN_BIG5: &str = "╭╮╯╰〃仝倩偽包卄卿婷幵廴彘撐无晴杞沜渝港煮瑜瓩癶砉";
    let first_byte = || {
        let mut buffer = [0; 4];
        let (bytes, _, is_missing) = encoding.encode(c.encode_utf8(&mut buffer));
        (!is_missing).then(|| bytes[0])
    };
    let borrows_another_code = matches!(c, '\u{80}' | '¥' | '‾' | '−');
    match encoding.name() {
        "Shift_JIS" => borrows_another_code || first_byte().is_some_and(|byte| byte >= 0xfa),
        "EUC-JP" => borrows_another_code || first_byte().is_none(),
        "Big5" => first_byte().is_none() || TWICE_IN_BIG5.contains(c),
        _ => is_read_otherwise(c, encoding),
    }
}
