//! The values of one run of a configuration. Each is worked out when it is first asked for, on whichever thread asks,
//! and only once.

mod block;
mod body;
mod frame;
mod imports;
mod instance;
mod left_out;
mod repeat;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use stepwright_hcl::{Context, Error, Errors, Marks, Type, Value};

pub(crate) use block::{Answerer, BlockInstance};
pub(crate) use frame::{Frame, Repeated};
pub(crate) use instance::{Absence, Instance, Members};
pub(crate) use left_out::LeftOut;
pub(crate) use repeat::keys_of;

use crate::boundary;
use crate::graph::{Bound, BoundCondition, Graph, Kind, NodeId};
use crate::tree::{ModuleId, ROOT};

/// A chain of locals may be longer than a thread's stack allows, so the stack is grown when less than this is left.
const STACK_MARGIN: usize = 256 << 10;
const STACK_GROWTH: usize = 4 << 20;

pub(crate) struct Evaluation {
    pub graph: Arc<Graph>,
    pub root: Arc<Instance>,
    pub outside: Outside,
    /// Set once a run has declared all that it will.
    pub left_out: OnceLock<LeftOut>,
}

/// All that comes from outside the configuration, resources aside.
pub(crate) struct Outside {
    /// Of the root module.
    pub variables: HashMap<Arc<str>, Value>,
    /// Files, the clock and providers' functions, by [`ModuleId`].
    pub contexts: Vec<Context>,
    pub workspace: String,
    /// `path.cwd`.
    pub started_in: PathBuf,
    /// The root module's folder: empty if that is the stack's.
    pub root_folder: PathBuf,
    pub planned_at: SystemTime,
    pub is_applying: bool,
    /// It is told of each secret, so as to keep it out of messages.
    pub run: Option<stepwright::Context>,
}

/// What an expression may see of resources.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum View {
    /// Which instances there are, and nothing of their attributes. That needs no waiting.
    Early,
    /// What the engine has answered. Ask only once it has answered all that the expression depends on.
    Real,
    /// That, and the [instances that the run leaves out](LeftOut).
    WithLeftOut,
}

/// Why there is no value.
#[derive(Clone)]
pub(crate) enum Stop {
    Failed(Errors),
    /// It depends on a resource that has failed, or that this run leaves out.
    Unavailable,
}

pub(crate) type Outcome<T = Value> = Result<T, Stop>;

impl From<Errors> for Stop {
    fn from(errors: Errors) -> Stop {
        Stop::Failed(errors)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Stop {
        Stop::Failed(error.into())
    }
}

/// Runs `work` with room on the stack for a good many more calls.
pub(crate) fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_MARGIN, STACK_GROWTH, work)
}

impl Evaluation {
    pub(crate) fn new(graph: Arc<Graph>, outside: Outside) -> Evaluation {
        Evaluation {
            root: Instance::detached(&graph, ROOT, Default::default()),
            graph,
            outside,
            left_out: OnceLock::new(),
        }
    }

    /// The value of a node of this instance's module, or of a module that it lies within.
    pub(crate) fn value(&self, instance: &Arc<Instance>, id: NodeId, view: View) -> Outcome {
        let node = &self.graph.nodes[id];
        let instance = instance.enclosing(node.module);
        let cell = &instance.cells[node.slot];
        match (cell.absence.get(), view) {
            (None, _) => {}
            // It has no real value, so the place for that is free.
            (Some(Absence::Skipped), View::WithLeftOut) => {
                return cell.real.get_or_init(|| with_stack(|| self.compute(&instance, id, view))).clone();
            }
            (Some(_), _) => return Err(Stop::Unavailable),
        }
        let (memo, view) = match (view, cell.members.get()) {
            (View::Early, Some(Members::Decided(value))) => return Ok(value.clone()),
            (View::Early, _) if !node.is_static => (&cell.early, View::Early),
            _ => (&cell.real, View::Real),
        };
        // A static value is the same in both views, and may be asked for before any resource is answered.
        let view = if node.is_static { View::Early } else { view };
        memo.get_or_init(|| with_stack(|| self.compute(&instance, id, view))).clone()
    }

    /// Whether the run leaves this output of the root module as it is, since it depends on a block that is wholly left out.
    pub(crate) fn leaves_output(&self, id: NodeId) -> bool {
        self.is_skipped(id) && !self.left_out.get().is_some_and(|it| it.reaches(id))
    }

    /// Whether a node of the root module depends on any instance that is left out.
    pub(crate) fn is_skipped(&self, id: NodeId) -> bool {
        self.root.cell(&self.graph, id).absence.get() == Some(&Absence::Skipped)
    }

    /// The value of an output of the root module.
    pub(crate) fn root_output(&self, name: &str, id: NodeId) -> Outcome {
        match self.left_out.get().filter(|it| it.reaches(id) && self.is_skipped(id)) {
            Some(left_out) => left_out.output(self, id, name),
            None => self.value(&self.root, id, View::Real),
        }
    }

    pub(crate) fn frame<'a>(&'a self, instance: &'a Arc<Instance>, view: View) -> Frame<'a> {
        Frame { evaluation: self, instance, view, repeated: Repeated::No, own: None, iterators: &[] }
    }

    /// Evaluates an argument of the call that made `called`.
    pub(crate) fn argument(&self, called: &Instance, argument: &Bound, view: View) -> Outcome {
        let (caller, call) = (called.parent(), self.graph.modules[called.module].call.expect("it is called"));
        let repeated =
            Repeated::Instance { repeat: self.graph.repetition(call).map(|it| it.0), key: called.address.key() };
        Frame { repeated, ..self.frame(&caller, view) }.evaluate(argument)
    }

    fn compute(&self, instance: &Arc<Instance>, id: NodeId, view: View) -> Outcome {
        let frame = self.frame(instance, view);
        match &self.graph.nodes[id].kind {
            Kind::Variable { name, argument } => {
                let value = self.variable(instance, name, argument.as_ref(), view)?;
                let is_given_secret = instance.module == ROOT && !value.all_marks().is_empty();
                if let Some(run) = self.outside.run.as_ref().filter(|_| is_given_secret) {
                    run.conceal(&stepwright_internal::secret_fields(&boundary::to_engine(&value)));
                }
                self.note_secrets(value)
            }
            Kind::Validation(conditions) => {
                frame.require(conditions, &format!("the value of {} is not valid", self.graph.nodes[id].name))?;
                Ok(true.into())
            }
            Kind::Validated { variable, validation } => {
                validation.map(|validation| self.value(instance, validation, view)).transpose()?;
                self.value(instance, *variable, view)
            }
            Kind::Local(value) => self.note_secrets(frame.evaluate(value)?),
            Kind::Output { name, value, preconditions } => {
                self.output(&frame, instance.module, name, value, preconditions)
            }
            Kind::Repeat { kind, value, .. } => {
                repeat::checked(*kind, &frame.evaluate(value)?).map_err(|why| frame.error(value, why))
            }
            Kind::Import(import) => imports::evaluate(&frame, import),
            Kind::Outputs { call, outputs } => self.outputs_of(instance, *call, outputs, view),
            Kind::Resource(resource) if view == View::WithLeftOut => {
                self.left_out.get().ok_or(Stop::Unavailable)?.block(self, instance, id, resource)
            }
            Kind::Resource(resource) => {
                let value = |block: &Arc<BlockInstance>| Ok((block.key.clone(), block.value(self, view)?));
                let values = instance.blocks(&self.graph, id).iter().map(value).collect::<Outcome<_>>()?;
                Ok(repeat::gathered(self, instance, id, values, &resource.shape.ty))
            }
            Kind::Unbound | Kind::Call { .. } | Kind::Provider(_) | Kind::Check(_) => Ok(Value::null(Type::Any)),
        }
    }

    /// The value of a call of this instance, with only these `outputs`.
    pub(crate) fn outputs_of(&self, instance: &Instance, call: NodeId, outputs: &[NodeId], view: View) -> Outcome {
        let Some(Members::Modules(called)) = instance.cell(&self.graph, call).members.get() else {
            return Err(Stop::Unavailable);
        };
        let object = |called: &Arc<Instance>| {
            let output = |id: &NodeId| {
                let value = match self.left_out.get().filter(|_| view == View::WithLeftOut) {
                    Some(left_out) => left_out.module_output(self, called, *id)?,
                    None => self.value(called, *id, view)?,
                };
                Ok((&self.graph.nodes[*id].name["output.".len()..], value))
            };
            Ok((called.address.key().clone(), Value::object(outputs.iter().map(output).collect::<Outcome<Vec<_>>>()?)))
        };
        Ok(repeat::gathered(self, instance, call, called.iter().map(object).collect::<Outcome<_>>()?, &Type::Any))
    }

    fn variable(&self, instance: &Instance, name: &str, argument: Option<&Bound>, view: View) -> Outcome {
        let variable = &self.graph.config(instance.module).variables[name];
        match argument {
            _ if instance.module == ROOT => Ok(self.outside.variables[name].clone()),
            Some(argument) => {
                let value =
                    variable.value_from_caller(self.argument(instance, argument, view)?, &argument.expression.place());
                value.map_err(|errors| frame::noting(errors, &format!("for var.{name} of {}", instance.address)).into())
            }
            None => Ok(variable.value(None, &mut Vec::new())?),
        }
    }

    fn output(
        &self,
        frame: &Frame<'_>,
        module: ModuleId,
        name: &str,
        bound: &Bound,
        preconditions: &[BoundCondition],
    ) -> Outcome {
        frame.require(preconditions, "a precondition fails")?;
        let (output, value) = (&self.graph.config(module).outputs[name], frame.evaluate(bound)?);
        let refuse = |why: &str| Err(frame.error(bound, why));
        if value.all_marks().contains(Marks::EPHEMERAL) && !output.is_ephemeral {
            return refuse(
                "this is ephemeral, so only an output of a called module with `ephemeral = true` may have it",
            );
        }
        if value.all_marks().contains(Marks::SENSITIVE) && !output.is_sensitive && module == ROOT {
            return refuse("this is sensitive, so the output needs `sensitive = true`");
        }
        let mark_if = |has_it: bool, mark| if has_it { mark } else { Marks::NONE };
        Ok(value
            .marked(mark_if(output.is_sensitive, Marks::SENSITIVE) | mark_if(output.is_ephemeral, Marks::EPHEMERAL)))
    }

    /// Tells the run of each secret in `value`, so that it is hidden if a provider repeats it as part of another.
    fn note_secrets(&self, value: Value) -> Outcome {
        if let Some(run) = self.outside.run.as_ref().filter(|_| !value.all_marks().is_empty()) {
            run.conceal(&boundary::to_engine(&value));
        }
        Ok(value)
    }

    /// Refuses instances that were made from an early value, if the real one gives others.
    pub(crate) fn confirm_instances(&self, instance: &Arc<Instance>, id: NodeId) -> Outcome<()> {
        let Some((repeat, kind, expression)) = self.graph.repetition(id) else { return Ok(()) };
        let confirm = || {
            let (decided, real) =
                (self.value(instance, repeat, View::Early)?, self.value(instance, repeat, View::Real)?);
            if decided.is_known() && real.is_known() && keys_of(kind, &decided) != keys_of(kind, &real) {
                return Err(expression.place().error("this gives other instances now that resources are known").into());
            }
            Ok(())
        };
        instance.cells[self.graph.nodes[id].slot].confirmation.get_or_init(confirm).clone()
    }
}
