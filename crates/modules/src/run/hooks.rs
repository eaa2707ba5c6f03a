//! Postconditions and provisioners, as the engine's hooks.

use std::sync::Arc;

use stepwright::model::Entry;
use stepwright::provider::Call;
use stepwright::{Hook, HookError, HookRequest, Map, Op, async_trait};
use stepwright_hcl::Value;
use stepwright_internal::address::Address;

use super::provisioner::Command;
use super::report::Reporter;
use crate::boundary::{self, Reader};
use crate::eval::{BlockInstance, Frame, Instance, Repeated, View};
use crate::graph::{BoundProvisioner, Graph, NodeId, ResourceNode};
use crate::tree::ModuleId;

/// The instance of a resource's block that a hook is for.
pub(super) struct Hooked {
    pub reporter: Arc<Reporter>,
    pub block: Arc<BlockInstance>,
}

impl Hooked {
    fn resource(&self) -> &ResourceNode {
        self.reporter.evaluation.graph.resource(self.block.node).expect("only a resource has hooks")
    }

    fn own(&self, request: &HookRequest) -> Value {
        self.block.read(self.resource(), &request.after, &Map::new(), false)
    }
}

/// Runs a resource's provisioners once its object is made.
pub(super) struct AfterCreate(pub Hooked);

#[async_trait]
impl Hook for AfterCreate {
    async fn after_apply(&self, request: &HookRequest, call: &Call) -> Result<(), HookError> {
        let Hooked { reporter, block } = &self.0;
        let (own, is_new) = (self.0.own(request), matches!(request.op, Op::Create | Op::Replace));
        for provisioner in self.0.resource().provisioners.iter().filter(|it| is_new && !it.runs_at_destroy) {
            let evaluate = |frame: Frame<'_>| Command::of(&Frame { own: Some(&own), ..frame }, provisioner);
            let command = block.in_frame(&reporter.evaluation, View::Real, evaluate);
            provision(reporter, provisioner, command, call).await?;
        }
        Ok(())
    }

    fn sets_up(&self) -> bool {
        true
    }
}

/// Checks a resource's postconditions, as planned and as applied.
pub(super) struct Postconditions(pub Hooked);

impl Postconditions {
    fn check(&self, request: &HookRequest) -> Result<(), HookError> {
        let Hooked { reporter, block } = &self.0;
        let checked = block.check_postconditions(&reporter.evaluation, &self.0.own(request));
        checked.map_err(|stop| HookError::new(reporter.message(&stop)))
    }
}

#[async_trait]
impl Hook for Postconditions {
    async fn after_plan(&self, request: &HookRequest, _: &Call) -> Result<(), HookError> {
        self.check(request)
    }

    async fn after_apply(&self, request: &HookRequest, _: &Call) -> Result<(), HookError> {
        self.check(request)
    }
}

/// Whose provisioners run before a delete.
#[derive(Clone, Copy)]
pub(super) enum Provisioners {
    OfBlock(NodeId),
    /// By its place in [`Graph::removals`].
    OfRemoval(usize),
}

impl Provisioners {
    fn find(self, graph: &Graph) -> (ModuleId, &[BoundProvisioner]) {
        match self {
            Provisioners::OfBlock(id) => {
                (graph.nodes[id].module, graph.resource(id).map_or(&[], |it| &it.provisioners))
            }
            Provisioners::OfRemoval(at) => (graph.removals[at].module, &graph.removals[at].provisioners),
        }
    }
}

/// Runs the provisioners that have `when = destroy`.
pub(super) struct BeforeDelete {
    reporter: Arc<Reporter>,
    provisioners: Provisioners,
    address: Address,
}

impl BeforeDelete {
    /// `None` if there is nothing to run. A tainted object may never have been provisioned, so it has nothing to undo.
    pub(super) fn of(
        reporter: &Arc<Reporter>,
        provisioners: Provisioners,
        address: &Address,
        stored: &Entry,
    ) -> Option<BeforeDelete> {
        let has_any = provisioners.find(&reporter.evaluation.graph).1.iter().any(|it| it.runs_at_destroy);
        (has_any && !stored.object.tainted).then(|| BeforeDelete {
            reporter: reporter.clone(),
            provisioners,
            address: address.clone(),
        })
    }
}

#[async_trait]
impl Hook for BeforeDelete {
    async fn before_delete(&self, request: &HookRequest, call: &Call) -> Result<(), HookError> {
        let (evaluation, graph) = (&*self.reporter.evaluation, &self.reporter.evaluation.graph);
        let resource = if let Provisioners::OfBlock(id) = self.provisioners { graph.resource(id) } else { None };
        // The successor exists by now, and the provisioner might undo what was done for that. OpenTofu runs none either.
        if request.op == Op::DeleteReplaced
            && matches!(self.provisioners, Provisioners::OfBlock(id) if self.reporter.creates_first[id])
        {
            return Ok(());
        }
        let own = match resource {
            Some(resource) => Reader { types: &[] }.object(&resource.shape.block, &request.before, true),
            None => boundary::to_language_by_looks(&request.before.clone().into()),
        };
        // The instance of the module may be gone, and these expressions need nothing of it.
        let (module, provisioners) = self.provisioners.find(graph);
        let instance = Instance::detached(graph, module, Address::of_module(&self.address.modules));
        let repeated = Repeated::Instance { repeat: None, key: self.address.key() };
        for provisioner in provisioners.iter().filter(|it| it.runs_at_destroy) {
            let command = Command::of(
                &Frame { repeated, own: Some(&own), ..evaluation.frame(&instance, View::Real) },
                provisioner,
            );
            provision(&self.reporter, provisioner, command, call).await?;
        }
        Ok(())
    }
}

async fn provision(
    reporter: &Reporter,
    provisioner: &BoundProvisioner,
    command: crate::eval::Outcome<Command>,
    call: &Call,
) -> Result<(), HookError> {
    let command = command.map_err(|stop| HookError::new(reporter.message(&stop)))?;
    let Err(why) = command.run(call).await else { return Ok(()) };
    let message = format!("the provisioner at {} {why}", provisioner.place);
    if provisioner.continues_on_failure && !call.is_cancelled() {
        call.warn(message);
        return Ok(());
    }
    Err(HookError::new(message))
}
