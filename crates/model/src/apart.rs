//! Carrying through serde what JSON has no place for: secrets, unknowns, and the engine's outputs.
//!
//! While data is turned into a value, each such part is set apart in a list of this thread's own, and a stand-in is
//! written in its place. The stand-in's key is random, so no text in the data can pass for one.

use std::any::Any;
use std::cell::RefCell;
use std::hash::{BuildHasher, RandomState};

use serde::{Serialize, Serializer};

use crate::{Value, ValueError};

thread_local! {
    static APART: RefCell<Option<Apart>> = const { RefCell::new(None) };
}

/// The parts that were set apart from one piece of data.
#[derive(Debug)]
pub struct Apart {
    key: String,
    parts: Vec<Box<dyn Any>>,
}

/// Gives the thread back to the conversion that this one is within, even after a panic.
struct Outer(Option<Apart>);

impl Drop for Outer {
    fn drop(&mut self) {
        APART.set(self.0.take());
    }
}

impl Apart {
    /// The value that `data` would have in JSON, with stand-ins.
    pub fn convert<T: Serialize + ?Sized>(data: &T) -> Result<(Value, Option<Apart>), ValueError> {
        let _outer = Outer(APART.replace(Some(Apart { key: String::new(), parts: Vec::new() })));
        let value = Value::from_json(&serde_json::to_string(data).map_err(ValueError::new)?)?;
        match APART.take().filter(|apart| !apart.parts.is_empty()) {
            Some(apart) if apart.count_in(&value) != apart.parts.len() => Err(ValueError::new(
                "a secret, an unknown or an output must be a value of its own, not flattened or written into a text",
            )),
            apart => Ok((value, apart)),
        }
    }

    /// Writes a stand-in for `part`. Outside a [conversion](Self::convert), gives `out` back.
    pub fn write<S: Serializer>(part: &(impl Any + Clone), out: S) -> Result<Result<S::Ok, S::Error>, S> {
        let stand_in = APART.with_borrow_mut(|apart| {
            let apart = apart.as_mut()?;
            if apart.key.is_empty() {
                apart.key = format!("{:x}", RandomState::new().hash_one(()));
            }
            apart.parts.push(Box::new(part.clone()));
            Some((apart.key.clone(), apart.parts.len() - 1))
        });
        match stand_in {
            Some(stand_in) => Ok(out.collect_map([stand_in])),
            None => Err(out),
        }
    }

    /// The part that `value` stands in for, if it is a stand-in.
    pub fn get(&self, value: &Value) -> Option<&dyn Any> {
        let place =
            usize::try_from(value.as_map().filter(|map| map.len() == 1)?.get(&self.key)?.as_number()?.as_i64()?)
                .ok()?;
        self.parts.get(place).map(|part| &**part)
    }

    /// How many stand-ins `value` holds.
    pub fn count_in(&self, value: &Value) -> usize {
        if self.get(value).is_some() { 1 } else { value.children().map(|child| self.count_in(child)).sum() }
    }

    /// `value`, with each part back in its place.
    pub(crate) fn restore(&self, value: &Value) -> Result<Value, ValueError> {
        let no_value = || ValueError::new("an output has no value yet; give such inputs with `set_typed`");
        match self.get(value) {
            Some(part) => part.downcast_ref::<Value>().cloned().ok_or_else(no_value),
            None => value.try_map_children(|child| self.restore(child)),
        }
    }
}
