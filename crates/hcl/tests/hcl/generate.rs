//! Seeded expressions: from the forms in `grammar.txt`, and for the functions that need many more inputs than those give.

use std::collections::HashMap;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use stepwright_hcl::Context;

use crate::support::evaluate;

pub(crate) const GRAMMAR: &str = include_str!("grammar.txt");
const KINDS: [&str; 7] = ["STRING", "NUMBER", "BOOL", "LIST", "SET", "MAP", "ANY"];

static FORMS: LazyLock<HashMap<&str, Vec<&str>>> = LazyLock::new(|| {
    let section = |text: &'static str| {
        let mut lines = text.lines().filter(|line| !line.is_empty());
        (lines.next().unwrap(), lines.collect())
    };
    GRAMMAR.split("\n== ").skip(1).map(section).collect()
});

pub(crate) fn expression(seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let (kind, depth) = (KINDS[random.usize(..KINDS.len())], random.i32(1..=3));
    form(&mut random, kind, depth, true)
}

fn form(random: &mut fastrand::Rng, kind: &str, depth: i32, must_have_holes: bool) -> String {
    let has_holes = |form: &&str| form.contains('‹');
    let (mut branches, leaves): (Vec<&str>, Vec<&str>) = FORMS[kind].iter().copied().partition(has_holes);
    if depth <= 0 && (kind == "ANY" || depth < -5) {
        branches.retain(|form| form.matches('‹').count() == 1 && form.starts_with('‹') && form.ends_with('›'));
    }
    let forms = match () {
        () if !is_typed(kind) && (depth > -6 || leaves.is_empty() && branches.is_empty()) => &FORMS[kind],
        () if leaves.is_empty() || kind == "ANY" && random.u8(..10) > 0 => &branches,
        () if branches.is_empty() || depth <= 0 || !must_have_holes && random.u8(..3) == 0 => &leaves,
        () => &branches,
    };
    let mut pieces = random.choice(forms).copied().unwrap_or_default().split(['‹', '›']);
    let mut text = pieces.next().unwrap().to_owned();
    while let (Some(hole), Some(after)) = (pieces.next(), pieces.next()) {
        text += &filling(random, hole, depth - 1);
        text += after;
    }
    text.replace('⏎', "\n")
}

fn is_typed(kind: &str) -> bool {
    kind.starts_with(char::is_uppercase)
}

fn filling(random: &mut fastrand::Rng, kind: &str, depth: i32) -> String {
    match if is_typed(kind) { random.u8(..60) } else { u8::MAX } {
        0 | 1 => form(random, "odd", depth, false),
        2 | 3 => form(random, "ANY", depth, false),
        4 | 5 => format!("sensitive({})", form(random, kind, depth, false)),
        6 => format!("(true ? {} : var.ephemeral_null)", form(random, kind, depth, false)),
        7 => format!("(true ? null : {})", form(random, kind, depth, false)),
        8 => format!("(var.bool ? {0} : {0})", form(random, kind, depth.min(1), false)),
        _ => form(random, kind, depth, false),
    }
}

/// A call of `yamldecode` on a sound document with a few pieces put in or cut out, or on pieces alone.
pub(crate) fn yaml_call(seed: u64) -> String {
    const DOCUMENTS: [&str; 9] = [
        "",
        "a: 1\nb:\n  - x y\n  - c: [1, {d: e}, f: g]\n    h: 'i'\n",
        "a:\n- b\n-\n- - c\n  - d\n? e\n: f\n",
        "a: |\n  b\n   c\n\nd: >-\n  e\n  f\n\n   g\n  h\n",
        "- >2+\n    a\n  b\n\n- |-\n\n  c",
        "%YAML 1.1\n%TAG !t! tag:yaml.org,2002:\n--- !t!map\na: !!str 1\nb: !<tag:yaml.org,2002:int> 2\n...\n",
        "a: &x\n  b: &y [c]\nd:\n  <<: *x\n  e: *y # f\n",
        "{\"a\": \"b\\n \\u00e9\\\n  c\n\n  d\", 'e''f': [g\n h, ], i}",
        "a b\nc\n\n d # e\n",
    ];
    const PIECES: &str = "a|b|1|é| | |  |\n|\n|\n  |\r\n|\r|\t|:|: |:\n|-|- |?|? |,|[|]|{|}|'|\"|\\|\\/|\\x4|#| #|>|+|2|&x|&x \
                          |*x|!|!!str |!!seq |%|@|`|---|...|\n---\n|<<|~|\u{85}|\u{2028}|\u{feff}|\u{1}";
    let mut random = fastrand::Rng::with_seed(seed);
    let pieces: Vec<&str> = PIECES.split('|').chain(["|"]).collect();
    let mut text: Vec<char> = DOCUMENTS[random.usize(..DOCUMENTS.len())].chars().collect();
    for _ in 0..random.usize(1..if text.is_empty() { 9 } else { 4 }) {
        let from = random.usize(..=text.len());
        let to = text.len().min(from + random.usize(..4) / 2);
        text.splice(
            from..to,
            pieces[random.usize(..pieces.len())].chars().filter(|_| from == to || seed.is_multiple_of(2)),
        );
    }
    format!("yamldecode({})", literal(&String::from_iter(text)))
}

/// An expression for exactly this text, on one line.
fn literal(text: &str) -> String {
    let escaped = |c: char| match c {
        ' ' | '!' | '#' | '&'..='[' | ']'..='~' => c.to_string(),
        _ => format!("\\u{:04x}", u32::from(c)),
    };
    format!("\"{}\"", text.chars().map(escaped).collect::<String>())
}

/// Up to `most` of the pieces, which have `|` between them.
fn strung_together(random: &mut fastrand::Rng, pieces: &str, most: usize) -> String {
    let pieces: Vec<&str> = pieces.split('|').collect();
    (0..random.usize(1..=most)).map(|_| pieces[random.usize(..pieces.len())]).collect()
}

/// A call of `fileset` with a pattern of one to three parts.
pub(crate) fn file_set_call(seed: u64) -> String {
    const PIECES: &str = r"*|*|*|**|**|**|sub|sub|deep|b.txt|*.txt|?|[a-e]*|[!b]*|[s-a]*|[a-c-e]*|[b-]*|[]|\*|{sub,links}|{d*,}|{b,é}.txt|{sub/deep,rsa}|*{,.txt}|*.t{x,}t|{}|}|links|broken";
    let mut random = fastrand::Rng::with_seed(seed);
    let parts: Vec<String> =
        (0..random.usize(1..4)).map(|at| strung_together(&mut random, PIECES, 1 + at % 2)).collect();
    format!("fileset({}, {})", literal([".", "sub"][random.usize(..2)]), literal(&parts.join("/")))
}

/// A template that is mostly white space and strip markers, alone or with a heredoc in it.
pub(crate) fn template_call(seed: u64) -> String {
    const PIECES: &str =
        "a| | |  |\t|\n|\n|\n|\r\n|\r\n|$|%|$${|%%{|${1}|${~1}|${1~}|${~1~}|%{if true~} b\n%{~endif}|\u{301}|\u{a0}";
    let mut random = fastrand::Rng::with_seed(seed);
    let text =
        strung_together(&mut random, &format!("{PIECES}{}", if seed.is_multiple_of(7) { "|\r" } else { "" }), 10);
    let template = match seed % 3 {
        0 => text,
        1 => format!("${{<<E\n{text}\nE\n}}"),
        _ => format!("${{<<-E\n  {}\n  E\n}}", text.replace('\n', "\n  ")),
    };
    format!("[for text in [{}] : templatestring(text, {{}})]", literal(&template))
}

#[rustfmt::skip]
pub(crate) const CHARACTER_SETS: [&str; 35] = [
    "us-ascii", "utf-8", "iso-8859-1", "iso-8859-2", "iso-8859-3", "iso-8859-4", "iso-8859-5", "iso-8859-6",
    "iso-8859-7", "iso-8859-8", "iso-8859-10", "iso-8859-13", "iso-8859-14", "iso-8859-15", "iso-8859-16", "koi8-r",
    "koi8-u", "macintosh", "ibm866", "windows-874", "windows-1250", "windows-1251", "windows-1252", "windows-1253",
    "windows-1254", "windows-1255", "windows-1256", "windows-1257", "windows-1258", "shift_jis", "euc-jp", "euc-kr",
    "gbk", "gb18030", "big5",
];

/// Decodes each byte of one character set, alone and before another, and encodes characters from all over Unicode's
/// first plane. It leaves out the calls that we refuse.
pub(crate) fn character_set_call(number: u64) -> String {
    let name = CHARACTER_SETS[number as usize];
    let byte_strings = (0..=255).flat_map(|byte| [vec![byte], vec![byte, 0xb1]]);
    let decodings = byte_strings.map(|bytes| format!("textdecodebase64(\"{}\", \"{name}\")", STANDARD.encode(bytes)));
    let codes = (0..0x100).chain((0x100..0x10000).step_by(199)).filter(|code| char::from_u32(*code).is_some());
    let encodings = codes.map(|code| format!("textencodebase64(\"\\u{code:04x}\", \"{name}\")"));
    let calls = decodings.chain(encodings).map(|call| format!("try({call}, 0)"));
    let (calls, refused): (Vec<_>, Vec<_>) = calls.partition(|call| evaluate(call, &Context::new()).is_ok());
    assert!(calls.len() > refused.len(), "{name}: {} are refused", refused.len());
    format!("jsonencode([{}])", calls.join(", "))
}
