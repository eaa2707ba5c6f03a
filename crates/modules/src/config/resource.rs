//! A `resource`, `data` or `ephemeral` block.

use std::slice;
use std::sync::Arc;

use stepwright::Path;
use stepwright::model::Segment;
use stepwright_hcl::{Block, Content, Error, Errors, Expression, PathStep, Place, Reference};
use stepwright_internal::address::{InstanceKey, Mode, ResourceStep};

use super::meta::{blocks_of, depends_on, flag, items_of, key_of, optional_attributes, path_of, unquoted};
use super::{Condition, Layers, ProviderName, ProviderRef, Repetition};

pub(crate) struct Resource {
    /// With no key.
    pub address: ResourceStep,
    pub place: Place,
    pub repetition: Option<Repetition>,
    pub provider: ProviderRef,
    pub depends_on: Vec<Reference>,
    pub preconditions: Vec<Condition>,
    pub postconditions: Vec<Condition>,
    pub create_before_destroy: bool,
    pub prevent_destroy: bool,
    /// `*` stands for `all`.
    pub ignore_changes: Vec<(Path, Place)>,
    pub triggers: Vec<Trigger>,
    pub provisioners: Vec<Provisioner>,
    /// The `check` block that it is in.
    pub check: Option<Arc<str>>,
    /// What only its provider's schema can make sense of.
    pub body: Layers,
}

/// An item of `replace_triggered_by`.
pub(crate) struct Trigger {
    pub place: Place,
    /// The address of a resource of the same module.
    pub resource: String,
    /// Its instance's key, and then the way to an attribute. Either may be left out.
    pub steps: Vec<PathStep>,
}

/// A `local-exec` provisioner.
pub(crate) struct Provisioner {
    pub runs_at_destroy: bool,
    pub continues_on_failure: bool,
    pub body: Layers,
}

impl Resource {
    pub(super) fn of(blocks: &[Block], mode: Mode, warnings: &mut Vec<Error>) -> Result<Resource, Errors> {
        let layers = Layers::of(blocks);
        let mut schema = optional_attributes(&["count", "depends_on", "for_each", "provider"]).blocks("lifecycle", 0);
        let mut settings = optional_attributes(&["enabled"]);
        if mode == Mode::Managed {
            schema = schema.blocks("connection", 0).blocks("provisioner", 1);
            settings = optional_attributes(&[
                "create_before_destroy",
                "enabled",
                "ignore_changes",
                "prevent_destroy",
                "replace_triggered_by",
            ]);
        }
        let (content, body) = layers.split(schema)?;
        let lifecycle =
            layers.lifecycle(&content).content(&settings.blocks("precondition", 0).blocks("postcondition", 0))?;
        let (type_name, name) = (blocks[0].labels[0].clone(), blocks[0].labels[1].clone());
        let implied_provider = || {
            let local_name = type_name.split('_').next().unwrap_or_default().into();
            Ok(ProviderRef { name: ProviderName { local_name, alias: None }, key: None, place: layers.place.clone() })
        };
        Ok(Resource {
            repetition: Repetition::of(&content, &lifecycle)?,
            provider: content.get("provider").map_or_else(implied_provider, ProviderRef::of)?,
            depends_on: depends_on(&content)?,
            preconditions: Condition::all(&lifecycle, "precondition")?,
            postconditions: Condition::all(&lifecycle, "postcondition")?,
            create_before_destroy: flag(&lifecycle, "create_before_destroy")?,
            prevent_destroy: flag(&lifecycle, "prevent_destroy")?,
            ignore_changes: ignored_paths(&lifecycle)?,
            triggers: items_of(&lifecycle, "replace_triggered_by")?
                .iter()
                .map(Trigger::of)
                .collect::<Result<_, _>>()?,
            provisioners: Provisioner::all(&content, warnings)?,
            address: ResourceStep { mode, type_name, name, key: InstanceKey::None },
            place: layers.place,
            check: None,
            body,
        })
    }
}

fn ignored_paths(lifecycle: &Content) -> Result<Vec<(Path, Place)>, Errors> {
    if let Some(all) = lifecycle.get("ignore_changes").filter(|it| it.as_keyword().as_deref() == Some("all")) {
        return Ok(vec![([Segment::Any].into_iter().collect(), all.place())]);
    }
    let segment = |step: PathStep| match step {
        PathStep::Name(name) => Some(Segment::Key(name)),
        PathStep::Index(key) => match key_of(&key.constant().ok()?)? {
            InstanceKey::Index(index) => Some(Segment::Index(index)),
            InstanceKey::Name(name) => Some(Segment::Key(name)),
            InstanceKey::None => None,
        },
        _ => None,
    };
    let path = |item: &Expression| {
        let path = path_of(item).and_then(|steps| steps.into_iter().map(segment).collect::<Option<Path>>());
        let why =
            "this must name an attribute, as `tags` or `tags[\"Name\"]` does; `ignore_changes = all` names every one";
        Ok((path.ok_or_else(|| item.place().error(why))?, item.place()))
    };
    items_of(lifecycle, "ignore_changes")?.iter().map(path).collect()
}

impl Trigger {
    fn of(item: &Expression) -> Result<Trigger, Errors> {
        match item.as_path().as_deref() {
            Some([PathStep::Name(type_name), PathStep::Name(name), steps @ ..])
                if !["data", "each", "ephemeral", "local", "module", "var"].contains(&&**type_name) =>
            {
                Ok(Trigger { place: item.place(), resource: format!("{type_name}.{name}"), steps: steps.to_vec() })
            }
            _ => Err(item.place().error("this must name a managed resource, or one of its attributes").into()),
        }
    }
}

impl Provisioner {
    pub(super) fn all(content: &Content, warnings: &mut Vec<Error>) -> Result<Vec<Provisioner>, Errors> {
        warnings.extend(unused_connections(content));
        blocks_of(content, "provisioner").map(|block| Provisioner::of(block, warnings)).collect()
    }

    fn of(block: &Block, warnings: &mut Vec<Error>) -> Result<Provisioner, Errors> {
        if &*block.labels[0] != "local-exec" {
            let why = format!("the provisioner {:?} is not supported; only \"local-exec\" is", block.labels[0]);
            return Err(block.place.error(why).into());
        }
        let schema = optional_attributes(&["on_failure", "when"]).blocks("connection", 0);
        let (content, body) = Layers::of(slice::from_ref(block)).split(schema)?;
        warnings.extend(unused_connections(&content));
        let is = |name: &str, usual: &str, other: &str| {
            let Some(given) = content.get(name) else { return Ok(false) };
            let keyword = unquoted(given).as_keyword().filter(|it| it == usual || it == other);
            keyword
                .map(|it| it == other)
                .ok_or_else(|| given.place().error(format!("this must be `{usual}` or `{other}`")))
        };
        Ok(Provisioner {
            runs_at_destroy: is("when", "create", "destroy")?,
            continues_on_failure: is("on_failure", "fail", "continue")?,
            body,
        })
    }
}

fn unused_connections(content: &Content) -> impl Iterator<Item = Error> {
    blocks_of(content, "connection")
        .map(|block| block.place.error("this has no effect, since no provisioner connects anywhere"))
}
