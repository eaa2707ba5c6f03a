//! A root module as the engine's program.
//!
//! The program makes instances and declares them. It evaluates none of their inputs: the engine's workers do, each when
//! what it depends on is answered.

mod declare;
mod departed;
mod dependencies;
mod edges;
mod finish;
mod hooks;
pub(crate) mod notes;
mod provisioner;
mod report;
mod triggers;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use futures::FutureExt;
use futures::future::select_all;
use stepwright::{BoxError, Context, SelectRequest, Selected, Selector, Severity, async_trait};
use stepwright_hcl::{Errors, Source, Value};

use self::declare::Declarer;
pub(crate) use self::finish::check_all;
pub(crate) use self::provisioner::Command;
use self::report::Reporter;
pub(crate) use self::report::rendered;
use crate::eval::{Evaluation, LeftOut};
use crate::expand::{Expander, Purpose};
use crate::graph::NodeId;
use crate::inputs::Gathered;
use crate::root::{EvaluationSettings, Host, RootModule};
use crate::targets::{self, Targets};
use crate::{ConfigurationError, Inputs};

/// All that the runs of one program share.
#[derive(Clone)]
pub(crate) struct Shared {
    pub module: RootModule,
    pub host: Host,
    pub inputs: Arc<Inputs>,
    pub given: Arc<Gathered>,
}

#[async_trait]
impl Selector for Shared {
    async fn select(&self, request: &SelectRequest) -> Result<Selected, BoxError> {
        let (graph, _) =
            self.module.graph(&self.host, request.stack.folder()).await.map_err(ConfigurationError::from)?;
        targets::select(&graph, request)
    }
}

pub(crate) async fn run(shared: Shared, cx: Context) -> Result<(), BoxError> {
    let evaluation = Arc::new(prepare(&shared, &cx).await.map_err(ConfigurationError::from)?);
    let graph = evaluation.graph.clone();
    cx.delete_eagerly();
    let targets = Targets::new(&graph, cx.targets(), cx.excludes(), cx.target_dependents())?;
    let deferred = cx.plan().map(|plan| plan.report().deferred.iter().cloned().collect()).unwrap_or_default();
    let creates_first = graph.spread_create_first(|id| !targets.leaves_out(id));
    let mut expander = Expander::new(evaluation.clone(), Purpose::Run { targets, deferred });
    let reporter = Arc::new(Reporter::new(evaluation, creates_first));
    let mut declarer = Declarer::new(&cx, &reporter);
    loop {
        // The program is polled on the scheduler's task, which evaluating must not hold up.
        let (back, (pass, errors)) = tokio::task::spawn_blocking(move || {
            let result = expander.pass();
            (expander, result)
        })
        .await?;
        expander = back;
        Errors::check((), errors).map_err(ConfigurationError::from)?;
        pass.settled.iter().try_for_each(|id| declarer.declare(&expander, *id))?;
        if pass.waiting.is_empty() {
            break;
        }
        let answered = wait_for_any(&cx, &mut declarer, &expander, &pass.waiting).await?;
        expander.answered.extend(answered);
    }
    let in_state = declarer.declare_leftover_providers()?;
    if let Some(targets) = expander.targets() {
        _ = reporter.evaluation.left_out.set(LeftOut::new(&graph, targets, &in_state));
    }
    let moved = departed::settle_undeclared(&cx, &reporter, &in_state, &expander);
    finish::hand_over(&cx, &reporter, moved);
    Ok(())
}

async fn prepare(shared: &Shared, cx: &Context) -> Result<Evaluation, Errors> {
    let Shared { module, host, inputs, given } = shared;
    let workspace = inputs.workspace_or(cx.stack().name());
    // Every run leaves a note in the state, and so does an import, so this stack has had neither.
    if cx.stored().is_empty() && cx.stored().origin.is_empty() && !inputs.starts_empty() {
        crate::backend::require_none(module.folder(), module.config(), workspace)?;
    }
    let mut warnings = given.warnings.clone();
    let planned = notes::Recalled::of(cx.plan());
    // A plan does not hold a run to its provisioners, nor to the expressions behind its unknowns.
    if planned.files.as_ref().is_some_and(|digest| digest != module.tree().digest()) {
        let start = Source::new(&module.folder().to_string_lossy(), "").start();
        return Err(start
            .error("the Terraform files have changed since the plan was made; preview again")
            .without_excerpt()
            .into());
    }
    let variables = root_variables(module, given, &planned, &mut warnings)?;
    let circumstances = EvaluationSettings {
        folder: cx.folder(),
        inputs,
        stack: cx.stack().name(),
        planned_at: planned.time.unwrap_or_else(SystemTime::now),
        run: Some(cx),
    };
    let evaluation = module.evaluation(host, variables, circumstances).await?;
    if cx.is_preview() || cx.plan().is_none() {
        warnings.iter().chain(&evaluation.graph.warnings).for_each(|it| cx.log(Severity::Warning, None, &rendered(it)));
    }
    Ok(evaluation)
}

fn root_variables(
    module: &RootModule,
    given: &Gathered,
    planned: &notes::Recalled,
    warnings: &mut Vec<stepwright_hcl::Error>,
) -> Result<HashMap<Arc<str>, Value>, Errors> {
    let (mut values, mut errors) = (HashMap::new(), Vec::new());
    for (name, variable) in &module.config().variables {
        warnings.extend_from_slice(&variable.warnings);
        let given = given.explicit.get(name).or(planned.variables.get(name)).or(given.automatic.get(name));
        if given.is_none() && variable.is_required() {
            errors.push(variable.place.error(format!("the variable {name} needs a value, and is given none")));
            continue;
        }
        let Ok(value) = variable.value(given, warnings).map_err(|unfit| errors.extend(unfit)) else { continue };
        // The plan holds the run to all else that a variable can change. A secret may have been rotated since.
        let as_planned = planned.variables.get(name).and_then(|it| variable.value(Some(it), &mut Vec::new()).ok());
        if as_planned.is_some_and(|it| it != value) && !variable.is_sensitive && module.tree().has_provisioners() {
            let why = format!(
                "the variable {name} is not as it was for the plan, and a provisioner may use it; preview again"
            );
            errors.push(variable.place.error(why));
        }
        values.insert(name.clone(), value);
    }
    Errors::check(values, errors)
}

/// Gives those of the `waiting` nodes whose resources are all answered, once there is one.
async fn wait_for_any(
    cx: &Context,
    declarer: &mut Declarer<'_>,
    expander: &Expander,
    waiting: &[NodeId],
) -> Result<Vec<NodeId>, BoxError> {
    let mut waits = Vec::new();
    for &id in waiting {
        let resources = declarer.awaited_by(expander, id)?;
        waits.push(Box::pin(async move {
            for resource in &resources {
                cx.answer(resource).await;
            }
            id
        }));
    }
    let (first, _, others) = select_all(waits).await;
    Ok([first].into_iter().chain(others.into_iter().filter_map(FutureExt::now_or_never)).collect())
}
