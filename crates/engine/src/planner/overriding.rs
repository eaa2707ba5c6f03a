//! Putting other values among an object's outputs than its provider gave.

use stepwright_model::Map;

/// In this output, Pulumi's Terraform bridge describes the shape of all the others. With a description that no longer
/// fits, it panics or goes by the old values. Without one, it works from its schema.
const DESCRIPTION_OF_OUTPUTS: &str = "__pulumi_raw_state_delta";

/// The `outputs` with these `values` in place of theirs, in a form that the provider can still be given.
pub(crate) fn overridden(outputs: &Map, values: &Map) -> Map {
    let changed = outputs.merged(values);
    if changed == *outputs { changed } else { changed.without(DESCRIPTION_OF_OUTPUTS) }
}

/// [`overridden`], but with no new output, which the provider might refuse.
pub(crate) fn overridden_where_present(outputs: &Map, values: &Map) -> Map {
    overridden(outputs, &values.filtered(|name, _| outputs.contains(name)))
}
