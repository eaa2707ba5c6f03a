//! Reading resources that the stack does not own, and the outputs of other stacks.

use stepwright::{Map, ResourceBuilder, Stack, Urn, Value};

use super::register::did_not_succeed;
use super::{Answered, Known, Monitor, already_reported};
use crate::error::{Error, Result};
use crate::proto::monitor as proto;
use crate::{marks, wire};

const STACK_REFERENCE: &str = "pulumi:pulumi:StackReference";

impl Monitor {
    pub(super) async fn read(&self, mut request: proto::Read) -> Answered<proto::ReadAnswer> {
        let name = request.name.clone();
        let refuse = |error: Error| self.refuse(error.at(&name));
        let hints = self.decode_values(request.properties.take()).await.map_err(refuse)?;
        let (urn, known) = if request.type_name == STACK_REFERENCE {
            self.read_stack(&request, &hints["name"]).await.map_err(refuse)?
        } else {
            let resource = self.describe_read(&request, &hints).map_err(refuse)?.declare().map_err(already_reported)?;
            (resource.urn().clone(), self.await_answer(&resource).await.ok_or_else(|| did_not_succeed(&name))?)
        };
        Ok(proto::ReadAnswer { urn: urn.to_string(), properties: wire::encode(&known.outputs) })
    }

    fn describe_read(&self, request: &proto::Read, hints: &Map) -> Result<ResourceBuilder<'_>> {
        let id = match &*request.id {
            "" => Value::Unknown,
            id => self.secret_ids.lock().mark(&marks::decode(&id.into(), &|_| Ok(Value::Null))?),
        };
        let mut builder = self.custom(&request.type_name, &request.name, &request.provider, &request.version)?.get(id);
        builder = self.resources(&request.dependencies)?.iter().fold(builder, ResourceBuilder::depends_on);
        builder = self.resource(&request.parent)?.iter().fold(builder, ResourceBuilder::parent);
        builder = request.additional_secret_outputs.iter().fold(builder, ResourceBuilder::secret_output);
        Ok(builder.set_all(hints))
    }

    async fn read_stack(&self, request: &proto::Read, name: &Value) -> Result<(Urn, Known)> {
        let (here, parent) = (self.cx.stack(), request.parent.parse().ok());
        let urn = Urn::new(here.name(), here.project(), parent.as_ref(), STACK_REFERENCE, &request.name);
        let mut known = Known::default();
        if !name.is_unknown() {
            let stack = self.find_stack(name.as_str().unwrap_or(&request.id)).await?;
            let outputs = stack.snapshot().await.map_err(|error| Error::invalid(error).at(&stack))?.outputs;
            let secret = outputs.iter().filter(|(_, value)| value.has_secret()).map(|(name, _)| name.clone());
            let secret = Value::list(secret);
            known.id.clone_from(&request.id);
            known.outputs =
                Map::from([("name", name.clone()), ("outputs", outputs.into()), ("secretOutputNames", secret)]);
            self.note_secrets_and_unknowns(&known.outputs);
        }
        let urn = urn.map_err(Error::invalid)?;
        self.known.lock().insert(urn.to_string(), known.clone());
        Ok((urn, known))
    }

    /// A store has no organizations, so the first of two parts may be one, or may be a project.
    async fn find_stack(&self, reference: &str) -> Result<Stack> {
        let here = self.cx.stack();
        let (projects, name) = match reference.split('/').collect::<Vec<_>>()[..] {
            [first, name] => (vec![first, here.project()], name),
            [_, project, name] => (vec![project], name),
            _ => (vec![here.project()], reference),
        };
        let mut stacks = here.engine().stacks().await.map_err(Error::invalid)?;
        stacks.retain(|stack| stack.name() == name && projects.contains(&stack.project()));
        match &stacks[..] {
            [stack] => Ok(stack.clone()),
            [] => {
                Err(Error::invalid(format_args!("there is no stack {reference} in this store; deploy it there first")))
            }
            [one, other, ..] => Err(Error::invalid(format_args!(
                "{reference} may be {one} or {other}; write ORGANIZATION/PROJECT/STACK"
            ))),
        }
    }
}
