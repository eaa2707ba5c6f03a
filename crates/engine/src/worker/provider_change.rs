//! Following an object to another provider, or to its provider's new settings.

use std::sync::Arc;

use stepwright_model::Entry;

use super::caller::Caller;
use super::{Fault, Register, Worker};
use crate::planner::Subject;
use crate::planner::provider_change::{ProviderChange, UnderNewSettings, Verdict, has_another_provider};
use crate::planner::secrecy::with_found;
use crate::provider::{self, ProviderErrorKind};
use crate::state::Change;

/// `caller` calls the new provider. `None` if the change means nothing for the `old` object.
pub(super) async fn follow(
    worker: &Worker<'_>,
    task: &Register,
    subject: &Subject<'_>,
    caller: &Caller<'_>,
    old: &Arc<Entry>,
) -> Result<Option<Verdict>, Fault> {
    let (Some(from), Some(to)) = (worker.entry(old.edges.provider), worker.entry(subject.goal.edges.provider)) else {
        return Ok(None);
    };
    let change = ProviderChange { subject, old, from: &from, to: &to };
    if change.is_to_unrelated_package() && task.declaration.extras().converts_aliased {
        return Ok(None);
    }
    if !change.is_of_settings_only() && (change.is_to_unrelated_package() || replaces(worker, &change).await?) {
        return Ok(Some(change.replace()));
    }
    if !change.must_look_under_new_settings() || !caller.has_final_settings() {
        return Ok(None);
    }
    let search = match look_for(caller, old).await {
        Ok(Some(found)) => UnderNewSettings::Found(found),
        Ok(None) if matches!(Caller::read_under_old_settings(worker.tools, old).await, Some((_, None))) => {
            UnderNewSettings::Gone
        }
        Ok(None) => UnderNewSettings::NotFound,
        Err(error) => UnderNewSettings::Failed(error),
    };
    let verdict = change.verdict_on(search)?;
    if let Verdict::Keep { old: edited, .. } = &verdict
        && edited != old
    {
        worker.store(vec![Change::Put(edited.clone())]).await?;
    }
    Ok(Some(verdict))
}

/// For a worker that ends in order to wait. If the entry belongs to the new settings by now, the next worker does not
/// look for the object, and must still plan on what this one found.
pub(super) async fn keep_what_was_found(
    worker: &Worker<'_>,
    subject: &Subject<'_>,
    verdict: &Verdict,
) -> Result<(), Fault> {
    if let Verdict::Keep { old, found: Some(found) } = verdict
        && !has_another_provider(subject, old)
    {
        let mut entry = Entry::clone(found);
        entry.edges = old.edges.clone();
        worker.store(vec![Change::Put(entry.into())]).await?;
    }
    Ok(())
}

/// Whether the new provider says that what was made under the old one's settings must be replaced.
async fn replaces(worker: &Worker<'_>, change: &ProviderChange<'_>) -> Result<bool, Fault> {
    if !change.has_settings_to_compare() {
        return Ok(false);
    }
    let (connections, from, to) = (&worker.tools.connections, change.from, change.to);
    let [prior, settings] = [from, to].map(|provider| connections.with_transient(&to.urn, &provider.inputs));
    Ok(connections.check_settings(&to.urn, &to.options, &settings, Some(&prior)).await?.0.replaces)
}

/// The entry of `old` as the caller's provider finds it. A type that cannot be read is taken to be there.
async fn look_for(caller: &Caller<'_>, old: &Arc<Entry>) -> provider::Result<Option<Arc<Entry>>> {
    let prior = caller.upgrade(old).await?;
    match caller.read(&prior).await {
        Err(error) if error.kind() == ProviderErrorKind::Unsupported => Ok(Some(prior)),
        seen => Ok(seen?.map(|seen| Arc::new(with_found(&prior, seen.found)))),
    }
}
