//! Evaluating a configuration with no run: to validate it, and for the console.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::SystemTime;

use stepwright::provider::{Note, ProviderError};
use stepwright::{Map, Snapshot};
use stepwright_hcl::{Error, Errors, Type, Value};
use stepwright_terraform::for_modules::Unconfigured;

use crate::eval::{Answerer, BlockInstance, Evaluation, Frame, Outcome, Stop, View};
use crate::expand::{Expander, Purpose};
use crate::graph::{Kind, ResourceNode};
use crate::root::{EvaluationSettings, Host, RootModule};
use crate::run::{Command, check_all};
use crate::stored::StoredResources;
use crate::{Inputs, boundary, tree};

pub(crate) async fn validate(module: &RootModule, host: &Host) -> Result<Vec<Error>, Errors> {
    let variables =
        module.config().variables.iter().map(|(name, variable)| (name.clone(), variable.unknown())).collect();
    let (evaluation, mut errors) =
        expanded(module, host, variables, &Inputs::new(), Purpose::Validation, &Snapshot::default()).await?;
    let (graph, mut warnings) = (&evaluation.graph, evaluation.graph.warnings.clone());
    errors.extend(check_all(&evaluation).0);
    let mut providers = HashMap::new();
    for instance in evaluation.root.with_descendants(graph) {
        for block in graph.modules[instance.module].all.iter().flat_map(|id| instance.blocks(graph, *id)) {
            let (config, resource) = match (evaluate_all_of(&evaluation, block), graph.resource(block.node)) {
                (Ok(config), Some(resource)) => (config, resource),
                (Err(Stop::Failed(failed)), _) => {
                    errors.extend(failed);
                    continue;
                }
                _ => continue,
            };
            let package = &resource.shape.plugin.package;
            if !providers.contains_key(package) {
                providers.insert(package, host.terraform.unconfigured(package).await);
            }
            let place = |property: Option<&str>| {
                resource
                    .body
                    .parts
                    .iter()
                    .find(|it| Some(&*it.name) == property)
                    .map_or(&graph.nodes[block.node].place, |it| &it.place)
            };
            match ask_provider(&providers[package], block, resource, &config).await {
                Ok(notes) => {
                    warnings.extend(notes.into_iter().filter_map(|it| {
                        if let Note::Warning(text) = it { Some(place(None).error(text)) } else { None }
                    }))
                }
                Err(error) => errors.extend(
                    error
                        .problems()
                        .map(|(path, why)| place(path.and_then(|it| it.property())).error(why.replace('\n', " "))),
                ),
            }
        }
    }
    let mut seen = HashSet::new();
    warnings.retain(|warning| seen.insert(warning.to_string()));
    Errors::check(warnings, errors.into_iter().filter(|error| seen.insert(error.to_string())))
}

/// Gives the block's configuration.
fn evaluate_all_of(evaluation: &Evaluation, block: &BlockInstance) -> Outcome {
    let config = block.config(evaluation)?;
    if let Some(resource) = evaluation.graph.resource(block.node) {
        block.check_postconditions(evaluation, &block.value(evaluation, View::Early)?)?;
        let evaluate =
            |frame: Frame<'_>| resource.provisioners.iter().try_for_each(|it| Command::of(&frame, it).map(drop));
        block.in_frame(evaluation, View::Real, evaluate)?;
    }
    Ok(config)
}

async fn ask_provider(
    provider: &Result<Option<Unconfigured>, ProviderError>,
    block: &BlockInstance,
    resource: &ResourceNode,
    config: &Value,
) -> Result<Vec<Note>, ProviderError> {
    let provider = provider
        .as_ref()
        .map_err(Clone::clone)?
        .as_ref()
        .ok_or_else(|| ProviderError::failed("its provider is not installed"))?;
    let inputs: Map = boundary::to_engine(config).as_map().cloned().unwrap_or_default();
    provider.validate(resource.address.mode, &resource.address.type_name, &inputs, &block.config_types(resource)).await
}

/// The value of each resource and module call of the root module, by its address, as far as the `stored` state tells.
/// Data sources are not stored, and so are unknown.
pub(crate) async fn stored_objects(
    module: &RootModule,
    host: &Host,
    variables: HashMap<Arc<str>, Value>,
    inputs: &Inputs,
    stored: &Snapshot,
) -> Result<Vec<(String, Value)>, Errors> {
    let (evaluation, _) = expanded(module, host, variables, inputs, Purpose::Console, stored).await?;
    let (graph, root) = (&evaluation.graph, &evaluation.root);
    let objects = graph.modules[tree::ROOT].named.iter().filter_map(|(name, &id)| {
        let value = match &graph.nodes[id].kind {
            Kind::Resource(_) => evaluation.value(root, id, View::Real),
            Kind::Call { module, .. } => {
                let outputs = graph.modules[*module]
                    .all
                    .iter()
                    .filter(|it| matches!(graph.nodes[**it].kind, Kind::Output { .. }));
                evaluation.outputs_of(root, id, &outputs.copied().collect::<Vec<_>>(), View::Real)
            }
            _ => return None,
        };
        Some((name.clone(), value.unwrap_or(Value::unknown(Type::Any))))
    });
    Ok(objects.collect())
}

/// An evaluation with all its instances made, and the errors that were met on the way.
async fn expanded(
    module: &RootModule,
    host: &Host,
    variables: HashMap<Arc<str>, Value>,
    inputs: &Inputs,
    purpose: Purpose,
    stored: &Snapshot,
) -> Result<(Arc<Evaluation>, Vec<Error>), Errors> {
    let circumstances = EvaluationSettings {
        folder: module.folder(),
        inputs,
        stack: "default",
        planned_at: SystemTime::now(),
        run: None,
    };
    let evaluation = Arc::new(module.evaluation(host, variables, circumstances).await?);
    let (graph, mut errors) = (&evaluation.graph, Vec::new());
    let (mut expander, in_state) =
        (Expander::new(evaluation.clone(), purpose), StoredResources::of(&graph.tree, stored));
    loop {
        let (pass, failed) = expander.pass();
        errors.extend(failed);
        for &id in &pass.settled {
            for block in
                expander.instances[graph.nodes[id].module].iter().flat_map(|instance| instance.blocks(graph, id))
            {
                let entry = in_state.at(&block.address(graph)).map(|it| it.entry.clone()).filter(|it| it.exists());
                _ = block.answerer.set(Answerer::State(entry));
            }
        }
        if pass.waiting.is_empty() {
            return Ok((evaluation, errors));
        }
        expander.answered.extend(pass.waiting);
    }
}
