//! Runs a folder of Terraform files as a Stepwright program, with the plan that OpenTofu would give.
//!
//! ```
//! use stepwright::{Engine, store::Memory};
//! use stepwright_modules::{Inputs, RootModule};
//! use stepwright_terraform::Terraform;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), stepwright::BoxError> {
//! let folder = tempfile::tempdir()?;
//! std::fs::write(folder.path().join("main.tf"), r#"
//!     variable "name" { type = string }
//!     resource "terraform_data" "greeting" { input = "Hello, ${var.name}" }
//!     output "greeting" { value = terraform_data.greeting.output }
//! "#)?;
//!
//! let providers = Terraform::from_dir("plugins");
//! let engine = Engine::builder().store(Memory::new()).plugins(providers.clone()).build()?;
//! let module = RootModule::load(folder.path())?;
//!
//! let program = module.program(&providers, &Inputs::new().var("name", "shop"))?;
//! let report = engine.stack("greetings", "shop")?.in_folder(module.folder()).up(&program).await?;
//! assert_eq!(report.outputs["greeting"].as_str(), Some("Hello, shop"));
//! # Ok(()) }
//! ```
//!
//! A configuration goes through these stages. Each needs more than the one before, and is shared by more runs than the
//! one after.
//!
//! | Stage | Needs | Gives |
//! |---|---|---|
//! | `config` | A folder | Its blocks |
//! | `tree` | The installed modules | Every module that the root calls |
//! | `graph` | The providers' schemas | A node for each declaration, with its references resolved |
//! | `expand` | Variables, and sometimes resources | The instances |
//! | `run`, `eval` | The engine | Their declarations, and their values |

mod backend;
mod boundary;
mod config;
mod console;
mod error;
mod eval;
mod expand;
mod files;
mod functions;
mod graph;
mod inputs;
#[cfg(feature = "install")]
mod install;
mod json_plan;
mod locals;
mod manifest;
mod moves;
mod offline;
mod root;
mod root_folder;
mod run;
mod scope;
mod source;
mod stored;
mod targets;
mod tree;
mod unfinished_moves;

pub use console::Console;
pub use error::ConfigurationError;
pub use inputs::Inputs;
#[cfg(feature = "install")]
pub use install::InstalledModule;
pub use json_plan::JsonPlan;
pub use root::RootModule;
pub use root_folder::RootFolder;
/// The language, whose errors and values this crate gives.
pub use stepwright_hcl as hcl;
