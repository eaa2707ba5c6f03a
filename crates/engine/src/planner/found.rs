//! Whether an object that a search has found may belong to some resource already. When in doubt, it may.

use std::collections::HashMap;

use stepwright_model::{Entry, Intent, Key, Kind, Snapshot, Status, Urn, Value};

use super::search::ids_to_try;
use super::{Owners, Ownership};
use crate::state::SecretAccess;

/// An object that was found for a cut-off create.
pub(crate) struct FoundObject<'a> {
    /// As it would be stored, under the key of the create.
    pub entry: &'a Entry,
    /// The id that it was asked for by, which may not be the one that it has.
    pub by: &'a Value,
    /// It is what the create was to make.
    pub is_match: bool,
}

/// Entries by their type and id.
type IdIndex<'a> = HashMap<(&'a str, Value), Vec<&'a Entry>>;

/// All that one search has found. Each answer gives, by the key of a create, the resource that may own its object.
pub(crate) struct FoundObjects<'a> {
    all: Vec<FoundObject<'a>>,
    by_type: HashMap<&'a str, Vec<&'a Entry>>,
    by_id: IdIndex<'a>,
    /// Two types may be names for one, as `aws_lb` and `aws_alb` are.
    by_arn: HashMap<&'a str, &'a Entry>,
}

impl<'a> FoundObjects<'a> {
    pub(crate) fn new(found: impl Iterator<Item = FoundObject<'a>>) -> FoundObjects<'a> {
        let all = Vec::from_iter(found);
        let mut by_id = index_by_id(all.iter().map(|it| it.entry));
        let (mut by_type, mut by_arn) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        for FoundObject { entry, by, .. } in &all {
            by_type.entry(entry.urn.type_name()).or_default().push(*entry);
            by_id.entry((entry.urn.type_name(), by.revealed())).or_default().push(entry);
            by_arn.extend(arn_of(entry).map(|arn| (arn, *entry)));
        }
        FoundObjects { all, by_type, by_id, by_arn }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// A resource that only reads the object counts, and so does another create that would adopt it.
    pub(crate) fn owners_in_own_stack(&self, stored: &Snapshot) -> HashMap<Key, Urn> {
        let matches = self.all.iter().filter(|it| it.is_match).map(|it| it.entry);
        let readers = stored.entries().map(|it| &**it).filter(|it| it.kind == Kind::External);
        let others = index_by_id(matches.chain(readers));
        let mut index = Owners::default();
        let owner_of = |FoundObject { entry, by, .. }: &FoundObject<'_>| {
            let stored_owners = match index.owner_of(entry, by, stored, |key| stored.get(key).cloned()) {
                Ownership::Of(owner) => return Some((entry.key, stored.get(owner)?.urn.clone())),
                Ownership::Perhaps(owners) => owners.into_iter().filter_map(|key| stored.get(key).map(|it| &**it)),
            };
            let mut candidates = stored_owners.chain(others.get(&id_of(entry)).into_iter().flatten().copied());
            let owner = candidates.find(|other| other.key != entry.key && !are_surely_distinct(entry, other))?;
            Some((entry.key, owner.urn.clone()))
        };
        self.all.iter().filter_map(owner_of).collect()
    }

    /// Whether the secrets of another stack would tell more about who owns what.
    pub(crate) fn needs_secrets_of(&self, theirs: &Snapshot) -> bool {
        theirs.entries().any(|it| self.is_of_a_found_type(it) && may_have_secret_id(it))
    }

    /// Other provider settings prove nothing: another login or host name may reach the same server. So an object may be
    /// another stack's whenever that has, or was creating, one with its id.
    pub(crate) fn owners_in_other_stack(&self, theirs: &Snapshot, secrets: SecretAccess) -> HashMap<Key, Urn> {
        let mut owners = HashMap::new();
        for other in theirs.entries().filter(|it| it.kind == Kind::Managed) {
            let by_id = self.that_may_have_the_id_of(other, secrets).into_iter();
            let by_arn = arn_of(other).and_then(|arn| self.by_arn.get(arn)).copied();
            let owned = by_id.filter(|it| !are_surely_distinct(it, other)).chain(by_arn);
            owners.extend(owned.map(|it| (it.key, other.urn.clone())));
        }
        owners
    }

    fn that_may_have_the_id_of(&self, other: &Entry, secrets: SecretAccess) -> Vec<&'a Entry> {
        let type_name = other.urn.type_name();
        let Some(of_type) = self.by_type.get(type_name) else { return Vec::new() };
        let may_be_renamed = other.pending.is_some_and(|it| it.intent == Intent::Update);
        if may_be_renamed || (secrets == SecretAccess::Withheld && may_have_secret_id(other)) {
            return of_type.clone();
        }
        let with_id = |id: Value| self.by_id.get(&(type_name, id.revealed())).cloned().unwrap_or_default();
        possible_ids(other).into_iter().flat_map(with_id).collect()
    }

    fn is_of_a_found_type(&self, entry: &Entry) -> bool {
        entry.kind == Kind::Managed && self.by_type.contains_key(entry.urn.type_name())
    }
}

fn possible_ids(entry: &Entry) -> Vec<Value> {
    match entry.status {
        Status::Creating => ids_to_try(entry),
        _ if !entry.exists() => Vec::new(),
        _ if entry.object.id.is_null() => ids_to_try(entry),
        _ => vec![entry.object.id.clone()],
    }
}

fn may_have_secret_id(entry: &Entry) -> bool {
    entry.object.id.is_secret() || (entry.status == Status::Creating && entry.inputs.has_secret())
}

/// Whether two objects with one id are surely not one. An id may be unique only within an account or a collection. Other
/// outputs prove nothing, since what is stored may be out of date.
fn are_surely_distinct(a: &Entry, b: &Entry) -> bool {
    let places = |name: &str| {
        let [ours, theirs] = [a, b].map(|it| &it.object.outputs[name]);
        let is_known = |it: &Value| !it.is_secret() && it.as_str().is_some_and(|text| !text.is_empty());
        ours.as_str().zip(theirs.as_str()).filter(|_| is_known(ours) && is_known(theirs))
    };
    // A path is only part of an address. The rest is in the provider's settings.
    let has_one_provider = a.urn.stack() == b.urn.stack() && a.edges.provider == b.edges.provider;
    let differs = |(ours, theirs): (&str, &str)| ours.trim_matches('/') != theirs.trim_matches('/');
    // The rest of an ARN may change while the object stays.
    let account = |arn: &str| arn.split(':').take(5).map(str::to_owned).collect::<Vec<_>>();
    ["self_link", "database", "namespace"].into_iter().filter_map(places).any(differs)
        || places("arn").is_some_and(|(ours, theirs)| account(ours) != account(theirs))
        || (has_one_provider && places("path").is_some_and(differs))
}

fn arn_of(entry: &Entry) -> Option<&str> {
    entry.object.outputs["arn"].as_str().filter(|arn| !arn.is_empty())
}

fn id_of(entry: &Entry) -> (&str, Value) {
    (entry.urn.type_name(), entry.object.id.revealed())
}

fn index_by_id<'a>(entries: impl Iterator<Item = &'a Entry>) -> IdIndex<'a> {
    let mut index = IdIndex::new();
    entries.for_each(|entry| index.entry(id_of(entry)).or_default().push(entry));
    index
}
