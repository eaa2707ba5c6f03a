//! What leaves a stack as text, and comes back: whole state, plans and single secrets.

use std::sync::Arc;

use stepwright_model::{Snapshot, Value};

use super::Stack;
use crate::format::{self, Archive, Codec, Format, Incoming};
use crate::run::Command;
use crate::state::{SecretAccess, State};
use crate::{Error, Operation, Plan, Report, history};

impl Stack {
    /// The whole stack as JSON, with its pending operations and history, for
    /// [`restore`](Self::restore). Its secrets are sealed by the engine's key service.
    pub async fn export(&self) -> Result<String, Error> {
        let (key, cipher) = self.stored.keyring.generate(&self.stored).await?;
        self.archive().await?.encode(Some(key), &Codec::Sealed(cipher))
    }

    /// Like [`export`](Self::export), with the secrets in plain text.
    pub async fn export_with_secrets_shown(&self) -> Result<String, Error> {
        self.archive().await?.encode(None, &Codec::Plain)
    }

    async fn archive(&self) -> Result<Archive, Error> {
        let state = State::load(&self.stored, SecretAccess::Open).await?;
        Ok(Archive {
            meta: state.meta,
            snapshot: state.snapshot,
            kept: state.kept,
            history: history::rows(&self.stored).await?,
        })
    }

    /// Takes in an [`export`](Self::export), all or nothing. A stack that has resources is refused,
    /// unless the operation is told to [overwrite](Operation::overwrite) it.
    pub fn restore(&self, export: impl Into<String>) -> Operation<Report> {
        Operation::new(self, Command::Restore(Arc::new(Incoming::Export(export.into()))))
    }

    /// Takes in another tool's state, as [`restore`](Self::restore) does. Resources of another stack
    /// or project are taken in under this one.
    pub fn restore_snapshot(&self, snapshot: Snapshot) -> Operation<Report> {
        Operation::new(self, Command::Restore(Arc::new(Incoming::Snapshot(snapshot))))
    }

    /// A plan as text, sealed as a whole, for [`load_plan`](Self::load_plan).
    pub async fn save_plan(&self, plan: &Plan) -> Result<String, Error> {
        format::seal(&self.stored, Format::Plan, &format::encode_plan(plan)).await
    }

    /// Reads a saved plan. Applying it first checks, with nothing changed, that the program still
    /// gives that plan.
    pub async fn load_plan(&self, text: &str) -> Result<Plan, Error> {
        format::decode_plan(&format::open(&self.stored, Format::Plan, text).await?)
    }

    /// A value as one line of text that only the engine's key service opens, for keeping a secret in
    /// a file of settings. Any stack opens it, unless that service tells [stacks](crate::keys::KeyContext) apart.
    pub async fn seal(&self, value: &Value) -> Result<String, Error> {
        format::seal(&self.stored, Format::Secret, Codec::Plain.encode(value).get().as_bytes()).await
    }

    /// The secret that [`seal`](Self::seal) was given.
    pub async fn unseal(&self, text: &str) -> Result<Value, Error> {
        let bytes = format::open(&self.stored, Format::Secret, text).await?;
        Codec::Plain.reader().value(&bytes).map(Value::secret).map_err(|cause| format::damaged("the secret", cause))
    }
}
