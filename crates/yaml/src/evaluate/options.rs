//! The options that are values.

use std::sync::Arc;
use std::time::Duration;

use stepwright::model::Segment;
use stepwright::{Path, ResourceBuilder, Timeouts, Value};

use super::alias::OldName;
use super::spellings::StoredSpellings;
use crate::outline::Field;
use crate::problem::Faults;
use crate::{scalar, words};

/// An option, or one item of it, that has been checked.
pub(super) enum Choice {
    Protect(bool),
    RetainOnDelete(bool),
    DeleteBeforeReplace(bool),
    IgnoreChanges(Arc<str>),
    ReplaceOnChanges(Arc<str>),
    SecretOutput(Arc<str>),
    HideDiffs(Arc<str>),
    Alias(OldName),
    Import(Value),
    Timeouts(Timeouts),
}

impl Choice {
    /// What an option with this value chooses. Nothing is made of what is null or, in a check, unknown.
    pub(super) fn all_of(option: &Field, value: &Value, faults: &mut Faults) -> Vec<Choice> {
        let place_of = |segment| option.value.part(&segment).map_or(option.value.span, |(span, _)| span);
        let (name, whole) = (&*option.key, option.value.span);
        if value.has_secret() && name != "import" {
            faults.add(whole, format!("`{name}` is stored in plain text, so it cannot be secret"));
            return Vec::new();
        }
        let is_list =
            matches!(name, "ignoreChanges" | "replaceOnChanges" | "hideDiffs" | "additionalSecretOutputs" | "aliases");
        let items = value.as_items().filter(|_| is_list).unwrap_or(std::slice::from_ref(value));
        let mut choices = Vec::new();
        for (index, item) in items.iter().enumerate().filter(|(_, item)| is_given(item)) {
            let choice = match item.as_map().filter(|_| name == "customTimeouts") {
                None => Choice::of(name, item),
                Some(limits) => {
                    let given = limits.iter().filter(|(_, limit)| is_given(limit));
                    Ok(Choice::Timeouts(given.fold(Timeouts::default(), |all, (change, limit)| {
                        faults
                            .ok(place_of(Segment::Key(change.clone())), with_timeout(all, change, limit))
                            .unwrap_or(all)
                    })))
                }
            };
            let span = if is_list { place_of(Segment::Index(index)) } else { whole };
            choices.extend(faults.ok(span, choice.map_err(|fault| format!("{name}: {fault}"))));
        }
        choices
    }

    fn of(name: &str, value: &Value) -> Result<Choice, String> {
        match name {
            "protect" => scalar::flag(value).map(Choice::Protect),
            "retainOnDelete" => scalar::flag(value).map(Choice::RetainOnDelete),
            "deleteBeforeReplace" => scalar::flag(value).map(Choice::DeleteBeforeReplace),
            "ignoreChanges" => path(value).map(Choice::IgnoreChanges),
            "replaceOnChanges" => path(value).map(Choice::ReplaceOnChanges),
            "additionalSecretOutputs" => word(value).map(Choice::SecretOutput),
            "aliases" => OldName::of(value).map(Choice::Alias),
            "hideDiffs" => path(value).map(Choice::HideDiffs),
            "import" => word(value).map(|id| Choice::Import(Value::from(id).secret_if(value.is_secret()))),
            _ => Err(format!("expected a map, found {}", value.describe())),
        }
    }

    pub(super) fn apply<'a>(
        self,
        builder: ResourceBuilder<'a>,
        type_name: &str,
        stored: &StoredSpellings,
    ) -> ResourceBuilder<'a> {
        match self {
            Choice::Protect(protect) => builder.protected(protect),
            Choice::RetainOnDelete(retain) => builder.retain_on_delete(retain),
            Choice::DeleteBeforeReplace(delete_first) => builder.delete_before_replace(delete_first),
            Choice::IgnoreChanges(path) => builder.ignore_changes(&path),
            Choice::ReplaceOnChanges(path) => builder.replace_on_changes(&path),
            Choice::SecretOutput(name) => builder.secret_output(&*name),
            Choice::HideDiffs(path) => builder.hide_diffs(&path),
            Choice::Alias(old) => old.aliases(type_name, stored).into_iter().fold(builder, ResourceBuilder::alias),
            Choice::Import(id) => builder.import(id),
            Choice::Timeouts(timeouts) => builder.timeouts(timeouts),
        }
    }
}

pub(super) fn is_given(value: &Value) -> bool {
    !value.is_null() && !value.is_unknown()
}

pub(super) fn word(value: &Value) -> Result<Arc<str>, String> {
    Some(scalar::text(value)?).filter(|text| !text.is_empty()).ok_or_else(|| "this may not be empty".into())
}

fn path(value: &Value) -> Result<Arc<str>, String> {
    let text = word(value)?;
    text.parse::<Path>().map(|_| text).map_err(|error| format!("this is not a property path: {error}"))
}

fn with_timeout(timeouts: Timeouts, change: &str, limit: &Value) -> Result<Timeouts, String> {
    let set = match change {
        "create" => Timeouts::create,
        "update" => Timeouts::update,
        "delete" => Timeouts::delete,
        _ => return Err(words::unknown("timeout", change, words::TIMEOUTS)),
    };
    let parsed = limit.as_str().and_then(|text| text.parse::<jiff::SignedDuration>().ok());
    let limit = parsed.and_then(|limit| Duration::try_from(limit).ok()).filter(|limit| !limit.is_zero());
    Ok(set(timeouts, limit.ok_or("expected a duration above zero, such as `90s`, `5m` or `1h30m`")?))
}
