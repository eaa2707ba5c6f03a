//! `builtin:File`.

mod disk;
mod mode;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use sha2::{Digest, Sha256};
use stepwright::provider::{
    Call, CreateRequest, DeleteRequest, Found, ImportRequest, PlanRequest, Planned, Provider, ProviderError,
    ReadRequest, Result, UpdateRequest,
};
use stepwright::{Map, Object, Path, Value, async_trait};
use stepwright_internal::ignores;

use self::disk::{Draft, MAX_CONTENT_BYTES};
use self::mode::Mode;
use crate::check::{self, check};
use crate::place::{self, Place};
use crate::property::{Converted, Property};

const PATH: Property = Property::required("path", "string", path).about("Where it is, from the program's folder.");

pub(crate) const PROPERTIES: &[Property] = &[
    PATH,
    Property::required("content", "string", content).about("What it holds."),
    Property::optional("mode", "string", |value| Mode::of(value).map(Value::from))
        .about(r#""0644" by default, or "0600" if the content is secret."#),
    Property::output("sha256", "string").about("The content's hash, in hex."),
];

pub(crate) struct Files;

#[async_trait]
impl Provider for Files {
    async fn plan(&self, request: PlanRequest, call: &Call) -> Result<Planned> {
        let inputs = check(&request.inputs, PROPERTIES)?;
        let content = &inputs["content"];
        let sha256 = bytes_of(content).map_or(Value::Unknown, |bytes| hex::encode(Sha256::digest(bytes)).into());
        let mode = inputs.get("mode").cloned().unwrap_or_else(|| match content {
            Value::Secret(_) => Mode::PRIVATE.into(),
            // Unknown content may turn out to be secret, so the default mode is not known either.
            Value::Unknown => Value::Unknown,
            _ => Mode::PUBLIC.into(),
        });
        let mut state = inputs.with("mode", mode).with("sha256", sha256.secret_if(content.is_secret()));
        if let Some(prior) = &request.prior {
            let keeps = |name: &str| ignores(&request.options, if name == "sha256" { "content" } else { name });
            state = state.map_values(|name, wanted| if keeps(name) { &prior.outputs[name] } else { wanted }.clone());
        }
        place::plan(&request, inputs, state, call).await
    }

    async fn create(&self, request: CreateRequest, call: &Call) -> Result<Object> {
        let attempt = call.idempotency_key().to_owned();
        Place::visit(&request.planned.state["path"].clone(), call, move |place| {
            let (content, mode) = (planned_content(&request.planned)?, planned_mode(&request.planned)?);
            let draft = Draft::write(&place, &request.urn, content, mode)?;
            let stamp = draft.stamp(&attempt);
            match place.occupant()? {
                None => draft.publish_new()?,
                Some(found) if !found.is_file() => return Err(not_a_file(&place, &found)),
                Some(found) if request.repeated && stamp.is_on(&place, &found, content) => {
                    draft.publish_over(&found)?
                }
                Some(_) => return Err(disk::not_ours(&place)),
            }
            Ok(request.object(place.id()))
        })
        .await
    }

    async fn update(&self, request: UpdateRequest, call: &Call) -> Result<Object> {
        let UpdateRequest { urn, prior, options, planned, .. } = request;
        Place::visit(&planned.state["path"].clone(), call, move |place| {
            if !place.is_home_of(&prior) {
                return Err(ProviderError::failed(format_args!(
                    "{place} no longer leads to the file that the stack made; refresh the stack"
                )));
            }
            let draft = |mode| Draft::write(&place, &urn, planned_content(&planned)?, mode);
            match place.occupant()? {
                None => draft(planned_mode(&planned)?)?.publish_new()?,
                Some(found) if !found.is_file() => return Err(not_a_file(&place, &found)),
                // What is ignored stays as the disk has it, whether or not a refresh has seen that.
                Some(found) => match (ignores(&options, "content"), ignores(&options, "mode")) {
                    (true, true) => {}
                    (true, false) => disk::set_mode(&place, planned_mode(&planned)?)?,
                    (false, true) => draft(Mode::from_bits(found.permissions().mode()))?.publish_over(&found)?,
                    (false, false) => draft(planned_mode(&planned)?)?.publish_over(&found)?,
                },
            }
            Ok(place::changed(&prior, planned.state))
        })
        .await
    }

    async fn delete(&self, DeleteRequest { urn, object, .. }: DeleteRequest, call: &Call) -> Result<()> {
        let path = object.outputs["path"].clone();
        let kept = Place::visit(&path, call, move |place| {
            Draft::discard(&place, &urn);
            match place.occupant()? {
                Some(found) if found.is_file() && place.is_home_of(&object) => {
                    fs::remove_file(&place.real).map_err(place.cannot("delete"))?;
                    place.sync_parent().map(|()| false)
                }
                other => Ok(other.is_some()),
            }
        });
        if kept.await? {
            call.warn(format!("{path} is no longer the stack's file, so it was left in place"));
        }
        Ok(())
    }

    async fn read(&self, ReadRequest { object, inputs, .. }: ReadRequest, call: &Call) -> Result<Option<Found>> {
        Place::visit(&object.outputs["path"].clone(), call, move |place| {
            let Some(found) = place.occupant()?.filter(|found| found.is_file() && place.is_home_of(&object)) else {
                return Ok(None);
            };
            let secret = |name: &str| object.outputs[name].is_secret() || inputs[name].is_secret();
            let seen = disk::describe(&place, &found)?.map_values(|name, value| {
                value.clone().secret_if(secret(name) || (name == "sha256" && secret("content")))
            });
            Ok(Some(place::changed(&object, object.outputs.merged(&seen)).into()))
        })
        .await
    }

    async fn import(&self, request: ImportRequest, call: &Call) -> Result<Option<Found>> {
        let named = check(&Map::new().with("path", &request.id), &[PATH])?;
        Place::visit(&request.id, call, move |place| {
            let Some(found) = place.occupant()? else { return Ok(None) };
            if !found.is_file() {
                return Err(not_a_file(&place, &found));
            }
            let outputs = named.merged(&disk::describe(&place, &found)?);
            if outputs["content"].is_null() {
                return Err(ProviderError::failed(format_args!("{place} may not be read, or is {}", too_large())));
            }
            let inputs = outputs.without("sha256");
            Ok(Some(Found::with_inputs(Object::new(place.id(), outputs), inputs)))
        })
        .await
    }

    fn repeats_creates_safely(&self, _: &str) -> bool {
        true
    }
}

fn path(value: &Value) -> Converted {
    let path = place::path(value)?;
    match path.as_str().and_then(|text| text.rsplit('/').next()) {
        Some("" | "." | "..") => Err("this names a directory; end it with the file's name".into()),
        _ => Ok(path),
    }
}

fn content(value: &Value) -> Converted {
    match bytes_of(value) {
        Some(bytes) if bytes.len() as u64 > MAX_CONTENT_BYTES => Err(format!("this is {}", too_large())),
        Some(bytes) if value.as_str().is_none() => Ok(disk::content_of(bytes)),
        _ => check::text(value),
    }
}

fn too_large() -> String {
    format!("larger than the {} MiB that the state keeps of a file", MAX_CONTENT_BYTES >> 20)
}

fn bytes_of(content: &Value) -> Option<&[u8]> {
    content.as_str().map(str::as_bytes).or_else(|| content.as_bytes())
}

fn planned_content(planned: &Planned) -> Result<&[u8]> {
    let content = bytes_of(&planned.state["content"]).or_else(|| bytes_of(&planned.inputs["content"]));
    content.ok_or_else(|| ProviderError::invalid(Path::key("content"), "this is not known yet"))
}

fn planned_mode(planned: &Planned) -> Result<Mode> {
    Mode::of(planned.state["mode"].plain()).map_err(|problem| ProviderError::invalid(Path::key("mode"), problem))
}

fn not_a_file(place: &Place, found: &fs::Metadata) -> ProviderError {
    let kind = match found.file_type() {
        kind if kind.is_symlink() => "a symbolic link, which is never followed",
        kind if kind.is_dir() => "a directory",
        _ => "not a regular file",
    };
    ProviderError::failed(format_args!("{place} is {kind}; remove it, or choose another path"))
}
