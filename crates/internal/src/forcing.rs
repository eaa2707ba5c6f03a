//! Which changes are the reason for a replacement.

use stepwright_model::{Difference, Path, Segment};

/// Marks the differences that the `forcing` paths account for.
pub fn mark_forcing(differences: &mut [Difference], forcing: &[Path]) {
    for path in forcing {
        let related = |it: &Difference| path.covers(&it.path) || it.path.covers(path);
        let exact = differences.iter().any(related);
        // An insertion shifts the items after it, so a provider may blame an index that shows no change.
        let first_index = path.segments().iter().position(|segment| matches!(segment, Segment::Index(_)));
        let list: Option<Path> = first_index.map(|depth| path.segments()[..depth].iter().cloned().collect());
        for difference in differences.iter_mut() {
            let in_list = list.as_ref().is_some_and(|list| list.covers(&difference.path));
            difference.forces_replace |= if exact { related(difference) } else { in_list };
        }
    }
}
