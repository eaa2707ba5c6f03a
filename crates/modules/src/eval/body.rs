//! The value of what is written in a block.

use std::sync::Arc;

use stepwright_hcl::{Errors, Marks, Type, Value};

use super::{Frame, Outcome, Stop};
use crate::graph::{Body, Bound, Item, Nesting, Part};

/// An object with the body's properties, each in its type. With `is_stored`, only a write-only one may be ephemeral.
pub(super) fn evaluate(frame: &Frame<'_>, body: &Body, is_stored: bool) -> Outcome {
    let (mut properties, mut errors) = (body.absent.clone(), Vec::new());
    for part in &body.parts {
        match property(frame, part, is_stored) {
            Ok(value) => properties.push((part.name.clone(), value)),
            Err(Stop::Failed(failed)) => errors.extend(failed),
            Err(unavailable) => return Err(unavailable),
        }
    }
    Ok(Errors::check(Value::object(properties), errors)?)
}

/// A block with its label, if it has one.
type Labelled = (Option<Arc<str>>, Value);

fn property(frame: &Frame<'_>, part: &Part, is_stored: bool) -> Outcome {
    let is_stored = is_stored && !part.is_write_only;
    let (mut blocks, mut unknown) = (Vec::<Labelled>::new(), None);
    for item in &part.items {
        match item {
            Item::Attribute(bound) => return attribute(frame, part, bound, is_stored),
            Item::Block { label, body } => blocks.push((label.clone(), evaluate(frame, body, is_stored)?)),
            Item::Dynamic { for_each, label, content } => {
                match generated(frame, for_each, label.as_ref(), content, is_stored)? {
                    Generated::Blocks(generated) => blocks.extend(generated),
                    Generated::Unknown(marks) => *unknown.get_or_insert(Marks::NONE) |= marks,
                }
            }
        }
    }
    let value = match (part.nesting, unknown) {
        (_, Some(marks)) => Value::unknown(Type::Any).marked(marks),
        (Nesting::Single, _) if blocks.len() > 1 => {
            return Err(part.place.error(format!("only one {:?} block is allowed", part.name)).into());
        }
        (Nesting::Single | Nesting::ListOrNull, _) if blocks.is_empty() => Value::null(Type::Any),
        (Nesting::Single, _) => blocks.remove(0).1,
        (Nesting::List | Nesting::ListOrNull, _) => Value::tuple(blocks.into_iter().map(|(_, block)| block)),
        (Nesting::Map, _) => {
            let count = blocks.len();
            let by_label = Value::object(blocks.into_iter().map(|(label, block)| (label.unwrap_or_default(), block)));
            if by_label.entries().len() < count {
                return Err(part.place.error(format!("two {:?} blocks have the same label", part.name)).into());
            }
            by_label
        }
    };
    Ok(value
        .convert(&part.ty)
        .map_err(|problem| part.place.error(format!("these blocks do not fit together: {problem}")))?)
}

fn attribute(frame: &Frame<'_>, part: &Part, bound: &Bound, is_stored: bool) -> Outcome {
    let unfit = |problem| frame.error(bound, format!("this does not fit the attribute {:?}: {problem}", part.name));
    let value = frame.evaluate(bound)?.convert(&part.ty).map_err(unfit)?;
    // The engine checks an object's attributes one by one, since some of them may be write-only.
    if is_stored && !part.has_write_only && value.all_marks().contains(Marks::EPHEMERAL) {
        return Err(frame.error(
            bound,
            format!("this is ephemeral, and {:?} is stored; only a write-only attribute takes it", part.name),
        ));
    }
    Ok(value)
}

enum Generated {
    Blocks(Vec<Labelled>),
    /// How many there will be is not known.
    Unknown(Marks),
}

fn generated(
    frame: &Frame<'_>,
    for_each: &Bound,
    label: Option<&Bound>,
    content: &Body,
    is_stored: bool,
) -> Outcome<Generated> {
    let all = frame.evaluate(for_each)?;
    if all.is_null() || matches!(all.ty(), Type::Bool | Type::Number | Type::String) {
        return Err(
            frame.error(for_each, "the `for_each` of a `dynamic` block takes a list, a set, a map or an object")
        );
    }
    if is_stored && all.marks().contains(Marks::EPHEMERAL) {
        return Err(frame.error(for_each, "this is ephemeral, and the blocks that it makes are stored"));
    }
    let unknown = Value::unknown(Type::Any);
    // The content is still evaluated where there are no elements to go by, so that its errors are found.
    let elements = if all.is_known() { elements(&all) } else { vec![(unknown.clone(), unknown)] };
    let (mut blocks, mut is_known) = (Vec::new(), all.is_known());
    for (key, value) in elements {
        let iterator = Value::object([("key", key), ("value", value)]).marked(all.marks());
        let iterators = [frame.iterators, &[iterator]].concat();
        let frame = Frame { iterators: &iterators, ..*frame };
        let name = label.map(|label| {
            let name =
                frame.evaluate(label)?.convert(&Type::String).ok().filter(|it| !it.is_null() && it.marks().is_empty());
            name.ok_or_else(|| frame.error(label, "a label must be a string that is not secret"))
        });
        let name = name.transpose()?;
        is_known &= name.as_ref().is_none_or(Value::is_known);
        blocks.push((
            name.as_ref().and_then(Value::as_str).map(Arc::from),
            evaluate(&frame, content, is_stored)?.marked(all.marks()),
        ));
    }
    Ok(if is_known { Generated::Blocks(blocks) } else { Generated::Unknown(all.marks()) })
}

/// Each key and element of a collection. The key of a set's element is the element.
pub(super) fn elements(all: &Value) -> Vec<(Value, Value)> {
    let is_set = !all.items().is_empty() && matches!(all.ty(), Type::Set(_));
    let items = all
        .items()
        .iter()
        .zip(0..)
        .map(|(item, at)| (if is_set { item.clone() } else { Value::from(at) }, item.clone()));
    items.chain(all.entries().iter().map(|(key, value)| (Value::from(&**key), value.clone()))).collect()
}
