//! Twins: entries with one type and id under different providers, such as a database `app` on two servers.
//!
//! When one of them gets other settings, those may reach the other's server, and its id then means the other's
//! object. No provider says which settings name a server, so this goes by what the settings and the objects look like.

use stepwright_model::{Entry, Map, Path, Value, diff};

use super::provider_change::changed_plain_settings;

/// Whether a provider whose settings went from `before` to `after` now seems to reach the server that `other` does.
pub(super) fn moves_onto(before: &Map, after: &Map, other: &Map) -> bool {
    let [apart_before, apart_after] = [before, after].map(|own| changed_plain_settings(own, other));
    let is_set_in_both = |a: &Map, b: &Map, path: &Path| {
        let is_set = |it: &Option<Value>| it.as_ref().is_some_and(|it| !it.is_null());
        diff(a, b, &[]).iter().any(|it| it.path == *path && is_set(&it.before) && is_set(&it.after))
    };
    let mut given_up = apart_before.iter().filter(|path| !apart_after.contains(path));
    // A setting that only one of them has, such as a timeout, does not keep them apart once another is taken over.
    match apart_after.is_empty() {
        true => given_up.next().is_some(),
        false => {
            given_up.any(|path| is_set_in_both(before, other, path))
                && !apart_after.iter().any(|path| is_set_in_both(after, other, path))
        }
    }
}

/// Whether the object that an entry has `now` is still the one that it had `before`, and not its `twin`'s: it has
/// kept an output in which the two differed, such as an ARN. What the program sets proves nothing.
pub(super) fn is_still_itself(now: &Entry, before: &Entry, twin: &Entry) -> bool {
    let mut computed = before.object.outputs.iter().filter(|(name, _)| !now.inputs.contains(name));
    computed.any(|(name, own)| !own.equivalent(&twin.object.outputs[name]) && own.equivalent(&now.object.outputs[name]))
}
