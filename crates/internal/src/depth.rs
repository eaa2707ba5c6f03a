//! How deep a value may be.

use stepwright_model::{MAX_DEPTH, Value};

/// Whether storing the value would give a row that cannot be read back.
pub fn is_too_deep(value: &Value) -> bool {
    fn exceeds(value: &Value, room: usize) -> bool {
        value.plain().children().any(|child| room == 0 || exceeds(child, room - 1))
    }
    exceeds(value, MAX_DEPTH)
}
