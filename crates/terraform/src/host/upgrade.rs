//! Bringing a stored object up to this version of its provider, or over to another type.

use bytes::Bytes;
use stepwright::provider::{Call, ProviderError, ReadRequest, Result};
use stepwright::{Map, Object};

use super::exchange::Exchange;
use super::{Answer, Host, Sensitive, decode_identity, decode_known, provider_bug, with_id};
use crate::marks;
use crate::rpc::{self, proto};
use crate::saved::{Saved, Source};
use crate::schema::Definition;
use crate::wire::Typed;

impl Host {
    /// Whether this very provider wrote the object, as this type.
    pub(super) fn wrote(&self, definition: &Definition, saved: &Saved) -> bool {
        matches!(&saved.source, Source::Provider(version) if *version == self.version)
            && saved.provider == self.address
            && saved.type_name.as_ref() == Some(&definition.name)
            && saved.schema_version == definition.version
    }

    pub(super) async fn upgrade_object(
        &self,
        definition: &Definition,
        request: &ReadRequest,
        saved: Saved,
        call: &Call,
    ) -> Result<Object> {
        let outputs = with_id(definition, &request.object);
        let exchange = self.exchange(call).hiding(&outputs).hiding(&request.inputs).hiding_private(&saved.data);
        let attributes = saved.attributes(&outputs);
        self.name_upgrade(&saved, call);
        let answer = match &saved.type_name {
            Some(old) if *old != definition.name => self.moved(definition, attributes, &saved, &exchange).await?,
            _ => self.upgraded(definition, attributes, &saved, &exchange).await?,
        };
        // Now that the schema is known, a state file's object need no longer be secret all over.
        let model = match saved.source {
            Source::Provider(_) => outputs,
            Source::StateFile | Source::FlatStateFile => {
                marks::at_sensitive_paths(&answer.state.values, &saved.sensitive)
            }
        };
        let mut object = self.object(definition, answer, &model, Sensitive::Listed(&saved.sensitive));
        object.tainted = request.object.tainted;
        Ok(object)
    }

    /// Says once in a run that objects go over to another version of their provider.
    fn name_upgrade(&self, saved: &Saved, call: &Call) {
        let Source::Provider(old) = saved.source.clone() else { return };
        if saved.provider != self.address || old == self.version || !self.named_upgrades.lock().insert(old.clone()) {
            return;
        }
        let (address, new, named) = (&self.address, &self.version, self.named_upgrades.clone());
        call.inform(format!("this and all else that {address} {old} stored goes over to version {new}"));
        call.when_run_ends(async move {
            named.lock().remove(&old);
            Ok(())
        });
    }

    async fn upgraded(
        &self,
        definition: &Definition,
        mut attributes: Map,
        saved: &Saved,
        exchange: &Exchange<'_>,
    ) -> Result<Answer> {
        let type_name = definition.name.to_string();
        let version = if saved.type_name.is_some() { saved.schema_version } else { definition.version };
        self.refuse_newer("schema", version, definition.version)?;
        if version == definition.version && saved.source != Source::FlatStateFile {
            // A provider may drop an attribute without raising its version.
            attributes = definition.block.rewrite(&attributes, &|_, value| Some(value));
        }
        let request =
            proto::Upgrade { type_name: type_name.clone(), version, raw: Some(raw_state(&attributes, saved)) };
        let answer = exchange.ask(rpc::UPGRADE, &request).await?;
        exchange.check_diagnostics(answer.diagnostics)?;
        let state = converted(definition, answer.value)?;

        let identity = match (&saved.identity, &definition.identity) {
            (Some((version, identity)), Some((current, _))) if version != current => {
                self.refuse_newer("identity", *version, *current)?;
                let request = proto::Upgrade { type_name, version: *version, raw: Some(raw_json(identity)) };
                let answer = exchange.ask(rpc::UPGRADE_IDENTITY, &request).await?;
                exchange.check_diagnostics(answer.diagnostics)?;
                decode_identity(definition, answer.identity.as_ref())?
            }
            (identity, _) => identity.clone(),
        };
        Ok(Answer { state, private: saved.data.clone(), identity, meta: saved.meta.clone() })
    }

    async fn moved(
        &self,
        definition: &Definition,
        attributes: Map,
        saved: &Saved,
        exchange: &Exchange<'_>,
    ) -> Result<Answer> {
        let (source_type, target_type) = (saved.type_name.as_deref().unwrap_or_default(), &*definition.name);
        if !self.schema.capabilities.move_state {
            return Err(ProviderError::failed(format_args!(
                "the provider cannot turn a {source_type} into a {target_type}; remove it from the state and import it"
            )));
        }
        let request = proto::Move {
            source_provider: saved.provider.to_string(),
            source_type: source_type.into(),
            source_version: saved.schema_version,
            source: Some(raw_state(&attributes, saved)),
            target_type: target_type.into(),
            private: saved.data.clone(),
            identity: saved.identity.as_ref().map(|(_, identity)| raw_json(identity)),
            identity_version: saved.identity.as_ref().map_or(0, |(version, _)| *version),
        };
        let answer = exchange.ask(rpc::MOVE, &request).await?;
        exchange.check_diagnostics(answer.diagnostics)?;
        let state = converted(definition, answer.state)?;
        let identity = decode_identity(definition, answer.identity.as_ref())?;
        Ok(Answer { state, private: answer.private, identity, meta: None })
    }

    fn refuse_newer(&self, what: &str, stored: i64, current: i64) -> Result<()> {
        if stored <= current {
            return Ok(());
        }
        Err(ProviderError::failed(format_args!(
            "a newer provider stored this object, with {what} version {stored}, and {} {} knows only version \
             {current}; use a newer provider",
            self.address, self.version
        )))
    }
}

fn converted(definition: &Definition, state: Option<proto::Encoded>) -> Result<Typed> {
    decode_known(&definition.block, state.as_ref())?.ok_or_else(|| provider_bug("lost the object while converting it"))
}

fn raw_state(attributes: &Map, saved: &Saved) -> proto::RawState {
    if saved.source != Source::FlatStateFile {
        return raw_json(attributes);
    }
    let flat = attributes.iter().filter_map(|(key, value)| Some((key.to_string(), value.as_str()?.to_owned())));
    proto::RawState { flat: flat.collect(), json: Bytes::new() }
}

fn raw_json(object: &Map) -> proto::RawState {
    proto::RawState { json: object.revealed().to_string().into(), ..proto::RawState::default() }
}
