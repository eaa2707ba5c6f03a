//! The functions of the provider that is built in, which turn values into the language's text and back.

use std::sync::Arc;

use stepwright_hcl::{Body, Source, Type, Value, is_identifier};
use stepwright_internal::address::quoted;
use stepwright_internal::wording::suggestion;

const NAMES: [&str; 3] = ["decode_tfvars", "encode_expr", "encode_tfvars"];

pub(super) fn call(function: &str, arguments: &[Value]) -> Result<Value, String> {
    if !NAMES.contains(&function) {
        return Err(format!("the provider has no function {function:?}{}", suggestion(function, NAMES)));
    }
    let [argument] = arguments else { return Err(format!("it takes 1 argument, and is given {}", arguments.len())) };
    match function {
        _ if argument.is_null() => Err("its argument cannot be null".into()),
        _ if !argument.is_wholly_known() => {
            Ok(Value::unknown(if function == "decode_tfvars" { Type::Any } else { Type::String }))
        }
        "decode_tfvars" => {
            decode(argument.convert(&Type::String).map_err(|it| it.to_string())?.as_str().unwrap_or_default())
        }
        "encode_expr" => Ok(written(argument, "").into()),
        _ if matches!(argument.ty(), Type::Object(_))
            && argument.entries().iter().all(|(name, _)| is_identifier(name)) =>
        {
            Ok(assignments(argument.entries(), "").into())
        }
        _ => Err("its argument must be an object whose attributes have names that variables can have".into()),
    }
}

fn decode(text: &str) -> Result<Value, String> {
    let attributes = Body::parse(&Source::new("its argument", text)).and_then(|body| body.attributes());
    let values =
        attributes.and_then(|all| all.into_iter().map(|it| Ok((it.name, it.expression.constant()?))).collect());
    values.map(Value::object::<Arc<str>> as fn(Vec<_>) -> _).map_err(|errors| errors[0].to_string())
}

fn written(value: &Value, indent: &str) -> String {
    match value.ty() {
        _ if value.is_null() => "null".into(),
        Type::String => quoted(value.as_str().unwrap_or_default()),
        Type::Map(_) | Type::Object(_) if value.entries().is_empty() => "{}".into(),
        Type::Map(_) | Type::Object(_) => {
            format!("{{\n{}{indent}}}", assignments(value.entries(), &format!("{indent}  ")))
        }
        Type::Bool | Type::Number => value.to_string(),
        _ => format!("[{}]", value.items().iter().map(|item| written(item, indent)).collect::<Vec<_>>().join(", ")),
    }
}

/// A line for each entry. The `=` of neighbours that each take one line are put below one another, as `tofu fmt` does.
fn assignments(entries: &[(Arc<str>, Value)], indent: &str) -> String {
    let name = |name: &str| if is_identifier(name) { name.into() } else { quoted(name) };
    let lines: Vec<(String, String)> = entries.iter().map(|(key, value)| (name(key), written(value, indent))).collect();
    let mut text = String::new();
    for neighbours in lines.chunk_by(|(_, above), (_, below)| !above.contains('\n') && !below.contains('\n')) {
        let width = neighbours.iter().map(|(name, _)| name.chars().count()).max().unwrap_or_default();
        text.extend(neighbours.iter().map(|(name, value)| format!("{indent}{name:width$} = {value}\n")));
    }
    text
}
