//! What an `import` block asks for.

use stepwright_hcl::{Marks, Type, Value};
use stepwright_internal::address::InstanceKey;

use super::body::elements;
use super::{Frame, Outcome, Repeated};
use crate::boundary;
use crate::config::key_of;
use crate::graph::{Bound, ImportNode};

/// An object with the id or the identity for each address; unknown unless all of that is known.
pub(super) fn evaluate(frame: &Frame<'_>, import: &ImportNode) -> Outcome {
    let Some(for_each) = &import.for_each else {
        return Ok(one(frame, import)?.map_or(Value::unknown(Type::Any), |it| Value::object([it])));
    };
    let all = plain(frame, for_each)?;
    if !all.is_known() {
        return Ok(Value::unknown(Type::Any));
    }
    if matches!(all.ty(), Type::Bool | Type::Number | Type::String) {
        return Err(frame.error(for_each, "the `for_each` of an import takes a list, a set, a map or an object"));
    }
    let mut imports = Vec::new();
    for (key, value) in &elements(&all) {
        let Some(wanted) = one(&Frame { repeated: Repeated::Element { key, value }, ..*frame }, import)? else {
            return Ok(Value::unknown(Type::Any));
        };
        imports.push(wanted);
    }
    let (count, by_address) = (imports.len(), Value::object(imports));
    if by_address.entries().len() < count {
        return Err(frame.error(for_each, "two elements of this are imported to the same address"));
    }
    Ok(by_address)
}

/// `None` if the address or the id is not known.
fn one(frame: &Frame<'_>, import: &ImportNode) -> Outcome<Option<(String, Value)>> {
    let mut keys = Vec::new();
    for bound in &import.keys {
        keys.push(match bound.as_ref().map(|it| Ok::<_, super::Stop>((it, plain(frame, it)?))).transpose()? {
            None => InstanceKey::None,
            Some((_, key)) if !key.is_known() => return Ok(None),
            Some((bound, key)) => {
                key_of(&key).ok_or_else(|| frame.error(bound, "a key must be a string or a whole number"))?
            }
        });
    }
    let mut address = import.to.clone().with_key(keys.pop().unwrap_or_default());
    address.modules.iter_mut().zip(keys).for_each(|(step, key)| step.key = key);

    let refuse = |why: String| frame.error(&import.by, why);
    let resource = frame.evaluation.graph.resource(import.resource).expect("only a resource is imported");
    let ty = match resource.shape.plugin.schema.identity(&resource.address.type_name) {
        _ if !import.is_by_identity => Type::String,
        Ok(Some(block)) => boundary::written_type(&stepwright_terraform::schema::Type::Object(block.clone())),
        _ => return Err(refuse(format!("a {} has no identity; import it by `id`", resource.address.type_name))),
    };
    let given = plain(frame, &import.by)?;
    if let Some((name, _)) =
        given.entries().iter().find(|(name, _)| import.is_by_identity && ty.attribute(name).is_none())
    {
        return Err(refuse(format!("the identity has no attribute {name:?}")));
    }
    let by = given.convert(&ty).map_err(|problem| refuse(format!("this does not identify an object: {problem}")))?;
    if by.as_str() == Some("") {
        return Err(refuse("the id to import cannot be empty".into()));
    }
    Ok(by.is_wholly_known().then(|| (address.to_string(), by)))
}

fn plain(frame: &Frame<'_>, bound: &Bound) -> Outcome {
    let value = frame.evaluate(bound)?;
    if value.is_null() || [Marks::SENSITIVE, Marks::EPHEMERAL].into_iter().any(|mark| value.all_marks().contains(mark))
    {
        return Err(frame.error(bound, "in an import, this cannot be null, sensitive or ephemeral"));
    }
    Ok(value)
}
