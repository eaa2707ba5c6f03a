//! Regular expressions in Go's syntax, translated for the `regex` crate.
//!
//! The two match alike but read differently: in Go `\w` and `\b` are ASCII, a stray `{` is plain, and `[` and `&&`
//! are plain within a class. So every plain character is written out by its number.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use regex::{Regex, RegexBuilder};

use crate::limits::Budget;
use crate::problem::{Outcome, Problem};

/// Go's limit on a count in braces, also where counts multiply by being nested.
const MOST_REPEATS: u32 = 1000;
const REMEMBERED_PATTERNS: usize = 256;
/// Each repeat of a Unicode class is compiled apart, so a pattern as common as `\pL{0,256}` is a large one.
const LARGE_PATTERN_BYTES: usize = 64 << 20;
const LARGE_PATTERN_STEPS: u64 = 20_000_000;
const REMEMBERED_LARGE_PATTERNS: usize = 4;
const NO_SUCH_CLASS: &str = "it names a class that does not exist";

pub(super) struct Pattern {
    pub regex: Regex,
    /// The name of each capturing group, or an empty string. Go lets two have the same.
    pub group_names: Vec<String>,
    is_large: bool,
}

impl Pattern {
    /// Checks the syntax, and does not compile.
    pub(super) fn group_names_of(source: &str) -> Outcome<Vec<String>> {
        Translator::run(source).map(|translated| translated.group_names)
    }

    /// A module uses a few patterns many times over, and compiling one costs far more than matching.
    /// The result is right only for texts like `text`: if that is ASCII, Unicode classes are cut down to ASCII.
    pub(super) fn compile(source: &str, text: &str, budget: &Budget) -> Outcome<Arc<Pattern>> {
        type Cache = HashMap<(String, bool), Arc<Pattern>>;
        static COMPILED: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);
        let compiled = || COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
        let is_for_ascii = text.is_ascii();
        let key = (source.to_owned(), is_for_ascii);
        if let Some(pattern) = compiled().get(&key) {
            return Ok(pattern.clone());
        }
        budget.spend(5000 + 100 * source.len() as u64)?;
        let Translator { out, group_names, .. } = Translator::run(source)?;
        let out = if is_for_ascii { with_ascii_classes(&out) } else { out };
        let mut built = RegexBuilder::new(&out).build();
        let is_large = matches!(built, Err(regex::Error::CompiledTooBig(_)));
        if is_large {
            budget.spend(LARGE_PATTERN_STEPS)?;
            built = RegexBuilder::new(&out).size_limit(LARGE_PATTERN_BYTES).build();
        }
        let regex = built.map_err(|_| Problem::refusal("it is past the limit of size or of nesting for a pattern"))?;
        let (pattern, mut compiled) = (Arc::new(Pattern { regex, group_names, is_large }), compiled());
        let has_no_room = is_large && compiled.values().filter(|it| it.is_large).count() == REMEMBERED_LARGE_PATTERNS;
        if has_no_room || compiled.len() == REMEMBERED_PATTERNS {
            compiled.clear();
        }
        compiled.insert(key, pattern.clone());
        Ok(pattern)
    }
}

/// Cuts each Unicode class of a translated pattern down to its ASCII part, which compiles far faster.
fn with_ascii_classes(translated: &str) -> String {
    static CLASS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\p\{[^}]*\}").expect("the pattern is valid"));
    CLASS.replace_all(translated, "[${0}&&[:ascii:]]").into_owned()
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
    group_names: Vec<String>,
    /// The whole pattern, and each group that is open within it.
    groups: Vec<Group>,
    last: Last,
    /// The length of the pattern from its last `:]` on. Without it, each `[:` after that would search all the rest.
    from_last_name_end: usize,
}

#[derive(Clone, Copy)]
struct Group {
    /// Where it starts in the output.
    start: usize,
    /// The most that anything within it is repeated by counts.
    repeats: u32,
}

/// What a repetition would apply to.
#[derive(Clone, Copy)]
enum Last {
    Nothing,
    Item(Group),
    Repetition,
}

/// What an escape stands for.
enum Escape {
    /// By its number, which may be a surrogate's.
    Character(u32),
    /// Translated. It means the same within a class.
    Class(String),
}

const NO_CHARACTER: &str = r"[^\x{0}-\x{10ffff}]";

/// Matches the character with this number, in a class or outside one.
pub(super) fn literal(code: u32) -> String {
    if char::from_u32(code).is_some() { format!("\\x{{{code:x}}}") } else { NO_CHARACTER.to_owned() }
}

/// A range within a class. No text has a surrogate, and the `regex` crate lets no range end at one.
pub(super) fn range(low: u32, high: u32) -> String {
    let or_else = |code: u32, nearest: u32| char::from_u32(code).map_or(nearest, |_| code);
    let (low, high) = (or_else(low, 0xe000), or_else(high, 0xd7ff));
    if low <= high { format!("{}-{}", literal(low), literal(high)) } else { NO_CHARACTER.to_owned() }
}

/// The class of a general category or a script. Go has no other properties, and no short names for scripts.
fn unicode_class(name: &str) -> Option<String> {
    const SCRIPTS_OF_FOUR_LETTERS: [&str; 9] = ["ahom", "cham", "kawi", "lisu", "miao", "modi", "newa", "thai", "toto"];
    let plain = name.replace(['_', '-', ' '], "").to_ascii_lowercase();
    if matches!(&*plain, "cs" | "surrogate") {
        return Some(NO_CHARACTER.to_owned());
    }
    let may_be_a_script = plain.len() == name.len() && (plain.len() != 4 || SCRIPTS_OF_FOUR_LETTERS.contains(&&*plain));
    let is_a_name = plain.chars().all(|c| c.is_ascii_alphabetic()) && !plain.starts_with("is");
    let properties = ["gc"].into_iter().chain(may_be_a_script.then_some("sc")).filter(|_| is_a_name);
    properties.map(|property| format!("\\p{{{property}={plain}}}")).find(|class| regex_syntax::parse(class).is_ok())
}

impl<'a> Translator<'a> {
    fn run(source: &'a str) -> Outcome<Translator<'a>> {
        let groups = vec![Group { start: 0, repeats: 1 }];
        let from_last_name_end = source.len() - source.rfind(":]").unwrap_or(0);
        let (out, group_names) = (String::new(), Vec::new());
        let mut it = Translator { rest: source, out, group_names, groups, last: Last::Nothing, from_last_name_end };
        while let Some(c) = it.next() {
            match c {
                '(' => it.open_group()?,
                ')' => it.close_group()?,
                '|' => (it.out, it.last) = (it.out + "|", Last::Nothing),
                '*' | '+' | '?' => it.repeat(&c.to_string(), 1)?,
                '{' if let Some((least, most)) = it.counts() => it.repeat_counted(least, most)?,
                '[' => it.class().map(|class| it.item(&class))?,
                '\\' => it.escape_outside_class()?,
                '.' | '^' | '$' => it.item(&c.to_string()),
                _ => it.item(&literal(c.into())),
            }
        }
        if it.groups.len() > 1 { Err("a `(` is never closed".into()) } else { Ok(it) }
    }

    fn next(&mut self) -> Option<char> {
        self.rest.chars().next().inspect(|c| self.rest = &self.rest[c.len_utf8()..])
    }

    fn take(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn take_until(&mut self, end: &str) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(taken)
    }

    fn item(&mut self, translated: &str) {
        self.last = Last::Item(Group { start: self.out.len(), repeats: 1 });
        self.out += translated;
    }

    fn open_group(&mut self) -> Outcome<()> {
        let opening = if self.take("?P<") || self.take("?<") {
            let is_name = |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let name = self
                .take_until(">")
                .filter(is_name)
                .ok_or("a group's name is not valid; looking behind is not supported")?;
            self.group_names.push(name.to_owned());
            "(".to_owned()
        } else if self.take("?") {
            let flags = self.flags()?;
            if !self.take(":") {
                self.take(")");
                self.out += &if flags.is_empty() { flags } else { format!("(?{flags})") };
                return Ok(());
            }
            format!("(?{flags}:")
        } else {
            self.group_names.push(String::new());
            "(".to_owned()
        };
        self.groups.push(Group { start: self.out.len(), repeats: 1 });
        (self.last, self.out) = (Last::Nothing, std::mem::take(&mut self.out) + &opening);
        Ok(())
    }

    /// The flags up to a `:` or a `)`, each once.
    fn flags(&mut self) -> Outcome<String> {
        const UNSUPPORTED: &str = "`(?` must be followed by `:`, a name or flags; looking ahead is not supported";
        let (flags, rest) = self.rest.split_at(self.rest.find([':', ')']).ok_or(UNSUPPORTED)?);
        let (on, off) = flags.split_once('-').unwrap_or((flags, ""));
        if flags.ends_with('-') || !on.chars().chain(off.chars()).all(|flag| "imsU".contains(flag)) {
            return Err(UNSUPPORTED.into());
        }
        self.rest = rest;
        let on: String = "imsU".chars().filter(|flag| on.contains(*flag) && !off.contains(*flag)).collect();
        let off: String = "imsU".chars().filter(|flag| off.contains(*flag)).collect();
        Ok(if off.is_empty() { on } else { format!("{on}-{off}") })
    }

    fn close_group(&mut self) -> Outcome<()> {
        let group = self.groups.pop().filter(|_| !self.groups.is_empty()).ok_or("a `)` closes nothing")?;
        self.out.push(')');
        self.note_repeats(group.repeats);
        self.last = Last::Item(group);
        Ok(())
    }

    fn note_repeats(&mut self, repeats: u32) {
        if let Some(group) = self.groups.last_mut() {
            group.repeats = group.repeats.max(repeats);
        }
    }

    /// After a `{`: the least and the most, if what follows is a count.
    fn counts(&mut self) -> Option<(u32, Option<u32>)> {
        let (inside, rest) = self.rest.split_at(self.rest.find(|c: char| !c.is_ascii_digit() && c != ',')?);
        let number = |digits: &str| {
            let is_number = !digits.is_empty() && !digits.contains(',') && (digits == "0" || !digits.starts_with('0'));
            is_number.then(|| digits.parse().unwrap_or(u32::MAX))
        };
        let counts = match inside.split_once(',') {
            None => (number(inside)?, number(inside)),
            Some((least, "")) => (number(least)?, None),
            Some((least, most)) => (number(least)?, Some(number(most)?)),
        };
        self.rest = rest.strip_prefix('}')?;
        Some(counts)
    }

    fn repeat_counted(&mut self, least: u32, most: Option<u32>) -> Outcome<()> {
        if most.is_some_and(|most| most < least) {
            return Err("a count in braces has its larger number first".into());
        }
        self.repeat(
            &format!("{{{least},{}}}", most.map_or(String::new(), |it| it.to_string())),
            most.unwrap_or(least.max(1)),
        )
    }

    fn repeat(&mut self, operator: &str, times: u32) -> Outcome<()> {
        let Last::Item(item) = std::mem::replace(&mut self.last, Last::Repetition) else {
            return Err("a repetition has nothing to repeat, or follows another".into());
        };
        let repeats = Some(item.repeats.saturating_mul(times)).filter(|it| *it <= MOST_REPEATS);
        self.note_repeats(repeats.ok_or("something is repeated more than 1000 times")?);
        let laziness = if self.take("?") { "?" } else { "" };
        self.out.insert_str(item.start, "(?:");
        self.out.extend([")", operator, laziness]);
        Ok(())
    }

    fn escape_outside_class(&mut self) -> Outcome<()> {
        if self.take("Q") {
            let plain = self.take_until("\\E").unwrap_or_else(|| std::mem::take(&mut self.rest));
            plain.chars().for_each(|c| self.item(&literal(c.into())));
        } else if let Some(anchor) = ["A", "z", "b", "B"].into_iter().find(|anchor| self.take(anchor)) {
            self.item(&format!("(?-u:\\{anchor})"));
        } else {
            match self.escape()? {
                Escape::Character(c) => self.item(&literal(c)),
                Escape::Class(class) => self.item(&class),
            }
        }
        Ok(())
    }

    /// After a backslash.
    fn escape(&mut self) -> Outcome<Escape> {
        const UNKNOWN: &str = "a backslash is followed by something that it cannot escape";
        let (start, c) = (self.rest, self.next().ok_or(UNKNOWN)?);
        let negation = if c.is_uppercase() { "^" } else { "" };
        let by_number =
            |digits: &str, radix| u32::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'));
        let number = match c {
            'd' | 'D' => return Ok(Escape::Class(format!("[{negation}0-9]"))),
            's' | 'S' => return Ok(Escape::Class(format!("[{negation}\\t\\n\\f\\r ]"))),
            'w' | 'W' => return Ok(Escape::Class(format!("[{negation}0-9A-Za-z_]"))),
            'p' | 'P' => return self.named_class(c == 'P').map(Escape::Class).ok_or(NO_SUCH_CLASS.into()),
            'x' if self.take("{") => self.take_until("}").and_then(|digits| by_number(digits, 16)),
            'x' => self.rest.get(..2).filter(|digits| self.take(digits)).and_then(|digits| by_number(digits, 16)),
            '0'..='7' => {
                let (digits, rest) =
                    start.split_at(start.bytes().take(3).take_while(|it| matches!(it, b'0'..=b'7')).count());
                self.rest = rest;
                // One digit alone would refer back to a group.
                by_number(digits, 8).filter(|_| c == '0' || digits.len() > 1)
            }
            _ if c.is_ascii() && !c.is_ascii_alphanumeric() => Some(c.into()),
            'a' => Some(0x07),
            't' => Some(0x09),
            'n' => Some(0x0a),
            'v' => Some(0x0b),
            'f' => Some(0x0c),
            'r' => Some(0x0d),
            _ => None,
        };
        Ok(Escape::Character(number.filter(|it| *it <= char::MAX.into()).ok_or(UNKNOWN)?))
    }

    fn named_class(&mut self, is_negated: bool) -> Option<String> {
        let name = if self.take("{") { self.take_until("}")?.to_owned() } else { self.next()?.to_string() };
        let (name, is_negated) = name.strip_prefix('^').map_or((&*name, is_negated), |name| (name, !is_negated));
        unicode_class(name).map(|class| if is_negated { format!("[^{class}]") } else { class })
    }

    /// After a `[`.
    fn class(&mut self) -> Outcome<String> {
        const NAMED: &str = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
        let opening = if self.take("^") { "[^" } else { "[" };
        let mut members = String::new();
        while members.is_empty() || !self.take("]") {
            if self.rest.starts_with("[:")
                && self.rest.len() > self.from_last_name_end
                && let Some((name, rest)) = self.rest[2..].split_once(":]")
            {
                if !NAMED.split(' ').any(|known| known == name.strip_prefix('^').unwrap_or(name)) {
                    return Err(NO_SUCH_CLASS.into());
                }
                (members, self.rest) = (members + "[:" + name + ":]", rest);
                continue;
            }
            members += &match self.class_member()? {
                Escape::Class(class) => class,
                Escape::Character(low) if self.rest.len() > 1 && !self.rest.starts_with("-]") && self.take("-") => {
                    match self.class_member()? {
                        Escape::Character(high) if low <= high => range(low, high),
                        _ => return Err("a range in a class does not go upwards".into()),
                    }
                }
                Escape::Character(only) => literal(only),
            };
        }
        Ok(format!("{opening}{members}]"))
    }

    fn class_member(&mut self) -> Outcome<Escape> {
        match self.next().ok_or("a `[` is never closed")? {
            '\\' => self.escape(),
            c => Ok(Escape::Character(c.into())),
        }
    }
}
