//! Putting other state in the place of a stack's own.

use stepwright_internal::is_too_deep;
use stepwright_model::{Entry, Kind, Map, Snapshot, Tag, Urn, Value};

use super::State;
use crate::format::{Archive, Incoming, Kept};
use crate::reporter::Reporter;
use crate::state::StoredStack;
use crate::{Code, Diagnostic, Error, Remedy, history};

impl State {
    pub(crate) async fn restore(
        &mut self,
        stack: &StoredStack,
        source: &Incoming,
        overwrite: bool,
        reporter: &Reporter,
    ) -> Result<(), Error> {
        let held = self.snapshot.entries().filter(|entry| !matches!(entry.kind, Kind::Provider | Kind::Group)).count();
        if held > 0 && !overwrite {
            let message = format!(
                "{stack} already has resources ({held}), which an import would forget; use another stack, or overwrite it"
            );
            return Err(Error::new(Code::WouldForget, message).with(Remedy::Overwrite));
        }
        let (snapshot, kept) = match source {
            Incoming::Snapshot(snapshot) => (snapshot.clone(), Kept::default()),
            Incoming::Export(text) => {
                let Archive { meta, snapshot, kept, history } = Archive::decode(text, stack).await?;
                // The lineage comes along: it is part of the idempotency key of a pending create.
                (self.meta.lineage, self.meta.rest, self.meta.runs) =
                    (meta.lineage, meta.rest, self.meta.runs.max(meta.runs));
                self.meta.parallel = meta.parallel;
                self.unwritten.deletes = history::rows(stack).await?.into_iter().map(|row| row.name).collect();
                self.unwritten.deletes.retain(|name| history.binary_search_by(|row| row.name.cmp(name)).is_err());
                self.unwritten.puts = history;
                (snapshot, kept)
            }
        };
        let snapshot = rehomed(snapshot, stack, reporter)?;
        snapshot.check().map_err(|fault| Error::invalid(format_args!("the state to import is not whole: {fault}")))?;
        let is_unfit = |map: &Map| map.values().any(|value| value.has_unknown() || is_too_deep(value));
        let unfit = snapshot.entries().find(|it| {
            let maps = [&it.inputs, &it.object.outputs, &it.object.private, &it.origin, &it.options.notes];
            maps.into_iter().any(is_unfit) || is_too_deep(&it.options.replacement_trigger)
        });
        let of_stack = [&snapshot.outputs, &snapshot.origin].into_iter().any(is_unfit).then_some("the stack's outputs");
        if let Some(place) = unfit.map(|entry| entry.urn.as_str()).or(of_stack) {
            return Err(Error::invalid(format_args!(
                "the state to import has a value that is unknown or nested too deeply, in {place}"
            )));
        }
        self.touch_all();
        (self.snapshot, self.kept) = (snapshot, kept);
        self.touch_all();
        Ok(())
    }
}

fn rehomed(snapshot: Snapshot, stack: &StoredStack, reporter: &Reporter) -> Result<Snapshot, Error> {
    let is_foreign = |urn: &Urn| (urn.project(), urn.stack()) != (&*stack.project, &*stack.name);
    let Some(from) = snapshot.entries().map(|entry| &entry.urn).find(|urn| is_foreign(urn)) else {
        return Ok(snapshot);
    };
    let message = format!("the state was of {}/{}, and is taken in as {stack}", from.project(), from.stack());
    reporter.say(Diagnostic::info(Code::Message, message));
    let values = |map: &Map| map.map_values(|_, value| with_references_moved(value, from, stack));
    let moved = snapshot.entries().map(|entry| {
        let mut entry = Entry::clone(entry);
        entry.urn = entry.urn.moved(&stack.name, &stack.project).map_err(Error::invalid)?;
        (entry.inputs, entry.object.outputs) = (values(&entry.inputs), values(&entry.object.outputs));
        Ok(entry)
    });
    let mut moved: Snapshot = moved.collect::<Result<_, Error>>()?;
    (moved.outputs, moved.origin) = (values(&snapshot.outputs), snapshot.origin.clone());
    Ok(moved)
}

fn with_references_moved(value: &Value, from: &Urn, stack: &StoredStack) -> Value {
    if let Value::Tagged(reference) = value
        && reference.tag == Tag::Resource
        && let Some(urn) = reference.fields["urn"].as_str().and_then(|text| text.parse::<Urn>().ok())
        && (urn.project(), urn.stack()) == (from.project(), from.stack())
        && let Ok(urn) = urn.moved(&stack.name, &stack.project)
    {
        return Value::tagged(Tag::Resource, reference.fields.with("urn", urn.as_str()));
    }
    value.map_children(|child| with_references_moved(child, from, stack))
}
