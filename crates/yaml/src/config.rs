//! Configuration: its types, and matching what is given to what is declared.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use stepwright::{Map, Number, Value};
use stepwright_internal::wording::is_typo_of;

use crate::outline::{Expr, Form, Outline};
use crate::problem::Faults;
use crate::scalar::{self, Literal};
use crate::source::{Source, Span};
use crate::{tree, words};

#[derive(Clone, PartialEq)]
pub(crate) enum ConfigType {
    Any,
    String,
    Integer,
    Number,
    /// A number that keeps its spelling, since nothing says that it is a quantity.
    Numeral,
    Boolean,
    List(Box<ConfigType>),
    Map,
}

/// The configuration of one program, sorted by use.
#[derive(Default)]
pub(crate) struct Given {
    /// The values of declared keys, by item, each with its key as it was given.
    pub values: HashMap<usize, (Arc<str>, Literal)>,
    /// Settings that the file does not declare, by package.
    pub settings: BTreeMap<Arc<str>, Map>,
}

/// A key without the project's name before it.
pub(crate) fn own_key<'a>(project: &str, key: &'a str) -> &'a str {
    key.strip_prefix(project).and_then(|rest| rest.strip_prefix(':')).unwrap_or(key)
}

/// The package and the name of a provider's setting.
pub(crate) fn setting(own_key: &str) -> Option<(&str, &str)> {
    own_key.split_once(':')
}

impl ConfigType {
    /// Pulumi's older spellings, such as `List<String>`, are understood too.
    pub(crate) fn named(name: &str) -> Result<ConfigType, String> {
        let simple = |name: &str| match name {
            "string" => Some(ConfigType::String),
            "integer" => Some(ConfigType::Integer),
            "number" => Some(ConfigType::Number),
            "boolean" => Some(ConfigType::Boolean),
            "array" => Some(ConfigType::List(Box::new(ConfigType::Any))),
            "object" => Some(ConfigType::Map),
            _ => None,
        };
        let lower = name.to_ascii_lowercase();
        let list = || Some(ConfigType::List(Box::new(simple(lower.strip_prefix("list<")?.strip_suffix('>')?)?)));
        simple(&lower).or_else(list).ok_or_else(|| words::unknown("type", name, words::CONFIG_TYPES))
    }

    pub(crate) fn of_default(default: Option<&Expr>) -> ConfigType {
        match default.map(|default| &default.form) {
            Some(Form::Literal(Literal { written: Value::Bool(_), .. })) => ConfigType::Boolean,
            Some(Form::Literal(Literal { written: Value::Number(_), .. } | Literal { numeric: Some(_), .. })) => {
                ConfigType::Numeral
            }
            Some(Form::List(_)) => ConfigType::List(Box::new(ConfigType::Any)),
            Some(Form::Map(_)) => ConfigType::Map,
            _ => ConfigType::Any,
        }
    }

    /// Whether it says if `1.10` is text or a number.
    pub(crate) fn decides_text_or_number(&self) -> bool {
        match self {
            ConfigType::Any | ConfigType::Numeral | ConfigType::Map => false,
            ConfigType::List(items) => items.decides_text_or_number(),
            _ => true,
        }
    }

    /// The value as this type. The error never shows it.
    pub(crate) fn convert(&self, value: &Value) -> Result<Value, String> {
        let number = || value.as_number().cloned().or_else(|| value.as_str()?.parse::<Number>().ok());
        let (expected, converted) = match self {
            _ if value.is_null() || value.is_unknown() => return Ok(value.clone()),
            ConfigType::Any => return Ok(value.clone()),
            ConfigType::String => ("a string", scalar::text(value).ok().map(Value::from)),
            ConfigType::Integer => ("an integer", number().filter(Number::is_integer).map(Value::from)),
            ConfigType::Number => ("a number", number().map(Value::from)),
            ConfigType::Numeral => ("a number", number().map(|_| value.clone())),
            ConfigType::Boolean => ("true or false", scalar::flag(value).ok().map(Value::from)),
            ConfigType::Map => ("a map", value.as_map().map(|_| value.clone())),
            ConfigType::List(kind) => {
                let convert = |item| kind.convert(item).map_err(|fault| format!("in the list, {fault}"));
                let items = value.as_items().map(|items| items.iter().map(convert).collect::<Result<Vec<_>, _>>());
                ("a list", items.transpose()?.map(Value::from))
            }
        };
        let wrong = || match value.plain() {
            Value::String(_) | Value::Number(_) => {
                format!("expected {expected}, found {} that is not one", value.describe())
            }
            other => format!("expected {expected}, found {}", other.describe()),
        };
        Ok(converted.ok_or_else(wrong)?.secret_if(value.is_secret()))
    }

    /// Reads text from a command line as YAML, where the type calls for more than text.
    fn interpret(&self, value: &Value) -> Literal {
        let as_yaml = |text: &str| {
            let (root, faults) = tree::parse(&mut Source::new(text, "").ok()?).ok()?;
            (faults.is_empty() && !root.is_null()).then(|| root.literal())
        };
        let is_structured = matches!(self, ConfigType::Numeral | ConfigType::List(_) | ConfigType::Map);
        let Some(Literal { written, numeric }) = value.as_str().filter(|_| is_structured).and_then(as_yaml) else {
            return Literal::of(value);
        };
        let mark = |read: Value| read.secret_if(value.is_secret());
        Literal { written: mark(written), numeric: numeric.map(mark) }
    }
}

impl Given {
    /// Faults in keys that have no line of their own are put at `elsewhere`.
    pub(crate) fn sort(outline: &Outline, config: &Map, elsewhere: Span, faults: &mut Faults) -> Given {
        let declared: BTreeMap<&str, _> =
            outline.configs().enumerate().map(|(index, (item, config))| (&*item.name, (index, config))).collect();
        let packages: BTreeSet<&str> = outline.packages().into_iter().map(|it| it.package).collect();
        let mut given = Given::default();
        for (written, value) in config.iter().filter(|(_, value)| !value.is_null()) {
            let key = own_key(&outline.project, written);
            if key != &**written && !config[key].is_null() && config[key] != *value {
                faults.add_another(
                    elsewhere,
                    format!("`{key}` and `{written}` are one key, and are given different values"),
                );
            }
            match (declared.get(key), setting(key)) {
                (Some((index, entry)), _) => {
                    _ = given.values.insert(*index, (written.clone(), entry.kind.interpret(value)))
                }
                (None, Some((package, name))) => {
                    // Settings may stay after their package's last resource has gone, so an unused package is refused
                    // only if it looks like a typo.
                    let meant = packages.iter().copied().chain([&*outline.project]).find(|it| is_typo_of(package, it));
                    if let Some(meant) = meant.filter(|_| !packages.contains(package)) {
                        faults.add_another(
                            elsewhere,
                            format!("unknown config key `{written}`; did you mean `{meant}:{name}`?"),
                        );
                    }
                    let settings = given.settings.entry(package.into()).or_default();
                    *settings = settings.with(name, value);
                }
                (None, None) => {
                    let known: Vec<&str> = declared.keys().copied().collect();
                    faults.add_another(elsewhere, words::unknown("config key", key, &known));
                }
            }
            faults.attribute_to_config_key(elsewhere, written);
        }
        given
    }
}
