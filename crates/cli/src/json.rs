//! The JSON that scripts read about runs. Fields may be added, and never changed or taken away.

use serde::ser::Error as _;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use stepwright::model::Difference;
use stepwright::{Drift, Map, Op, Plan, Report, Step, Urn, Value};

use crate::failure::Result;
use crate::render::note::{self, Note};
use crate::render::remedy::{Action, Advice};
use crate::terminal;

pub(crate) fn print(document: &impl Serialize) -> Result {
    terminal::print_with(|out| {
        serde_json::to_writer(&mut *out, document)?;
        out.write_all(b"\n")
    })
}

/// A value with its numbers exact and its secrets hidden.
pub(crate) struct Exact(pub Value);

impl Exact {
    pub(crate) fn map(map: &Map) -> Exact {
        Exact(map.clone().into())
    }
}

impl Serialize for Exact {
    fn serialize<S: Serializer>(&self, out: S) -> std::result::Result<S::Ok, S::Error> {
        RawValue::from_string(self.0.to_string()).map_err(S::Error::custom)?.serialize(out)
    }
}

/// What `--json` prints for a preview or a run.
#[derive(Serialize)]
pub(crate) struct Document<'a> {
    steps: Steps<'a>,
    drift: Vec<DriftJson<'a>>,
    outputs: Exact,
    diagnostics: Vec<NoteJson<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    deferred: &'a [String],
}

impl<'a> Document<'a> {
    pub(crate) fn new(report: &'a Report, notes: impl Iterator<Item = &'a Note>, stack: &str) -> Document<'a> {
        Document {
            steps: Steps { steps: &report.steps, plan: None, shows_secrets: false },
            drift: report.drift.iter().map(DriftJson::of).collect(),
            outputs: Exact::map(&report.outputs),
            diagnostics: notes.map(|note| NoteJson::of(note, stack)).collect(),
            deferred: &report.deferred,
        }
    }

    /// Gives each create, update and replacement the outputs that `plan` expects of it.
    pub(crate) fn with_outputs_of(mut self, plan: &'a Plan) -> Document<'a> {
        self.steps.plan = Some(plan);
        self
    }

    pub(crate) fn show_secrets(mut self, shows_secrets: bool) -> Document<'a> {
        if shows_secrets {
            self.steps.shows_secrets = true;
            self.outputs.0 = self.outputs.0.revealed();
            self.drift.iter_mut().flat_map(|it| &mut it.diff).for_each(DifferenceJson::reveal);
        }
        self
    }
}

struct Steps<'a> {
    steps: &'a [Step],
    plan: Option<&'a Plan>,
    shows_secrets: bool,
}

/// One at a time, since the diffs of a large stack would take more memory than the stack.
impl Serialize for Steps<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> std::result::Result<S::Ok, S::Error> {
        out.collect_seq(self.steps.iter().filter(|step| !step.urn().is_provider()).map(|step| {
            let plan = self.plan.filter(|_| matches!(step.op(), Op::Create | Op::Update | Op::Replace));
            let outputs = plan.and_then(|plan| plan.resource(step.urn())).map(|it| Exact::map(it.outputs));
            let mut step = StepJson { outputs, ..StepJson::of(step) };
            if self.shows_secrets {
                step.diff.iter_mut().for_each(DifferenceJson::reveal);
                step.outputs.iter_mut().for_each(|outputs| outputs.0 = outputs.0.revealed());
            }
            step
        }))
    }
}

#[derive(Serialize)]
pub(crate) struct Named<'a> {
    name: &'a str,
    #[serde(rename = "type")]
    type_name: &'a str,
    urn: &'a str,
}

impl Named<'_> {
    pub(crate) fn of(urn: &Urn) -> Named<'_> {
        Named { name: urn.name(), type_name: urn.type_name(), urn: urn.as_str() }
    }
}

#[derive(Serialize)]
pub(crate) struct OpJson<'a> {
    op: &'static str,
    #[serde(flatten)]
    named: Named<'a>,
}

impl OpJson<'_> {
    pub(crate) fn of(op: Op, urn: &Urn) -> OpJson<'_> {
        OpJson { op: op.name(), named: Named::of(urn) }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct StepJson<'a> {
    #[serde(flatten)]
    op: OpJson<'a>,
    status: &'static str,
    diff: Vec<DifferenceJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_urn: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    causes: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outputs: Option<Exact>,
}

impl StepJson<'_> {
    pub(crate) fn of(step: &Step) -> StepJson<'_> {
        StepJson {
            op: OpJson::of(step.op(), step.urn()),
            status: step.status().name(),
            diff: step.diff().into_iter().map(DifferenceJson::of).collect(),
            previous_urn: step.previous_urn().map(Urn::as_str),
            reason: step.reason(),
            causes: step.causes().iter().map(Urn::as_str).collect(),
            outputs: None,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct DriftJson<'a> {
    #[serde(flatten)]
    op: OpJson<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_urn: Option<&'a str>,
    diff: Vec<DifferenceJson>,
}

impl DriftJson<'_> {
    fn of(drift: &Drift) -> DriftJson<'_> {
        DriftJson {
            op: OpJson::of(drift.op, &drift.urn),
            previous_urn: drift.previous_urn.as_ref().map(Urn::as_str),
            diff: drift.diff().into_iter().map(DifferenceJson::of).collect(),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct DifferenceJson {
    path: String,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    before: Option<Exact>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<Exact>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unknown: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    forces_replace: bool,
}

impl DifferenceJson {
    fn reveal(&mut self) {
        self.before.iter_mut().chain(&mut self.after).for_each(|side| side.0 = side.0.revealed());
    }

    fn of(difference: Difference) -> DifferenceJson {
        let unknown = difference.after.as_ref().is_some_and(Value::is_unknown);
        DifferenceJson {
            path: difference.path.to_string(),
            kind: difference.kind.name(),
            before: difference.before.map(Exact),
            after: difference.after.filter(|_| !unknown).map(Exact),
            unknown,
            forces_replace: difference.forces_replace,
        }
    }
}

#[derive(Serialize)]
pub(crate) struct NoteJson<'a> {
    severity: &'static str,
    code: &'static str,
    urn: Option<&'a str>,
    message: &'a str,
    remedies: Vec<RemedyJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    property: Option<String>,
    #[serde(flatten)]
    place: Option<Place<'a>>,
}

#[derive(Serialize)]
struct Place<'a> {
    file: &'a str,
    line: usize,
    column: usize,
}

impl<'a> NoteJson<'a> {
    pub(crate) fn of(Note { diagnostic, place }: &'a Note, stack: &str) -> NoteJson<'a> {
        let advice = diagnostic.remedies.iter().filter_map(|remedy| Advice::of(remedy, stack));
        NoteJson {
            severity: diagnostic.severity.name(),
            code: diagnostic.code.name(),
            urn: diagnostic.urn.as_ref().map(Urn::as_str),
            message: &diagnostic.message,
            remedies: advice.map(RemedyJson::of).collect(),
            property: diagnostic.property.as_ref().map(ToString::to_string),
            place: place.as_ref().map(|place| match place {
                note::Place::Yaml(it) => Place { file: it.file(), line: it.line(), column: it.column() },
                note::Place::Hcl(error) => {
                    let it = error.place();
                    Place { file: it.source().name(), line: it.line(), column: it.column() }
                }
            }),
        }
    }
}

#[derive(Serialize)]
struct RemedyJson {
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    flags: Option<String>,
}

impl RemedyJson {
    fn of(Advice { kind, name, action, .. }: Advice) -> RemedyJson {
        let (command, flags) = match action {
            Action::Run(command) => (Some(command), None),
            Action::Pass(flags) => (None, Some(flags)),
            Action::EditProgram => (None, None),
        };
        RemedyJson { kind, name, command, flags }
    }
}
