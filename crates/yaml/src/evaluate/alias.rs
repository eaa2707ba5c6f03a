//! The items of the option `aliases`: a name, a URN, or a map of what was different.

use std::sync::Arc;

use stepwright::{Alias, Urn, Value};

use super::options::{is_given, word};
use super::spellings::{StoredSpellings, spellings};
use crate::{scalar, words};

/// What a resource was called before.
pub(super) enum OldName {
    Whole(Urn),
    Parts(Parts),
}

/// Whatever is left out is as it is now.
#[derive(Default)]
pub(super) struct Parts {
    /// Its name, stack and project.
    fixed: Alias,
    type_name: Option<Arc<str>>,
    parent: Option<Option<Urn>>,
}

impl OldName {
    pub(super) fn of(value: &Value) -> Result<OldName, String> {
        let Some(fields) = value.as_map() else {
            let text = word(value)?;
            let named = || OldName::Parts(Parts { fixed: Alias::default().name(&*text), ..Parts::default() });
            return if text.starts_with("urn:") { urn(value).map(OldName::Whole) } else { Ok(named()) };
        };
        if let Some(key) = fields.keys().find(|key| !words::ALIAS.contains(&&***key)) {
            return Err(words::unknown("key", key, words::ALIAS));
        }
        let given =
            fields.filtered(|key, value| is_given(value) && (key != "noParent" || scalar::flag(value) != Ok(false)));
        if given.contains("urn") && given.len() > 1 {
            return Err("`urn` is the whole of an alias, so it takes no other key".into());
        } else if given.contains("parent") && given.contains("noParent") {
            return Err("`parent` and `noParent` cannot both hold".into());
        }
        let mut parts = Parts::default();
        for (key, value) in given.iter() {
            match &**key {
                "urn" => return urn(value).map(OldName::Whole),
                "name" => parts.fixed = parts.fixed.name(&*word(value)?),
                "stack" => parts.fixed = parts.fixed.stack(&*word(value)?),
                "project" => parts.fixed = parts.fixed.project(&*word(value)?),
                "type" => parts.type_name = Some(word(value)?),
                "parent" => parts.parent = Some(Some(urn(value)?)),
                _ => parts.parent = scalar::flag(value).map(|_| Some(None))?,
            }
        }
        Ok(OldName::Parts(parts))
    }

    /// The name that it has now, which may be stored in another spelling.
    pub(super) fn unchanged() -> OldName {
        OldName::Parts(Parts::default())
    }

    /// The engine's aliases for a resource of this type, in every spelling.
    pub(super) fn aliases(&self, type_name: &str, stored: &StoredSpellings) -> Vec<Alias> {
        let Parts { fixed, type_name: old_type, parent } = match self {
            OldName::Whole(urn) => return stored.of_urn(urn).into_iter().map(Alias::from).collect(),
            OldName::Parts(parts) => parts,
        };
        let under_parents = match parent {
            Some(Some(urn)) => stored.of_urn(urn).into_iter().map(|it| fixed.clone().parent(Some(it))).collect(),
            Some(None) => vec![fixed.clone().parent(None)],
            None => vec![fixed.clone()],
        };
        let mut types = Vec::from(spellings(old_type.as_deref().unwrap_or(type_name)));
        types.dedup();
        under_parents.iter().flat_map(|alias| types.iter().map(|it| alias.clone().type_name(it))).collect()
    }
}

fn urn(value: &Value) -> Result<Urn, String> {
    word(value)?.parse::<Urn>().map_err(|error| error.to_string())
}
