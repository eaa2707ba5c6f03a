//! Values and types as `tofu console` prints them.

use std::collections::HashSet;
use std::fmt::{self, Formatter, Write};

use super::{Data, Marks, Value};
use crate::text::quoted;
use crate::types::Type;

impl fmt::Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_value(self, 0, f)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.as_unknown() {
            Some(unknown) if self.marks().is_empty() => unknown.fmt(f),
            _ => write_value(self, 0, f),
        }
    }
}

fn write_value(value: &Value, indent: usize, f: &mut Formatter<'_>) -> fmt::Result {
    let kind = value.kind();
    let (open, close) = match value.data() {
        Data::Unknown(_) => return f.write_str("(known after apply)"),
        _ if value.marks().contains(Marks::SENSITIVE) => return f.write_str("(sensitive value)"),
        _ if value.marks().contains(Marks::EPHEMERAL) => return f.write_str("(ephemeral value)"),
        _ if !value.marks().is_empty() => return f.write_str("(sensitive value)"),
        Data::Null(ty) => return write_null(ty, f),
        Data::Bool(truth) => return write!(f, "{truth}"),
        Data::Number(number) => return write!(f, "{number}"),
        Data::String(text) => return write_string(text, indent, f),
        Data::Sequence(_) => ('[', ']'),
        Data::Mapping(_) => ('{', '}'),
    };
    if kind.is_collection() {
        write!(f, "to{}(", kind.name())?;
    }
    f.write_char(open)?;
    let inner = indent + 2;
    for item in value.items() {
        write!(f, "\n{:inner$}", "")?;
        write_value(item, inner, f)?;
        f.write_char(',')?;
    }
    for (key, element) in value.entries() {
        write!(f, "\n{:inner$}", "")?;
        write_string(key, inner, f)?;
        f.write_str(" = ")?;
        write_value(element, inner, f)?;
    }
    if value.parts().next().is_some() {
        write!(f, "\n{:indent$}", "")?;
    }
    f.write_char(close)?;
    if kind.is_collection() { f.write_char(')') } else { Ok(()) }
}

fn write_null(ty: &Type, f: &mut Formatter<'_>) -> fmt::Result {
    let name = ty.kind().name();
    match ty.element() {
        Some(element) => write!(f, "to{name}(null) /* of {} */", element.in_words()),
        None if *ty == Type::Any => f.write_str("null"),
        None if ty.kind().is_primitive() => write!(f, "to{name}(null)"),
        None => write!(f, "null /* {name} */"),
    }
}

fn write_string(text: &str, indent: usize, f: &mut Formatter<'_>) -> fmt::Result {
    if !text.contains('\n') {
        return f.write_str(&quoted(text));
    }
    let lines: HashSet<&str> = text.split('\n').map(str::trim).filter(|line| line.starts_with("EOT")).collect();
    let mut marker = "EOT".to_owned();
    while lines.contains(&*marker) {
        marker.push('_');
    }
    write!(f, "<<{}{marker}", if indent > 0 { "-" } else { "" })?;
    text.split('\n').chain([&*marker]).try_for_each(|line| write!(f, "\n{:indent$}{line}", ""))
}

impl Type {
    /// The type over several lines, as the console's `type` function shows it.
    #[doc(hidden)]
    pub fn to_console_text(&self) -> String {
        type_for_console(self, 0)
    }
}

fn type_for_console(ty: &Type, indent: usize) -> String {
    let lines = |parts: Vec<(String, &Type)>| {
        let line = |(label, ty): &(String, &Type)| {
            format!("\n{:1$}{label}{2},", "", indent + 4, type_for_console(ty, indent + 4))
        };
        if parts.is_empty() {
            String::new()
        } else {
            format!("{}\n{:indent$}", parts.iter().map(line).collect::<String>(), "")
        }
    };
    let name = ty.kind().name();
    match (ty, ty.element()) {
        (Type::Tuple(elements), _) => {
            format!("tuple([{}])", lines(elements.iter().map(|it| (String::new(), it)).collect()))
        }
        (Type::Object(attributes), _) => {
            format!("object({{{}}})", lines(attributes.iter().map(|it| (format!("{}: ", it.name), &it.ty)).collect()))
        }
        (_, Some(element @ (Type::Tuple(_) | Type::Object(_)))) => {
            format!("{name}({})", lines(vec![(String::new(), element)]))
        }
        (_, Some(element)) => format!("{name}({})", type_for_console(element, indent)),
        _ => name.to_owned(),
    }
}
