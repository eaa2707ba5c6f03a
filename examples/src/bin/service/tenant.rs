//! What a tenant has, and the rules that it is held to.

use std::collections::BTreeMap;

use stepwright::{BoxError, DeclaredResource, Fate, Map, Plan, Policy, Program, Value, async_trait, program_with};

const DATABASE: &str = "postgresql_database";
const MOST_CONNECTIONS: i64 = 100;

/// The databases to add or change, each with its limit on connections.
pub(crate) type Change = BTreeMap<String, u32>;

/// The databases that the tenant has, with `change`. What was approved so far is kept in the stack's outputs, one for
/// each database, so the service needs no table of its own, and changes to different databases do not meet.
pub(crate) fn program(change: Change) -> Program {
    program_with(change, |cx, change| async move {
        cx.note_in_plan("change", Map::from_serde(&*change)?);
        let mut databases: Change = cx.stored().outputs.to_serde()?;
        databases.extend(Change::clone(&change));
        let tenant = cx.stack().name();
        let owner = cx.resource("postgresql_role", "the-owner").set("name", tenant).declare()?;
        for (name, connections) in databases {
            let database = cx.resource(DATABASE, &name).set("name", format!("{tenant}_{name}"));
            database.set("owner", owner.output("name")).set("connection_limit", connections).declare()?;
            cx.export(&name, connections);
        }
        Ok(())
    })
}

/// The change that `plan` was made for.
pub(crate) fn change_of(plan: &Plan) -> Result<Change, BoxError> {
    Ok(plan.notes()["change"].to_serde()?)
}

pub(crate) struct HouseRules;

#[async_trait]
impl Policy for HouseRules {
    fn amend(&self, resource: &mut DeclaredResource<'_>) -> Result<(), BoxError> {
        if resource.type_name() == "postgresql_role" {
            resource.set("statement_timeout", 30_000);
        }
        Ok(())
    }

    async fn check_plan(&self, plan: &Plan) -> Result<(), BoxError> {
        let connections = |limit: &Value| limit.as_number().and_then(|number| number.as_i64()).unwrap_or_default();
        let databases = plan.resources().filter(|it| it.urn.type_name() == DATABASE);
        let total: i64 = databases.map(|it| connections(&it.outputs["connection_limit"])).sum();
        if total > MOST_CONNECTIONS {
            return Err(
                format!("{total} connections are more than the {MOST_CONNECTIONS} that a tenant may have").into()
            );
        }
        let mut destroyed = plan.report().steps.iter().filter(|step| step.fate() == Some(Fate::Destroyed));
        match destroyed.find(|step| step.urn().type_name() == DATABASE && plan.command() != "destroy") {
            Some(step) => {
                Err(format!("{} would be destroyed, and its tenant is not leaving", step.urn().name()).into())
            }
            None => Ok(()),
        }
    }
}
