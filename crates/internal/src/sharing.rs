//! Keeping one copy of equal values.

use stepwright_model::Map;

/// `map`, in which each value that `other` has under the same name takes no memory of its own. Outputs mostly repeat
/// inputs, and new inputs mostly repeat old ones.
pub fn sharing(map: Map, other: &Map) -> Map {
    if map == *other {
        return other.clone();
    }
    map.map_values(|name, value| other.get(name).filter(|equal| *equal == value).unwrap_or(value).clone())
}
