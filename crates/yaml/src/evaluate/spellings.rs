//! The ways to write one Pulumi type, such as `random:index/randomPet:RandomPet` and `random:RandomPet`.
//!
//! Pulumi stores the longest, and Stepwright the one that the program has. A resource must be found under any of them.

use std::collections::{HashMap, HashSet};

use stepwright::{Snapshot, Urn};

/// How the state spells its resources' types, where that is Pulumi's way.
#[derive(Default)]
pub(super) struct StoredSpellings {
    /// The types and names of those whose own type is long. They keep it, so that a move renames nothing.
    long: HashSet<(String, String)>,
    /// The URNs of children, whose types may each have another length, by their long types and their name.
    of_children: HashMap<(String, String), Urn>,
}

impl StoredSpellings {
    pub(super) fn of(stored: &Snapshot) -> StoredSpellings {
        let urns = || stored.entries().map(|entry| &entry.urn);
        let long = urns().filter(|urn| urn.type_name().contains('/'));
        let children = urns().filter(|urn| urn.types().contains('$') && urn.types().contains(':'));
        StoredSpellings {
            long: long.map(|urn| (urn.type_name().into(), urn.name().into())).collect(),
            of_children: children.map(|urn| ((types_of(urn, 0), urn.name().into()), urn.clone())).collect(),
        }
    }

    /// The spelling that a resource is declared with.
    pub(super) fn of_type(&self, type_name: &str, name: &str) -> String {
        if self.long.is_empty() {
            return type_name.into();
        }
        let is_stored = |spelling: &String| self.long.contains(&(spelling.clone(), name.into()));
        [type_name.into()].into_iter().chain(spellings(type_name)).find(is_stored).unwrap_or_else(|| type_name.into())
    }

    /// The URN itself, then with all its types long, all of middle length and all short, and then as it is stored.
    pub(super) fn of_urn(&self, urn: &Urn) -> Vec<Urn> {
        let with = |length| {
            format!("urn:pulumi:{}::{}::{}::{}", urn.stack(), urn.project(), types_of(urn, length), urn.name())
                .parse()
                .ok()
        };
        let stored = self.of_children.get(&(types_of(urn, 0), urn.name().into())).cloned();
        let mut seen = HashSet::new();
        let all = [urn.clone()].into_iter().chain((0..3).filter_map(with)).chain(stored);
        all.filter(|it| seen.insert(it.clone())).collect()
    }
}

/// The types in a URN, each in the one of its [`spellings`] that has this index.
fn types_of(urn: &Urn, length: usize) -> String {
    urn.types().split('$').map(|it| spellings(it)[length].clone()).collect::<Vec<_>>().join("$")
}

pub(super) fn is_of_a_plugin(type_name: &str) -> bool {
    type_name.split_once(':').is_some_and(|(package, _)| !["builtin", "pulumi"].contains(&package))
}

/// From the longest to the shortest. They are all the same for a type that is not a plugin's.
pub(super) fn spellings(type_name: &str) -> [String; 3] {
    let (package, module, name) = match type_name.split(':').collect::<Vec<_>>()[..] {
        [package, name] if is_of_a_plugin(type_name) => (package, "index", name),
        [package, module, name] if is_of_a_plugin(type_name) => (package, module, name),
        _ => return [type_name; 3].map(String::from),
    };
    let mut letters = name.chars();
    let file: String = letters.next().into_iter().flat_map(char::to_lowercase).chain(letters).collect();
    let module = module.strip_suffix(&format!("/{file}")).unwrap_or(module);
    let middle = format!("{package}:{module}:{name}");
    let shortest = if module == "index" { format!("{package}:{name}") } else { middle.clone() };
    [format!("{package}:{module}/{file}:{name}"), middle, shortest]
}
