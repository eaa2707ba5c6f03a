//! Any expression has a value or errors, within the limits, and a value that can be printed is of its own type.

#![no_main]

use std::sync::LazyLock;

use stepwright_hcl::{Context, Expression, Marks, Source, Type, Value};

/// It reaches no file.
static CONTEXT: LazyLock<Context> = LazyLock::new(|| {
    let unknowns = [
        ("u", Type::Any),
        ("s", Type::String),
        ("n", Type::Number),
        ("b", Type::Bool),
        ("l", Type::list(Type::String)),
        ("t", Type::set(Type::Number)),
        ("m", Type::map(Type::Any)),
    ];
    let context = Context::new().variable("e", Value::from("e").marked(Marks::EPHEMERAL));
    unknowns.into_iter().fold(context, |context, (name, ty)| context.variable(name, Value::unknown(ty)))
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(expression) = Expression::parse(&Source::new("fuzz", text)) else { return };
    match expression.evaluate(&CONTEXT) {
        Ok(value) => {
            drop(value.to_string());
            assert!(value.convert(value.ty()).is_ok());
        }
        Err(errors) => errors.iter().for_each(|error| drop(error.render(false))),
    }
});
