//! Terraform's addresses, such as `module.site["eu"].aws_instance.web[0]`.

use std::fmt::{self, Write};
use std::str::FromStr;
use std::sync::Arc;

use crate::wording::is_control;

/// A module call or a resource, or one instance of either.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Address {
    /// The outermost first.
    pub modules: Vec<ModuleStep>,
    /// `None` in the address of a module.
    pub resource: Option<ResourceStep>,
}

/// `module.NAME[KEY]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the fields are the parts of that text")]
pub struct ModuleStep {
    pub name: Arc<str>,
    pub key: InstanceKey,
}

/// `TYPE.NAME[KEY]`, after `data.` or `ephemeral.` if it is not managed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the fields are the parts of that text")]
pub struct ResourceStep {
    pub mode: Mode,
    pub type_name: Arc<str>,
    pub name: Arc<str>,
    pub key: InstanceKey,
}

/// The kind of block that declares a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Mode {
    /// `resource`.
    Managed,
    /// `data`.
    Data,
    /// `ephemeral`.
    Ephemeral,
}

/// What tells the instances of one block apart.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum InstanceKey {
    /// The block is not repeated, or all its instances are meant.
    #[default]
    None,
    /// From `count`.
    Index(usize),
    /// From `for_each`.
    Name(Arc<str>),
}

impl Address {
    /// The address of the module that these steps lead to.
    pub fn of_module(steps: &[ModuleStep]) -> Address {
        Address { modules: steps.into(), resource: None }
    }

    /// The key of its last step.
    pub fn key(&self) -> &InstanceKey {
        let of_module = || self.modules.last().map(|step| &step.key);
        self.resource.as_ref().map(|step| &step.key).or_else(of_module).unwrap_or(&InstanceKey::None)
    }

    /// The same, with another key in its last step.
    #[must_use]
    pub fn with_key(mut self, key: InstanceKey) -> Address {
        match (&mut self.resource, self.modules.last_mut()) {
            (Some(step), _) => step.key = key,
            (None, Some(step)) => step.key = key,
            (None, None) => {}
        }
        self
    }

    /// The same with no key at all, which names a block of the configuration.
    #[must_use]
    pub fn without_keys(mut self) -> Address {
        self.modules.iter_mut().for_each(|step| step.key = InstanceKey::None);
        self.with_key(InstanceKey::None)
    }

    /// Whether `other` is this or lies within it. With no key in its last step, this stands for all instances.
    pub fn contains(&self, other: &Address) -> bool {
        let admits = |key: &InstanceKey| *self.key() == InstanceKey::None || self.key() == key;
        match (&self.resource, self.modules.split_last()) {
            (Some(own), _) => other.resource.as_ref().is_some_and(|it| {
                self.modules == other.modules
                    && (own.mode, &own.type_name, &own.name) == (it.mode, &it.type_name, &it.name)
                    && admits(&it.key)
            }),
            (None, Some((last, outer))) => {
                other.modules.starts_with(outer)
                    && other.modules.get(outer.len()).is_some_and(|it| it.name == last.name && admits(&it.key))
            }
            (None, None) => true,
        }
    }

    /// Reads the module steps at the start of `text`, and gives what follows their last `.`.
    pub fn split_modules(mut text: &str) -> Option<(Vec<ModuleStep>, &str)> {
        let mut modules = Vec::new();
        while let Some(rest) = text.strip_prefix("module.") {
            let (name, rest) = split_name(rest)?;
            let (key, rest) = InstanceKey::split(rest)?;
            modules.push(ModuleStep { name, key });
            text = if rest.is_empty() { rest } else { rest.strip_prefix('.').filter(|rest| !rest.is_empty())? };
        }
        Some((modules, text))
    }
}

/// Some text is not an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NotAnAddress(String);

impl fmt::Display for NotAnAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` is not an address such as `module.app[\"eu\"]` or `aws_instance.web[0]`", self.0)?;
        let has_bare_key = self.0.split('[').skip(1).any(|key| key.starts_with(char::is_alphabetic));
        f.write_str(if has_bare_key { "; a key needs its double quotes, so put the whole in single ones" } else { "" })
    }
}

impl std::error::Error for NotAnAddress {}

impl FromStr for Address {
    type Err = NotAnAddress;

    fn from_str(text: &str) -> Result<Address, NotAnAddress> {
        let parsed = Address::split_modules(text).and_then(|(modules, rest)| match rest {
            "" => (!modules.is_empty()).then_some(Address { modules, resource: None }),
            _ => Some(Address { modules, resource: Some(parse_resource(rest)?) }),
        });
        parsed.ok_or_else(|| NotAnAddress(text.into()))
    }
}

fn parse_resource(text: &str) -> Option<ResourceStep> {
    let (mode, text) = match text.split_once('.')? {
        ("data", rest) => (Mode::Data, rest),
        ("ephemeral", rest) => (Mode::Ephemeral, rest),
        ("resource", rest) => (Mode::Managed, rest),
        _ => (Mode::Managed, text),
    };
    let (type_name, rest) = split_name(text)?;
    let (name, rest) = split_name(rest.strip_prefix('.')?)?;
    let (key, rest) = InstanceKey::split(rest)?;
    rest.is_empty().then_some(ResourceStep { mode, type_name, name, key })
}

fn split_name(text: &str) -> Option<(Arc<str>, &str)> {
    let is_part = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-') || !(c.is_ascii() || is_control(c));
    let (name, rest) = text.split_at(text.find(|c| !is_part(c)).unwrap_or(text.len()));
    name.starts_with(|c: char| !c.is_ascii_digit() && c != '-').then(|| (name.into(), rest))
}

impl InstanceKey {
    /// Reads the key at the start of `text`, if there is one, and gives what follows it.
    pub fn split(text: &str) -> Option<(InstanceKey, &str)> {
        let Some(inside) = text.strip_prefix('[') else { return Some((InstanceKey::None, text)) };
        if let Some(quoted) = inside.strip_prefix('"') {
            let (name, rest) = split_quoted(quoted)?;
            return Some((InstanceKey::Name(name.into()), rest.strip_prefix(']')?));
        }
        let (digits, rest) = inside.split_once(']').filter(|(it, _)| it.bytes().all(|it| it.is_ascii_digit()))?;
        Some((InstanceKey::Index(digits.parse().ok()?), rest))
    }
}

/// The text up to a closing quote, without its escapes, and what follows that quote.
fn split_quoted(mut text: &str) -> Option<(String, &str)> {
    let mut plain = String::new();
    loop {
        let from_code = |digits: usize| {
            let code = u32::from_str_radix(text.get(2..2 + digits)?, 16).ok()?;
            Some((char::from_u32(code)?, 2 + digits))
        };
        let (next, length) = match text.as_bytes() {
            [b'"', ..] => return Some((plain, &text[1..])),
            [b'\\', b'n', ..] => ('\n', 2),
            [b'\\', b'r', ..] => ('\r', 2),
            [b'\\', b't', ..] => ('\t', 2),
            [b'\\', b'u', ..] => from_code(4)?,
            [b'\\', b'U', ..] => from_code(8)?,
            [b'\\', escaped @ (b'"' | b'\\'), ..] => (char::from(*escaped), 2),
            [b'\\', ..] => return None,
            [b'$', b'$', b'{', ..] => ('$', 2),
            [b'%', b'%', b'{', ..] => ('%', 2),
            _ => text.chars().next().map(|next| (next, next.len_utf8()))?,
        };
        plain.push(next);
        text = &text[length..];
    }
}

/// Text as a string of the language, in its quotes.
pub fn quoted(text: &str) -> String {
    let mut written = String::from('"');
    for (at, c) in text.char_indices() {
        match c {
            '\n' => written += "\\n",
            '\r' => written += "\\r",
            '\t' => written += "\\t",
            '"' | '\\' => written.extend(['\\', c]),
            '$' | '%' if text[at + 1..].starts_with('{') => written.extend([c, c]),
            _ if is_control(c) || (c.is_whitespace() && c != ' ') => _ = write!(written, "\\u{:04x}", u32::from(c)),
            _ => written.push(c),
        }
    }
    written + "\""
}

impl fmt::Display for InstanceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            InstanceKey::None => Ok(()),
            InstanceKey::Index(index) => write!(f, "[{index}]"),
            InstanceKey::Name(name) => write!(f, "[{}]", quoted(name)),
        }
    }
}

impl fmt::Display for ModuleStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "module.{}{}", self.name, self.key)
    }
}

impl fmt::Display for ResourceStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self.mode {
            Mode::Managed => "",
            Mode::Data => "data.",
            Mode::Ephemeral => "ephemeral.",
        };
        write!(f, "{prefix}{}.{}{}", self.type_name, self.name, self.key)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let modules = self.modules.iter().map(|step| step as &dyn fmt::Display);
        let steps = modules.chain(self.resource.iter().map(|step| step as &dyn fmt::Display));
        steps.enumerate().try_for_each(|(at, step)| write!(f, "{}{step}", if at == 0 { "" } else { "." }))
    }
}
