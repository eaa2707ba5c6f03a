//! `builtin:Directory`.

use std::fs;
use std::io::ErrorKind;

use stepwright::provider::{
    Action, Call, CreateRequest, DeleteRequest, Found, ImportRequest, PlanRequest, Planned, Provider, ProviderError,
    ReadRequest, Result, UpdateRequest,
};
use stepwright::{Map, Object, Value, async_trait};

use crate::check::check;
use crate::place::{self, Place};
use crate::property::Property;

pub(crate) const PROPERTIES: &[Property] = &[
    Property::required("path", "string", place::path).about("Where it is, from the program's folder."),
    Property::output(OWNED, "bool").about("Whether the stack made or imported the directory."),
];

/// The output that says whether the stack made or imported the directory, and so may delete it.
const OWNED: &str = "owned";

pub(crate) struct Directories;

#[async_trait]
impl Provider for Directories {
    async fn plan(&self, request: PlanRequest, call: &Call) -> Result<Planned> {
        let inputs = check(&request.inputs, PROPERTIES)?;
        let owned = request.prior.as_ref().map_or(Value::Unknown, |prior| prior.outputs[OWNED].clone());
        let mut planned = place::plan(&request, inputs.clone(), inputs.with(OWNED, owned), call).await?;
        if planned.action == Action::Replace {
            planned.state = inputs.with(OWNED, Value::Unknown);
        }
        Ok(planned)
    }

    async fn create(&self, request: CreateRequest, call: &Call) -> Result<Object> {
        let path = &request.planned.state["path"];
        let (id, made) = Place::visit(path, call, |place| {
            place.make_parents()?;
            match fs::create_dir(&place.real) {
                Ok(()) => place.sync_parent().map(|()| (place.id(), true)),
                Err(_) if place.real.is_dir() => Ok((place.id(), false)),
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Err(ProviderError::failed(format_args!(
                    "{place} exists and is not a directory; remove it, or choose another path"
                ))),
                Err(cause) => Err(place.cannot("make")(cause)),
            }
        })
        .await?;
        if !made {
            call.warn(format!("{path} was there already, so it is used as it is and will never be deleted"));
        }
        Ok(request.object(id).with(OWNED, made))
    }

    /// Only the path's spelling can have changed.
    async fn update(&self, request: UpdateRequest, _: &Call) -> Result<Object> {
        Ok(place::changed(&request.prior, request.planned.state))
    }

    async fn delete(&self, DeleteRequest { object, .. }: DeleteRequest, call: &Call) -> Result<()> {
        if object.outputs[OWNED].as_bool() != Some(true) {
            return Ok(());
        }
        let path = object.outputs["path"].clone();
        let kept = Place::visit(&path, call, move |place| match place.occupant()? {
            None => Ok(None),
            Some(found) if !found.is_dir() || !place.is_home_of(&object) => {
                Ok(Some("is no longer the stack's directory"))
            }
            Some(_) => match fs::remove_dir(&place.real) {
                Ok(()) => place.sync_parent().map(|()| None),
                Err(cause) if cause.kind() == ErrorKind::DirectoryNotEmpty => Ok(Some("is not empty")),
                Err(cause) => Err(place.cannot("delete")(cause)),
            },
        });
        if let Some(reason) = kept.await? {
            call.warn(format!("{path} {reason}, so it was left in place"));
        }
        Ok(())
    }

    async fn read(&self, ReadRequest { object, .. }: ReadRequest, call: &Call) -> Result<Option<Found>> {
        Place::visit(&object.outputs["path"].clone(), call, move |place| {
            let there = place.occupant()?.is_some() && place.real.is_dir() && place.is_home_of(&object);
            Ok(there.then(|| object.into()))
        })
        .await
    }

    async fn import(&self, request: ImportRequest, call: &Call) -> Result<Option<Found>> {
        let inputs = check(&Map::new().with("path", &request.id), PROPERTIES)?;
        Place::visit(&request.id, call, move |place| match place.occupant()? {
            None => Ok(None),
            Some(_) if !place.real.is_dir() => Err(ProviderError::failed(format_args!("{place} is not a directory"))),
            Some(found) => {
                Ok(Some(Found::with_inputs(Object::new(place.id(), inputs.with(OWNED, found.is_dir())), inputs)))
            }
        })
        .await
    }

    /// At worst, a directory that the first attempt made is never deleted.
    fn repeats_creates_safely(&self, _: &str) -> bool {
        true
    }
}
