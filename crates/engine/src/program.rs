//! Programs: what a stack should hold.
//!
//! Declaring is lazy. A declaration is a name, its dependencies, and [`Output`]s that give its
//! inputs once those are met, so a program that never waits hands over its whole graph at once.

mod alias;
mod amend;
mod builder;
mod context;
mod declaration;
mod groups;
mod output;
mod registry;
mod removed;
mod resource;
mod running;

use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;

use crate::Selector;
pub use alias::Alias;
pub use amend::DeclaredResource;
pub use builder::{InvokeBuilder, ResourceBuilder};
pub(crate) use context::Briefing;
pub use context::Context;
pub(crate) use declaration::{Declaration, Destination, Extras, Message};
pub use output::Output;
pub use removed::RemovedBuilder;
pub(crate) use resource::Completion;
pub use resource::{Answer, Resource};
pub(crate) use running::{Launcher, Running};

/// Any error, so that `?` works on all of them inside a program.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Says which resources a stack should hold. It is run afresh by each operation, perhaps more than
/// once, so it should do nothing but declare. Cheap to clone.
#[derive(Clone)]
pub struct Program {
    body: Arc<Body>,
    pub(crate) selector: Option<Arc<dyn Selector>>,
    pub(crate) default_parallel: Option<NonZeroUsize>,
}

type Body = dyn Fn(Context) -> BoxFuture<'static, Result<(), BoxError>> + Send + Sync;

/// Makes a [`Program`] from an async closure. If it fails or panics, nothing is deleted.
///
/// ```
/// let program = stepwright::program(|cx| async move {
///     let pet = cx.resource("random_pet", "pet").set("length", 2).declare()?;
///     let host = pet.output("id").map(|id: String| format!("{id}.example.com"));
///     let www = cx.resource("dns:Record", "www").set("name", host).protect().declare()?;
///     cx.export("fqdn", www.output("fqdn"));
///     Ok(())
/// });
/// ```
pub fn program<F, Fut>(body: F) -> Program
where
    F: Fn(Context) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<(), BoxError>> + Send + 'static,
{
    Program { body: Arc::new(move |cx| body(cx).boxed()), selector: None, default_parallel: None }
}

/// As [`program`], for a program that needs data of its own. Each run of it is given a handle on that.
///
/// ```
/// let pages = vec!["home".to_owned(), "about".to_owned()];
/// let program = stepwright::program_with(pages, |cx, pages| async move {
///     for page in pages.iter() {
///         cx.resource("builtin:File", page).set("path", page).set("content", "").declare()?;
///     }
///     Ok(())
/// });
/// ```
pub fn program_with<T, F, Fut>(data: T, body: F) -> Program
where
    T: Send + Sync + 'static,
    F: Fn(Context, Arc<T>) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<(), BoxError>> + Send + 'static,
{
    let data = Arc::new(data);
    program(move |cx| body(cx, data.clone()))
}

impl Program {
    /// Runs this program as part of another.
    pub async fn run(&self, cx: Context) -> Result<(), BoxError> {
        (self.body)(cx).await
    }

    /// This program, with a way of its own to read a run's targets. That has no effect where it is part of another.
    #[must_use]
    pub fn with_selector(self, selector: impl Selector) -> Program {
        Program { selector: Some(Arc::new(selector)), ..self }
    }

    /// This program, for servers that can take work on only so many resources at once. The limit holds for each run that
    /// sets [none of its own](crate::Operation::parallel), however high the engine's is. An `up` that changes the state stores
    /// it, for the runs that have no program, such as a destroy. It has no effect where the program is part of another.
    #[must_use]
    pub fn with_default_parallel(self, limit: NonZeroUsize) -> Program {
        Program { default_parallel: Some(limit), ..self }
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").finish_non_exhaustive()
    }
}
