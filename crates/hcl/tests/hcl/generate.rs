//! Seeded expressions, from the forms in `grammar.txt`.

use std::collections::HashMap;
use std::sync::LazyLock;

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
