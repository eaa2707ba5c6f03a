//! Stepwright's provider of files, directories and commands.
//!
//! - It overwrites and deletes only what the stack made or imported, and deletes nothing recursively.
//! - A file is whole or absent at every moment, and synced before a call returns.
//! - A command's process group outlives neither its call nor this process.
//! - Files are touched only on blocking threads. Commands need a runtime with I/O and time enabled.
//!
//! ```
//! use stepwright::{Engine, program, store::Memory};
//! use stepwright_builtin::Builtin;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let folder = folder.path();
//! let note = program(|cx| async move {
//!     cx.resource("builtin:File", "note").set("path", "note.txt").set("content", "Hello").declare()?;
//!     Ok(())
//! });
//! let engine = Engine::builder().store(Memory::new()).provider(Builtin::PACKAGE, Builtin).build()?;
//! engine.stack("demo", "dev")?.in_folder(folder).up(&note).await?;
//! assert_eq!(std::fs::read_to_string(folder.join("note.txt"))?, "Hello");
//! # Ok(())
//! # }
//! ```

mod check;
mod command;
mod directory;
mod file;
mod place;
mod property;

use stepwright::provider::{
    Call, CreateRequest, DeleteRequest, Found, ImportRequest, PlanRequest, Planned, Provider, ProviderError,
    ReadRequest, Result, UpdateRequest,
};
use stepwright::{Object, Urn, async_trait};

pub use crate::property::Property;

/// The provider of `builtin:File`, `builtin:Directory` and `builtin:Command`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Builtin;

impl Builtin {
    /// The package to register it as.
    pub const PACKAGE: &str = "builtin";

    /// The names of its types, sorted.
    pub fn types() -> impl Iterator<Item = &'static str> {
        TYPES.iter().map(|known| known.name)
    }

    /// A type's inputs, then its outputs; `None` if there is no such type.
    ///
    /// ```
    /// let properties = stepwright_builtin::Builtin::properties("builtin:File").unwrap();
    /// let required = properties.iter().filter(|it| it.is_required()).map(|it| it.name());
    /// assert_eq!(Vec::from_iter(required), ["path", "content"]);
    /// ```
    pub fn properties(type_name: &str) -> Option<&'static [Property]> {
        named(type_name).map(|known| known.properties)
    }
}

struct Type {
    name: &'static str,
    properties: &'static [Property],
    provider: &'static dyn Provider,
}

static TYPES: [Type; 3] = [
    Type { name: "builtin:Command", properties: command::PROPERTIES, provider: &command::Commands },
    Type { name: "builtin:Directory", properties: directory::PROPERTIES, provider: &directory::Directories },
    Type { name: "builtin:File", properties: file::PROPERTIES, provider: &file::Files },
];

fn named(type_name: &str) -> Option<&'static Type> {
    TYPES.iter().find(|known| known.name == type_name)
}

fn serving(urn: &Urn) -> Result<&'static dyn Provider> {
    let type_name = urn.type_name();
    named(type_name).map(|known| known.provider).ok_or_else(|| {
        let advice = check::suggest(type_name, &Vec::from_iter(Builtin::types()));
        ProviderError::failed(format_args!("there is no type {type_name:?}{advice}"))
    })
}

#[async_trait]
impl Provider for Builtin {
    async fn plan(&self, request: PlanRequest, call: &Call) -> Result<Planned> {
        if let Some(known) = named(request.urn.type_name()) {
            check::check_options(&request.options, known.properties, call);
        }
        serving(&request.urn)?.plan(request, call).await
    }

    async fn create(&self, request: CreateRequest, call: &Call) -> Result<Object> {
        serving(&request.urn)?.create(request, call).await
    }

    async fn update(&self, request: UpdateRequest, call: &Call) -> Result<Object> {
        serving(&request.urn)?.update(request, call).await
    }

    async fn delete(&self, request: DeleteRequest, call: &Call) -> Result<()> {
        serving(&request.urn)?.delete(request, call).await
    }

    async fn read(&self, request: ReadRequest, call: &Call) -> Result<Option<Found>> {
        serving(&request.urn)?.read(request, call).await
    }

    async fn import(&self, request: ImportRequest, call: &Call) -> Result<Option<Found>> {
        serving(&request.urn)?.import(request, call).await
    }

    fn repeats_creates_safely(&self, type_name: &str) -> bool {
        named(type_name).is_some_and(|known| known.provider.repeats_creates_safely(type_name))
    }
}
