//! The ways to write one Pulumi type, such as `random:index/randomPet:RandomPet` and `random:RandomPet`.
//!
//! Pulumi stores the longest, and Stepwright the one that the program has. A resource must be found under any of them.

use std::collections::HashSet;

use stepwright::{Alias, Snapshot, Urn};

/// The resources that are stored in Pulumi's spelling, by type and name. They keep it, so that a move renames nothing.
#[derive(Default)]
pub(super) struct FromPulumi(HashSet<(String, String)>);

impl FromPulumi {
    pub(super) fn in_state(stored: &Snapshot) -> FromPulumi {
        let urns = stored.entries().map(|entry| &entry.urn).filter(|urn| urn.type_name().contains('/'));
        FromPulumi(urns.map(|urn| (urn.type_name().into(), urn.name().into())).collect())
    }

    pub(super) fn spelling(&self, type_name: &str, name: &str) -> String {
        if self.0.is_empty() {
            return type_name.into();
        }
        let is_stored = |spelling: &String| self.0.contains(&(spelling.clone(), name.into()));
        [type_name.into()].into_iter().chain(spellings(type_name)).find(is_stored).unwrap_or_else(|| type_name.into())
    }
}

/// Aliases for a resource of this type, or for what its `alias` names, in every spelling.
pub(super) fn aliases(type_name: &str, alias: Option<&str>) -> Vec<Alias> {
    if let Some(urn) = alias.and_then(|text| text.parse::<Urn>().ok()) {
        return respelt(&urn).into_iter().map(Alias::from).collect();
    }
    let named = alias.into_iter().fold(Alias::default(), Alias::name);
    let mut types = Vec::from(spellings(type_name));
    types.dedup();
    types.retain(|spelling| alias.is_some() || spelling != type_name);
    types.into_iter().map(|spelling| named.clone().type_name(spelling)).collect()
}

/// The URN itself, and then with all its types long, all of middle length, and all short.
fn respelt(urn: &Urn) -> Vec<Urn> {
    let with = |length: usize| {
        let types: Vec<_> = urn.types().split('$').map(|it| spellings(it)[length].clone()).collect();
        format!("urn:pulumi:{}::{}::{}::{}", urn.stack(), urn.project(), types.join("$"), urn.name()).parse().ok()
    };
    let mut all: Vec<Urn> = (0..3).filter_map(with).filter(|other| other != urn).collect();
    all.dedup();
    all.insert(0, urn.clone());
    all
}

pub(super) fn is_of_a_plugin(type_name: &str) -> bool {
    type_name.split_once(':').is_some_and(|(package, _)| !["builtin", "pulumi"].contains(&package))
}

/// From the longest to the shortest. They are all the same for a type that is not a plugin's.
fn spellings(type_name: &str) -> [String; 3] {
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
