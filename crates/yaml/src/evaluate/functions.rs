//! The functions. Each passes on secrecy and unknowns, and no error shows a secret.

use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use stepwright::model::{Segment, Tag};
use stepwright::{Path, Value};

use super::term::{Numerals, check_size};
use crate::config::ConfigType;
use crate::{limits, scalar, source, words};

type Computed = Result<Value, String>;

/// Every function but `fn::invoke` and `fn::stackReference`, which the engine calls.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Function {
    Secret,
    ToJson,
    ToBase64,
    FromBase64,
    Join,
    Split,
    Select,
    ReadFile,
    /// An asset or an archive, from the one field that says what it holds.
    Tagged(Tag, &'static str),
}

const NAMES: [(&str, Function); 14] = [
    ("fn::secret", Function::Secret),
    ("fn::toJSON", Function::ToJson),
    ("fn::toBase64", Function::ToBase64),
    ("fn::fromBase64", Function::FromBase64),
    ("fn::join", Function::Join),
    ("fn::split", Function::Split),
    ("fn::select", Function::Select),
    ("fn::readFile", Function::ReadFile),
    ("fn::stringAsset", Function::Tagged(Tag::Asset, "text")),
    ("fn::fileAsset", Function::Tagged(Tag::Asset, "path")),
    ("fn::remoteAsset", Function::Tagged(Tag::Asset, "uri")),
    ("fn::fileArchive", Function::Tagged(Tag::Archive, "path")),
    ("fn::remoteArchive", Function::Tagged(Tag::Archive, "uri")),
    ("fn::assetArchive", Function::Tagged(Tag::Archive, "assets")),
];

impl Function {
    pub(crate) fn named(name: &str) -> Option<Function> {
        NAMES.iter().find_map(|(known, function)| (*known == name).then_some(*function))
    }

    /// The arguments of a function that takes two.
    pub(crate) fn pair(self) -> Option<&'static str> {
        match self {
            Function::Join => Some("[separator, list]"),
            Function::Split => Some("[separator, string]"),
            Function::Select => Some("[index, list]"),
            _ => None,
        }
    }

    /// Whether its argument names a file, which a resource may be about to change.
    pub(super) fn looks_at_the_world(self) -> bool {
        matches!(self, Function::ReadFile | Function::Tagged(_, "path" | "uri"))
    }

    pub(super) fn numerals(self) -> Numerals {
        match self {
            Function::Secret | Function::Select => Numerals::Kept,
            Function::ToJson => Numerals::AsNumbers,
            _ => Numerals::AsText,
        }
    }

    /// Without a `folder`, as in a check, a file's content is unknown.
    pub(super) fn call(self, arguments: &[Value], folder: Option<&std::path::Path>) -> Computed {
        let first = &arguments[0];
        let result = match self {
            Function::Secret => return Ok(Value::secret(first)),
            Function::Select => select(first, &arguments[1]),
            Function::Join => join(first, &arguments[1]),
            Function::Split => split(first, &arguments[1]),
            Function::ToJson => Ok(to_json(first)),
            _ if first.is_unknown() => Ok(Value::Unknown),
            Function::ToBase64 => to_base64(first),
            Function::FromBase64 => from_base64(first),
            Function::ReadFile => read_file(first, folder),
            Function::Tagged(tag, field) => tagged(tag, field, first, folder),
        };
        let name = || NAMES.iter().find(|(_, function)| *function == self).map_or("", |(name, _)| name);
        let result = result.map_err(|fault| format!("{}: {fault}", name()))?;
        Ok(result.secret_if(self != Function::Select && arguments.iter().any(Value::has_secret)))
    }
}

/// The part of the value of `name` at `path`.
pub(super) fn part(name: &str, value: &Value, path: &Path) -> Computed {
    value.at(path).ok_or_else(|| {
        let up_to = |length: usize| value.at(&path.segments()[..length].iter().cloned().collect());
        let reached =
            (0..path.segments().len()).rev().find_map(|length| up_to(length).zip(path.segments().get(length)));
        let advice = match &reached {
            Some((Value::Map(map), Segment::Key(key))) => match words::closest(key, map.keys().map(|key| &**key)) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => format!("the map has no key `{key}`"),
            },
            Some((Value::List(items), Segment::Index(_))) => format!("the list's length is {}", items.len()),
            _ => format!("{} has no such part", reached.map_or(value.describe(), |(found, _)| found.describe())),
        };
        format!("`{name}` has nothing at `{path}`; {advice}")
    })
}

/// The text that a value has inside a string; `None` if it is not known yet.
pub(super) fn in_text(value: &Value) -> Result<Option<Arc<str>>, String> {
    let advice = match value.plain() {
        Value::Unknown => return Ok(None),
        Value::Tagged(tagged) if tagged.tag == Tag::Resource => "; name one of its outputs, such as `.id`",
        Value::List(_) | Value::Set(_) | Value::Map(_) => "; use fn::join or fn::toJSON",
        _ => "",
    };
    scalar::text(value).map(Some).map_err(|_| format!("{} cannot be part of a string{advice}", value.describe()))
}

pub(super) fn concatenate(parts: &[Value]) -> Computed {
    Ok(joined(Some("".into()), parts)?.secret_if(parts.iter().any(Value::has_secret)))
}

fn joined(separator: Option<Arc<str>>, parts: &[Value]) -> Computed {
    let texts: Vec<Option<Arc<str>>> = parts.iter().map(in_text).collect::<Result<_, _>>()?;
    let Some((separator, texts)) = separator.zip(texts.into_iter().collect::<Option<Vec<_>>>()) else {
        return Ok(Value::Unknown);
    };
    check_size(texts.iter().map(|text| text.len() + separator.len()).sum())?;
    Ok(texts.join(&*separator).into())
}

/// `None` if it is not known yet.
fn text(value: &Value) -> Result<Option<Arc<str>>, String> {
    (!value.is_unknown()).then(|| scalar::text(value)).transpose()
}

/// `None` if they are not known yet.
fn items(value: &Value) -> Result<Option<&[Value]>, String> {
    match value.plain() {
        Value::Unknown => Ok(None),
        // The order of a set rests on all of its items.
        Value::Set(_) if value.has_unknown() => Ok(None),
        other => other.as_items().map(Some).ok_or_else(|| format!("expected a list, found {}", other.describe())),
    }
}

fn join(separator: &Value, list: &Value) -> Computed {
    let separator = text(separator)?;
    items(list)?.map_or(Ok(Value::Unknown), |items| joined(separator, items))
}

fn split(separator: &Value, whole: &Value) -> Computed {
    let Some((separator, whole)) = text(separator)?.zip(text(whole)?) else { return Ok(Value::Unknown) };
    let pieces = || whole.split(&*separator).filter(|piece| !(piece.is_empty() && separator.is_empty()));
    check_size(pieces().count() * limits::NODE_BYTES)?;
    Ok(Value::list(pieces()))
}

fn select(index: &Value, list: &Value) -> Computed {
    let index = ConfigType::Integer.convert(index)?;
    let Some(items) = items(list)?.filter(|_| !index.is_unknown()) else {
        return Ok(Value::Unknown.secret_if(index.is_secret() || list.has_secret()));
    };
    let secret = index.is_secret() || list.is_secret();
    let place = index.as_i64().and_then(|place| usize::try_from(place).ok());
    match place.and_then(|place| items.get(place)) {
        Some(item) => Ok(item.clone().secret_if(secret)),
        None if secret => Err("the list has no item at that index".into()),
        None => Err(format!("there is no item {index} in a list of {}; the first is 0", items.len())),
    }
}

/// With the escapes of Terraform's `jsonencode`, so that a stack moved from there shows no change.
fn to_json(value: &Value) -> Value {
    if value.has_unknown() {
        return Value::Unknown;
    }
    let escape = |json: String, c: char| json.replace(c, &format!("\\u{:04x}", u32::from(c)));
    ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(value.revealed().to_string(), escape).into()
}

fn to_base64(value: &Value) -> Computed {
    Ok(match value.as_bytes() {
        Some(bytes) => STANDARD.encode(bytes).into(),
        None => STANDARD.encode(&*scalar::text(value)?).into(),
    })
}

fn from_base64(value: &Value) -> Computed {
    let unwrapped = scalar::text(value)?.replace(['\n', '\r'], "");
    Ok(text_or_bytes(STANDARD.decode(unwrapped).map_err(|_| "this is not base64")?))
}

fn read_file(path: &Value, folder: Option<&std::path::Path>) -> Computed {
    let relative = scalar::text(path)?;
    let Some(folder) = folder else { return Ok(Value::Unknown) };
    match source::read_at_most(&folder.join(&*relative), limits::VALUE_BYTES) {
        Ok(bytes) => Ok(text_or_bytes(bytes)),
        Err(error) => Err(format!("cannot read {path}: {error}")),
    }
}

fn tagged(tag: Tag, field: &str, argument: &Value, folder: Option<&std::path::Path>) -> Computed {
    let is_member = |it: &Value| it.is_unknown() || matches!(it.plain(), Value::Tagged(it) if it.tag != Tag::Resource);
    let content = match (field, argument.as_map()) {
        ("assets", Some(members)) if members.values().all(is_member) => argument.clone(),
        ("assets", _) => return Err("expected a map of assets and archives".into()),
        _ => Value::from(scalar::text(argument)?).secret_if(argument.is_secret()),
    };
    let value = Value::tagged(tag, [(field, content)].into());
    folder.map_or(Ok(value.clone()), |folder| stepwright_assets::hashed(&value, folder))
}

fn text_or_bytes(bytes: Vec<u8>) -> Value {
    String::from_utf8(bytes).map_or_else(|error| Value::Bytes(error.into_bytes().into()), Value::from)
}
