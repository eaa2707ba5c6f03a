//! Finding a resource's secrets in its id and outputs.

use stepwright_internal::{
    SecretTexts, exposed_secrets, inherit_secrecy, mirror_secrecy_by_name, with_only_exact_secrets,
};
use stepwright_model::{Entry, Map, Object, Options, Urn, Value};

use super::collect_secret_texts;

/// Marks the secrets in one resource's object.
#[derive(Clone, Copy)]
pub(crate) struct Concealer<'a> {
    urn: &'a Urn,
    options: &'a Options,
    /// The inputs and the object that the state has for it.
    stored: Option<(&'a Map, &'a Object)>,
}

impl<'a> Concealer<'a> {
    pub(crate) fn new(urn: &'a Urn, options: &'a Options) -> Concealer<'a> {
        Concealer { urn, options, stored: None }
    }

    pub(crate) fn of(entry: &'a Entry) -> Concealer<'a> {
        Concealer::new(&entry.urn, &entry.options)
    }

    /// For a resource that the state has already.
    pub(crate) fn after(self, stored: impl Into<Option<&'a Entry>>) -> Concealer<'a> {
        Concealer { stored: stored.into().map(|entry| (&entry.inputs, &entry.object)), ..self }
    }

    /// As [`after`](Self::after), given only the entry's inputs and object.
    pub(crate) fn after_object(self, inputs: &'a Map, object: Option<&'a Object>) -> Concealer<'a> {
        Concealer { stored: object.map(|object| (inputs, object)), ..self }
    }

    /// `object`, with everything marked secret that these `inputs` and the resource's options make so.
    pub(crate) fn conceal(self, mut object: Object, inputs: &[&Map]) -> Object {
        let import_id = &self.options.import_id;
        let has_secrets = inputs.iter().any(|map| map.has_secret()) || object.outputs.has_secret();
        let asks_for_secrets = !self.options.additional_secret_outputs.is_empty() || import_id.is_secret();
        if !has_secrets && !asks_for_secrets && !object.id.is_secret() {
            return object;
        }
        let searched = self.secrets_of_inputs(inputs);
        object.outputs = self.marked(&object.outputs, inputs, &searched);
        // Outputs often repeat the id, or the one that the object was imported by.
        for id in [&object.id, import_id].into_iter().filter(|id| id.is_secret()) {
            object.outputs = inherit_secrecy(&object.outputs, &Map::from([("id", id)]), &[]);
        }
        object.id = object.id.clone().secret_if(import_id.is_secret() && !object.id.is_null());
        let own = self.secrets_of_outputs(&object.outputs, inputs);
        let secret = searched.iter().chain([&own]).filter(|map| map.has_secret());
        object.id = secret.fold(object.id, |id, map| SecretTexts::of(map).mark(&id));
        object
    }

    /// Marks `outputs` in the places where `inputs` have secrets, and wherever they repeat one of the `searched`.
    fn marked(self, outputs: &Map, inputs: &[&Map], searched: &[Map]) -> Map {
        let listed = self.options.additional_secret_outputs.iter().filter(|name| *name != "id");
        let listed: Vec<String> = listed.cloned().collect();
        let outputs = inputs.iter().zip(searched).fold(outputs.clone(), |outputs, (inputs, searched)| {
            mirror_secrecy_by_name(&inherit_secrecy(&outputs, searched, &listed), inputs)
        });
        if !outputs.has_secret() {
            return outputs;
        }
        // An id often repeats a secret output, and any output may repeat one that the program listed.
        let is_searched_for = |name: &str| !self.options.exact_secrets && listed.iter().any(|it| it == name);
        let all = SecretTexts::of(&self.secrets_of_outputs(&outputs, inputs));
        let named = SecretTexts::of(&outputs.filtered(|name, _| is_searched_for(name)));
        outputs.map_values(|name, value| if name == "id" { all.mark(value) } else { named.mark(value) })
    }

    /// Each of the `inputs`, with only the secrets that are looked for.
    fn secrets_of_inputs(self, inputs: &[&Map]) -> Vec<Map> {
        if self.options.exact_secrets {
            self.exact(inputs)
        } else {
            inputs.iter().copied().map(without_exposed).collect()
        }
    }

    /// The outputs that hold secrets, and are more than a copy of a secret input.
    fn secrets_of_outputs(self, outputs: &Map, inputs: &[&Map]) -> Map {
        if !outputs.has_secret() {
            return Map::new();
        }
        let own = outputs.filtered(|name, output| output.has_secret() && inputs.iter().all(|it| it[name] != *output));
        if self.options.exact_secrets { self.exact(&[&[&own], inputs].concat()).remove(0) } else { own }
    }

    /// Each of the `maps`, with only its [exact secrets](crate::ResourceBuilder::exact_secrets).
    fn exact(self, maps: &[&Map]) -> Vec<Map> {
        if !maps.iter().any(|map| map.has_secret()) {
            return maps.iter().copied().cloned().collect();
        }
        // A plugin may make an id from the resource's name, which is as plain as any input.
        let plain = Map::from([("name", self.urn.name().into()), ("stored", self.stored_in_plain(maps))]);
        let mut exact = with_only_exact_secrets(&[maps, &[&plain]].concat());
        exact.truncate(maps.len());
        exact
    }

    /// The secret texts of the `maps` that the stored entry has both as a secret and in plain, as state from Pulumi or
    /// from before a rename may. The plain copies stay unmarked: a plugin may take a new mark for a change, and update
    /// every resource that uses the value.
    fn stored_in_plain(self, maps: &[&Map]) -> Value {
        let Some((inputs, object)) = self.stored else { return Value::Null };
        let secrets = secret_texts(maps);
        let found_in = |values: Value| exposed_secrets(&Map::from([("secrets", secrets.clone()), ("values", values)]));
        let in_plain = found_in(Value::list([object.id.clone(), object.outputs.clone().into()]));
        if in_plain.is_empty() {
            return Value::Null;
        }
        let in_secrets = found_in(secret_texts(&[inputs, &object.outputs]).revealed());
        Value::list(in_plain.intersection(&in_secrets).map(|text| &**text))
    }
}

fn secret_texts(maps: &[&Map]) -> Value {
    let mut texts = Vec::new();
    maps.iter().flat_map(|map| map.values()).for_each(|value| collect_secret_texts(value, false, &mut texts));
    Value::list(texts)
}

/// `inputs`, with no mark on the secrets that are [exposed](exposed_secrets).
fn without_exposed(inputs: &Map) -> Map {
    let exposed = exposed_secrets(inputs);
    if exposed.is_empty() {
        return inputs.clone();
    }
    inputs.map_values(
        |_, it| if it.as_str().is_some_and(|text| exposed.contains(text)) { it.revealed() } else { it.clone() },
    )
}
