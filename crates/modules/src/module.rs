//! What the files of one folder declare.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use stepwright_hcl::{Block, Error, Errors, Expression, Place, Schema, is_identifier};

use crate::files::{self, Folder};
use crate::variable::Variable;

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

/// The declarations that an expression can refer to.
pub(crate) struct Module {
    pub variables: BTreeMap<Arc<str>, Variable>,
    pub locals: BTreeMap<Arc<str>, Expression>,
    /// The resources, data sources and module calls, by addresses such as `data.aws_vpc.main`.
    pub objects: Vec<String>,
}

impl Module {
    pub(crate) fn read(folder: &Folder) -> Result<Module, Errors> {
        let mut reader = Reader::default();
        folder.primary_files().for_each(|path| reader.file(&path, Role::Declares));
        folder.override_files().for_each(|path| reader.file(&path, Role::Overrides));

        let mut variables = BTreeMap::new();
        for (name, blocks) in reader.variables {
            match Variable::of(&blocks) {
                Ok(variable) => variables.extend([(name, variable)]),
                Err(errors) => reader.errors.extend(errors),
            }
        }
        Errors::check(Module { variables, locals: reader.locals, objects: reader.objects }, reader.errors)
    }
}

/// What a file does with the names in it.
#[derive(Clone, Copy)]
enum Role {
    Declares,
    Overrides,
}

#[derive(Default)]
struct Reader {
    /// Where each address was declared.
    places: BTreeMap<String, Place>,
    /// Each variable's own block, and then those that override it.
    variables: BTreeMap<Arc<str>, Vec<Block>>,
    locals: BTreeMap<Arc<str>, Expression>,
    objects: Vec<String>,
    errors: Vec<Error>,
}

impl Reader {
    fn file(&mut self, path: &Path, role: Role) {
        let schema = BLOCKS.iter().fold(Schema::new(), |schema, (kind, labels)| schema.blocks(kind, *labels));
        match files::parse(path).and_then(|body| body.content(&schema)) {
            Ok(content) => content.blocks.into_iter().for_each(|block| self.block(block, role)),
            Err(errors) => self.errors.extend(errors),
        }
    }

    fn block(&mut self, block: Block, role: Role) {
        if !block.labels.iter().all(|label| is_identifier(label)) {
            let rule = "a name starts with a letter or `_`, and has only letters, digits, `_` and `-`";
            return self.errors.push(block.place.error(rule));
        }
        let labels = block.labels.join(".");
        let address = match &*block.kind {
            "locals" => return self.locals(&block, role),
            "variable" if MODULE_ARGUMENTS.contains(&&*labels) => {
                let why = format!("a variable cannot be named {labels}, which a `module` block has its own use for");
                return self.errors.push(block.place.error(why));
            }
            "variable" => {
                self.note(&format!("var.{labels}"), &block.place, role);
                return self.variables.entry(labels.into()).or_default().push(block);
            }
            "resource" => labels,
            kind @ ("data" | "ephemeral" | "module") => format!("{kind}.{labels}"),
            _ => return,
        };
        self.note(&address, &block.place, role);
        self.objects.push(address);
    }

    fn locals(&mut self, block: &Block, role: Role) {
        for local in block.body.attributes().map_err(|errors| self.errors.extend(errors)).unwrap_or_default() {
            self.note(&format!("local.{}", local.name), &local.place, role);
            self.locals.insert(local.name, local.expression);
        }
    }

    /// Checks that an address is declared once, and overridden only if it is declared.
    fn note(&mut self, address: &str, place: &Place, role: Role) {
        match (role, self.places.get(address)) {
            (Role::Declares, None) => self.places.extend([(address.to_owned(), place.clone())]),
            (Role::Declares, Some(first)) => {
                self.errors.push(place.error(format!("{address} is already declared, at {first}")));
            }
            (Role::Overrides, None) => {
                self.errors.push(place.error(format!("this overrides {address}, which no other file declares")));
            }
            (Role::Overrides, Some(_)) => {}
        }
    }
}
