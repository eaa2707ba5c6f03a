//! The JSON that scripts read about runs. Fields may be added, and never changed or taken away.

use serde::{Serialize, Serializer};
use stepwright::model::Difference;
use stepwright::{Drift, Fate, Map, Op, Plan, Report, Step, Urn};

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

/// What `--json` prints for a preview or a run.
#[derive(Serialize)]
pub(crate) struct Document<'a> {
    steps: Steps<'a>,
    drift: Vec<DriftJson<'a>>,
    outputs: Map,
    diagnostics: Vec<NoteJson<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    deferred: &'a [String],
}

impl<'a> Document<'a> {
    pub(crate) fn new(report: &'a Report, notes: impl Iterator<Item = &'a Note>, stack: &str) -> Document<'a> {
        Document {
            steps: Steps { steps: &report.steps, plan: None, shows_secrets: false },
            drift: report.drift.iter().map(DriftJson::of).collect(),
            outputs: report.outputs.clone(),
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
            self.outputs = self.outputs.revealed();
            self.drift.iter_mut().flat_map(|it| &mut it.diff).for_each(reveal);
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
            let outputs = plan.and_then(|plan| plan.resource(step.urn())).map(|it| it.outputs.clone());
            let mut step = StepJson { outputs, ..StepJson::of(step) };
            if self.shows_secrets {
                step.diff.iter_mut().for_each(reveal);
                step.outputs.iter_mut().for_each(|outputs| *outputs = outputs.revealed());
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
    diff: Vec<Difference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_urn: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    causes: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outputs: Option<Map>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fate: Option<&'static str>,
}

impl StepJson<'_> {
    pub(crate) fn of(step: &Step) -> StepJson<'_> {
        StepJson {
            op: OpJson::of(step.op(), step.urn()),
            status: step.status().name(),
            diff: step.diff(),
            previous_urn: step.previous_urn().map(Urn::as_str),
            reason: step.reason(),
            causes: step.causes().iter().map(Urn::as_str).collect(),
            outputs: None,
            fate: step.fate().map(Fate::name),
        }
    }

    /// With the real outputs of a step that has changed its resource.
    pub(crate) fn finished(step: &Step) -> StepJson<'_> {
        let outputs = Some(step.outputs()).filter(|outputs| step.is_change() && !outputs.is_empty());
        StepJson { outputs: outputs.cloned(), ..StepJson::of(step) }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct DriftJson<'a> {
    #[serde(flatten)]
    op: OpJson<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_urn: Option<&'a str>,
    diff: Vec<Difference>,
}

impl DriftJson<'_> {
    fn of(drift: &Drift) -> DriftJson<'_> {
        DriftJson {
            op: OpJson::of(drift.op, &drift.urn),
            previous_urn: drift.previous_urn.as_ref().map(Urn::as_str),
            diff: drift.diff(),
        }
    }
}

fn reveal(difference: &mut Difference) {
    difference.before.iter_mut().chain(&mut difference.after).for_each(|side| *side = side.revealed());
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
