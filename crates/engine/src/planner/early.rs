//! Finding the moment for the deletes that come before the end of a walk: those of a cascade, and those
//! that free a name. The [`DeletePlan`] has said which they are.

use std::collections::HashSet;
use std::sync::Arc;

use stepwright_model::{Entry, Key, Kind, Status};

use super::cascade::cannot_delete_first;
use super::edges::uses;
use super::registrations::RegistrationStatus;
use super::{DeletePlan, Deletion, Registrations, Serial};
use crate::{Code, Diagnostic};

/// How far a run has got.
pub(crate) trait Progress {
    fn registrations(&self) -> &Registrations;
    /// An entry as it is now.
    fn entry(&self, key: Key) -> Option<Arc<Entry>>;
    /// Whether the entry has been given a delete.
    fn is_being_deleted(&self, key: Key) -> bool;
    /// Whether an open registration has all that it needs, or has started.
    fn is_under_way(&self, serial: Serial) -> bool;
    /// Whether to let an open registration try to finish before the one who asks. Each gets one such turn.
    fn try_yield_to(&mut self, serial: Serial) -> bool;
    fn freeing(&self, key: Key) -> Freeing;
    /// How far the users of a group are with getting out of its members' way.
    fn clearing(&self, group: Key) -> Freeing;
}

/// How far the run is with getting an object out of the way for its name's sake.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Freeing {
    Unfinished,
    Freed,
    GivenUp,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Wait {
    For(Serial),
    /// As that, unless the registration turns out to wait for the one who asks.
    UnlessCyclic(Serial),
    /// For this entry's object to be out of the way, or for the run to give up on that.
    Freeing(Key),
    /// For the users of this group to have gone or had their turn, or for the run to give up on that.
    Clearing(Key),
}

/// What to do next for a cascade.
pub(crate) enum CascadeStep {
    /// Ask again after these.
    After(Vec<Wait>),
    /// Every member that has no delete yet. Nothing is returned until no member has a user to wait for,
    /// so this is true of a single moment.
    Delete(Vec<Deletion>),
    Refused(Diagnostic),
}

/// What to do next to free a name.
pub(crate) enum ReleaseStep {
    /// Ask again after these.
    After(Vec<Wait>),
    Delete(Deletion),
    /// It is replaced delete-first, so it goes with its [cascade](DeletePlan::cascade).
    ByCascade,
    /// It is gone, or it is not leaving after all.
    Done,
    /// It cannot go before the end.
    GivenUp,
    /// A step that had to come first has failed.
    Failed,
}

impl DeletePlan {
    /// What to do now, so as to delete the object of `root` ahead of its successor.
    pub(crate) fn cascade(&self, root: Key, progress: &mut impl Progress) -> CascadeStep {
        if let Some(refusal) = self.refusals.get(&root) {
            return CascadeStep::Refused(refusal.clone());
        }
        let (mut deletions, mut waits) = (Vec::new(), Vec::new());
        let (mut members, mut open) = (HashSet::from([root]), Vec::from_iter(progress.entry(root)));
        while let Some(member) = open.pop() {
            let users = present_users(member.key, progress);
            for user in Vec::from_iter(users.filter(|user| !progress.is_being_deleted(user.key))) {
                let registration = progress.registrations().of(user.key).filter(|_| user.kind != Kind::Group);
                let (name, is_done) = (user.urn.name(), registration.is_some_and(|it| it.has_succeeded()));
                if registration.is_some_and(|it| it.has_failed()) && !self.unplanned.contains(&user.key) {
                    let why = format!("{name}, which uses it, did not succeed");
                    return CascadeStep::Refused(cannot_delete_first(Code::HeldBack, &why));
                }
                if was_left_pending(user.key, progress) {
                    let why = format!("{name}, which may use it, has a change pending");
                    return CascadeStep::Refused(cannot_delete_first(Code::HeldBack, &why));
                }
                let is_taken = self.takes.contains(&(member.key, user.key));
                // Its step may have found that it need not be replaced after all.
                let has_stayed = is_done && user.status == Status::Live;
                let is_beyond_plan =
                    is_taken && !has_stayed && self.is_declared_otherwise(&user, progress.registrations());
                if members.contains(&user.key) {
                    continue;
                } else if let Some(wait) = self.wait_for_user(&user, member.key, progress) {
                    waits.push(wait);
                } else if is_beyond_plan {
                    let why = format!("{name}, which uses it, is not declared as it was in the preview");
                    return CascadeStep::Refused(cannot_delete_first(Code::StalePlan, &why));
                } else if is_taken && !has_stayed {
                    members.insert(user.key);
                    open.push(user);
                }
            }
            let is_made_again = self.orders.contains_key(&member.key) || self.undeclared.contains(&member.key);
            let has_left = self.has_left(&member, progress.registrations());
            let hollow = member.status == Status::Live && is_made_again && !has_left;
            deletions.push(Deletion { hollow, ..self.deletion_ahead(&member, progress.registrations()) });
        }
        if waits.is_empty() { CascadeStep::Delete(deletions) } else { CascadeStep::After(waits) }
    }

    /// Whether the program keeps or protects an object that the plan deletes.
    fn is_declared_otherwise(&self, user: &Entry, registrations: &Registrations) -> bool {
        let registration =
            registrations.of(user.key).filter(|_| user.kind != Kind::Group && user.status == Status::Live);
        let may_be_declared = self.orders.contains_key(&user.key) || self.undeclared.contains(&user.key);
        registration.is_some_and(|it| it.options.protect || !may_be_declared)
    }

    /// A user that can finish its own step before the member goes does so: it may move off the member.
    fn wait_for_user(&self, user: &Entry, member: Key, progress: &mut impl Progress) -> Option<Wait> {
        let registrations = progress.registrations();
        let serial = registrations.serial_of(user.key).filter(|_| user.kind != Kind::Group)?;
        let registration = registrations.get(serial);
        if !matches!(registration.status, RegistrationStatus::Open) {
            return None;
        }
        if self.movers.contains(&user.key) || progress.is_under_way(serial) {
            return Some(Wait::For(serial));
        }
        // A user that still needs the member's own step cannot finish before it, so it is not waited for.
        let member_serial = registrations.serial_of(member).filter(|it| !registrations.get(*it).has_succeeded());
        let still_needs_it = member_serial.is_some_and(|member| registration.needs.binary_search(&member).is_ok());
        (!still_needs_it && progress.try_yield_to(serial)).then_some(Wait::UnlessCyclic(serial))
    }

    fn has_left(&self, entry: &Entry, registrations: &Registrations) -> bool {
        let is_sure = registrations.is_whole || !self.undeclared.contains(&entry.key);
        let is_unclaimed = registrations.of(entry.key).is_none() && !self.orders.contains_key(&entry.key);
        self.leaving.contains(&entry.key) && !self.with_successor.contains(&entry.key) && is_sure && is_unclaimed
    }

    /// Whether the run may try to get this entry out of the way before the end.
    pub(crate) fn may_free(&self, key: Key) -> bool {
        let is_departing = self.is_deleted_first(key) || self.leaving.contains(&key);
        is_departing
            && !self.not_before_the_end.contains(&key)
            && !(self.is_deleted_first(key) && self.refusals.contains_key(&key))
    }

    /// What to do now, so as to delete the object of `key` before another takes its name. Unless it is
    /// replaced delete-first, or the program allows otherwise, it goes only once nothing uses it.
    pub(crate) fn release(&self, key: Key, progress: &mut impl Progress) -> ReleaseStep {
        let Some(entry) = progress.entry(key).filter(|entry| entry.exists()) else { return ReleaseStep::Done };
        let is_object = !matches!(entry.kind, Kind::Group | Kind::Provider);
        if let Some(serial) = progress.registrations().serial_of(key) {
            match progress.registrations().get(serial).status.clone() {
                RegistrationStatus::Failed(_) => return ReleaseStep::Failed,
                RegistrationStatus::Succeeded if entry.status == Status::Live && is_object => return ReleaseStep::Done,
                RegistrationStatus::Succeeded => {}
                RegistrationStatus::Open
                    if !self.is_deleted_first(key) || !is_object || progress.is_under_way(serial) =>
                {
                    return ReleaseStep::After(vec![Wait::For(serial)]);
                }
                // Its own step deletes it, and no sooner than it must. Failing that, the cascade below does.
                RegistrationStatus::Open if !self.waves.has(key) && progress.try_yield_to(serial) => {
                    return ReleaseStep::After(vec![Wait::UnlessCyclic(serial)]);
                }
                RegistrationStatus::Open => {}
            }
        }
        let registrations = progress.registrations();
        let may_go_in_use = registrations.may_go_in_use(&entry) || self.waves.has(key);
        match self.order_of(key) {
            _ if !is_object => {}
            _ if was_left_pending(key, progress) => return ReleaseStep::GivenUp,
            _ if entry.status == Status::Doomed && has_sound_successor(&entry, progress) => {}
            _ if entry.status == Status::Live && self.has_left(&entry, registrations) => {}
            Some(order)
                if entry.status == Status::Live && order.delete_first && (order.is_certain || may_go_in_use) =>
            {
                return ReleaseStep::ByCascade;
            }
            _ => return ReleaseStep::GivenUp,
        }
        let Some(changes) = self.outlasting.changes_before(key, registrations) else { return ReleaseStep::GivenUp };
        if changes.iter().any(|change| registrations.get(*change).has_failed()) {
            return ReleaseStep::Failed;
        }
        let unfinished = changes.into_iter().filter(|change| !registrations.get(*change).has_succeeded());
        let unfinished = Vec::from_iter(unfinished.map(Wait::For));
        let waits = if !unfinished.is_empty() {
            Ok(unfinished)
        } else if may_go_in_use {
            self.waits_for_users_that_can(key, progress)
        } else {
            self.waits_until_unused(key, progress)
        };
        let registrations = progress.registrations();
        match waits {
            Err(release) => release,
            Ok(waits) if !waits.is_empty() => ReleaseStep::After(waits),
            // A provider's entry stays to the end, and so does a group that the program still has.
            Ok(_) if entry.kind == Kind::Provider => ReleaseStep::Done,
            Ok(_)
                if entry.kind == Kind::Group
                    && entry.status == Status::Live
                    && !self.has_left(&entry, registrations) =>
            {
                ReleaseStep::Done
            }
            Ok(_) => ReleaseStep::Delete(Deletion {
                hollow: false,
                ahead: false,
                ..self.deletion_ahead(&entry, registrations)
            }),
        }
    }

    /// What to do now, so that the users of a group or a provider are out of the way of what that entry itself depends
    /// on. It is worked out once for all those dependencies, or the cost would be dependencies times users.
    pub(crate) fn clear(&self, group: Key, progress: &mut impl Progress) -> ReleaseStep {
        match self.waits_for_users_that_can(group, progress) {
            Ok(waits) if waits.is_empty() => ReleaseStep::Done,
            Ok(waits) => ReleaseStep::After(waits),
            Err(step) => step,
        }
    }

    /// Users that are leaving go first, and those that stay get a turn to move off it.
    fn waits_for_users_that_can(&self, key: Key, progress: &mut impl Progress) -> Result<Vec<Wait>, ReleaseStep> {
        let mut waits = Vec::new();
        for user in Vec::from_iter(present_users(key, progress)) {
            let registration = progress.registrations().of(user.key);
            let (has_failed, stays) =
                (registration.is_some_and(|it| it.has_failed()), registration.is_some_and(|it| it.standing.selected));
            let is_open = registration.is_some_and(|it| matches!(it.status, RegistrationStatus::Open));
            let still_open = progress.registrations().serial_of(user.key).filter(|_| is_open);
            let is_going = self.may_free(user.key) || progress.is_being_deleted(user.key);
            let may_come_later = user.status == Status::Live
                && !progress.registrations().is_whole
                && !self.has_left(&user, progress.registrations());
            match (user.kind, progress.freeing(user.key)) {
                (Kind::Group | Kind::Provider, _) => match progress.clearing(user.key) {
                    Freeing::Unfinished => waits.push(Wait::Clearing(user.key)),
                    Freeing::Freed => {}
                    Freeing::GivenUp => return Err(ReleaseStep::GivenUp),
                },
                _ if has_failed && !self.unplanned.contains(&user.key) => return Err(ReleaseStep::Failed),
                _ if user.edges.deleted_with == Some(key) => return self.waits_until_unused(key, progress),
                _ if was_left_pending(user.key, progress) => return Err(ReleaseStep::GivenUp),
                // The old object of one that is created first can go only once its successor is made.
                (_, Freeing::Unfinished) if is_going && (still_open.is_none() || self.is_deleted_first(user.key)) => {
                    waits.push(Wait::Freeing(user.key))
                }
                _ if stays => waits.extend(still_open.filter(|it| progress.try_yield_to(*it)).map(Wait::UnlessCyclic)),
                (_, Freeing::Freed) => {}
                // The program may be waiting for the very resource that takes the name, and declares this one later.
                _ if may_come_later => {}
                _ => return Err(ReleaseStep::GivenUp),
            }
        }
        Ok(waits)
    }

    fn waits_until_unused(&self, key: Key, progress: &impl Progress) -> Result<Vec<Wait>, ReleaseStep> {
        let (registrations, mut waits) = (progress.registrations(), Vec::new());
        for user in present_users(key, progress) {
            // A cascade may have passed through a group or a provider, and left some of its users in place.
            let has_no_object = matches!(user.kind, Kind::Group | Kind::Provider);
            if progress.is_being_deleted(user.key) && !has_no_object {
                continue;
            }
            let status = registrations.serial_of(user.key).map(|serial| (serial, &registrations.get(serial).status));
            match (progress.freeing(user.key), status) {
                (_, Some((_, RegistrationStatus::Failed(_)))) if !self.unplanned.contains(&user.key) => {
                    return Err(ReleaseStep::Failed);
                }
                (Freeing::Unfinished, _) if has_no_object || self.may_free(user.key) => {
                    waits.push(Wait::Freeing(user.key))
                }
                (Freeing::Freed, _) if has_no_object => {}
                (_, Some((serial, RegistrationStatus::Open))) => waits.push(Wait::For(serial)),
                _ => return Err(ReleaseStep::GivenUp),
            }
        }
        Ok(waits)
    }
}

/// The stored users of an entry that still use it.
fn present_users(key: Key, progress: &impl Progress) -> impl Iterator<Item = Arc<Entry>> {
    let users = progress.registrations().base().users(key).filter_map(|user| progress.entry(user));
    users.filter(move |user| user.status != Status::Hollow && uses(user, key))
}

/// A preview expects to finish what an earlier run left pending, but this run may have failed to.
fn was_left_pending(key: Key, progress: &impl Progress) -> bool {
    progress.registrations().base().get(key).is_some_and(|entry| entry.pending.is_some())
}

/// The predecessor of a replacement that went wrong may be the only one that works.
fn has_sound_successor(doomed: &Entry, progress: &impl Progress) -> bool {
    let registrations = progress.registrations();
    if registrations.of(doomed.key).is_some() {
        return true;
    }
    let Some(successor) = registrations.current_key(&doomed.urn).and_then(|key| registrations.base().get(key)) else {
        return true;
    };
    let was_sound = successor.exists() && successor.init_errors.is_empty() && !successor.object.tainted;
    was_sound || registrations.of(successor.key).is_some_and(|it| it.has_succeeded())
}
