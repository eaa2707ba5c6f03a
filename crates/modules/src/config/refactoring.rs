//! `moved`, `removed` and `import` blocks.

use std::sync::Arc;

use stepwright_hcl::{Block, Error, Errors, Expression, PathStep, Place, Schema};
use stepwright_internal::address::{Address, Mode};

use super::layers::require_one_lifecycle;
use super::meta::{flag, key_of, optional_attributes};
use super::{Layers, ProviderRef, Provisioner};

/// Both addresses start from the module that has the block.
pub(crate) struct Moved {
    pub place: Place,
    pub from: Address,
    pub to: Address,
}

pub(crate) struct Removed {
    pub place: Place,
    /// With no keys, and starting from the module that has the block.
    pub from: Address,
    pub destroys: bool,
    pub provisioners: Vec<Provisioner>,
}

pub(crate) struct Import {
    pub place: Place,
    /// The module calls on the way, and then the resource.
    pub to: Vec<ImportStep>,
    pub by: ImportBy,
    pub for_each: Option<Expression>,
    pub provider: Option<ProviderRef>,
}

/// `module.NAME[KEY]`, or `TYPE.NAME[KEY]`.
pub(crate) struct ImportStep {
    pub kind: Arc<str>,
    pub name: Arc<str>,
    pub key: Option<Expression>,
}

pub(crate) enum ImportBy {
    Id(Expression),
    Identity(Expression),
}

impl Moved {
    pub(super) fn of(block: &Block) -> Result<Moved, Errors> {
        let content = block.body.content(&Schema::new().required("from").required("to"))?;
        let end = |name: &str| address_of(content.get(name).expect("the schema requires it"));
        let (from, to) = (end("from")?, end("to")?);
        let mode = |address: &Address| address.resource.as_ref().map(|it| it.mode);
        if mode(&from) != mode(&to) || from == to {
            return Err(block
                .place
                .error("a move is between two resources of one kind, or between two modules")
                .into());
        }
        Ok(Moved { place: block.place.clone(), from, to })
    }
}

impl Removed {
    pub(super) fn of(block: &Block, warnings: &mut Vec<Error>) -> Result<Removed, Errors> {
        let content =
            block.body.content(&Schema::new().required("from").blocks("lifecycle", 0).blocks("provisioner", 1))?;
        let from = address_of(content.get("from").expect("the schema requires it"))?;
        let refuse = |why: &str| Err(block.place.error(why).into());
        if from != from.clone().without_keys() || from.resource.as_ref().is_some_and(|it| it.mode != Mode::Managed) {
            return refuse("`from` must name a managed resource or a module, with no keys");
        }
        require_one_lifecycle(&content)?;
        let provisioners = Provisioner::all(&content, warnings)?;
        if provisioners.iter().any(|it| !it.runs_at_destroy || from.resource.is_none()) {
            return refuse("a provisioner here needs `when = destroy`, and `from` must name a resource");
        }
        let lifecycle =
            Layers::empty(block.place.clone()).lifecycle(&content).content(&optional_attributes(&["destroy"]))?;
        let destroys = flag(&lifecycle, "destroy")?;
        if lifecycle.get("destroy").is_none() {
            let why = "this has no `lifecycle { destroy = … }`, so the objects are only forgotten; Terraform would destroy them";
            warnings.push(block.place.error(why));
        } else if !destroys && !provisioners.is_empty() {
            warnings.push(block.place.error("the objects are only forgotten, so the provisioners do not run"));
        }
        Ok(Removed { place: block.place.clone(), from, destroys, provisioners })
    }
}

impl Import {
    pub(super) fn of(block: &Block) -> Result<Import, Errors> {
        let content =
            block.body.content(&optional_attributes(&["for_each", "id", "identity", "provider"]).required("to"))?;
        let to = content.get("to").expect("the schema requires it");
        let by = match (content.get("id"), content.get("identity")) {
            (Some(id), None) => ImportBy::Id(id.clone()),
            (None, Some(identity)) => ImportBy::Identity(identity.clone()),
            _ => return Err(block.place.error("an import needs either `id` or `identity`").into()),
        };
        Ok(Import {
            place: block.place.clone(),
            to: to
                .as_path()
                .and_then(import_steps)
                .ok_or_else(|| to.place().error("this must be the address of a managed resource"))?,
            by,
            for_each: content.get("for_each").cloned(),
            provider: content.get("provider").map(ProviderRef::of).transpose()?,
        })
    }
}

fn import_steps(path: Vec<PathStep>) -> Option<Vec<ImportStep>> {
    let (mut steps, mut rest) = (Vec::new(), &path[..]);
    while let [PathStep::Name(kind), PathStep::Name(name), after @ ..] = rest {
        let key = if let Some(PathStep::Index(key)) = after.first() { Some(key.clone()) } else { None };
        rest = &after[usize::from(key.is_some())..];
        steps.push(ImportStep { kind: kind.clone(), name: name.clone(), key });
        if &**kind != "module" {
            return rest.is_empty().then_some(steps);
        }
    }
    None
}

fn address_of(expression: &Expression) -> Result<Address, Errors> {
    let written = |step: &PathStep| match step {
        PathStep::Name(name) => Some(format!(".{name}")),
        PathStep::Index(key) => Some(key_of(&key.constant().ok()?)?.to_string()),
        _ => None,
    };
    let text = expression.as_path().and_then(|steps| steps.iter().map(written).collect::<Option<String>>());
    let why = "this must be the address of a resource or a module, with any key written out";
    text.and_then(|text| text[1..].parse().ok()).ok_or_else(|| expression.place().error(why).into())
}
