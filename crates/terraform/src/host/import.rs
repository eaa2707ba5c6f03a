//! Finding an object by its id, and working out a program that would keep it as it is.

use std::collections::BTreeSet;
use std::sync::Arc;

use stepwright::model::{Difference, SecretTexts, diff, drift};
use stepwright::provider::{Call, Found, ImportRequest, PlanRequest, ProviderError, Result};
use stepwright::{Map, Object, Urn, Value};

use super::exchange::Exchange;
use super::{Answer, Host, Sensitive, decode_identity, decode_known, provider_bug, refuse_deferral};
use crate::rpc::{self, proto};
use crate::schema::{Block, Property};

/// How often the inputs are planned and corrected.
const MAX_ROUNDS: usize = 12;

impl Host {
    pub(super) async fn import_object(&self, request: &ImportRequest, call: &Call) -> Result<Option<Found>> {
        let definition = self.schema.resource_definition(request.urn.type_name())?;
        let id = request.id.as_str().ok_or_else(|| ProviderError::failed("an id to import must be a string"))?;
        let marked = Map::from([("id", &request.id)]);
        let exchange = self.exchange(call).hiding(&marked);
        let import =
            proto::Import { type_name: definition.name.to_string(), id: id.into(), capabilities: proto::CAPABILITIES };
        let mut answer = exchange.ask(rpc::IMPORT, &import).await?;
        if answer.diagnostics.iter().any(says_there_is_no_import) {
            return Err(ProviderError::unsupported(format_args!("importing a {}", definition.name)));
        }
        exchange.judge(answer.diagnostics)?;
        refuse_deferral(answer.deferred.as_ref())?;
        if answer.objects.len() > 1 {
            let count = answer.objects.len();
            return Err(ProviderError::failed(format_args!(
                "this id names {count} objects; import each by its own id"
            )));
        }
        let Some(imported) = answer.objects.pop() else { return Ok(None) };
        if !imported.type_name.is_empty() && *imported.type_name != *definition.name {
            return Err(provider_bug(format_args!("imported a {} instead", imported.type_name)));
        }
        let Some(state) = decode_known(&definition.block, imported.state.as_ref())? else { return Ok(None) };
        let identity = decode_identity(definition, imported.identity.as_ref())?;
        let answer = Answer { state, private: imported.private, identity };
        let stub = self.object(definition, answer, &marked, Sensitive::AsMarked);
        let Some(mut object) = self.read_object(definition, &stub, exchange.clone()).await? else { return Ok(None) };
        let secrets = SecretTexts::of(&marked);
        object.outputs = object.outputs.map_values(|_, value| secrets.mark(value));
        let inputs = self.inputs_for(&request.urn, &definition.block, &object, exchange.quiet_if(true)).await;
        Ok(Some(Found::with_inputs(object, inputs)))
    }

    /// A schema shows neither defaults nor which properties exclude one another. So this starts with
    /// few inputs, and corrects each at most once where the provider refuses them or plans a change.
    async fn inputs_for(&self, urn: &Urn, block: &Block, object: &Object, exchange: Exchange<'_>) -> Map {
        let full = block.rewrite(&object.outputs, &|property, value| {
            let is_given = property.required || property.optional && !is_empty(&value);
            (is_given && !value.is_null()).then(|| as_written(property, value))
        });
        let full = full.filtered(|name, _| name != "id" || block.property(name).is_some_and(|id| !id.computed));
        let mut inputs = block.rewrite(&full, &|property, value| {
            let is_wanted = !property.computed && !property.deprecated && !is_zero(&value);
            (property.required || is_wanted).then_some(value)
        });
        let plan = async |inputs: Map| {
            let mut request = PlanRequest::new(urn.clone(), inputs);
            request.prior = Some(object.clone());
            self.plan_change(&request, exchange.clone()).await
        };
        // A name or a place that the provider could have chosen belongs in the program, or else a
        // replacement would lose it. Those are the texts that force one when they are unknown.
        let chosen = full.filtered(|name, value| {
            value.as_str().is_some() && block.property(name).is_some_and(|it| it.computed && !it.deprecated)
        });
        if let Ok(planned) = plan(inputs.merged(&chosen.map_values(|_, _| Value::Unknown))).await {
            let forces = |name: &str| planned.forcing.iter().any(|path| path.property() == Some(name));
            inputs = inputs.merged(&chosen.filtered(|name, _| forces(name)));
        }
        let empty = |name: &str, value: &Value| is_empty(value) && block.property(name).is_some_and(|it| it.optional);
        let full = object.outputs.filtered(empty).merged(&full);
        let mut corrected = BTreeSet::<Arc<str>>::new();
        for _ in 0..MAX_ROUNDS {
            let can_add = |name: &str| full.contains(name) && full[name] != inputs[name];
            let can_drop = |name: &str| inputs.contains(name) && block.property(name).is_some_and(|it| !it.required);
            let names: Vec<Arc<str>> = match plan(inputs.clone()).await {
                Ok(planned) => {
                    let curable = |changes: Vec<Difference>| -> Vec<Arc<str>> {
                        let known = changes.iter().filter(|it| !it.after.as_ref().is_some_and(Value::is_unknown));
                        let changed = known.filter_map(|it| it.path.property());
                        changed.filter(|name| can_add(name) && !corrected.contains(*name)).map(Arc::from).collect()
                    };
                    // An empty value is written out only where nothing else explains the change.
                    let real = curable(drift(&object.outputs, &planned.state, &[]));
                    if real.is_empty() { curable(diff(&object.outputs, &planned.state, &[])) } else { real }
                }
                // One at a time, since two that exclude each other are both blamed.
                Err(error) => {
                    let mut blamed = error.problems().filter_map(|(path, _)| path?.property());
                    let open = blamed.find(|name| (can_add(name) || can_drop(name)) && !corrected.contains(*name));
                    open.map(Arc::from).into_iter().collect()
                }
            };
            if names.is_empty() {
                break;
            }
            for name in names {
                let is_full = !full.contains(&name) || full[&name] == inputs[&name];
                if corrected.insert(name.clone()) {
                    inputs = if is_full { inputs.without(&name) } else { inputs.with(name.clone(), &full[&name]) };
                }
            }
        }
        inputs
    }
}

/// The protocol has no code for this, so these are the words of the plugin framework and of the old SDK.
fn says_there_is_no_import(diagnostic: &proto::Diagnostic) -> bool {
    let summary = diagnostic.summary.trim();
    diagnostic.severity != proto::WARNING
        && (summary == "Resource Import Not Implemented" || summary.ends_with(" doesn't support import"))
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
