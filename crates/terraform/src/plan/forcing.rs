//! Which of the paths that a provider blames really force a replacement.

use stepwright::model::Segment;
use stepwright::{Map, Path, Value};

use super::check::Violation;
use crate::schema::{Block, Type};

/// Those of `blamed` at which something changes, each cut short at the first set on its way.
pub(crate) fn forcing(
    block: &Block,
    prior: &Map,
    planned: &Map,
    blamed: impl Iterator<Item = Path>,
) -> Result<Vec<Path>, Violation> {
    let (prior, planned) = (Value::from(prior.clone()), Value::from(planned.clone()));
    let mut forcing = Vec::new();
    for path in blamed {
        let (path, write_only) = follow(block, &path);
        let changes = match (prior.at(&path), planned.at(&path)) {
            (None, None) => return Err((path, "a replacement because of something that does not exist")),
            (prior, planned) => !planned.unwrap_or_default().equivalent(&prior.unwrap_or_default()),
        };
        if changes || write_only {
            forcing.push(path);
        }
    }
    forcing.sort();
    forcing.dedup();
    Ok(forcing)
}

/// The part of `path` that leads into no set, and whether it meets a write-only property.
fn follow(block: &Block, path: &Path) -> (Path, bool) {
    let (mut block, mut here, mut write_only) = (Some(block), &Type::Dynamic, false);
    let outside_sets = path.segments().iter().take_while(|segment| {
        here = match (block, here, segment) {
            (_, Type::Set(_), _) => return false,
            (Some(block), _, Segment::Key(name)) => block.property(name).map_or(&Type::Dynamic, |property| {
                write_only |= property.write_only;
                &property.value_type
            }),
            (_, Type::List(item) | Type::Map(item), _) => item,
            _ => &Type::Dynamic,
        };
        block = if let Type::Object(inner) = here { Some(inner) } else { None };
        true
    });
    (outside_sets.cloned().collect(), write_only)
}
