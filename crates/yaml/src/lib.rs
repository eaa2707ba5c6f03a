//! Stepwright's YAML program files, as [`Program`](stepwright::Program)s.
//!
//! - Whatever can be found wrong without a provider is found on loading, with its line and column.
//! - A program declares its whole graph in dependency order, and never waits.
//! - No problem shows a line that holds a secret, and control characters stay text.
//! - Input past a limit is refused, and nothing recurses over the graph.
//!
//! ```
//! use stepwright::{Engine, Map, store::Memory};
//! use stepwright_yaml::ProgramFile;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let text = "
//! name: demo
//! config:
//!   who: {type: string}
//! outputs:
//!   greeting: Hello, ${who}
//! ";
//! let file = ProgramFile::parse(text, "Stepwright.yaml")?;
//! let program = file.program(&Map::new().with("who", "world"))?;
//!
//! let engine = Engine::builder().store(Memory::new()).build()?;
//! let report = engine.stack(file.name(), "dev")?.up(&program).await?;
//! assert_eq!(report.outputs["greeting"].as_str(), Some("Hello, world"));
//! # Ok(()) }
//! ```

mod config;
mod evaluate;
mod file;
mod graph;
mod limits;
mod order;
mod outline;
mod problem;
mod project;
mod pulumi_numbers;
mod pulumi_settings;
mod scalar;
mod source;
mod stack_file;
mod storage;
mod template;
mod tree;
mod values;
mod words;

pub use file::ProgramFile;
pub use graph::Vertex;
pub use problem::{LoadError, Problem};
pub use project::Project;
#[doc(hidden)]
pub use pulumi_settings::parse_pulumi_settings;
pub use stack_file::StackFile;
pub use storage::{Keys, Storage};
pub use values::{parse_values, resource_text};

/// A JSON Schema of the program file, for editors.
pub const JSON_SCHEMA: &str = include_str!("../program.schema.json");

#[cfg(feature = "unstable-internals")]
#[doc(hidden)]
pub mod internals {
    pub use crate::template::{Malformed, Piece, escape, pieces};
}
