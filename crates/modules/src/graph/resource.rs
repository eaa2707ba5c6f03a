//! Binding a `resource`, `data` or `ephemeral` block.

use std::sync::Arc;

use stepwright::{Map, Path};
use stepwright_hcl::{Error, Errors, PathStep, Place, Schema, Type};
use stepwright_internal::address::{Mode, ResourceStep};
use stepwright_internal::wording::suggestion;
use stepwright_terraform::schema::Block;

use super::binder::{Allowed, Binder};
use super::build::Builder;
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
    /// The way to an attribute, each step a name or an expression. Empty for the whole resource.
    pub steps: Vec<Result<Arc<str>, Bound>>,
}

/// A `local-exec` provisioner.
pub(crate) struct BoundProvisioner {
    pub place: Place,
    pub runs_at_destroy: bool,
    pub continues_on_failure: bool,
    pub attributes: Vec<(Arc<str>, Bound)>,
}

impl Builder<'_> {
    pub(super) fn shape_of(&mut self, module: ModuleId, resource: &config::Resource) -> Result<Arc<Shape>, Error> {
        let ResourceStep { mode, type_name, .. } = &resource.address;
        let source = self.tree.modules[module].config.settings.source_of(&resource.provider.name.local_name);
        let key = (source, *mode, type_name.clone());
        if let Some(shape) = self.shapes.get(&key) {
            return Ok(shape.clone());
        }
        let plugin = self.plugin(module, &resource.provider.name.local_name, &resource.place)?;
        let block = match mode {
            Mode::Managed => plugin.schema.resource(type_name),
            Mode::Data => plugin.schema.data_source(type_name),
            Mode::Ephemeral => plugin.schema.ephemeral_resource(type_name),
        };
        let block = block.map_err(|why| resource.place.error(why.to_string()))?.clone();
        let shape = Arc::new(Shape { ty: boundary::object_type(&block), block, plugin });
        self.shapes.insert(key, shape.clone());
        Ok(shape)
    }

    pub(super) fn bind_resource(&mut self, id: NodeId, resource: &config::Resource) -> Result<(), Errors> {
        let module = self.nodes[id].module;
        let shape = self.shape_of(module, resource)?;
        let repetition = self.add_repeat(id, resource.repetition.as_ref())?;
        let allowed = Allowed { check: resource.check.clone(), ..Allowed::repeated(repetition) };
        let (provider, key_uses) = self.resolve_provider(module, &resource.provider, allowed.clone())?;
        let meta = self.provider_meta(module, resource, &shape.plugin)?;

        let mut binder = Binder::new(self, module, allowed);
        let depends_on = binder.dependencies(&resource.depends_on)?;
        let body = binder.bind_whole_body(&resource.body, &shape.block)?;
        let preconditions = binder.bind_conditions(&resource.preconditions)?;
        let triggers = resource.triggers.iter().map(|it| binder.bind_trigger(it)).collect::<Result<_, _>>()?;
        binder.allowed.own = true;
        let postconditions = binder.bind_conditions(&resource.postconditions)?;
        let provisioners =
            resource.provisioners.iter().map(|it| binder.bind_provisioner(it)).collect::<Result<_, _>>()?;
        let uses = binder.uses;

        self.nodes[id].after.extend(depends_on.iter().chain(&key_uses).chain([&provider.node]));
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
        self.define(id, Kind::Resource(Box::new(node)), uses);
        Ok(())
    }

    fn provider_meta(
        &mut self,
        module: ModuleId,
        resource: &config::Resource,
        plugin: &Plugin,
    ) -> Result<Option<Map>, Errors> {
        let settings = &self.tree.modules[module].config.settings;
        let Some(layers) = settings.provider_meta.get(&resource.provider.name.local_name) else { return Ok(None) };
        let block = plugin
            .schema
            .provider_meta()
            .ok_or_else(|| layers.place.error("this provider takes no `provider_meta`"))?;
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

impl Binder<'_, '_> {
    fn bind_trigger(&mut self, trigger: &config::Trigger) -> Result<BoundTrigger, Errors> {
        let (name, place) = (&trigger.resource, trigger.place.clone());
        let Some(config) = self.builder.tree.modules[self.module].config.resources.get(name) else {
            return Err(place.error(format!("{name} is not declared")).into());
        };
        let has_keys = config.repetition.as_ref().is_some_and(|it| it.kind != RepetitionKind::Enabled);
        let (key, steps) = match &trigger.steps[..] {
            [PathStep::Index(key), steps @ ..] if has_keys => (Some(self.bind(key)?), steps),
            [_, ..] if has_keys => {
                return Err(place.error(format!("{name} is repeated, so a key must come before the attribute")).into());
            }
            steps => (None, steps),
        };
        if let [PathStep::Name(attribute), ..] = steps {
            checked_path(
                &(Path::key(attribute.clone()), place.clone()),
                &self.builder.shape_of(self.module, config)?.block,
            )?;
        }
        let mut step = |step: &PathStep| match step {
            PathStep::Index(key) => self.bind(key).map(Err),
            PathStep::Name(name) => Ok(Ok(name.clone())),
            _ => Err(place.error("this must name an attribute").into()),
        };
        let steps = steps.iter().map(&mut step).collect::<Result<_, _>>()?;
        let resource = self.builder.modules[self.module].named[name];
        self.uses.push(resource);
        Ok(BoundTrigger { place, resource, key, steps })
    }

    pub(super) fn bind_provisioner(&mut self, provisioner: &config::Provisioner) -> Result<BoundProvisioner, Errors> {
        let config::Provisioner { runs_at_destroy, continues_on_failure, ref body } = *provisioner;
        let names = ["command", "environment", "interpreter", "quiet", "working_dir"];
        let content = body.content(&names.into_iter().fold(Schema::new(), Schema::optional))?;
        if content.get("command").is_none() {
            return Err(body.place.error("the attribute \"command\" is required").into());
        }
        self.allowed.only_own = runs_at_destroy;
        let attributes: Result<_, Errors> =
            content.attributes.iter().map(|it| Ok((it.name.clone(), self.bind(&it.expression)?))).collect();
        self.allowed.only_own = false;
        Ok(BoundProvisioner {
            place: body.place.clone(),
            runs_at_destroy,
            continues_on_failure,
            attributes: attributes?,
        })
    }
}
