//! The objects, and the rules about what refers to what.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock};

use stepwright::{Map, Object, Urn, Value};

const REVISION: &str = "revision";
pub(super) const FORCING: [&str; 4] = ["fixed", "fixedUses", "within", UNIQUE_NAME];
pub(super) const UNIQUE_NAME: &str = "uniqueName";
const REFERRING: [&str; 3] = ["uses", "fixedUses", "within"];
const ID_PREFIX: &str = "obj-";

/// An object in the cloud.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Thing {
    /// The resource that it was made for.
    pub urn: Urn,
    /// The region that it is in, or null.
    pub region: Value,
    /// Its inputs and its revision.
    pub outputs: Map,
    number: u32,
    key: Option<u64>,
}

/// Why the cloud would not do as asked. A correct engine with true state meets none of these.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The object with this id is not in the provider's region, as when it is deleted twice.
    #[error("there is no object {0} in this region")]
    NoSuchObject(String),
    /// The inputs refer to this id, and there is no such object.
    #[error("it refers to {0}, which does not exist")]
    MissingDependency(String),
    /// The object with this id refers to the one to delete. Ahead of a replacement, `uses` does not
    /// count.
    #[error("it is in use by {0}")]
    InUse(String),
    /// An update would change this input, which takes a replacement.
    #[error("{0} cannot be changed in place")]
    Immutable(&'static str),
}

impl Thing {
    /// Its id. No two objects ever have the same.
    pub fn id(&self) -> String {
        format!("{ID_PREFIX}{}", self.number)
    }

    /// The inputs that would make it as it is.
    pub fn inputs(&self) -> Map {
        self.outputs.without(REVISION)
    }

    /// The ids that it refers to.
    pub fn references(&self) -> impl Iterator<Item = &str> {
        references(&self.outputs)
    }

    pub(super) fn object(&self) -> Object {
        Object::new(self.id(), self.outputs.clone())
    }

    fn name(&self) -> Option<(Value, Value)> {
        self.outputs.get(UNIQUE_NAME).filter(|name| !name.is_null()).map(|name| (self.region.clone(), name.revealed()))
    }

    fn refers_by(&self, input: &str, id: &str) -> bool {
        ids(&self.outputs[input]).any(|target| target == id)
    }
}

fn ids(value: &Value) -> impl Iterator<Item = &str> {
    value.as_items().unwrap_or(std::slice::from_ref(value)).iter().filter_map(Value::as_str)
}

fn references(inputs: &Map) -> impl Iterator<Item = &str> {
    REFERRING.iter().flat_map(|input| ids(&inputs[input]))
}

fn number_of(id: &str) -> Option<u32> {
    id.strip_prefix(ID_PREFIX)?.parse().ok()
}

#[derive(Debug, Default)]
pub(super) struct Things {
    /// `None` for one that is gone.
    by_number: Vec<Option<Thing>>,
    /// By the digest of the idempotency key that made it.
    by_key: HashMap<u64, u32>,
    /// Every reference, as (target, user).
    uses: BTreeSet<(u32, u32)>,
    /// By region and `uniqueName`.
    by_name: HashMap<(Value, Value), u32>,
    made: u32,
}

impl Things {
    pub(super) fn all(&self) -> impl Iterator<Item = &Thing> {
        self.by_number.iter().flatten()
    }

    fn get(&self, id: &str) -> Option<&Thing> {
        self.by_number.get(number_of(id)? as usize)?.as_ref()
    }

    fn numbered(&self, number: u32) -> &Thing {
        self.by_number[number as usize].as_ref().expect("the indexes name only things that exist")
    }

    pub(super) fn find(&self, id: &Value, region: &Value) -> Result<&Thing, Refusal> {
        let id = id.as_str().unwrap_or_default();
        self.get(id).filter(|thing| thing.region == *region).ok_or_else(|| Refusal::NoSuchObject(id.into()))
    }

    /// Also gives the id of the object that it overwrote.
    pub(super) fn create(
        &mut self,
        urn: &Urn,
        region: &Value,
        inputs: &Map,
        key: Option<u64>,
    ) -> Result<(Thing, Option<String>), Refusal> {
        if let Some(number) = key.and_then(|key| self.by_key.get(&key)) {
            return Ok((self.numbered(*number).clone(), None));
        }
        self.check_references(inputs)?;
        let overwritten = self.remove_named(region, &inputs[UNIQUE_NAME]);
        self.made += 1;
        let outputs = with_revision(inputs, 1);
        Ok((self.put(Thing { urn: urn.clone(), region: region.clone(), outputs, number: self.made, key }), overwritten))
    }

    /// Removes whatever has this name, used or not, and gives its id.
    pub(super) fn remove_named(&mut self, region: &Value, name: &Value) -> Option<String> {
        let id = self.numbered(*self.by_name.get(&(region.clone(), name.revealed()))?).id();
        self.vanish(&id).then_some(id)
    }

    pub(super) fn update(&mut self, id: &Value, region: &Value, inputs: &Map) -> Result<Thing, Refusal> {
        let old = self.find(id, region)?;
        if let Some(input) = FORCING.iter().find(|input| !old.outputs[input].equivalent(&inputs[input])) {
            return Err(Refusal::Immutable(input));
        }
        self.check_references(inputs)?;
        let revision = old.outputs[REVISION].as_i64().unwrap_or(0);
        Ok(self.put(Thing { outputs: with_revision(inputs, revision + 1), ..old.clone() }))
    }

    pub(super) fn delete(&mut self, id: &Value, region: &Value, ahead_of_replacement: bool) -> Result<(), Refusal> {
        let going = self.with_contents(self.find(id, region)?);
        for thing in &going {
            let id = thing.id();
            let mut users = self.users(thing).filter(|user| going.iter().all(|gone| gone.number != user.number));
            if let Some(user) = users.find(|user| !ahead_of_replacement || user.refers_by("fixedUses", &id)) {
                return Err(Refusal::InUse(user.id()));
            }
        }
        going.iter().for_each(|thing| self.remove(thing.number));
        Ok(())
    }

    pub(super) fn drift(&mut self, id: &str, input: &str, value: Value) -> bool {
        let drifted = self.get(id).map(|old| Thing { outputs: old.outputs.with(input, value), ..old.clone() });
        drifted.map(|thing| self.put(thing)).is_some()
    }

    pub(super) fn vanish(&mut self, id: &str) -> bool {
        let going = self.get(id).map(|thing| self.with_contents(thing)).unwrap_or_default();
        going.iter().for_each(|thing| self.remove(thing.number));
        !going.is_empty()
    }

    fn check_references(&self, inputs: &Map) -> Result<(), Refusal> {
        let missing = references(inputs).find(|id| self.get(id).is_none());
        missing.map_or(Ok(()), |id| Err(Refusal::MissingDependency(id.into())))
    }

    fn users(&self, thing: &Thing) -> impl Iterator<Item = &Thing> {
        self.uses.range((thing.number, 0)..=(thing.number, u32::MAX)).map(|(_, user)| self.numbered(*user))
    }

    /// A thing, and all that is within it at any depth.
    fn with_contents(&self, thing: &Thing) -> Vec<Thing> {
        let (mut all, mut opened) = (vec![thing.clone()], 0);
        while let Some(container) = all.get(opened).cloned() {
            let id = container.id();
            let contents = self.users(&container).filter(|user| user.refers_by("within", &id));
            // Drift can put a thing within its own contents.
            all.extend(contents.filter(|inner| inner.number != thing.number).cloned());
            opened += 1;
        }
        all
    }

    fn put(&mut self, thing: Thing) -> Thing {
        self.remove(thing.number);
        self.uses.extend(thing.references().filter_map(number_of).map(|target| (target, thing.number)));
        self.by_key.extend(thing.key.map(|key| (key, thing.number)));
        self.by_name.extend(thing.name().map(|name| (name, thing.number)));
        self.by_number.resize(self.made as usize + 1, None);
        self.by_number[thing.number as usize] = Some(thing.clone());
        thing
    }

    fn remove(&mut self, number: u32) {
        let Some(thing) = self.by_number.get_mut(number as usize).and_then(Option::take) else { return };
        for target in thing.references().filter_map(number_of) {
            self.uses.remove(&(target, number));
        }
        if let Some(name) = thing.name() {
            self.by_name.remove(&name);
        }
        if let Some(key) = thing.key {
            self.by_key.remove(&key);
        }
    }
}

pub(super) fn with_revision(properties: &Map, revision: impl Into<Value>) -> Map {
    // All objects share the name, as those of a real provider share the names in its schema.
    static NAME: LazyLock<Arc<str>> = LazyLock::new(|| REVISION.into());
    properties.with(NAME.clone(), revision)
}
