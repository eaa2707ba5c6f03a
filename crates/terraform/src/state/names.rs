//! Terraform's addresses, and the names that stand for them in a program.

use std::collections::{HashMap, HashSet};
use std::fmt;

use stepwright::{Map, Value};
use stepwright_internal::address::{Address, InstanceKey, quoted};

/// The address of one instance: `module.site["eu"].null_resource.host[0]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Instance {
    /// As the file writes it; empty for the root.
    pub(super) module: String,
    pub(super) type_name: String,
    pub(super) name: String,
    /// Null, a number or a string.
    pub(super) key: Value,
}

impl Instance {
    /// The address in a file's records of a resource and one of its instances.
    pub(super) fn of(resource: &Map, instance: &Map) -> Instance {
        let text = |field| resource[field].as_str().unwrap_or_default().to_owned();
        Instance {
            module: text("module"),
            type_name: text("type"),
            name: text("name"),
            key: instance["index_key"].clone(),
        }
    }

    pub(super) fn at(address: Address) -> Instance {
        let Address { modules, resource } = address;
        let module = Address { modules, resource: None }.to_string();
        let Some(resource) = resource else { return Instance { module, ..Instance::default() } };
        let key = match resource.key {
            InstanceKey::None => Value::Null,
            InstanceKey::Index(index) => index.into(),
            InstanceKey::Name(name) => name.into(),
        };
        Instance { module, type_name: resource.type_name.to_string(), name: resource.name.to_string(), key }
    }

    /// The address with no keys at all, which is how dependencies are written.
    pub(super) fn declaration(&self) -> String {
        let steps = module_steps(&self.module).unwrap_or_default();
        let modules: String = steps.iter().map(|(name, _)| format!("module.{name}.")).collect();
        format!("{modules}{}.{}", self.type_name, self.name)
    }

    fn is_plain(&self) -> bool {
        self.module.is_empty() && self.key.is_null()
    }

    fn readable(&self, with_type: bool) -> String {
        let own = with_type.then(|| self.type_name.clone()).into_iter().chain([self.name.clone()]);
        joined(&self.module, own.chain(key_text(&self.key)))
    }
}

impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.module.is_empty() { "" } else { "." };
        write!(f, "{}{dot}{}.{}", self.module, self.type_name, self.name)?;
        match self.key.as_str() {
            Some(name) => write!(f, "[{}]", quoted(name)),
            None if self.key.is_null() => Ok(()),
            None => write!(f, "[{}]", self.key),
        }
    }
}

fn key_text(key: &Value) -> Option<String> {
    (!key.is_null()).then(|| key.as_str().map_or_else(|| key.to_string(), str::to_owned))
}

/// One name for a module's path and some more parts, such as `site-eu-host-a`.
pub(super) fn joined(module: &str, parts: impl Iterator<Item = String>) -> String {
    let steps = module_steps(module).unwrap_or_default();
    let modules =
        steps.iter().flat_map(|(name, key)| [Some(*name), *key]).flatten().map(|it| it.trim_matches('"').into());
    identifier(&modules.chain(parts).collect::<Vec<String>>().join("-"))
}

/// The name and the key, as written, of each module in a path; `None` if it is malformed.
pub(super) fn module_steps(path: &str) -> Option<Vec<(&str, Option<&str>)>> {
    let (mut steps, mut rest) = (Vec::new(), path);
    while !rest.is_empty() {
        rest = rest.strip_prefix(if steps.is_empty() { "module." } else { ".module." })?;
        let name = rest.split(['.', '[']).next().filter(|name| !name.is_empty())?;
        rest = &rest[name.len()..];
        let key = match rest.strip_prefix('[') {
            Some(inside) => {
                let key = &inside[..key_length(inside)?];
                rest = &inside[key.len() + 1..];
                Some(key)
            }
            None => None,
        };
        steps.push((name, key));
    }
    Some(steps)
}

/// How far it is to the first `]` outside quotes.
fn key_length(text: &str) -> Option<usize> {
    let (mut quoted, mut escaped) = (false, false);
    text.bytes().position(|byte| {
        quoted ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        byte == b']' && !quoted
    })
}

/// `text` as a name that both a program's references and Terraform accept.
pub(super) fn identifier(text: &str) -> String {
    let start = if text.starts_with(|c: char| c.is_alphabetic() || c == '_') { "" } else { "_" };
    start.chars().chain(text.chars().map(|c| if c.is_alphanumeric() || c == '-' { c } else { '_' })).collect()
}

/// `wanted`, or else the first of `wanted-2`, `wanted-3`… that `claim` grants.
pub(super) fn distinct(wanted: &str, mut claim: impl FnMut(&str) -> bool) -> String {
    let (mut name, mut number) = (wanted.to_owned(), 1);
    while !claim(&name) {
        number += 1;
        name = format!("{wanted}-{number}");
    }
    name
}

/// A different name for each address. A root resource keeps its own where no other root resource has it.
pub(super) fn assign<'a>(addresses: impl Iterator<Item = &'a Instance>) -> HashMap<&'a Instance, String> {
    let mut seen = HashSet::new();
    let mut wishes: Vec<_> = addresses.filter(|it| seen.insert(*it)).map(|it| (it, it.readable(false))).collect();
    let mut rivals: HashMap<(bool, String), usize> = HashMap::new();
    for (address, wish) in &wishes {
        *rivals.entry((address.is_plain(), wish.clone())).or_default() += 1;
    }
    let is_contested = |address: &Instance, wish: &String| {
        rivals[&(address.is_plain(), wish.clone())] > 1
            || !address.is_plain() && rivals.contains_key(&(true, wish.clone()))
    };
    wishes.sort_by_cached_key(|(address, wish)| is_contested(address, wish));
    let mut taken = HashSet::new();
    let named = wishes.iter().map(|(address, wish)| {
        let wanted = address.readable(is_contested(address, wish));
        (*address, distinct(&wanted, |name| taken.insert(name.to_owned())))
    });
    named.collect()
}
