//! Working out the inputs that would keep an imported object as it is.
//!
//! A schema shows neither defaults nor which properties exclude one another. So this starts with
//! few inputs, and corrects each at most once where the provider refuses them or plans a change.

use std::collections::BTreeSet;
use std::sync::Arc;

use stepwright::model::{Difference, diff, drift};
use stepwright::provider::{PlanRequest, Planned, Result};
use stepwright::{Map, Object, Urn, Value};

use super::Host;
use super::exchange::Exchange;
use crate::schema::{Block, Property};

/// How often the inputs are planned and corrected.
const MAX_ROUNDS: usize = 12;

pub(super) struct Search<'a> {
    pub(super) host: &'a Host,
    pub(super) urn: &'a Urn,
    pub(super) block: &'a Block,
    pub(super) object: &'a Object,
    pub(super) exchange: Exchange<'a>,
}

impl Search<'_> {
    pub(super) async fn inputs(&self) -> Map {
        let settable = self.settable();
        let mut inputs = self.first_guess(&settable).await;
        let empty = self.object.outputs.filtered(|name, value| is_empty(value) && self.is(name, |it| it.optional));
        let full = empty.merged(&settable);
        let mut corrected = BTreeSet::new();
        for _ in 0..MAX_ROUNDS {
            let names = self.to_correct(&inputs, &full, &corrected).await;
            if names.is_empty() {
                break;
            }
            for name in &names {
                let is_full = !full.contains(name) || full[name] == inputs[name];
                inputs = if is_full { inputs.without(name) } else { inputs.with(name.clone(), &full[name]) };
            }
            corrected.extend(names);
        }
        inputs
    }

    /// Each property that a program could set and that is not empty, as a person would write it.
    fn settable(&self) -> Map {
        let given = self.block.rewrite(&self.object.outputs, &|property, value| {
            let is_given = property.required || property.optional && !is_empty(&value);
            (is_given && !value.is_null()).then(|| as_written(property, value))
        });
        given.filtered(|name, _| name != "id" || self.is(name, |id| !id.computed))
    }

    async fn first_guess(&self, settable: &Map) -> Map {
        let inputs = self.block.rewrite(settable, &|property, value| {
            let is_wanted = !property.computed && !property.deprecated && !is_zero(&value);
            (property.required || is_wanted).then_some(value)
        });
        // A name or a place that the provider could have chosen belongs in the program, or else a
        // replacement would lose it. Those are the texts that force one when they are unknown.
        let chosen = settable
            .filtered(|name, value| value.as_str().is_some() && self.is(name, |it| it.computed && !it.deprecated));
        let planned = self.plan(inputs.merged(&chosen.map_values(|_, _| Value::Unknown))).await;
        let forcing = planned.map(|planned| planned.forcing).unwrap_or_default();
        inputs.merged(&chosen.filtered(|name, _| forcing.iter().any(|path| path.property() == Some(name))))
    }

    /// The inputs to take from `full`, or to drop, because of what the provider makes of them.
    async fn to_correct(&self, inputs: &Map, full: &Map, corrected: &BTreeSet<Arc<str>>) -> BTreeSet<Arc<str>> {
        let can_add = |name: &str| full.contains(name) && full[name] != inputs[name];
        let can_drop = |name: &str| inputs.contains(name) && self.is(name, |it| !it.required);
        let curable = |changes: Vec<Difference>| -> BTreeSet<Arc<str>> {
            let known = changes.iter().filter(|it| !it.after.as_ref().is_some_and(Value::is_unknown));
            let changed = known.filter_map(|it| it.path.property());
            changed.filter(|name| can_add(name) && !corrected.contains(*name)).map(Arc::from).collect()
        };
        match self.plan(inputs.clone()).await {
            Ok(planned) => {
                // An empty value is written out only where nothing else explains the change.
                let real = curable(drift(&self.object.outputs, &planned.state, &[]));
                if real.is_empty() { curable(diff(&self.object.outputs, &planned.state, &[])) } else { real }
            }
            // One at a time, since two that exclude each other are both blamed.
            Err(error) => {
                let mut blamed = error.problems().filter_map(|(path, _)| path?.property());
                let open = blamed.find(|name| (can_add(name) || can_drop(name)) && !corrected.contains(*name));
                open.map(Arc::from).into_iter().collect()
            }
        }
    }

    async fn plan(&self, inputs: Map) -> Result<Planned> {
        let mut request = PlanRequest::new(self.urn.clone(), inputs);
        request.prior = Some(self.object.clone());
        self.host.plan_change(&request, self.exchange.clone()).await
    }

    fn is(&self, name: &str, holds: impl FnOnce(&Property) -> bool) -> bool {
        self.block.property(name).is_some_and(holds)
    }
}

/// A value as a person would write it: a single block as a lone map, and a set as a list.
fn as_written(property: &Property, value: Value) -> Value {
    match value.as_items() {
        Some([block]) if property.is_single_block() => block.clone().secret_if(value.is_secret()),
        Some(items) => Value::list(items).secret_if(value.is_secret()),
        None => value,
    }
}

fn is_empty(value: &Value) -> bool {
    value.as_str() == Some("")
        || value.as_items().is_some_and(<[Value]>::is_empty)
        || value.as_map().is_some_and(Map::is_empty)
}

/// What the old SDK stores for a property that was never set.
fn is_zero(value: &Value) -> bool {
    value.as_bool() == Some(false) || *value.plain() == Value::from(0)
}
