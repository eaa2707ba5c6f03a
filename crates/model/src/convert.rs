//! Rust's own types as values.

use std::sync::Arc;

use crate::{Map, Number, Value};

macro_rules! value_from {
    ($variant:ident: $($source:ty),+) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Value {
                Value::$variant(value.into())
            }
        }
    )+};
}

value_from!(Bool: bool);
value_from!(Number: Number, i32, i64, u16, u32, u64, usize);
value_from!(String: &str, String, Arc<str>);
value_from!(Map: Map);

impl From<&String> for Value {
    fn from(text: &String) -> Value {
        text.as_str().into()
    }
}

impl From<&Value> for Value {
    fn from(value: &Value) -> Value {
        value.clone()
    }
}

impl From<f64> for Value {
    /// The shortest decimal that reads back as this float. NaN becomes null, as in JSON.
    fn from(float: f64) -> Value {
        Number::from_f64(float).into()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Value {
        value.map_or(Value::Null, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Value {
        Value::list(items)
    }
}

impl<T: Into<Value>, const N: usize> From<[T; N]> for Value {
    fn from(items: [T; N]) -> Value {
        Value::list(items)
    }
}
