//! `yamlencode` and `yamldecode`.
//!
//! The YAML crates each differ from OpenTofu on texts that people write, such as `[a:]` or `{url: http://host/?query}`.
//! A difference would change a value, or what `try` chooses, so the syntax is read and written here.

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
