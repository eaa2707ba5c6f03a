//! Reading a stack's outputs without the rest of its state.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use stepwright_model::{Map, Value};

use super::{OUTPUTS, StoredStack, meta};
use crate::format::{Codec, OutputsRow, damaged};
use crate::{Error, ErrorKind};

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
        let Some(meta) = meta(&stack).await? else { return Ok(None) };
        let rows = stack.store.load(&stack.to_string(), OUTPUTS).await?.rows;
        let Some(row) = rows.iter().find(|row| row.name == OUTPUTS) else { return Ok(Some(Map::new())) };
        let decode = |codec: Codec| {
            let stored = serde_json::from_slice::<OutputsRow>(&row.bytes).map_err(|cause| cause.to_string());
            let decoded = stored.and_then(|stored| stored.decode(&mut codec.reader()));
            decoded.map(|(outputs, ..)| outputs).map_err(|cause| damaged(format!("the outputs of {stack}"), cause))
        };
        let withheld = decode(Codec::Withheld)?;
        let Some(key) = meta.key.filter(|_| withheld.has_secret()) else { return Ok(Some(withheld)) };
        match stack.keyring.open(&key, &stack).await {
            Ok(cipher) => decode(Codec::Sealed(cipher)).map(Some),
            Err(error) if error.kind() == ErrorKind::Secrets => {
                let unopened = |value: &Value| value.has_secret().then(|| Value::secret(Value::Unknown));
                Ok(Some(withheld.map_values(|_, value| unopened(value).unwrap_or_else(|| value.clone()))))
            }
            Err(error) => Err(error),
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
