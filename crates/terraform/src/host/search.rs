//! Finding the object of a create that was cut off, by what its plan knew.

use stepwright::provider::{Call, Found, ImportRequest, InvokeRequest, ProviderError, Result, SearchRequest};
use stepwright::{Map, Value};
use stepwright_internal::names_own_object;

use super::Host;
use crate::hints::Hints;

impl Host {
    pub(super) async fn search_for(&self, request: &SearchRequest, call: &Call) -> Result<Option<Found>> {
        let import = async |id: Value, identity| {
            let mut import = ImportRequest::new(request.urn.clone(), id);
            import.hints = Hints { identity, ..Hints::default() }.pack().as_map().cloned().unwrap_or_default();
            self.import_object(&import, call).await
        };
        if let Some(identity) = self.identity_of(request)? {
            return import("".into(), Some(identity)).await;
        }
        let unsupported = || ProviderError::unsupported("searching for this object");
        let id = self.id_by_data_source(request, call).await.ok_or_else(unsupported)?;
        import(id, None).await.ok().flatten().map(Some).ok_or_else(unsupported)
    }

    /// If the type has one, and the plan knew all that it takes.
    fn identity_of(&self, request: &SearchRequest) -> Result<Option<Map>> {
        let Some(block) = self.schema.identity(request.urn.type_name())? else { return Ok(None) };
        let known = request.planned.filtered(|name, value| !value.is_null() && block.property(name).is_some());
        let needed = || block.properties().iter().filter(|it| it.required);
        Ok((needed().count() > 0 && needed().all(|it| known.contains(&it.name))).then_some(known))
    }

    /// Where a server chooses the id, the data source with the type's name often finds it by the object's own name.
    /// It fails alike whether there is no such object or it cannot look.
    async fn id_by_data_source(&self, request: &SearchRequest, call: &Call) -> Option<Value> {
        let type_name = request.urn.type_name();
        let block = self.schema.data_source(type_name).ok()?;
        let arguments = request.planned.filtered(|name, value| {
            // `vpc_id`, `region` and the like say where to look.
            let tells = names_own_object(type_name, name) || name.ends_with("_id") || name == "region";
            value.as_str().is_some() && block.property(name).is_some_and(|it| it.required || it.optional && tells)
        });
        arguments.keys().find(|name| names_own_object(type_name, name))?;
        let result = self.read_data(&InvokeRequest::new(type_name, arguments), None, call).await.ok()?;
        result.get("id").filter(|id| id.as_str().is_some()).cloned()
    }
}
