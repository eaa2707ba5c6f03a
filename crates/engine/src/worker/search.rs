//! Looking for the object of a create that was cut off. Nothing here is stored.

use std::sync::Arc;

use stepwright_model::{Entry, Map, Object, Value};

use super::caller::{Caller, Seen};
use super::recover::confirmed;
use super::{Fault, Outcome, Worker};
use crate::SearchResult;
use crate::planner::overriding::overridden;
use crate::planner::search::{
    Likeness, completed_from_outputs, has_random_name, ids_to_try, is_imported_in_part, likeness, unreadable,
    values_an_import_may_invent,
};
use crate::planner::secrecy::{Concealer, inherited, unnamed, with_found};
use crate::provider::{self, Action, ProviderErrorKind};
use crate::wording::listed;

pub(crate) struct Searched {
    pub result: SearchResult,
    /// The object, as it would be stored, and the id that it was found by.
    pub found: Option<(Entry, Value)>,
}

impl From<SearchResult> for Searched {
    fn from(result: SearchResult) -> Searched {
        Searched { result, found: None }
    }
}

pub(super) async fn search(worker: &Worker<'_>, intent: &Arc<Entry>) -> Result<Outcome, Fault> {
    let caller = Caller::new(worker.tools, worker.urn, intent.edges.provider).await?;
    let searched = match look(&caller, intent).await {
        Ok(searched) => searched,
        Err(error) if error.may_pass() => return Err(error.into()),
        Err(error) => SearchResult::Unknown { reason: error.to_string() }.into(),
    };
    Ok(Outcome::Searched(Box::new(searched)))
}

async fn look(caller: &Caller<'_>, intent: &Entry) -> provider::Result<Searched> {
    match caller.search(intent).await {
        Ok(Some(seen)) => return compare(caller, intent, seen.found.object.id.clone(), seen).await,
        Ok(None) => return Ok(SearchResult::Absent.into()),
        Err(error) if error.kind() == ProviderErrorKind::Unsupported => {}
        Err(error) => return Err(error),
    }
    let (mut missing, mut other, mut failure) = (Vec::new(), None, None);
    for id in ids_to_try(intent) {
        match caller.import(&id, &own_keys(intent)).await {
            Ok(Some(_)) if finds_anything(caller, intent, &id).await => {
                return Ok(SearchResult::Unknown { reason: "its provider finds an object under any id".into() }.into());
            }
            Ok(Some(seen)) => match compare(caller, intent, id, seen).await? {
                searched @ Searched { result: SearchResult::Match { .. }, .. } => return Ok(searched),
                searched => other = other.or(Some(searched)),
            },
            Ok(None) => missing.push(id),
            Err(error) if error.may_pass() => return Err(error),
            Err(error) if error.kind() == ProviderErrorKind::Unsupported => return Err(error),
            Err(error) => failure = failure.or(Some(error.reworded(|why| format!("tried {id}: {why}")))),
        }
    }
    match (other, failure) {
        (Some(searched), _) => Ok(searched),
        _ if !missing.is_empty() => Ok(SearchResult::NotFound { ids: missing }.into()),
        (None, Some(error)) => Err(error),
        (None, None) => Ok(SearchResult::Unknown { reason: "its plan knew no id or name for it".into() }.into()),
    }
}

/// The inputs that are for the provider. It may echo the others, which would pass them off as the object's.
pub(super) fn own_keys(intent: &Entry) -> Map {
    intent.inputs.filtered(|name, _| name.starts_with("__"))
}

/// Whether the provider makes an object up from its id, as those with nothing real behind them do.
async fn finds_anything(caller: &Caller<'_>, intent: &Entry, id: &Value) -> bool {
    let made_up = Value::from(format!("{}0not0there", id.as_str().unwrap_or_default())).secret_if(id.is_secret());
    matches!(caller.import(&made_up, &own_keys(intent)).await, Ok(Some(_)))
}

/// An import fills in some settings that are no part of the real object. A read tells which: it leaves those as they are
/// given to it, and puts right the others. Gives the object with the `intended` values for the first kind.
async fn without_made_up(caller: &Caller<'_>, found: &Entry, intended: Map) -> Option<Object> {
    let mut entry = found.clone();
    entry.object.outputs = overridden(&entry.object.outputs, &intended);
    let seen = caller.read(&entry).await.ok()??;
    Some(with_found(&entry, seen.found).object).filter(|it| it.id.equivalent(&found.object.id))
}

async fn compare(caller: &Caller<'_>, intent: &Entry, by: Value, seen: Seen) -> provider::Result<Searched> {
    let mut entry = confirmed(intent);
    entry.inputs = inherited(&seen.found.inputs.unwrap_or_default(), &intent.inputs, &intent.options);
    entry.object = Concealer::of(&entry).conceal(seen.found.object, &[&intent.inputs, &unnamed(intent.secret_parts())]);
    entry.init_errors = seen.init_errors;
    let plan = async |entry: &Entry| {
        // What is ignored after a create still tells whether this is its object.
        let mut options = intent.options.clone();
        Arc::make_mut(&mut options).ignore_changes = Default::default();
        caller.plan(&caller.request(&intent.inputs, &options, Some(entry))).await
    };
    let mut planned = plan(&entry).await?;
    if planned.diff_inputs && is_imported_in_part(&entry.inputs, &entry.object.outputs) {
        let id = entry.object.id.clone();
        if !has_random_name(intent.urn.name(), &intent.inputs) {
            let reason = format!("{id} exists, but its provider cannot tell whether this create made it");
            return Ok(SearchResult::Unknown { reason }.into());
        }
        // The plugin compares later inputs with its own copy of these, which an import fills only in part.
        entry.object.outputs = entry.object.outputs.with("__inputs", intent.inputs.clone());
        entry.inputs = intent.inputs.clone();
        return Ok(Searched { result: SearchResult::Match { id, lacks: Vec::new() }, found: Some((entry, by)) });
    }
    if planned.diff_inputs && planned.action != Action::Same {
        entry.inputs = completed_from_outputs(&entry.inputs, &entry.object.outputs, &intent.inputs);
        planned = plan(&entry).await?;
    }
    let unconfirmed = unreadable(&intent.object.outputs, &entry.object.outputs, &planned);
    if planned.action == Action::Replace && !unconfirmed.is_empty() {
        let (id, names) = (&entry.object.id, listed(unconfirmed.keys()));
        let reason = format!("{id} exists, but its provider cannot read {names}, which no update could set");
        return Ok(SearchResult::Unknown { reason }.into());
    }
    if let Likeness::Differs(at) = likeness(&entry, &planned)
        && let Some(intended) = values_an_import_may_invent(&at, &planned)
        && let Some(object) = without_made_up(caller, &entry, intended).await
    {
        entry.object = object;
        planned = plan(&entry).await?;
    }
    let id = entry.object.id.clone();
    let result = match likeness(&entry, &planned) {
        Likeness::Differs(at) => SearchResult::Differs { id, at },
        Likeness::Lacks(lacks) => SearchResult::Match { id, lacks },
    };
    if planned.action == Action::Same || !planned.diff_inputs && planned.complete {
        entry.inputs = intent.inputs.clone();
    }
    Ok(Searched { result, found: Some((entry, by)) })
}
