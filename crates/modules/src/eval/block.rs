//! One instance of a resource or a provider: what it is given, and what others see of it.

use std::sync::{Arc, OnceLock, Weak};

use stepwright::model::Entry;
use stepwright::{Answer, Map, Path, Registered, Resource};
use stepwright_hcl::{Marks, Type, Unknown, Value};
use stepwright_internal::address::{Address, InstanceKey, Mode, ResourceStep};
use stepwright_terraform::for_modules::typed_outputs;

use super::{Evaluation, Frame, Instance, Outcome, Repeated, Stop, View, body};
use crate::boundary::{self, Reader};
use crate::config::key_of;
use crate::graph::{BoundTrigger, Graph, Kind, NodeId, ResourceNode, TriggerStep};

pub(crate) struct BlockInstance {
    /// Weak, since that owns this.
    instance: Weak<Instance>,
    pub node: NodeId,
    pub key: InstanceKey,
    /// Of a resource.
    pub provider: Option<Arc<BlockInstance>>,
    /// The id or the identity that an `import` block has for it.
    pub import: Option<Value>,
    /// Not set if the run leaves it out.
    pub answerer: OnceLock<Answerer>,
    config: OnceLock<Outcome>,
    value: OnceLock<Outcome>,
}

/// Where an instance's attributes come from.
pub(crate) enum Answerer {
    /// With the entry that it had before the run.
    Engine(Resource, Option<Arc<Entry>>),
    /// There is no run. With no entry either, its attributes are unknown.
    State(Option<Arc<Entry>>),
}

impl BlockInstance {
    pub(crate) fn new(instance: &Arc<Instance>, node: NodeId, key: InstanceKey) -> BlockInstance {
        let (answerer, config, value) = Default::default();
        BlockInstance {
            instance: Arc::downgrade(instance),
            node,
            key,
            provider: None,
            import: None,
            answerer,
            config,
            value,
        }
    }

    pub(crate) fn instance(&self) -> Arc<Instance> {
        self.instance.upgrade().expect("an instance is used only while its evaluation lasts")
    }

    /// Of a resource.
    pub(crate) fn address(&self, graph: &Graph) -> Address {
        let step = graph.resource(self.node).map(|it| ResourceStep { key: self.key.clone(), ..it.address.clone() });
        Address { modules: self.instance().address.modules.clone(), resource: step }
    }

    pub(crate) fn handle(&self) -> Option<&Resource> {
        if let Answerer::Engine(handle, _) = self.answerer.get()? { Some(handle) } else { None }
    }

    pub(crate) fn registered(&self) -> Option<&Registered> {
        if let Answer::Done(registered) = self.handle()?.answer()? { Some(registered) } else { None }
    }

    /// Gives `work` the frame of this instance's expressions.
    pub(crate) fn in_frame<T>(&self, evaluation: &Evaluation, view: View, work: impl FnOnce(Frame<'_>) -> T) -> T {
        let (instance, repeat) = (self.instance(), evaluation.graph.repetition(self.node).map(|it| it.0));
        work(Frame { repeated: Repeated::Instance { repeat, key: &self.key }, ..evaluation.frame(&instance, view) })
    }

    /// An object with what is written in its block, once its preconditions hold.
    pub(crate) fn config(&self, evaluation: &Evaluation) -> Outcome {
        let evaluate = |frame: Frame<'_>| {
            evaluation.confirm_instances(frame.instance, self.node)?;
            match &evaluation.graph.nodes[self.node].kind {
                Kind::Provider(provider) => body::evaluate(&frame, &provider.settings, false),
                Kind::Resource(resource) => {
                    frame.require(&resource.preconditions, "a precondition fails")?;
                    body::evaluate(&frame, &resource.body, resource.address.mode != Mode::Ephemeral)
                }
                _ => unreachable!("only resources and providers have block instances"),
            }
        };
        self.config.get_or_init(|| self.in_frame(evaluation, View::Real, evaluate)).clone()
    }

    /// The type of each dynamic value that it is given, by its path.
    pub(crate) fn config_types(&self, resource: &ResourceNode) -> Map {
        let mut types = Vec::new();
        if let Some(Ok(config)) = self.config.get() {
            boundary::collect_dynamic_properties(config, &resource.shape.block, &Path::default(), &mut types);
        }
        types.into_iter().collect()
    }

    /// Its attributes.
    pub(crate) fn value(&self, evaluation: &Evaluation, view: View) -> Outcome {
        let resource = evaluation.graph.resource(self.node).expect("only a resource has a value");
        let unknown = || Ok(marked_by_mode(Unknown::new(resource.shape.ty.clone()).not_null().into(), resource));
        let read = || match (self.answerer.get(), self.registered()) {
            (Some(Answerer::State(None)), _) => unknown(),
            (Some(Answerer::State(Some(entry))), _) => {
                Ok(self.read(resource, &entry.object.outputs, &entry.object.private, true))
            }
            (_, Some(registered)) => {
                let value = self.read(resource, &registered.outputs, registered.private(), registered.complete);
                // The engine calls a hook for those of a managed resource.
                if resource.address.mode != Mode::Managed {
                    self.check_postconditions(evaluation, &value)?;
                }
                Ok(value)
            }
            _ => Err(Stop::Unavailable),
        };
        if view == View::Early { unknown() } else { self.value.get_or_init(read).clone() }
    }

    /// `outputs` as the language sees them.
    pub(crate) fn read(&self, resource: &ResourceNode, outputs: &Map, private: &Map, is_complete: bool) -> Value {
        let (outputs, stored_types) = typed_outputs(&resource.shape.block, outputs, private);
        let outputs = if resource.address.mode == Mode::Ephemeral { outputs.revealed() } else { outputs };
        let (mut given_types, is_builtin) =
            (self.config_types(resource), &*resource.address.type_name == "terraform_data");
        if is_builtin {
            given_types = given_types.with("output", &given_types["input"]);
        }
        let mut value =
            Reader { types: &[&given_types, &stored_types] }.object(&resource.shape.block, &outputs, is_complete);
        if is_builtin && outputs["id"].is_unknown() {
            // The engine's unknowns cannot carry this promise of the provider.
            let id = ("id".into(), Unknown::new(Type::String).not_null().into());
            value = Value::object(value.entries().iter().cloned().chain([id]));
        }
        if let Some(Ok(config)) = self.config.get() {
            value = boundary::sensitive_like(&value, config);
        }
        marked_by_mode(value, resource)
    }

    pub(crate) fn check_postconditions(&self, evaluation: &Evaluation, own: &Value) -> Outcome<()> {
        let resource = evaluation.graph.resource(self.node).expect("only a resource has postconditions");
        let require = |frame: Frame<'_>| {
            Frame { own: Some(own), ..frame }.require(&resource.postconditions, "a postcondition fails")
        };
        self.in_frame(evaluation, View::Real, require)
    }

    /// Whether anything in its `replace_triggered_by` has changed, or may have. `owed` has those that changed in an
    /// earlier round, by their addresses, with the attributes that they had.
    pub(crate) fn is_triggered(&self, evaluation: &Evaluation, resource: &ResourceNode, owed: &Map) -> Outcome<bool> {
        self.in_frame(evaluation, View::Real, |frame| {
            resource.triggers.iter().try_fold(false, |any, trigger| Ok(any || has_changed(&frame, trigger, owed)?))
        })
    }
}

fn marked_by_mode(value: Value, resource: &ResourceNode) -> Value {
    value.marked(if resource.address.mode == Mode::Ephemeral { Marks::EPHEMERAL } else { Marks::NONE })
}

fn has_changed(frame: &Frame<'_>, trigger: &BoundTrigger, owed: &Map) -> Outcome<bool> {
    let (evaluation, graph) = (frame.evaluation, &frame.evaluation.graph);
    let key = |bound| {
        key_of(&frame.evaluate(bound)?).ok_or_else(|| frame.error(bound, "this must be a known string or whole number"))
    };
    let blocks = match &trigger.key {
        None => frame.instance.blocks(graph, trigger.resource),
        Some(bound) => {
            let block = frame.instance.block(graph, trigger.resource, &key(bound)?);
            std::slice::from_ref(block.ok_or_else(|| trigger.place.error("the resource has no such instance"))?)
        }
    };
    let earlier =
        |block: &BlockInstance| if owed.is_empty() { None } else { owed.get(&block.address(graph).to_string()) };
    let is_altered = |block: &&Arc<BlockInstance>| {
        earlier(block).is_some() || block.registered().is_some_and(Registered::is_altered)
    };
    let Some(altered) = blocks.iter().find(is_altered) else { return Ok(false) };
    let (Some(Answerer::Engine(_, Some(stored))), [_, ..]) = (altered.answerer.get(), &trigger.steps[..]) else {
        return Ok(true);
    };
    let Some(before) = earlier(altered).map_or(Some(&stored.object.outputs), stepwright::Value::as_map) else {
        return Ok(true);
    };
    let resource = graph.resource(trigger.resource).expect("a trigger is a resource");
    let mut sides =
        [altered.read(resource, before, &stored.object.private, true), altered.value(evaluation, View::Real)?];
    for step in &trigger.steps {
        let step = match step {
            TriggerStep::Name(name) => InstanceKey::Name(name.clone()),
            TriggerStep::Index(bound) => key(bound)?,
        };
        sides = sides.map(|side| match &step {
            _ if !side.is_known() => Value::unknown(Type::Any),
            InstanceKey::Index(index) => side.items().get(*index).cloned().unwrap_or(Value::null(Type::Any)),
            InstanceKey::Name(name) => side.get(name).cloned().unwrap_or(Value::null(Type::Any)),
            InstanceKey::None => side,
        });
    }
    Ok(sides[0].equals(&sides[1]) != Some(true))
}
