//! An embeddable engine that makes real resources match a program.
//!
//! A [`Program`] declares resources. An [`Engine`] compares them with a [`Stack`]'s state, asks
//! [providers](provider) to plan and make the changes, and keeps every result in a [store] before
//! anything builds on it.
//!
//! ```
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), stepwright::Error> {
//! use stepwright::{Engine, program, store::Memory};
//!
//! let engine = Engine::builder().store(Memory::new()).build()?;
//! let stack = engine.stack("shop", "prod")?;
//! let program = program(|cx| async move {
//!     cx.component("shop:Site", "site").declare()?;
//!     cx.export("greeting", "hello");
//!     Ok(())
//! });
//!
//! let plan = stack.preview(&program).await?;
//! let mut run = stack.up(&program).plan(plan).start();
//! while let Some(event) = run.next_event().await {
//!     println!("{event}");
//! }
//! assert_eq!(run.await?.outputs["greeting"].as_str(), Some("hello"));
//! # Ok(()) }
//! ```
//!
//! # Invariants
//!
//! - An intent is durable before a provider is asked to change anything, and a result is durable
//!   before the program or any dependent hears of it.
//! - A run that is given a [`Plan`] does no more than the plan showed.
//! - A secret is sealed wherever it is stored, and hidden wherever it is shown.
//! - The library is a guest. It never prints, exits or handles signals, and changes neither the
//!   environment nor the working directory. It needs a tokio runtime with time enabled.

mod calls;
mod cipher;
mod cleanups;
mod connections;
mod diagnostic;
mod engine;
mod error;
mod event;
mod finding;
mod format;
mod history;
mod hook;
mod import;
pub mod keys;
mod metrics;
mod operation;
mod plan;
mod planner;
mod policy;
mod pool;
mod program;
pub mod provider;
mod registered;
mod report;
mod reporter;
mod run;
mod running;
mod scheduler;
mod selection;
mod selector;
mod serialize;
mod services;
mod signals;
mod slots;
mod stack;
mod state;
mod step;
pub mod store;
mod tasks;
mod wording;
mod worker;
mod writer;

pub use async_trait::async_trait;
pub use diagnostic::{Code, Diagnostic, Remedy, Severity};
pub use engine::{Engine, EngineBuilder};
pub use error::{Error, ErrorKind};
pub use event::{Event, Events, TimedEvent};
pub use finding::{Finding, SearchResult};
pub use history::{PastChange, PastRun};
pub use hook::{Hook, HookError, HookRequest, Retry};
pub use import::Import;
pub use operation::{CancelHandle, Operation, Outcome, Run};
pub use plan::{Plan, PlannedResource};
pub use policy::Policy;
pub use program::{
    Alias, Answer, BoxError, Context, DeclaredResource, InvokeBuilder, Output, Program, RemovedBuilder, Resource,
    ResourceBuilder, program, program_with,
};
pub use registered::Registered;
pub use report::{Activity, Drift, Interval, Report, Timing};
pub use run::ProviderSettings;
pub use selector::{SelectRequest, Selected, Selector};
pub use stack::Stack;
pub use step::{Fate, Step, StepStatus};
pub use stepwright_model as model;
pub use stepwright_model::{
    Difference, DifferenceKind, Map, Number, Object, Op, Path, Snapshot, Timeouts, Urn, Value, ValueError,
};
