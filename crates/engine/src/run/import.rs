//! Where the `import` operation puts what it takes in.

use std::sync::Arc;

use stepwright_model::{Entry, Status, Urn};

use crate::planner::Registrations;
use crate::state::{StoredStack, find};

use crate::{Error, Import};

/// The new resource's URN, and its parent.
pub(super) fn place(
    import: &Import,
    stack: &StoredStack,
    registrations: &Registrations,
) -> Result<(Urn, Option<Arc<Entry>>), Error> {
    let live = |name: &String| {
        let entry = find(registrations.base(), name)?.into_iter().find(|entry| entry.status == Status::Live).cloned();
        entry.ok_or_else(|| Error::invalid(format_args!("the parent {name} does not exist now")))
    };
    let parent = import.parent.as_ref().map(live).transpose()?;
    let parent_urn = parent.as_ref().map(|parent| &parent.urn);
    let urn =
        Urn::new(&stack.name, &stack.project, parent_urn, &import.type_name, &import.name).map_err(Error::invalid)?;
    if registrations.is_stored(&urn) {
        return Err(Error::invalid(format_args!("cannot import {}: the state already has {urn}", import.name)));
    }
    if urn.is_provider() || import.id.as_str() == Some("") {
        return Err(Error::invalid("an import needs a resource's type, and an id that is not empty"));
    }
    Ok((urn, parent))
}
