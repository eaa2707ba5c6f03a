//! `yamlencode` and `yamldecode`.
//!
//! No library reads or writes YAML here. OpenTofu has an old dialect of version 1.1, which today's parsers read
//! otherwise in places, and the same text must give the same value.

mod cursor;
mod meaning;
mod read;
mod scalars;
mod tokens;
mod write;

use super::{Function, any, string};
use crate::types::Type;

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::new("yamlencode", [any("value").or_null()], Type::String, |call| {
            if call[0].is_wholly_known() { write::document(&call[0]).map(Into::into) } else { Ok(call.unknown()) }
        })
        .maybe_null(),
        Function::new("yamldecode", [string("text")], Type::Any, read::document).maybe_null(),
    ]
}
