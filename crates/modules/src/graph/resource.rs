//! Binding a `resource`, `data` or `ephemeral` block.

use std::sync::Arc;

use stepwright::{Map, Path};
use stepwright_hcl::{Error, Errors, PathStep, Place, Schema, Type};
use stepwright_internal::address::{Mode, ResourceStep};
use stepwright_internal::wording::suggestion;
use stepwright_terraform::schema::Block;

use super::binder::{Allowed, Binder};
use super::body::bind_whole_body;
use super::build::Builder;
use super::providers::{plugin_of, resolve_provider};
use super::{Body, Bound, BoundCondition, Kind, NodeId, Plugin, ProviderUse};
use crate::boundary;
use crate::config::{self, RepetitionKind};
use crate::tree::ModuleId;

pub(crate) struct ResourceNode {
    /// With no key.
    pub address: ResourceStep,
    pub shape: Arc<Shape>,
    pub repeat: Option<NodeId>,
    pub provider: ProviderUse,
    pub body: Body,
    /// Its module's `provider_meta`.
    pub meta: Option<Map>,
    pub preconditions: Vec<BoundCondition>,
    pub postconditions: Vec<BoundCondition>,
    pub asks_to_create_first: bool,
    pub is_protected: bool,
    pub ignore_changes: Vec<Path>,
    pub triggers: Vec<BoundTrigger>,
    pub provisioners: Vec<BoundProvisioner>,
    pub imports: Vec<NodeId>,
    /// What its `depends_on` names.
    pub depends_on: Vec<NodeId>,
    pub is_in_check: bool,
}

/// What the resources of one type look like.
pub(crate) struct Shape {
    pub plugin: Arc<Plugin>,
    pub block: Block,
    pub ty: Type,
}

pub(crate) struct BoundTrigger {
    pub place: Place,
    pub resource: NodeId,
    /// `None` for all its instances.
    pub key: Option<Bound>,
    /// The way to an attribute. Empty for the whole resource.
    pub steps: Vec<TriggerStep>,
}

pub(crate) enum TriggerStep {
    Name(Arc<str>),
    Index(Bound),
}

/// A `local-exec` provisioner.
pub(crate) struct BoundProvisioner {
    pub place: Place,
    pub runs_at_destroy: bool,
    pub continues_on_failure: bool,
    pub attributes: Vec<(Arc<str>, Bound)>,
}

pub(super) fn shape_of(
    builder: &mut Builder<'_>,
    module: ModuleId,
    resource: &config::Resource,
) -> Result<Arc<Shape>, Error> {
    let ResourceStep { mode, type_name, .. } = &resource.address;
    let source = builder.tree.modules[module].config.settings.source_of(&resource.provider.name.local_name);
    let key = (source, *mode, type_name.clone());
    if let Some(shape) = builder.shapes.get(&key) {
        return Ok(shape.clone());
    }
    let plugin = plugin_of(builder, module, &resource.provider.name.local_name, &resource.place)?;
    let block = match mode {
        Mode::Managed => plugin.schema.resource(type_name),
        Mode::Data => plugin.schema.data_source(type_name),
        Mode::Ephemeral => plugin.schema.ephemeral_resource(type_name),
    };
    let block = block.map_err(|why| resource.place.error(why.to_string()))?.clone();
    let shape = Arc::new(Shape { ty: boundary::object_type(&block), block, plugin });
    builder.shapes.insert(key, shape.clone());
    Ok(shape)
}

pub(super) fn bind_resource(builder: &mut Builder<'_>, id: NodeId, resource: &config::Resource) -> Result<(), Errors> {
    let module = builder.nodes[id].module;
    let shape = shape_of(builder, module, resource)?;
    let repetition = builder.add_repeat(id, resource.repetition.as_ref())?;
    let allowed = Allowed { check: resource.check.clone(), ..Allowed::repeated(repetition) };
    let provider = resolve_provider(builder, module, &resource.provider, allowed.clone())?;
    let meta = provider_meta(builder, module, resource, &shape.plugin)?;

    let mut binder = Binder::new(builder, module, allowed);
    let depends_on = binder.dependencies(&resource.depends_on)?;
    let body = bind_whole_body(&mut binder, &resource.body, &shape.block)?;
    let preconditions = binder.bind_conditions(&resource.preconditions)?;
    let triggers = resource.triggers.iter().map(|it| bind_trigger(&mut binder, it)).collect::<Result<_, _>>()?;
    binder.allowed.own = true;
    let postconditions = binder.bind_conditions(&resource.postconditions)?;
    let provisioners =
        resource.provisioners.iter().map(|it| bind_provisioner(&mut binder, it)).collect::<Result<_, _>>()?;
    let uses = binder.uses;

    builder.nodes[id].after.extend(depends_on.iter().chain(&provider.key_uses).chain([&provider.node]));
    let node = ResourceNode {
        address: resource.address.clone(),
        repeat: repetition.map(|(node, _)| node),
        asks_to_create_first: resource.create_before_destroy,
        is_protected: resource.prevent_destroy,
        ignore_changes: resource
            .ignore_changes
            .iter()
            .map(|it| checked_path(it, &shape.block))
            .collect::<Result<_, _>>()?,
        imports: Vec::new(),
        is_in_check: resource.check.is_some(),
        shape,
        provider,
        body,
        meta,
        preconditions,
        postconditions,
        triggers,
        provisioners,
        depends_on,
    };
    builder.define(id, Kind::Resource(Box::new(node)), uses);
    Ok(())
}

fn provider_meta(
    builder: &mut Builder<'_>,
    module: ModuleId,
    resource: &config::Resource,
    plugin: &Plugin,
) -> Result<Option<Map>, Errors> {
    let settings = &builder.tree.modules[module].config.settings;
    let Some(layers) = settings.provider_meta.get(&resource.provider.name.local_name) else { return Ok(None) };
    let block =
        plugin.schema.provider_meta().ok_or_else(|| layers.place.error("this provider takes no `provider_meta`"))?;
    let schema = block.properties().iter().fold(Schema::new(), |schema, it| schema.optional(&it.name));
    let mut meta = Vec::new();
    for attribute in layers.content(&schema)?.attributes {
        let ty = block.property(&attribute.name).map_or(Type::Any, |it| boundary::written_type(&it.value_type));
        let unfit = |problem| attribute.expression.place().error(format!("this does not fit: {problem}"));
        meta.push((
            attribute.name.clone(),
            boundary::to_engine(&attribute.expression.constant()?.convert(&ty).map_err(unfit)?),
        ));
    }
    Ok(Some(meta.into_iter().collect()))
}

fn checked_path((path, place): &(Path, Place), block: &Block) -> Result<Path, Error> {
    match path.property().filter(|name| block.property(name).is_none()) {
        Some(name) => {
            let hint = suggestion(name, block.properties().iter().map(|it| &*it.name));
            Err(place.error(format!("the resource has no attribute {name:?}{hint}")))
        }
        None => Ok(path.clone()),
    }
}

fn bind_trigger(binder: &mut Binder<'_, '_>, trigger: &config::Trigger) -> Result<BoundTrigger, Errors> {
    let (name, place) = (&trigger.resource, trigger.place.clone());
    let Some(config) = binder.builder.tree.modules[binder.module].config.resources.get(name) else {
        return Err(place.error(format!("{name} is not declared")).into());
    };
    let has_keys = config.repetition.as_ref().is_some_and(|it| it.kind != RepetitionKind::Enabled);
    let (key, steps) = match &trigger.steps[..] {
        [PathStep::Index(key), steps @ ..] if has_keys => (Some(binder.bind(key)?), steps),
        [_, ..] if has_keys => {
            return Err(place.error(format!("{name} is repeated, so a key must come before the attribute")).into());
        }
        steps => (None, steps),
    };
    if let [PathStep::Name(attribute), ..] = steps {
        checked_path(
            &(Path::key(attribute.clone()), place.clone()),
            &shape_of(binder.builder, binder.module, config)?.block,
        )?;
    }
    let mut step = |step: &PathStep| match step {
        PathStep::Index(key) => binder.bind(key).map(TriggerStep::Index),
        PathStep::Name(name) => Ok(TriggerStep::Name(name.clone())),
        _ => Err(place.error("this must name an attribute").into()),
    };
    let steps = steps.iter().map(&mut step).collect::<Result<_, _>>()?;
    let resource = binder.builder.modules[binder.module].named[name];
    binder.uses.push(resource);
    Ok(BoundTrigger { place, resource, key, steps })
}

pub(super) fn bind_provisioner(
    binder: &mut Binder<'_, '_>,
    provisioner: &config::Provisioner,
) -> Result<BoundProvisioner, Errors> {
    let config::Provisioner { runs_at_destroy, continues_on_failure, ref body } = *provisioner;
    let names = ["command", "environment", "interpreter", "quiet", "working_dir"];
    let content = body.content(&names.into_iter().fold(Schema::new(), Schema::optional))?;
    if content.get("command").is_none() {
        return Err(body.place.error("the attribute \"command\" is required").into());
    }
    binder.allowed.at_destroy = runs_at_destroy;
    let attributes: Result<_, Errors> =
        content.attributes.iter().map(|it| Ok((it.name.clone(), binder.bind(&it.expression)?))).collect();
    binder.allowed.at_destroy = false;
    Ok(BoundProvisioner { place: body.place.clone(), runs_at_destroy, continues_on_failure, attributes: attributes? })
}
