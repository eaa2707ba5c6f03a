//! Whether a value keeps the promise that a preview made.

use stepwright_model::{Map, Path, Segment, Value};

/// The first place where `actual` is not what `planned` showed as known.
///
/// A planned unknown admits any value, or none. Secret marks make no difference, and the path
/// never leads inside a secret.
pub fn first_departure(planned: &Map, actual: &Map) -> Option<Path> {
    in_maps(planned, actual).map(|inside_out| inside_out.into_iter().rev().collect())
}

fn in_maps(planned: &Map, actual: &Map) -> Option<Vec<Segment>> {
    let mut keys = planned.keys().chain(actual.keys().filter(|key| !planned.contains(key)));
    keys.find_map(|key| below(Segment::Key(key.clone()), &planned[key], &actual[key]))
}

fn below(segment: Segment, planned: &Value, actual: &Value) -> Option<Vec<Segment>> {
    let mut path = in_values(planned, actual)?;
    path.push(segment);
    Some(path)
}

fn in_values(planned: &Value, actual: &Value) -> Option<Vec<Segment>> {
    let admits = |planned: &Value, actual: &Value| in_values(planned, actual).is_none();
    let holds = match (planned, actual) {
        (Value::Unknown, _) => true,
        _ if planned == actual => true,
        (Value::Secret(_), _) | (_, Value::Secret(_)) => admits(planned.plain(), actual.plain()),
        (Value::Map(planned), Value::Map(actual)) => return in_maps(planned, actual),
        (Value::Tagged(planned), Value::Tagged(actual)) if planned.tag == actual.tag => {
            return in_maps(&planned.fields, &actual.fields);
        }
        (Value::List(planned), Value::List(actual)) if planned.len() == actual.len() => {
            let mut items = planned.iter().zip(actual.iter()).enumerate();
            return items.find_map(|(place, (planned, actual))| below(Segment::Index(place), planned, actual));
        }
        // Items may merge once they are known, so a set can shrink.
        (Value::Set(planned), Value::Set(actual)) => {
            actual.len() <= planned.len()
                && actual.iter().all(|item| planned.iter().any(|promise| admits(promise, item)))
                && planned.iter().all(|promise| actual.iter().any(|item| admits(promise, item)))
        }
        _ => false,
    };
    (!holds).then(Vec::new)
}
