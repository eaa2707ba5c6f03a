//! Functions that change a value's type or its marks.

use super::{Call, Function, Parameter, Reach, any, wrong_type};
use crate::convert::with_article;
use crate::problem::Outcome;
use crate::types::Type;
use crate::unify::is_convertible;
use crate::value::{Marks, Value};

pub(super) fn functions() -> Vec<Function> {
    let to =
        |name, returns| Function::generic(name, [any("value").or_null().with_marks()], returns, convert).maybe_null();
    let marking =
        |name, body| Function::generic(name, [any_value_as_it_is()], |it| Ok(it[0].ty().clone()), body).maybe_null();
    let removed = |name, returns| Function::generic(name, [], returns, convert).and_any_number_of(any_value_as_it_is());
    vec![
        to("tobool", |it| convertible(&it[0], Type::Bool)),
        to("tonumber", |it| convertible(&it[0], Type::Number)),
        to("tostring", |it| convertible(&it[0], Type::String)),
        to("tolist", |it| convertible(&it[0], Type::list(Type::Any))),
        to("tomap", |it| convertible(&it[0], Type::map(Type::Any))),
        to("toset", |it| convertible(&it[0], Type::set(Type::Any))),
        removed("list", |_| Err("it was removed in Terraform 0.15; write `tolist([…])`".into())),
        removed("map", |_| Err("it was removed in Terraform 0.15; write `tomap({…})`".into())),
        marking("sensitive", |call| Ok(call[0].clone().marked(Marks::SENSITIVE))).reaching(Reach::OneElement),
        marking("nonsensitive", |call| Ok(call[0].clone().unmarked(Marks::SENSITIVE | Marks::CONCEALED)))
            .reaching(Reach::OneElement),
        marking("ephemeralasnull", |call| Ok(ephemeral_as_null(&call[0]))),
        Function::new("issensitive", [any_value_as_it_is()], Type::Bool, |call| {
            Ok(Value::from_answer(call[0].is_known().then(|| call[0].marks().contains(Marks::SENSITIVE))))
        })
        .reaching(Reach::OneElement),
    ]
}

fn any_value_as_it_is() -> Parameter {
    any("value").or_null().or_unknown().with_marks()
}

fn convertible(value: &Value, to: Type) -> Outcome<Type> {
    match value.ty() {
        from if is_convertible(from, &to) => Ok(to),
        _ => Err(value
            .convert(&to)
            .err()
            .map_or_else(|| wrong_type(0, value, with_article(&to)), |it| it.in_argument(0))),
    }
}

fn convert(call: &Call) -> Outcome<Value> {
    call.outside.budget.read(4 * call[0].size())?;
    call[0].convert(&call.returns).map_err(|problem| problem.in_argument(0))
}

/// An unknown also loses what was known about it, as it does under OpenTofu.
fn ephemeral_as_null(value: &Value) -> Value {
    let marks = value.marks().without(Marks::EPHEMERAL);
    if !value.is_known() {
        Value::unknown(value.ty().clone()).marked(marks)
    } else if marks != value.marks() {
        Value::null(value.ty().clone()).marked(marks)
    } else {
        value.with_each_part(ephemeral_as_null)
    }
}
