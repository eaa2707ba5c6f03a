//! Reading a stack's outputs without the rest of its state.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use stepwright_model::{Map, Value};

use super::{OUTPUTS, StoredStack, meta};
use crate::format::{Codec, OutputsRow, WrappedKey, damaged};
use crate::{Error, ErrorKind};

/// A stack's outputs, with their secrets still sealed.
pub(crate) struct StoredOutputs {
    /// With an empty secret in place of each secret.
    pub withheld: Map,
    stack: StoredStack,
    key: Option<WrappedKey>,
    row: Vec<u8>,
}

impl StoredOutputs {
    /// `None` if the stack was never written.
    pub(crate) async fn load(stack: StoredStack) -> Result<Option<StoredOutputs>, Error> {
        let Some(meta) = meta(&stack).await? else { return Ok(None) };
        let rows = stack.store.load(&stack.to_string(), OUTPUTS).await?.rows;
        let row = rows.into_iter().find(|row| row.name == OUTPUTS).map(|row| row.bytes).unwrap_or_default();
        let mut outputs = StoredOutputs { withheld: Map::new(), stack, key: meta.key, row };
        if !outputs.row.is_empty() {
            outputs.withheld = outputs.decode(&Codec::Withheld)?;
        }
        Ok(Some(outputs))
    }

    /// The key is fetched only if there is a secret.
    pub(crate) async fn opened(&self) -> Result<Map, Error> {
        match self.key.as_ref().filter(|_| self.withheld.has_secret()) {
            Some(key) => self.decode(&Codec::Sealed(self.stack.keyring.open(key, &self.stack).await?)),
            None => Ok(self.withheld.clone()),
        }
    }

    fn decode(&self, codec: &Codec) -> Result<Map, Error> {
        let stored = serde_json::from_slice::<OutputsRow>(&self.row).map_err(|cause| cause.to_string());
        let decoded = stored.and_then(|stored| stored.decode(&mut codec.reader()));
        decoded.map(|(outputs, ..)| outputs).map_err(|cause| damaged(format!("the outputs of {}", self.stack), cause))
    }
}

/// The stacks in the same store as one stack.
pub(crate) struct Neighbours(AssertUnwindSafe<Arc<StoredStack>>);

impl Neighbours {
    pub(crate) fn of(stack: StoredStack) -> Neighbours {
        Neighbours(AssertUnwindSafe(Arc::new(stack)))
    }

    /// `None` if the stack was never written. An output with a secret that no key opens is a secret unknown.
    pub(crate) async fn outputs(&self, project: Option<&str>, name: &str) -> Result<Option<Map>, Error> {
        let project = project.map_or_else(|| self.0.project.clone(), Into::into);
        let stack = StoredStack { project, name: name.into(), ..StoredStack::clone(&self.0) };
        let Some(outputs) = StoredOutputs::load(stack).await? else { return Ok(None) };
        match outputs.opened().await {
            Err(error) if error.kind() == ErrorKind::Secrets => {
                let unopened = |value: &Value| value.has_secret().then(|| Value::secret(Value::Unknown));
                Ok(Some(outputs.withheld.map_values(|_, value| unopened(value).unwrap_or_else(|| value.clone()))))
            }
            opened => opened.map(Some),
        }
    }
}

impl Clone for Neighbours {
    fn clone(&self) -> Neighbours {
        Neighbours(AssertUnwindSafe(self.0.clone()))
    }
}

impl fmt::Debug for Neighbours {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Neighbours").finish_non_exhaustive()
    }
}
