//! Events, plans and reports for people's own tools. Secrets are hidden, and nothing here can be read back.
//!
//! Fields may be added, and never changed or taken away. `docs/services.md` shows them.

use std::collections::BTreeMap;
use std::time::SystemTime;

use jiff::Timestamp;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use stepwright_model::{Op, Path, Urn, Value};

use crate::{
    Diagnostic, Drift, Error, Event, Finding, PastChange, PastRun, Plan, PlannedResource, Remedy, Report, SearchResult,
    Step, TimedEvent,
};

/// A map that is being written.
struct Fields<M>(M);

impl<M: SerializeMap> Fields<M> {
    fn put(&mut self, name: &str, value: impl Serialize) -> Result<(), M::Error> {
        self.0.serialize_entry(name, &value)
    }

    fn put_if_any(&mut self, name: &str, value: Option<impl Serialize>) -> Result<(), M::Error> {
        value.map_or(Ok(()), |value| self.put(name, value))
    }

    fn put_resource(&mut self, op: Op, urn: &Urn) -> Result<(), M::Error> {
        self.put("op", op.name())?;
        self.put("name", urn.name())?;
        self.put("type", urn.type_name())?;
        self.put("urn", urn.as_str())
    }
}

/// What is written as a map. The fields of one can be part of another.
trait HasFields {
    fn write<M: SerializeMap>(&self, fields: &mut Fields<M>) -> Result<(), M::Error>;
}

macro_rules! serialize_as_fields {
    ($($name:ty),+) => {$(
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                let mut fields = Fields(out.serialize_map(None)?);
                self.write(&mut fields)?;
                fields.0.end()
            }
        }
    )+};
}

serialize_as_fields!(
    Diagnostic,
    Drift,
    Error,
    Event,
    Finding,
    PastChange,
    PastRun,
    Plan,
    PlannedResource<'_>,
    Remedy,
    Report,
    Step,
    TimedEvent
);

fn time(time: SystemTime) -> Option<String> {
    Timestamp::try_from(time).ok().map(|time| time.to_string())
}

impl HasFields for Step {
    fn write<M: SerializeMap>(&self, fields: &mut Fields<M>) -> Result<(), M::Error> {
        fields.put_resource(self.op, &self.urn)?;
        fields.put("status", self.status.name())?;
        fields.put("isChange", self.is_change())?;
        fields.put("diff", self.diff())?;
        fields.put_if_any("fate", self.fate().map(|fate| fate.name()))?;
        fields.put_if_any("previousUrn", self.previous_urn().map(Urn::as_str))?;
        fields.put_if_any("reason", self.reason())?;
        let causes: Vec<&str> = self.causes().iter().map(Urn::as_str).collect();
        fields.put_if_any("causes", Some(causes).filter(|it| !it.is_empty()))?;
        fields.put_if_any("id", Some(&self.id).filter(|id| **id != Value::Null))?;
        fields.put_if_any("outputs", Some(&self.outputs).filter(|it| !it.is_empty()))
    }
}

impl HasFields for Drift {
    fn write<M: SerializeMap>(&self, fields: &mut Fields<M>) -> Result<(), M::Error> {
        fields.put_resource(self.op, &self.urn)?;
        fields.put_if_any("previousUrn", self.previous_urn.as_ref().map(Urn::as_str))?;
        fields.put("diff", self.diff())
    }
}

impl HasFields for Diagnostic {
    fn write<M: SerializeMap>(&self, fields: &mut Fields<M>) -> Result<(), M::Error> {
        fields.put("severity", self.severity.name())?;
        fields.put("code", self.code.name())?;
        fields.put("urn", self.urn.as_ref().map(Urn::as_str))?;
        fields.put("message", &self.message)?;
        fields.put("remedies", &self.remedies)?;
        fields.put_if_any("property", self.property.as_ref().map(ToString::to_string))
    }
}

impl HasFields for Remedy {
    fn write<M: SerializeMap>(&self, fields: &mut Fields<M>) -> Result<(), M::Error> {
        let (kind, name) = match self {
            Remedy::Resolve { name } => ("resolve", Some(&**name)),
            Remedy::ResolveAbsent { name } => ("resolve-absent", Some(&**name)),
            Remedy::Unprotect { name } => ("unprotect", Some(&**name)),
            Remedy::Forget { name } => ("forget", Some(&**name)),
            Remedy::Replace { name } => ("replace", Some(&**name)),
            Remedy::Alias { previous } => ("alias", Some(previous.as_str())),
            Remedy::TargetDependents => ("target-dependents", None),
            Remedy::UseCurrentSettings => ("use-current-settings", None),
            Remedy::UseStoredSettings => ("use-stored-settings", None),
            Remedy::RefreshWithCurrentSettings => ("refresh-with-current-settings", None),
            Remedy::Overwrite => ("overwrite", None),
            Remedy::UpAgain => ("up-again", None),
            Remedy::Repair => ("repair", None),
            Remedy::Rekey => ("rekey", None),
            Remedy::SkipPreview => ("skip-preview", None),
        };
        fields.put("kind", kind)?;
        fields.put_if_any("name", name)
    }
}

impl HasFields for Event {
    fn write<M: SerializeMap>(&self, fields: &mut Fields<M>) -> Result<(), M::Error> {
        match self {
            Event::StepStarted { op, urn } => {
                fields.put("event", "started").and_then(|()| fields.put_resource(*op, urn))
            }
            Event::StepFinished(step) => fields.put("event", "finished").and_then(|()| step.write(fields)),
            Event::Diagnostic(diagnostic) => fields.put("event", "diagnostic").and_then(|()| diagnostic.write(fields)),
            Event::Progress { urn, message } => {
                fields.put("event", "progress")?;
                fields.put("urn", urn.as_str())?;
                fields.put("message", message)
            }
        }
    }
}

impl HasFields for TimedEvent {
    fn write<M: SerializeMap>(&self, fields: &mut Fields<M>) -> Result<(), M::Error> {
        self.event.write(fields)?;
        fields.put("time", time(self.time))?;
        fields.put("seconds", self.elapsed.as_secs_f64())
    }
}

impl HasFields for Report {
    fn write<M: SerializeMap>(&self, fields: &mut Fields<M>) -> Result<(), M::Error> {
        fields.put("hasChanges", self.has_changes())?;
        fields.put(
            "summary",
            self.summary().into_iter().map(|(op, count)| (op.name(), count)).collect::<BTreeMap<_, _>>(),
        )?;
        fields.put("steps", &self.steps)?;
        fields.put("drift", &self.drift)?;
        fields.put("outputs", &self.outputs)?;
        fields.put("diagnostics", &self.diagnostics)?;
        fields.put("deferred", &self.deferred)?;
        fields.put_if_any("findings", Some(&self.findings).filter(|it| !it.is_empty()))
    }
}

impl HasFields for Finding {
    fn write<M: SerializeMap>(&self, fields: &mut Fields<M>) -> Result<(), M::Error> {
        let texts = |paths: &[Path]| Vec::from_iter(paths.iter().map(Path::to_string));
        fields.put("urn", self.urn.as_str())?;
        match &self.result {
            SearchResult::Match { id, lacks } => {
                fields.put("result", "match")?;
                fields.put("id", id)?;
                fields.put("lacks", texts(lacks))
            }
            SearchResult::Differs { id, at } => {
                fields.put("result", "differs")?;
                fields.put("id", id)?;
                fields.put("at", texts(at))
            }
            SearchResult::Owned { id, owner } => {
                fields.put("result", "owned")?;
                fields.put("id", id)?;
                fields.put("owner", owner.as_str())
            }
            SearchResult::Absent => fields.put("result", "absent"),
            SearchResult::NotFound { ids } => {
                fields.put("result", "not-found")?;
                fields.put("ids", ids)
            }
            SearchResult::Unknown { reason } => {
                fields.put("result", "unknown")?;
                fields.put("reason", reason)
            }
        }
    }
}

/// This is for showing a plan. To apply one later, [save](crate::Stack::save_plan) it.
impl HasFields for Plan {
    fn write<M: SerializeMap>(&self, fields: &mut Fields<M>) -> Result<(), M::Error> {
        fields.put("stack", self.stack())?;
        fields.put("command", self.command())?;
        fields.put("isComplete", self.is_complete())?;
        self.report().write(fields)?;
        fields.put("resources", self.resources().collect::<Vec<_>>())
    }
}

impl HasFields for PlannedResource<'_> {
    fn write<M: SerializeMap>(&self, fields: &mut Fields<M>) -> Result<(), M::Error> {
        fields.put_resource(self.op, self.urn)?;
        fields.put("isProtected", self.is_protected)?;
        fields.put("inputs", self.inputs)?;
        fields.put("outputs", self.outputs)
    }
}

impl HasFields for Error {
    fn write<M: SerializeMap>(&self, fields: &mut Fields<M>) -> Result<(), M::Error> {
        fields.put("code", self.code().name())?;
        fields.put("message", self.to_string())?;
        fields.put("remedies", self.remedies())?;
        fields.put_if_any("report", self.report())
    }
}

impl HasFields for PastRun {
    fn write<M: SerializeMap>(&self, fields: &mut Fields<M>) -> Result<(), M::Error> {
        fields.put("number", self.number)?;
        fields.put("command", &self.command)?;
        fields.put("actor", &self.actor)?;
        fields.put("message", &self.message)?;
        fields.put("labels", &self.labels)?;
        fields.put("started", time(self.started))?;
        fields.put("ended", self.ended.and_then(time))?;
        fields.put("error", &self.error)?;
        fields.put("note", &self.note)?;
        fields.put("changes", &self.changes)
    }
}

impl HasFields for PastChange {
    fn write<M: SerializeMap>(&self, fields: &mut Fields<M>) -> Result<(), M::Error> {
        fields.put_resource(self.op, &self.urn)?;
        fields.put("effect", self.effect.name())?;
        fields.put_if_any("previousUrn", self.previous_urn.as_ref().map(Urn::as_str))?;
        fields.put("properties", &self.properties)
    }
}
