//! A value in the three parts that a JSON plan has for it.

use stepwright::{Map, Value};
use stepwright_hcl::Type;

use crate::boundary;

pub(super) struct Shown {
    /// An unknown is left out of an object, and is null anywhere else.
    pub value: Value,
    /// Of the same shape, and true wherever the value is unknown.
    pub unknown: Value,
    /// Of the same shape, and true wherever the value is secret.
    pub sensitive: Value,
}

impl Shown {
    pub(super) fn of(value: &stepwright_hcl::Value, shows_secrets: bool) -> Shown {
        let is_secret = !value.marks().is_empty();
        if !value.is_known() || (is_secret && !shows_secrets) {
            return Shown {
                value: Value::Null,
                unknown: (!value.is_wholly_known()).into(),
                sensitive: is_secret.into(),
            };
        }
        let shown = match value.ty() {
            Type::Map(_) | Type::Object(_) if !value.is_null() => {
                let parts: Vec<_> =
                    value.entries().iter().map(|(key, it)| (key, Shown::of(it, shows_secrets))).collect();
                let map = |pick: fn(&Shown) -> Option<&Value>| {
                    Value::from(parts.iter().filter_map(|(key, it)| Some(((*key).clone(), pick(it)?))).collect::<Map>())
                };
                Shown {
                    value: map(|it| Some(&it.value).filter(|_| it.unknown != true.into())),
                    unknown: map(|it| Some(&it.unknown).filter(|it| **it != false.into())),
                    sensitive: map(|it| Some(&it.sensitive).filter(|it| **it != false.into())),
                }
            }
            Type::List(_) | Type::Set(_) | Type::Tuple(_) if !value.is_null() => {
                let parts: Vec<_> = value.items().iter().map(|it| Shown::of(it, shows_secrets)).collect();
                let list = |pick: fn(&Shown) -> &Value| Value::list(parts.iter().map(pick));
                Shown {
                    value: list(|it| &it.value),
                    unknown: list(|it| &it.unknown),
                    sensitive: list(|it| &it.sensitive),
                }
            }
            _ => Shown { value: boundary::to_engine(value).revealed(), unknown: false.into(), sensitive: false.into() },
        };
        Shown { sensitive: if is_secret { true.into() } else { shown.sensitive }, ..shown }
    }
}
