//! Following the stored edges from each object that is deleted first, to decide which of its users go with it, which
//! stay, and which forbid the delete.

use std::collections::{BTreeMap, HashMap, HashSet};

use stepwright_model::{Entry, Key, Kind, Status};

use super::{cannot_delete_first, create_first_not_kept};
use crate::planner::edges::{inputs_from, is_tied};
use crate::planner::forecast::Replaced;
use crate::planner::lookups::Lookups;
use crate::planner::registrations::{Registration, RegistrationStatus};
use crate::planner::{Departures, Forecast};
use crate::{Code, Diagnostic};

/// What following the stored edges from every root has found.
#[derive(Default)]
pub(super) struct Cascades {
    pub deleted_first: HashSet<Key>,
    /// Members that the preview did not see declared, and that asked to be created first when they last were.
    pub undeclared_create_first: HashSet<Key>,
    pub takes: HashSet<(Key, Key)>,
    /// `takes`, by the user.
    pub takers: HashMap<Key, Vec<Key>>,
    pub movers: HashSet<Key>,
    pub unplanned: HashSet<Key>,
    /// Each with the member that it stops.
    pub refusals: Vec<(Key, Diagnostic)>,
    pub warnings: Vec<Diagnostic>,
}

impl Cascades {
    pub(super) fn takers_of(&self, key: Key) -> Vec<Key> {
        self.takers.get(&key).cloned().unwrap_or_default()
    }
}

/// What a cascade does with one user of one of its members.
enum UserFate {
    /// It keeps its object.
    Stays,
    /// It keeps its object, which may stop working or stop the delete. Says why it cannot move off first.
    IsStranded(WhyItStays),
    /// It is deleted first, and made again afterwards.
    IsReplaced,
    /// It is deleted for good: it has left the program, or has a successor already.
    IsRemoved,
    Forbids(Diagnostic),
}

pub(super) struct CascadeSearch<'a> {
    forecast: &'a Forecast<'a>,
    replaced: &'a BTreeMap<Key, Replaced<'a>>,
    deleted_first: &'a HashSet<Key>,
    leaving: HashSet<Key>,
    /// By serial number: whether a registration cannot start until a delete-first replacement is done.
    held_up: Vec<bool>,
    /// Some resource has failed or is held back, and so keeps what it used.
    has_unplanned: bool,
    first_failure: Option<&'a Diagnostic>,
    /// Those of `leaving` that are only forgotten.
    retained: HashSet<Key>,
    lookups: &'a Lookups<'a>,
}

impl<'a> CascadeSearch<'a> {
    pub(super) fn new(
        forecast: &'a Forecast<'a>,
        replaced: &'a BTreeMap<Key, Replaced<'a>>,
        deleted_first: &'a HashSet<Key>,
        departures: &Departures,
        lookups: &'a Lookups<'a>,
    ) -> CascadeSearch<'a> {
        let (registrations, mut held_up) = (forecast.registrations(), Vec::<bool>::new());
        for registration in registrations.iter().filter(|_| !deleted_first.is_empty()) {
            let waits = |need: &usize| {
                held_up[*need] || registrations.get(*need).old.is_some_and(|it| deleted_first.contains(&it))
            };
            // A program that awaits may not declare a resource until any earlier one is answered.
            let is_held_up = !forecast.declared_at_once || registration.needs.iter().any(waits);
            held_up.push(is_held_up);
        }
        let leaving = departures.deletions.iter().map(|deletion| deletion.entry.key).collect();
        let first_failure = registrations.iter().find_map(|registration| match &registration.status {
            RegistrationStatus::Failed(Some(refusal)) => Some(&refusal.diagnostic),
            _ => None,
        });
        let retained = departures.deletions.iter().filter(|it| it.retain).map(|it| it.entry.key).collect();
        let has_unplanned = registrations.iter().any(Registration::has_failed);
        CascadeSearch {
            forecast,
            replaced,
            deleted_first,
            leaving,
            held_up,
            has_unplanned,
            first_failure,
            retained,
            lookups,
        }
    }

    pub(super) fn run(&self) -> Cascades {
        let base = self.forecast.base();
        let mut found = Cascades { deleted_first: self.deleted_first.clone(), ..Cascades::default() };
        let mut open: Vec<Key> = self.replaced.keys().copied().filter(|key| self.deleted_first.contains(key)).collect();
        let mut members = self.deleted_first.clone();
        while let Some(member) = open.pop() {
            let destroyed = base.get(member).filter(|entry| self.destroys(entry));
            let refusal = destroyed.and_then(|entry| self.lookups.refuse_to_destroy_early(entry));
            found.refusals.extend(refusal.map(|refusal| (member, refusal)));
            for user in base.users(member).filter_map(|key| base.get(key)).filter(|it| it.status != Status::Hollow) {
                found.movers.extend(self.can_move_first(user).then_some(user.key));
                let has_failed = self.forecast.registrations().of(user.key).is_some_and(|it| it.has_failed());
                found.unplanned.extend(has_failed.then_some(user.key));
                match self.fate(user, member) {
                    UserFate::Stays => {}
                    UserFate::IsStranded(why) => found.warnings.extend(self.stranded(user, member, why)),
                    UserFate::Forbids(refusal) => found.refusals.push((member, refusal)),
                    goes @ (UserFate::IsReplaced | UserFate::IsRemoved) => {
                        if matches!(goes, UserFate::IsReplaced) {
                            self.note_deleted_first(user, &mut found);
                        }
                        found.takes.insert((member, user.key));
                        found.takers.entry(user.key).or_default().push(member);
                        if members.insert(user.key) {
                            open.push(user.key);
                            found.warnings.extend(self.deleted_before_declared(user));
                        }
                    }
                }
            }
        }
        found
    }

    fn destroys(&self, member: &Entry) -> bool {
        let is_retained = member.options.retain_on_delete
            || self.retained.contains(&member.key)
            || self.forecast.registrations().of(member.key).is_some_and(|it| it.options.retain_on_delete);
        member.kind == Kind::Managed && !is_retained
    }

    fn note_deleted_first(&self, user: &Entry, found: &mut Cascades) {
        if self.replaced.contains_key(&user.key) {
            found.deleted_first.insert(user.key);
        } else if user.options.delete_before_replace == Some(false) && found.undeclared_create_first.insert(user.key) {
            found.warnings.push(create_first_not_kept(&user.urn));
        }
    }

    fn can_move_first(&self, user: &Entry) -> bool {
        let registrations = self.forecast.registrations();
        registrations
            .serial_of(user.key)
            .is_some_and(|serial| !self.held_up[serial] && registrations.get(serial).has_succeeded())
    }

    fn fate(&self, user: &Entry, member: Key) -> UserFate {
        let name = user.urn.name();
        match user.kind {
            // It has no object, so it only leads on to its own users.
            Kind::Group => return UserFate::IsRemoved,
            _ if user.pending.is_some() => return held_back(format!("{name}, which may use it, has a change pending")),
            Kind::Managed | Kind::Provider => {}
            _ => return UserFate::Stays,
        }
        if let Some(replaced) = self.replaced.get(&user.key) {
            return self.of_replaced(user, replaced, member);
        }
        match self.forecast.registrations().of(user.key).map(|it| (&it.status, it.standing.selected)) {
            Some((RegistrationStatus::Failed(why), true)) if is_tied(user, None, member) => match why {
                Some(refusal) => UserFate::Forbids(refusal.diagnostic.clone()),
                None => self.unplanned(format!("{name}, which uses it, could not be planned")),
            },
            Some((RegistrationStatus::Succeeded, true)) if self.can_move_first(user) => UserFate::Stays,
            Some((_, true)) => self.of_survivor(user, member, WhyItStays::WaitsForAReplacement),
            Some((_, false)) => self.of_survivor(user, member, WhyItStays::NotTargeted),
            None => self.of_unclaimed(user, member),
        }
    }

    fn of_replaced(&self, user: &Entry, replaced: &Replaced<'_>, member: Key) -> UserFate {
        let must_go = self.must_go_before(user, replaced.forcing, member) || self.is_replaced_with(user, member);
        if self.can_move_first(user) && self.leaving.contains(&user.key) && !self.deleted_first.contains(&user.key) {
            // Its successor is made in time, which leaves an old object to get out of the way.
            return if must_go { UserFate::IsRemoved } else { UserFate::Stays };
        }
        // If it goes first in any case, it may as well go before what it uses.
        let goes_anyway = replaced.wish.is_delete_first() && replaced.is_certain;
        if must_go || goes_anyway { UserFate::IsReplaced } else { UserFate::Stays }
    }

    fn is_replaced_with(&self, user: &Entry, member: Key) -> bool {
        let registrations = self.forecast.registrations();
        let mut followed = registrations.of(user.key).into_iter().flat_map(|it| it.replaced_with());
        followed.any(|serial| registrations.get(*serial).old == Some(member))
    }

    /// A user that no declaration names: an old object, or one that has left the program or may have.
    fn of_unclaimed(&self, user: &Entry, member: Key) -> UserFate {
        let (forecast, name) = (self.forecast, user.urn.name());
        let (is_leaving, may_change) = (self.leaving.contains(&user.key), forecast.registrations().may_change(user));
        if is_leaving && !forecast.is_undeclared(user) {
            return UserFate::IsRemoved;
        }
        if !may_change {
            let is_kept = forecast.registrations().scope.kept.contains(&user.urn);
            return self.of_survivor(user, member, if is_kept { WhyItStays::LeftOut } else { WhyItStays::NotTargeted });
        }
        if !self.must_go_before(user, None, member) {
            return UserFate::Stays;
        }
        let is_protected = forecast.registrations().is_protected(user) && forecast.is_undeclared(user);
        let goes_too = || match is_protected {
            true => UserFate::Forbids(cannot_delete_first(
                Code::Protected,
                &format!("{name} would go too, and is protected"),
            )),
            false => UserFate::IsReplaced,
        };
        match forecast.forcing_inputs.get(&user.key) {
            // It is kept for the sake of a resource that could not be planned.
            _ if !is_leaving && !is_protected && self.has_unplanned => {
                self.unplanned(format!("{name}, which uses it, must be kept for now"))
            }
            _ if user.status == Status::Doomed && user.kind == Kind::Managed => {
                refused(format!("an old object of {name} uses it, and must be kept for now"))
            }
            _ if forecast.is_undeclared(user) && !forecast.registrations().is_whole => {
                self.unplanned(format!("the program did not get as far as {name}, which uses it"))
            }
            _ if !is_leaving && !is_protected => self.of_survivor(user, member, WhyItStays::KeptForNow),
            // With no input forcing, only its provider or `deletedWith` can tie it.
            _ if user.object.tainted || self.must_go_before(user, Some(&[]), member) => goes_too(),
            Some(forcing) if self.must_go_before(user, Some(forcing), member) => goes_too(),
            Some(_) => UserFate::Stays,
            None => refused(format!("the provider of {name}, which uses it, did not say whether that must go too")),
        }
    }

    /// A run that is held back never reaches the failure that kept a user from being planned, so that
    /// failure is what it must report.
    fn unplanned(&self, why: String) -> UserFate {
        self.first_failure.cloned().map_or_else(|| held_back(why), UserFate::Forbids)
    }

    fn of_survivor(&self, user: &Entry, member: Key, why_it_stays: WhyItStays) -> UserFate {
        match user.kind {
            Kind::Managed if user.edges.deleted_with == Some(member) => {
                refused(format!("that would also delete {}, which this run keeps", user.urn.name()))
            }
            // No later run would know that it is owed a replacement.
            Kind::Managed if why_it_stays == WhyItStays::NotTargeted && self.is_replaced_with(user, member) => {
                refused(format!("{} is to be replaced with it, and is not targeted", user.urn.name()))
            }
            Kind::Managed => UserFate::IsStranded(why_it_stays),
            _ => UserFate::Stays,
        }
    }

    /// A provider that only leaves stays until the end, so its resources need not hurry.
    fn must_go_before(&self, user: &Entry, forcing: Option<&[stepwright_model::Path]>, member: Key) -> bool {
        let is_leaving_provider = user.edges.provider == Some(member) && !self.replaced.contains_key(&member);
        !is_leaving_provider && is_tied(user, forcing, member)
    }

    /// The program may need the successor's outputs to get as far as this member, so the cascade cannot wait for it.
    fn deleted_before_declared(&self, member: &Entry) -> Option<Diagnostic> {
        let why = "the program met an unknown value without having declared it, and it must go before an object that it \
                   uses. So it is deleted as the state has it: an option or a hook that is declared later cannot keep it";
        let is_unheard_of = self.forecast.end.may_declare_more && self.forecast.is_undeclared(member);
        (is_unheard_of && self.destroys(member))
            .then(|| Diagnostic::warning(Code::DeletedBeforeDeclared, why).about(&member.urn))
    }

    /// A user that is updated to refer to the successor is the usual case, and needs no warning.
    fn stranded(&self, user: &Entry, member: Key, why: WhyItStays) -> Option<Diagnostic> {
        let used = self.forecast.base().get(member).filter(|entry| entry.kind == Kind::Managed)?;
        let is_left_behind =
            [WhyItStays::NotTargeted, WhyItStays::LeftOut].contains(&why) && inputs_from(user, member).next().is_some();
        let urn = self.forecast.registrations().of(user.key).map_or(&user.urn, |registration| &registration.urn);
        (is_left_behind || !self.deleted_first.contains(&member)).then(|| {
            let message = format!(
                "the old object of {} is deleted while this still uses it, because {}",
                used.urn.name(),
                why.in_words()
            );
            Diagnostic::warning(Code::DeletedWhileUsed, message).about(urn)
        })
    }
}

/// Why a user cannot move off an object before that is deleted.
#[derive(Clone, Copy, PartialEq)]
enum WhyItStays {
    NotTargeted,
    LeftOut,
    WaitsForAReplacement,
    KeptForNow,
}

impl WhyItStays {
    fn in_words(self) -> &'static str {
        match self {
            WhyItStays::NotTargeted => "this is not targeted",
            WhyItStays::LeftOut => "this run leaves it out",
            WhyItStays::WaitsForAReplacement => "this cannot change until a delete-first replacement is done",
            WhyItStays::KeptForNow => "it must be kept for now",
        }
    }
}

fn refused(why: String) -> UserFate {
    UserFate::Forbids(cannot_delete_first(Code::CannotDeleteFirst, &why))
}

fn held_back(why: String) -> UserFate {
    UserFate::Forbids(cannot_delete_first(Code::HeldBack, &why))
}
