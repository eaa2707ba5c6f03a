//! What a preview of the whole program has found will become of each stored object.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use stepwright_model::{Entry, Key, Kind, Op, Path, Snapshot, Status, Urn};

use super::edges::reach;
use super::{Expected, Registrations, Role, WalkEnd};

pub(crate) struct Forecast<'a> {
    /// Its snapshot is the state as the preview imagines it, with every replacement made create-first.
    pub end: WalkEnd<'a>,
    pub expected: &'a HashMap<Urn, Box<Expected>>,
    /// The program waited for nothing, so a run can wait for any resource without waiting for the program.
    pub declared_at_once: bool,
    /// The entries that the run itself has found to be replaced delete-first.
    pub known_delete_first: &'a [Key],
    /// For each [`Question`] that was answered, by its entry's key: the inputs that force a replacement.
    pub forcing_inputs: HashMap<Key, Vec<Path>>,
}

/// Asks a provider which of these inputs of a stored object force a replacement when they change.
#[derive(Clone)]
pub(crate) struct Question {
    pub entry: Arc<Entry>,
    pub inputs: Vec<Arc<str>>,
}

/// A stored object that gets a successor.
pub(super) struct Replaced<'a> {
    /// `None` where any input may be what forces it.
    pub forcing: Option<&'a [Path]>,
    pub wish: Wish,
    /// It does not rest on a value that is not known yet.
    pub is_certain: bool,
    pub is_unchecked: bool,
}

/// The order that a replacement would have if no other resource had a say.
#[derive(Clone, Copy, PartialEq)]
#[expect(clippy::enum_variant_names, reason = "delete-first and create-first are the names of the two orders")]
pub(super) enum Wish {
    /// The program says so, or the object may have its successor's name.
    MustDeleteFirst,
    PrefersDeleteFirst,
    PrefersCreateFirst,
    /// The program says so, of it or of a dependent.
    InsistsOnCreateFirst,
}

impl Wish {
    pub(super) fn is_delete_first(self) -> bool {
        matches!(self, Wish::MustDeleteFirst | Wish::PrefersDeleteFirst)
    }
}

impl<'a> Forecast<'a> {
    pub(super) fn registrations(&self) -> &'a Registrations {
        self.end.registrations
    }

    /// The state before the run.
    pub(super) fn base(&self) -> &'a Snapshot {
        self.end.registrations.base()
    }

    pub(super) fn expected_of(&self, key: Key) -> Option<&'a Expected> {
        self.expected.get(&self.registrations().of(key)?.urn).map(Box::as_ref)
    }

    pub(super) fn replacements(&self) -> BTreeMap<Key, Replaced<'a>> {
        let olds = self.registrations().iter().filter_map(|registration| self.base().get(registration.old?));
        let mut all: BTreeMap<_, _> = olds.filter_map(|old| Some((old.key, self.replacement_of(old)?))).collect();
        for key in self.known_delete_first {
            if all.get(key).is_none_or(|replaced| replaced.wish == Wish::PrefersCreateFirst) {
                let wish = Wish::MustDeleteFirst;
                all.insert(*key, Replaced { forcing: None, wish, is_certain: true, is_unchecked: false });
            }
        }
        all
    }

    fn replacement_of(&self, old: &Entry) -> Option<Replaced<'a>> {
        let gets_a_successor = old.status == Status::Live && self.end.snapshot.get(old.key)?.status == Status::Doomed;
        let registration = self.registrations().of(old.key).filter(|_| gets_a_successor)?;
        let expected = self.expected.get(&registration.urn)?;
        // Otherwise a read or an import takes its place, or a provider only has new settings.
        let is_made_anew = expected.op == Op::Replace && expected.import.is_none();
        if old.kind != Kind::Managed && !(old.kind == Kind::Provider && is_made_anew) {
            return None;
        }
        let setting = registration.options.delete_before_replace;
        let delete_first = is_made_anew && expected.delete_first;
        let wish = match () {
            () if delete_first && (old.in_doubt || setting == Some(true)) => Wish::MustDeleteFirst,
            () if setting == Some(false) || registration.create_first => Wish::InsistsOnCreateFirst,
            () if delete_first => Wish::PrefersDeleteFirst,
            () => Wish::PrefersCreateFirst,
        };
        Some(Replaced {
            forcing: expected.forcing.as_deref().filter(|_| is_made_anew),
            wish,
            is_certain: !expected.certainty.may_not_replace,
            is_unchecked: expected.certainty.is_unchecked,
        })
    }

    /// Whether the program may yet turn out to declare an entry that the preview did not see it declare.
    pub(super) fn is_undeclared(&self, entry: &Entry) -> bool {
        let registrations = self.registrations();
        let is_doubtful = self.end.may_declare_more || !registrations.is_whole;
        is_doubtful && entry.status == Status::Live && registrations.of(entry.key).is_none()
    }

    /// The types whose stored objects the run's reads may yet name. A preview may not know a read's id.
    pub(super) fn types_that_are_read(&self) -> HashSet<&'a str> {
        self.registrations().iter().filter(|it| it.role == Role::External).map(|it| it.urn.type_name()).collect()
    }

    /// For each type that the run makes or changes an object of: whether any of those would rather be
    /// deleted first, which is a provider's way to say that two cannot share a name.
    pub(super) fn changing_types(&self) -> HashMap<&'a str, bool> {
        let mut types = HashMap::new();
        for (urn, expected) in
            self.expected.iter().filter(|(_, it)| matches!(it.op, Op::Create | Op::Update | Op::Replace))
        {
            *types.entry(urn.type_name()).or_default() |= expected.delete_first;
        }
        types
    }

    /// What providers must be asked about the objects that the preview did not plan.
    pub(crate) fn questions(&self) -> Vec<Question> {
        let (base, mut questions) = (self.base(), BTreeMap::new());
        // Which of an object's values may be its name: one object of a type speaks for all.
        let mut types = self.changing_types();
        types.retain(|_, deletes_first| !*deletes_first);
        let mut asked = HashSet::new();
        for entry in base.entries().filter(|entry| !types.is_empty() && entry.kind == Kind::Managed && entry.exists()) {
            let is_departing = self.registrations().of(entry.key).is_none() && self.registrations().may_change(entry);
            if is_departing && types.contains_key(entry.urn.type_name()) && asked.insert(shape(entry)) {
                questions.insert(
                    entry.key,
                    Question { entry: entry.clone(), inputs: entry.inputs.keys().cloned().collect() },
                );
            }
        }
        // Whether an object that the program may still declare would be replaced along with what it uses.
        if self.end.may_declare_more {
            let roots = self.replacements().into_iter().filter(|(_, it)| it.wish.is_delete_first()).map(|(key, _)| key);
            let mut users = HashSet::new();
            reach(roots, |key| base.users(key).collect(), &mut users);
            for entry in users.into_iter().filter_map(|key| base.get(key)).filter(|entry| self.is_undeclared(entry)) {
                let mut inputs: Vec<_> = entry.edges.input_sources.iter().map(|(name, _)| name.clone()).collect();
                inputs.dedup();
                if matches!(entry.kind, Kind::Managed | Kind::Provider) && !inputs.is_empty() {
                    questions.entry(entry.key).or_insert(Question { entry: entry.clone(), inputs });
                }
            }
        }
        questions.into_values().filter(|question| !question.inputs.is_empty()).collect()
    }
}

/// Objects with the same type and the same inputs set get the same answer.
pub(super) fn shape(entry: &Entry) -> (&str, Vec<&Arc<str>>) {
    (entry.urn.type_name(), entry.inputs.keys().collect())
}
