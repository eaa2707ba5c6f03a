//! The embedder's rules for every program.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;

use crate::reporter::Reporter;
use crate::signals::Signals;
use crate::wording::panic_message;
use crate::{BoxError, Code, DeclaredResource, Error, Plan, Step};

/// Rules that hold whatever a program says, in whatever language. Give one to an [engine](crate::EngineBuilder::policy)
/// or to one [operation](crate::Operation::policy). Every method may be left out. An error or a panic refuses, with
/// [`Code::PolicyRefused`]; [`Error::unavailable`] from `check_plan` says to try again later.
///
/// ```
/// use stepwright::{BoxError, DeclaredResource, Fate, Plan, Policy};
///
/// struct HouseRules;
///
/// #[stepwright::async_trait]
/// impl Policy for HouseRules {
///     fn amend(&self, resource: &mut DeclaredResource<'_>) -> Result<(), BoxError> {
///         if resource.type_name() == "aws_s3_bucket" {
///             resource.insert("tags", "tenant", resource.stack().to_owned());
///         }
///         Ok(())
///     }
///
///     async fn check_plan(&self, plan: &Plan) -> Result<(), BoxError> {
///         if let Some(bucket) = plan.resources().find(|it| it.outputs["acl"].as_str() == Some("public-read")) {
///             return Err(format!("{} is public", bucket.urn.name()).into());
///         }
///         let mut lost = plan.report().steps.iter().filter(|step| step.fate() == Some(Fate::Destroyed));
///         match lost.find(|step| step.urn().type_name() == "aws_db_instance") {
///             Some(step) => Err(format!("{} would be destroyed", step.urn().name()).into()),
///             None => Ok(()),
///         }
///     }
/// }
/// ```
#[async_trait]
pub trait Policy: Send + Sync + 'static {
    /// Changes a resource, a component or a provider as the program declares it. It is called each time that the program
    /// runs, and must do the same each time.
    fn amend(&self, _resource: &mut DeclaredResource<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    /// Judges a whole plan: at the end of a preview, and again before the run that applies it changes anything. A run
    /// that is given no plan previews first, and is held to that.
    ///
    /// Some inputs may be unknown, and a plan that is not [complete](Plan::is_complete) admits creates and updates
    /// that it does not show. [`before_step`](Self::before_step) sees those.
    async fn check_plan(&self, _plan: &Plan) -> Result<(), BoxError> {
        Ok(())
    }

    /// Sees a step that is about to change something, with every input known, and may keep it from starting. It is
    /// called again if the engine tries the step again, and never in a preview.
    ///
    /// A delete-first replacement is shown before its old object is deleted, and again after. But an object that goes with
    /// another's replacement, or in a program that deletes eagerly, may be gone before its own is shown. To be sure of
    /// keeping an object, refuse the step whose [fate](Step::fate) is to destroy it.
    async fn before_step(&self, _step: &Step) -> Result<(), BoxError> {
        Ok(())
    }

    /// Sees how a step that every policy let start has ended, once that is stored and before any dependent starts.
    async fn after_step(&self, _step: &Step) {}
}

#[async_trait]
impl<P: Policy + ?Sized> Policy for Arc<P> {
    fn amend(&self, resource: &mut DeclaredResource<'_>) -> Result<(), BoxError> {
        (**self).amend(resource)
    }

    async fn check_plan(&self, plan: &Plan) -> Result<(), BoxError> {
        (**self).check_plan(plan).await
    }

    async fn before_step(&self, step: &Step) -> Result<(), BoxError> {
        (**self).before_step(step).await
    }

    async fn after_step(&self, step: &Step) {
        (**self).after_step(step).await;
    }
}

/// A run's policies, in the order in which they were given.
#[derive(Clone, Default)]
pub(crate) struct Policies(Vec<Arc<dyn Policy>>);

impl Policies {
    pub(crate) fn add(&mut self, policy: impl Policy) {
        self.0.push(Arc::new(policy));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn all(&self) -> &[Arc<dyn Policy>] {
        &self.0
    }

    pub(crate) fn amend(&self, resource: &mut DeclaredResource<'_>) -> Result<(), String> {
        let amended = catch_unwind(AssertUnwindSafe(|| self.0.iter().try_for_each(|policy| policy.amend(resource))));
        amended.unwrap_or_else(|panic| Err(panicked(&*panic))).map_err(|why| format!("a policy refuses it: {why}"))
    }

    pub(crate) async fn check_plan(&self, plan: &Plan, reporter: &Reporter, signals: &Signals) -> Result<(), Error> {
        for policy in &self.0 {
            let verdict = async { Ok(AssertUnwindSafe(policy.check_plan(plan)).catch_unwind().await) };
            let Err(why) = signals.unless_cancelled(verdict).await?.unwrap_or_else(|it| Err(panicked(&*it))) else {
                continue;
            };
            // A plan that was read from a file may hold secrets that the run has not met.
            plan.resources().for_each(|resource| reporter.secrets.add_map(resource.inputs));
            let message = reporter.secrets.redact(&why.to_string());
            return Err(match Error::may_pass(&*why) {
                true => Error::unavailable(format_args!("a policy cannot judge the plan for now: {message}")),
                false => Error::new(Code::PolicyRefused, format_args!("a policy refuses the plan: {message}")),
            });
        }
        Ok(())
    }
}

fn panicked(panic: &(dyn std::any::Any + Send)) -> BoxError {
    format!("it panicked: {}", panic_message(panic)).into()
}

impl fmt::Debug for Policies {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Policies").field(&self.0.len()).finish()
    }
}
