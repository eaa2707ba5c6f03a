//! The values that pass between a program and the engine, and the secrets and unknowns among them.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use stepwright::{Context, Map, Value};
use stepwright_internal::SecretTexts;

use crate::error::{Error, Result, blocking};
use crate::marks::try_map_values;
use crate::proto::value::Struct;
use crate::wire;

/// What a program is given in place of another stack's secret that no key opens. An SDK would take a missing output for
/// null, and could make a resource with no password.
const UNOPENED: &str = "(a secret that Stepwright could not open)";

pub(super) struct Values {
    cx: Context,
    /// Where the paths of assets start.
    folder: PathBuf,
    /// An id reaches the program without its secret mark, so the mark is put back on its way in.
    secret_ids: Mutex<SecretTexts>,
    has_given_unopened: AtomicBool,
}

impl Values {
    pub(super) fn new(cx: Context, config: &Map, folder: PathBuf) -> Values {
        for value in config.values().filter(|value| value.is_secret()) {
            cx.conceal(value);
            cx.conceal(&stepwright_internal::secret_fields(&Value::secret(wire::text(value))));
        }
        Values { cx, folder, secret_ids: Mutex::default(), has_given_unopened: false.into() }
    }

    /// The values in a request, with their secret marks and the hashes of their files.
    pub(super) async fn decode(&self, message: Option<Struct>) -> Result<Map> {
        self.accept(&wire::data(message)?).await
    }

    /// Like [`decode`](Self::decode), from a message's plain data.
    pub(super) async fn accept(&self, data: &Map) -> Result<Map> {
        let values = wire::unmark(data)?.map_values(|_, value| self.with_secret_ids_marked(value));
        if let Some((name, _)) = values.iter().find(|(_, it)| self.has_given_unopened.load(Relaxed) && has_unopened(it))
        {
            return Err(made_from_unopened_secret().at(name));
        }
        self.note_held(&values);
        if !values.values().any(stepwright_assets::has_any) {
            return Ok(values);
        }
        let folder = self.folder.clone();
        blocking(move || try_map_values(&values, |it| stepwright_assets::hashed(it, &folder).map_err(Error::invalid)))
            .await
    }

    /// Notes values that the program holds: it may print a secret, or declare more once it knows more.
    pub(super) fn note_held(&self, values: &Map) {
        values.values().filter(|value| value.has_secret()).for_each(|value| self.cx.conceal(value));
        if values.has_unknown() {
            self.cx.mark_incomplete();
        }
    }

    pub(super) fn note_id(&self, id: &Value) {
        if id.is_secret() {
            self.cx.conceal(id);
            self.secret_ids.lock().add(id);
        }
    }

    pub(super) fn with_secret_ids_marked(&self, value: &Value) -> Value {
        self.secret_ids.lock().mark(value)
    }

    /// A stand-in for a secret that cannot be opened. Whatever the program makes from it is refused.
    pub(super) fn unopened_secret(&self) -> Value {
        self.has_given_unopened.store(true, Relaxed);
        Value::secret(UNOPENED)
    }
}

pub(super) fn made_from_unopened_secret() -> Error {
    Error::secrets(
        "it is secret, and made from the outputs of a stack whose secrets this stack's passphrase does not open",
    )
}

fn has_unopened(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.contains(UNOPENED)) || value.children().any(has_unopened)
}
