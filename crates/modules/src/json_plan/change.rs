//! The change of one object, as a JSON plan lists it.

use std::collections::BTreeMap;

use stepwright::{Map, Value};
use stepwright_internal::address::{Address, InstanceKey, Mode, ResourceStep};

use super::values::Shown;

/// What becomes of one object.
#[derive(Default)]
pub(super) struct Change {
    pub address: Address,
    pub previous_address: Option<Address>,
    pub provider: String,
    /// The object has a successor from an earlier run.
    pub is_deposed: bool,
    pub actions: Vec<&'static str>,
    pub before: Option<Shown>,
    pub after: Option<Shown>,
    pub replace_paths: Vec<Value>,
    pub import_id: Value,
}

impl Change {
    /// The fields that name its resource.
    fn identity(&self) -> Map {
        let Some(ResourceStep { mode, type_name, name, key }) = &self.address.resource else { return Map::new() };
        let index = match key {
            InstanceKey::None => Value::Null,
            InstanceKey::Index(index) => (*index).into(),
            InstanceKey::Name(name) => name.clone().into(),
        };
        let mode = match mode {
            Mode::Managed => "managed",
            Mode::Data => "data",
            Mode::Ephemeral => "ephemeral",
        };
        without_nulls([
            ("address", self.address.to_string().into()),
            ("mode", mode.into()),
            ("type", type_name.clone().into()),
            ("name", name.clone().into()),
            ("index", index),
            ("provider_name", self.provider.as_str().into()),
        ])
    }

    fn module(&self) -> Address {
        Address::of_module(&self.address.modules)
    }

    pub(super) fn record(&self) -> Map {
        let part = |side: &Option<Shown>, pick: fn(&Shown) -> &Value, otherwise: Value| {
            side.as_ref().map_or(otherwise, |it| pick(it).clone())
        };
        let change = Map::from([
            ("actions", Value::list(self.actions.iter().copied())),
            ("before", part(&self.before, |it| &it.value, Value::Null)),
            ("after", part(&self.after, |it| &it.value, Value::Null)),
            ("after_unknown", part(&self.after, |it| &it.unknown, Map::new().into())),
            ("before_sensitive", part(&self.before, |it| &it.sensitive, false.into())),
            ("after_sensitive", part(&self.after, |it| &it.sensitive, false.into())),
        ]);
        let change = change.merged(&without_nulls([
            ("replace_paths", (!self.replace_paths.is_empty()).then(|| Value::list(self.replace_paths.clone())).into()),
            ("importing", (!self.import_id.is_null()).then(|| Map::from([("id", &self.import_id)])).into()),
        ]));
        self.identity().merged(&without_nulls([
            ("module_address", (!self.address.modules.is_empty()).then(|| self.module().to_string()).into()),
            ("previous_address", self.previous_address.as_ref().map(Address::to_string).into()),
            ("deposed", self.is_deposed.then_some("00000000").into()),
            ("change", change.into()),
        ]))
    }
}

fn without_nulls<const N: usize>(fields: [(&str, Value); N]) -> Map {
    fields.into_iter().filter(|(_, value)| !value.is_null()).collect()
}

/// One side of all `changes`, as modules within modules.
pub(super) fn module_tree(changes: &[Change], side: impl Fn(&Change) -> Option<&Shown>) -> Map {
    // For each module: its resources, and then the modules that it calls.
    let mut modules = BTreeMap::<Address, (Vec<Map>, Vec<Map>)>::new();
    for (change, shown) in changes.iter().filter_map(|change| Some((change, side(change)?))) {
        let resource = change.identity().with("values", &shown.value).with("sensitive_values", &shown.sensitive);
        modules.entry(change.module()).or_default().0.push(resource);
    }
    // A module sorts after the one that calls it, so the last has all its children by then.
    while let Some((mut address, (resources, mut children))) = modules.pop_last() {
        children.reverse();
        let listed = |all: Vec<Map>| Value::from((!all.is_empty()).then(|| Value::list(all)));
        let module = without_nulls([("resources", listed(resources)), ("child_modules", listed(children))]);
        let name = address.to_string();
        if address.modules.pop().is_none() {
            return module;
        }
        modules.entry(address).or_default().1.push(module.with("address", name));
    }
    Map::new()
}
