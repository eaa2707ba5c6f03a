//! Stepwright's provider of files, directories and commands.
//!
//! - It overwrites and deletes only what the stack made or imported, and deletes nothing recursively.
//! - A file is whole or absent at every moment, and synced before a call returns.
//! - A command's process group outlives neither its call nor this process.
//! - Files are touched only on blocking threads. Commands need a runtime with I/O and time enabled.
//!
//! ```
//! use stepwright::provider::{Call, PlanRequest, Provider};
//! use stepwright::{Map, Urn};
//! use stepwright_builtin::Builtin;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let urn = Urn::new("dev", "demo", None, "builtin:File", "note")?;
//! let inputs = Map::new().with("path", "note.txt").with("content", "abc");
//! let planned = Builtin.plan(PlanRequest::new(urn, inputs), &Call::new(".", "")).await?;
//! assert!(planned.state["sha256"].as_str().unwrap().starts_with("ba7816bf"));
//! # Ok(())
//! # }
//! ```

mod check;
mod command;
mod directory;
mod file;
mod place;

use stepwright::provider::{
    Call, CreateRequest, DeleteRequest, Found, ImportRequest, PlanRequest, Planned, Provider, ProviderError,
    ReadRequest, Result, UpdateRequest,
};
use stepwright::{Object, Urn, async_trait};

/// The provider of `builtin:File`, `builtin:Directory` and `builtin:Command`. Register it as the
/// package `builtin`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Builtin;

const TYPES: [(&str, &dyn Provider); 3] = [
    ("builtin:Command", &command::Commands),
    ("builtin:Directory", &directory::Directories),
    ("builtin:File", &file::Files),
];

fn named(type_name: &str) -> Option<&'static dyn Provider> {
    TYPES.iter().find_map(|(name, provider)| (*name == type_name).then_some(*provider))
}

fn serving(urn: &Urn) -> Result<&'static dyn Provider> {
    let type_name = urn.type_name();
    named(type_name).ok_or_else(|| {
        let advice = check::suggest(type_name, &TYPES.map(|(name, _)| name));
        ProviderError::failed(format_args!("there is no type {type_name:?}; {advice}"))
    })
}

#[async_trait]
impl Provider for Builtin {
    async fn plan(&self, request: PlanRequest, call: &Call) -> Result<Planned> {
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
        named(type_name).is_some_and(|provider| provider.repeats_creates_safely(type_name))
    }
}
