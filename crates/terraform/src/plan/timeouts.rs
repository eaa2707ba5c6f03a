//! A resource's `customTimeouts`, written into the block where its provider looks for them.

use std::time::Duration;

use stepwright::model::Timeouts;
use stepwright::{Map, Value};

use crate::schema::{Block, Property, Type};

/// `config`, with `timeouts` in its `timeouts` block. Warns of each that the type does not take.
pub(crate) fn with_timeouts(block: &Block, config: Map, timeouts: Timeouts, mut warn: impl FnMut(String)) -> Map {
    let limits = [("create", timeouts.create), ("update", timeouts.update), ("delete", timeouts.delete)];
    limits.into_iter().fold(config, |config, (change, limit)| {
        match (limit, block.property("timeouts").map(|it| &it.value_type), config["timeouts"].plain()) {
            (None, ..) | (_, _, Value::Unknown) => config,
            (Some(limit), Some(Type::Object(kinds)), given) if kinds.property(change).is_some() => {
                let given = given.as_map().cloned().unwrap_or_else(|| kinds.object(Property::absent));
                config.with("timeouts", given.with(change, go_duration(limit)))
            }
            _ => {
                warn(format!(
                    "customTimeouts: the provider takes no {change} timeout for this type, and keeps its own"
                ));
                config
            }
        }
    })
}

/// As a person would write it for Terraform, so that imported state shows no change: `1h30m`.
fn go_duration(limit: Duration) -> String {
    let seconds = limit.as_secs();
    let parts =
        [(seconds / 3600, "h"), (seconds / 60 % 60, "m"), (seconds % 60, "s"), (limit.subsec_millis().into(), "ms")];
    let text: String =
        parts.iter().filter(|(count, _)| *count > 0).map(|(count, unit)| format!("{count}{unit}")).collect();
    if text.is_empty() { "0s".into() } else { text }
}
