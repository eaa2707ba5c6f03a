//! A saved plan, as it is inside its envelope.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use stepwright_model::{Key, Op, Urn};

use super::entry::{OptionsRow, millis};
use super::value::Reader;
use super::{Base64, ChangeRow, Codec, VERSION, damaged, from_versioned, parse, parse_all, texts, to_bytes};
use crate::plan::{Contents, Expected, Links, Promises};
use crate::selection::Selection;
use crate::state::Basis;
use crate::step::Detail;
use crate::{Diagnostic, Drift, Error, Plan, Report, Severity, Step, StepStatus};

type Raw = Option<Box<RawValue>>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PlanFile {
    format: u32,
    stack: String,
    command: String,
    lineage: String,
    sequence: u64,
    runs: u32,
    targets: Vec<String>,
    target_dependents: bool,
    excludes: Vec<String>,
    replaces: Vec<String>,
    seed: Base64,
    incomplete: bool,
    readings: Vec<ChangeRow>,
    resumes: Vec<u64>,
    resources: Vec<ExpectedRow>,
    deletes: Vec<u64>,
    component_outputs: Vec<(String, Raw)>,
    /// Provider, function, arguments and result.
    calls: Vec<(String, String, Raw, Raw)>,
    versions: Vec<(String, String)>,
    estimate_ms: u64,
    steps: Vec<StepRow>,
    drift: Vec<StepRow>,
    outputs: Raw,
    previous_outputs: Raw,
    diagnostics: Vec<DiagnosticRow>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExpectedRow {
    urn: String,
    op: String,
    import: Option<String>,
    old: Option<u64>,
    inputs: Raw,
    state: Raw,
    complete: bool,
    forcing: Option<Vec<String>>,
    delete_first: bool,
    settled: bool,
    options: OptionsRow,
    parent: Option<String>,
    provider: Option<String>,
    deleted_with: Option<String>,
    dependencies: Vec<String>,
    aliases: Vec<String>,
    rank: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StepRow {
    urn: String,
    op: String,
    effect: String,
    skipped: bool,
    before: Raw,
    after: Raw,
    duration_ms: Option<u64>,
    ignored: Vec<String>,
    forcing: Vec<String>,
    causes: Vec<String>,
    reason: Option<String>,
    previous_urn: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct DiagnosticRow {
    warning: bool,
    urn: Option<String>,
    message: String,
}

pub(crate) fn encode_plan(plan: &Plan) -> Vec<u8> {
    let Contents { stack, command, basis, selection, promises, report, saved: _ } = &*plan.0;
    let map = |map| Codec::Plain.encode_map(map);
    let mut resources: Vec<_> =
        promises.resources.iter().map(|(urn, expected)| ExpectedRow::encode(urn, expected)).collect();
    resources.sort_unstable_by(|a, b| a.urn.cmp(&b.urn));
    let drift_as_step = |drift: &Drift| {
        let detail = Detail { previous_urn: drift.previous_urn.clone(), ..Detail::default() };
        Step::new(drift.op, &drift.urn).showing((drift.before.clone(), drift.after.clone())).detailed(detail)
    };
    let diagnostic = |it: &Diagnostic| DiagnosticRow {
        warning: it.severity == Severity::Warning,
        urn: text(&it.urn),
        message: it.message.clone(),
    };
    to_bytes(&PlanFile {
        format: VERSION,
        stack: stack.clone(),
        command: command.clone(),
        lineage: basis.lineage.clone(),
        sequence: basis.sequence,
        runs: basis.runs,
        targets: selection.targets.clone(),
        target_dependents: selection.dependents,
        excludes: selection.excludes.clone(),
        replaces: selection.replaces.clone(),
        seed: Base64(promises.seed.into()),
        incomplete: promises.incomplete,
        readings: ChangeRow::encode_all(&promises.readings),
        resumes: promises.resumes.iter().map(|key| key.0).collect(),
        resources,
        deletes: promises.deletes.iter().map(|key| key.0).collect(),
        component_outputs: promises
            .component_outputs
            .iter()
            .map(|(urn, outputs)| (urn.to_string(), map(outputs)))
            .collect(),
        calls: promises
            .calls
            .iter()
            .map(|((by, name, given), got)| (by.to_string(), name.clone(), map(given), map(got)))
            .collect(),
        versions: promises.versions.iter().map(|(urn, version)| (urn.to_string(), version.clone())).collect(),
        estimate_ms: millis(promises.estimate),
        steps: report.steps.iter().map(StepRow::encode).collect(),
        drift: report.drift.iter().map(|drift| StepRow::encode(&drift_as_step(drift))).collect(),
        outputs: map(&report.outputs),
        previous_outputs: map(&report.previous_outputs),
        diagnostics: report.diagnostics.iter().map(diagnostic).collect(),
    })
}

pub(crate) fn decode_plan(bytes: &[u8]) -> Result<Plan, Error> {
    let file: PlanFile = from_versioned("the plan", bytes)?;
    file.decode(&mut Codec::Plain.reader())
        .map(|contents| Plan(Arc::new(contents)))
        .map_err(|cause| damaged("the plan", cause))
}

impl PlanFile {
    fn decode(self, reader: &mut Reader) -> Result<Contents, String> {
        let mut promises = Promises {
            seed: self.seed.0.try_into().map_err(|_| "its seed has the wrong length")?,
            incomplete: self.incomplete,
            readings: ChangeRow::decode_all(self.readings)?,
            resumes: self.resumes.into_iter().map(Key).collect(),
            resources: self.resources.iter().map(|row| row.decode(reader)).collect::<Result<_, _>>()?,
            deletes: self.deletes.into_iter().map(Key).collect(),
            estimate: Duration::from_millis(self.estimate_ms),
            ..Promises::default()
        };
        for (provider, function, arguments, result) in self.calls {
            promises.calls.insert((parse(&provider)?, function, reader.map(&arguments)?), reader.map(&result)?);
        }
        for (component, outputs) in self.component_outputs {
            promises.component_outputs.insert(parse(&component)?, reader.map(&outputs)?);
        }
        for (provider, version) in self.versions {
            promises.versions.insert(parse(&provider)?, version);
        }
        let mut report = Report {
            steps: self.steps.iter().map(|row| row.decode(reader)).collect::<Result<_, _>>()?,
            outputs: reader.map(&self.outputs)?,
            previous_outputs: reader.map(&self.previous_outputs)?,
            ..Report::default()
        };
        for row in &self.drift {
            let step = row.decode(reader)?;
            let previous_urn = step.previous_urn().cloned();
            report.drift.push(Drift {
                op: step.op,
                urn: step.urn,
                previous_urn,
                before: step.before,
                after: step.after,
            });
        }
        for row in self.diagnostics {
            let severity = if row.warning { Severity::Warning } else { Severity::Info };
            report.diagnostics.push(Diagnostic::new(severity, urn(&row.urn)?.as_ref(), row.message));
        }
        Ok(Contents {
            stack: self.stack,
            command: self.command,
            basis: Basis { lineage: self.lineage, sequence: self.sequence, runs: self.runs },
            selection: Selection {
                targets: self.targets,
                dependents: self.target_dependents,
                excludes: self.excludes,
                replaces: self.replaces,
            },
            promises,
            report,
            saved: true,
        })
    }
}

impl ExpectedRow {
    fn encode(urn: &Urn, expected: &Expected) -> ExpectedRow {
        let links = &expected.links;
        ExpectedRow {
            urn: urn.to_string(),
            op: expected.op.name().into(),
            import: text(&expected.import),
            old: expected.old.map(|key| key.0),
            inputs: Codec::Plain.encode_map(&expected.inputs),
            state: Codec::Plain.encode_map(&expected.state),
            complete: expected.complete,
            forcing: expected.forcing.as_deref().map(texts),
            delete_first: expected.delete_first,
            settled: expected.settled,
            options: OptionsRow::encode(&expected.options, &Codec::Plain),
            parent: text(&links.parent),
            provider: text(&links.provider),
            deleted_with: text(&links.deleted_with),
            dependencies: texts(&links.dependencies),
            aliases: texts(&links.aliases),
            rank: expected.rank,
        }
    }

    fn decode(&self, reader: &mut Reader) -> Result<(Urn, Expected), String> {
        let expected = Expected {
            op: op(&self.op)?,
            import: self.import.as_deref().map(op).transpose()?,
            old: self.old.map(Key),
            inputs: reader.map(&self.inputs)?,
            state: reader.map(&self.state)?,
            complete: self.complete,
            forcing: self.forcing.as_deref().map(parse_all).transpose()?,
            delete_first: self.delete_first,
            settled: self.settled,
            options: self.options.decode(reader)?,
            links: Links {
                parent: urn(&self.parent)?,
                provider: urn(&self.provider)?,
                deleted_with: urn(&self.deleted_with)?,
                dependencies: parse_all(&self.dependencies)?.into(),
                aliases: parse_all(&self.aliases)?.into(),
            },
            rank: self.rank,
        };
        Ok((parse(&self.urn)?, expected))
    }
}

impl StepRow {
    fn encode(step: &Step) -> StepRow {
        let detail = step.detail.as_deref().cloned().unwrap_or_default();
        StepRow {
            urn: step.urn.to_string(),
            op: step.op.name().into(),
            effect: step.effect.name().into(),
            skipped: step.status == StepStatus::Skipped,
            before: Codec::Plain.encode_map(&step.before),
            after: Codec::Plain.encode_map(&step.after),
            duration_ms: step.duration.map(millis),
            ignored: texts(&detail.ignored),
            forcing: texts(&detail.forcing),
            causes: texts(&detail.causes),
            reason: detail.reason,
            previous_urn: text(&detail.previous_urn),
        }
    }

    fn decode(&self, reader: &mut Reader) -> Result<Step, String> {
        let step = Step {
            effect: op(&self.effect)?,
            status: if self.skipped { StepStatus::Skipped } else { StepStatus::Ok },
            duration: self.duration_ms.map(Duration::from_millis),
            ..Step::new(op(&self.op)?, &parse(&self.urn)?)
        };
        Ok(step.showing((reader.map(&self.before)?, reader.map(&self.after)?)).detailed(Detail {
            ignored: parse_all(&self.ignored)?,
            forcing: parse_all(&self.forcing)?,
            causes: parse_all(&self.causes)?,
            reason: self.reason.clone(),
            previous_urn: urn(&self.previous_urn)?,
        }))
    }
}

fn text(item: &Option<impl ToString>) -> Option<String> {
    item.as_ref().map(ToString::to_string)
}

fn urn(text: &Option<String>) -> Result<Option<Urn>, String> {
    text.as_deref().map(parse).transpose()
}

fn op(name: &str) -> Result<Op, String> {
    Op::from_name(name).ok_or_else(|| format!("{name:?} is not an op"))
}
