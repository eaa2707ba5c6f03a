//! What the files of one folder declare. Nothing here needs a provider, a variable's value or another module.

mod call;
mod check;
mod layers;
mod meta;
mod output;
mod provider;
mod refactoring;
mod resource;
mod settings;
mod variable;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use stepwright_hcl::{Block, Error, Errors, Expression, Place, Schema, is_identifier};
use stepwright_internal::address::{Mode, ResourceStep};

pub(crate) use call::Call;
pub(crate) use check::Check;
pub(crate) use layers::Layers;
pub(crate) use meta::{Condition, ProviderName, ProviderRef, Repetition, RepetitionKind, key_of, not_a_bool};
pub(crate) use output::Output;
pub(crate) use provider::Provider;
pub(crate) use refactoring::{Import, ImportBy, Moved, Removed};
pub(crate) use resource::{Provisioner, Resource, Trigger};
pub(crate) use settings::{Backend, Settings};
pub(crate) use variable::{Given, Variable};

use crate::files::{self, Folder};

/// Each kind of block that a file may have, with the number of its labels.
const BLOCKS: [(&str, usize); 13] = [
    ("check", 1),
    ("data", 2),
    ("ephemeral", 2),
    ("import", 0),
    ("locals", 0),
    ("module", 1),
    ("moved", 0),
    ("output", 1),
    ("provider", 1),
    ("removed", 0),
    ("resource", 2),
    ("terraform", 0),
    ("variable", 1),
];

const MODULE_ARGUMENTS: [&str; 10] =
    ["_", "count", "depends_on", "for_each", "lifecycle", "locals", "provider", "providers", "source", "version"];
/// What the address of a declaration starts with, unless it is a managed resource.
const OTHER_KINDS: [&str; 8] = ["check", "data", "ephemeral", "local", "module", "output", "provider", "var"];

/// The declarations of one folder. It is read once, however often it is called.
#[derive(Default)]
pub(crate) struct Module {
    pub sources: Vec<stepwright_hcl::Source>,
    pub settings: Settings,
    pub variables: BTreeMap<Arc<str>, Variable>,
    pub locals: BTreeMap<Arc<str>, Expression>,
    pub outputs: BTreeMap<Arc<str>, Output>,
    /// By addresses such as `data.aws_vpc.main`.
    pub resources: BTreeMap<String, Resource>,
    pub calls: BTreeMap<Arc<str>, Call>,
    pub providers: Vec<Provider>,
    pub checks: Vec<Check>,
    pub imports: Vec<Import>,
    pub moves: Vec<Moved>,
    pub removals: Vec<Removed>,
    pub warnings: Vec<Error>,
}

impl Module {
    pub(crate) fn read(folder: &Folder) -> Result<Module, Errors> {
        let mut reader = Reader::default();
        folder.primary_files().for_each(|path| reader.file(&path, Role::Declares));
        folder.override_files().for_each(|path| reader.file(&path, Role::Overrides));

        let Reader { mut module, blocks, mut errors, .. } = reader;
        blocks.values().for_each(|blocks| errors.extend(module.add(blocks).err().into_iter().flatten()));
        Errors::check(module, errors)
    }

    /// The resource that a step of an address names, whatever its key.
    pub(crate) fn resource(&self, step: &ResourceStep) -> Option<&Resource> {
        self.resources.get(&ResourceStep { key: Default::default(), ..step.clone() }.to_string())
    }

    /// Adds one declaration, from its own block and then those that override it.
    fn add(&mut self, blocks: &[Block]) -> Result<(), Errors> {
        let name = blocks[0].labels[0].clone();
        match &*blocks[0].kind {
            "variable" => _ = self.variables.insert(name, Variable::of(blocks)?),
            "output" => _ = self.outputs.insert(name, Output::of(blocks)?),
            "module" => _ = self.calls.insert(name, Call::of(blocks)?),
            "provider" => self.providers.push(Provider::of(blocks)?),
            "check" => {
                let (check, data) = Check::of(&blocks[0], &mut self.warnings)?;
                self.checks.push(check);
                data.into_iter().try_for_each(|data| self.add_resource(data))?;
            }
            kind => {
                let mode = match kind {
                    "data" => Mode::Data,
                    "ephemeral" => Mode::Ephemeral,
                    _ => Mode::Managed,
                };
                let resource = Resource::of(blocks, mode, &mut self.warnings)?;
                self.add_resource(resource)?;
            }
        }
        Ok(())
    }

    /// The data source of a `check` block shares its names with the others.
    fn add_resource(&mut self, resource: Resource) -> Result<(), Errors> {
        let (address, place) = (resource.address.to_string(), resource.place.clone());
        match self.resources.insert(address.clone(), resource) {
            Some(first) => Err(declared_twice(&address, &place, &first.place).into()),
            None => Ok(()),
        }
    }
}

fn declared_twice(address: &str, place: &Place, first: &Place) -> Error {
    place.error(format!("{address} is already declared, at {first}"))
}

/// What a file does with the names in it.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Declares,
    Overrides,
}

#[derive(Default)]
struct Reader {
    module: Module,
    /// Where each address was declared.
    places: BTreeMap<String, Place>,
    /// Each declaration's own block, and then those that override it.
    blocks: BTreeMap<String, Vec<Block>>,
    errors: Vec<Error>,
}

impl Reader {
    fn file(&mut self, path: &Path, role: Role) {
        let schema = BLOCKS.iter().fold(Schema::new(), |schema, (kind, labels)| schema.blocks(kind, *labels));
        let source = files::read(path).inspect(|source| self.module.sources.push(source.clone()));
        match source.and_then(|source| files::parse(&source)?.content(&schema)) {
            Ok(content) => {
                for block in content.blocks {
                    let read = self.block(block, role);
                    self.errors.extend(read.err().into_iter().flatten());
                }
            }
            Err(errors) => self.errors.extend(errors),
        }
    }

    fn block(&mut self, block: Block, role: Role) -> Result<(), Errors> {
        let refuse = |why: String| Err(block.place.error(why).into());
        if !block.labels.iter().all(|label| is_identifier(label)) {
            return refuse("a name starts with a letter or `_`, and has only letters, digits, `_` and `-`".into());
        }
        let (labels, module) = (block.labels.join("."), &mut self.module);
        let address = match &*block.kind {
            kind @ ("check" | "import" | "moved" | "removed") if role == Role::Overrides => {
                return refuse(format!("a `{kind}` block cannot be in an override file"));
            }
            "locals" => return self.locals(&block, role),
            "terraform" => return module.settings.add(&block, role == Role::Overrides),
            "import" => return Import::of(&block).map(|it| module.imports.push(it)),
            "moved" => return Moved::of(&block).map(|it| module.moves.push(it)),
            "removed" => return Removed::of(&block, &mut module.warnings).map(|it| module.removals.push(it)),
            "variable" if MODULE_ARGUMENTS.contains(&&*labels) => {
                return refuse(format!(
                    "a variable cannot be named {labels}, which a `module` block has its own use for"
                ));
            }
            "variable" => format!("var.{labels}"),
            "resource" if OTHER_KINDS.contains(&&*block.labels[0]) => {
                return refuse(format!(
                    "no resource has the type {}, which the language has its own use for",
                    block.labels[0]
                ));
            }
            "resource" => labels,
            "provider" => format!("provider.{}", Provider::name_of(&block)?),
            kind => format!("{kind}.{labels}"),
        };
        // Every provider has a default configuration, so an override needs no block to change.
        let is_default_provider = &*block.kind == "provider" && address.split('.').count() == 2;
        if !(role == Role::Overrides && is_default_provider) {
            self.note(&address, &block.place, role)?;
        }
        self.blocks.entry(address).or_default().push(block);
        Ok(())
    }

    fn locals(&mut self, block: &Block, role: Role) -> Result<(), Errors> {
        let mut errors = Vec::new();
        for local in block.body.attributes()? {
            errors.extend(self.note(&format!("local.{}", local.name), &local.place, role).err());
            self.module.locals.insert(local.name, local.expression);
        }
        Errors::check((), errors)
    }

    /// Checks that an address is declared once, and overridden only if it is declared.
    fn note(&mut self, address: &str, place: &Place, role: Role) -> Result<(), Error> {
        match (role, self.places.get(address)) {
            (Role::Declares, None) => self.places.extend([(address.to_owned(), place.clone())]),
            (Role::Declares, Some(first)) => return Err(declared_twice(address, place, first)),
            (Role::Overrides, None) => {
                return Err(place.error(format!("this overrides {address}, which no other file declares")));
            }
            (Role::Overrides, Some(_)) => {}
        }
        Ok(())
    }
}
