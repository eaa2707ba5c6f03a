//! What becomes of an object whose resource has another provider now, or one with other settings.
//!
//! Other plain settings may name another server. So before anything is decided, the object is looked for there.

use std::sync::Arc;

use stepwright_model::{Difference, Entry, Map, Path, Status, Urn, diff, package_of};

use super::managed::cause_without_asking;
use super::twins::is_still_itself;
use super::unmanaged::{has_no_recorded_settings, is_same_provider};
use super::{Cause, Circumstances, Resumed, Subject};
use crate::provider::ProviderError;
use crate::wording::listed;
use crate::{Code, Diagnostic, Error, Remedy};

/// Whether the resource has another provider entry than its `old` object, and may keep that object.
pub(crate) fn has_another_provider(subject: &Subject<'_>, old: &Entry) -> bool {
    old.edges.provider != subject.goal.edges.provider && cause_without_asking(subject, old, None).is_none()
}

pub(crate) struct ProviderChange<'a> {
    pub subject: &'a Subject<'a>,
    pub old: &'a Arc<Entry>,
    /// The entries of the old provider and of the new one.
    pub from: &'a Entry,
    pub to: &'a Entry,
}

/// What came of looking for the object under the new settings.
pub(crate) enum UnderNewSettings {
    Found(Arc<Entry>),
    /// It is not found under the old settings either.
    Gone,
    /// It may still exist under the old settings.
    NotFound,
    Failed(ProviderError),
}

pub(crate) enum Verdict {
    /// The resource is planned against this entry, which is stored first, and with the object as it was `found`.
    Keep {
        old: Arc<Entry>,
        found: Option<Arc<Entry>>,
    },
    Replace(Cause),
}

impl ProviderChange<'_> {
    /// Whether the two entries are one provider, before and after a change of its plain settings.
    pub(crate) fn is_of_settings_only(&self) -> bool {
        is_same_provider(self.from, self.to)
    }

    /// Whether the new provider can be asked if the old settings call for a replacement.
    pub(crate) fn has_settings_to_compare(&self) -> bool {
        !has_no_recorded_settings(self.from)
    }

    /// Providers of two packages may well serve one type, as `google` and `google-beta` do.
    pub(crate) fn is_to_unrelated_package(&self) -> bool {
        let differ = |a: &Urn, b: &Urn| package_of(a.type_name()) != package_of(b.type_name());
        differ(&self.from.urn, &self.to.urn) && differ(&self.old.urn, &self.subject.goal.urn)
    }

    /// For an object that the new provider cannot take over.
    pub(crate) fn replace(&self) -> Verdict {
        let follows_another = self.to.inputs.has_unknown();
        Verdict::Replace(Cause { follows_another, ..Cause::because("its provider has changed for good") })
    }

    pub(crate) fn must_look_under_new_settings(&self) -> bool {
        // A create that a preview only imagines finished has no object to look for.
        let is_imagined = self.subject.circumstances.resumed == Resumed::InPreview;
        let has_other_settings = may_name_another_server(self.from, &self.to.inputs);
        !is_imagined && (has_other_settings || !self.subject.circumstances.reached_twins.is_empty())
    }

    pub(crate) fn verdict_on(&self, search: UnderNewSettings) -> Result<Verdict, Diagnostic> {
        let (mut old, changed) = (self.old.clone(), listed(self.changed_settings()));
        let refusal = |code, why: String| {
            let replace = Remedy::Replace { name: self.old.urn.to_string() };
            Diagnostic::error(code, why).about(&self.subject.goal.urn).with(replace)
        };
        let Circumstances { reached_twins, replacement_is_asked_for, .. } = self.subject.circumstances;
        match search {
            UnderNewSettings::Found(found)
                if let Some((_, twin)) =
                    reached_twins.iter().find(|(it, _)| !is_still_itself(&found, self.old, it)) =>
            {
                let why = format!(
                    "its provider's settings now seem to reach the server of {twin}, which has the same id, and so find \
                     the object of {twin}. Go back to the old settings; or, if this resource is to have that object, \
                     forget {twin} first"
                );
                let forget = Remedy::Forget { name: twin.clone() };
                Err(Diagnostic::error(Code::NotFoundUnderNewSettings, why).about(&self.subject.goal.urn).with(forget))
            }
            UnderNewSettings::Found(found) => {
                if self.is_of_settings_only() {
                    // From now on it is deleted under the new settings, even if it is about to be replaced.
                    Arc::make_mut(&mut old).edges.provider = Some(self.to.key);
                }
                Ok(Verdict::Keep { old, found: Some(found) })
            }
            UnderNewSettings::Gone => {
                Arc::make_mut(&mut old).status = Status::Hollow;
                Ok(Verdict::Keep { old, found: None })
            }
            // The old object is then deleted under the old settings, so the new ones need not reach it.
            _ if *replacement_is_asked_for => {
                let may_fail_to_create = matches!(search, UnderNewSettings::Failed(_));
                Ok(Verdict::Replace(Cause { may_fail_to_create, ..Cause::because("its replacement was asked for") }))
            }
            UnderNewSettings::Failed(error) => {
                let why = format!(
                    "its object cannot be read under its provider's new settings ({changed}): {error}. \
                     Mend the settings, or go back to the old ones. If they are right and name another server, replace \
                     it, which makes a new object there and deletes the old one"
                );
                Err(refusal(Code::ProviderFailed, why))
            }
            UnderNewSettings::NotFound => {
                let why = format!(
                    "its object is not found under its provider's new settings ({changed}), and may still exist under \
                     the old ones. Go back to those; or replace it, which deletes the old object; or forget the old \
                     object, so that it is made anew"
                );
                // A refresh reads each object with the provider that it has, so it cannot follow a move to another.
                let forget = match self.is_of_settings_only() {
                    true => Remedy::RefreshWithCurrentSettings,
                    false => Remedy::Forget { name: self.old.urn.to_string() },
                };
                Err(refusal(Code::NotFoundUnderNewSettings, why).with(forget))
            }
        }
    }

    fn changed_settings(&self) -> Vec<Path> {
        changed_plain_settings(&self.from.inputs, &self.to.inputs)
    }
}

/// The entry to call a `stored` provider by before the walk, given the program's `current` one, when the user
/// has not chosen between them. Only a run that `walks` the program can follow objects to other settings.
pub(crate) fn settings_before_the_walk(stored: &Entry, current: &Entry, walks: bool) -> Result<Entry, Error> {
    let changed = changed_plain_settings(&stored.inputs, &current.inputs);
    let mut chosen = current.clone();
    chosen.key = stored.key;
    if changed.is_empty() {
        return Ok(chosen);
    }
    if !walks {
        let (name, changed) = (stored.urn.name(), listed(&changed));
        let message = format!(
            "the provider {name} has settings that differ from the stored ones ({changed}), and may name another server"
        );
        let refusal = Error::new(Code::SettingsUnclear, message);
        return Err(refusal.with(Remedy::UseCurrentSettings).with(Remedy::UseStoredSettings));
    }
    // The objects were made under the stored settings, so those find them.
    chosen.inputs = stored.inputs.clone();
    chosen.set_secret_parts(stored.secret_parts().clone());
    Ok(chosen)
}

/// Whether a `stored` provider may reach another server once it has these `settings`.
pub(super) fn may_name_another_server(stored: &Entry, settings: &Map) -> bool {
    !has_no_recorded_settings(stored) && !changed_plain_settings(&stored.inputs, settings).is_empty()
}

/// Where two sets of a provider's settings differ in more than secrets, and so may name different servers.
pub(crate) fn changed_plain_settings(before: &Map, after: &Map) -> Vec<Path> {
    let is_secret = |it: &Difference| it.before.iter().chain(&it.after).all(|it| it.is_secret() || it.is_null());
    diff(before, after, &[]).into_iter().filter(|it| !is_secret(it)).map(|it| it.path).collect()
}
