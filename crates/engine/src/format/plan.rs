//! A saved plan, as it is inside its envelope. It is a restriction, so no field of it may be ignored.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stepwright_model::{Key, Urn};

use super::digest::DigestRow;
use super::entry::ChangeRow;
use super::options::OptionsRow;
use super::shown::Shown;
use super::value::Reader;
use super::{
    Base64, Codec, Format, Raw, Rest, damaged, millis, op, parse, parse_all, parse_optional, text, texts, to_bytes,
};
use crate::plan::{Contents, Seen};
use crate::planner::{Certainty, Expected, Links, Promises, Source};
use crate::selection::Selection;
use crate::state::Basis;
use crate::{Error, Plan};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct PlanFile {
    format: u32,
    stack: String,
    command: String,
    arguments: Vec<String>,
    lineage: String,
    sequence: u64,
    runs: u32,
    /// Version 1 has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    seen: Option<Vec<DigestRow>>,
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
    #[serde(default)]
    forgets: Vec<u64>,
    component_outputs: Vec<(String, Raw)>,
    calls: Vec<CallRow>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    call_sources: Vec<(String, Vec<String>)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    output_sources: Vec<(String, Vec<String>)>,
    versions: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    notes: Raw,
    estimate_ms: u64,
    shown: Shown,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ExpectedRow {
    urn: String,
    op: String,
    import: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    found: Raw,
    old: Option<u64>,
    inputs: Raw,
    state: Raw,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    estimate: Raw,
    complete: bool,
    forcing: Option<Vec<String>>,
    delete_first: bool,
    options: OptionsRow,
    parent: Option<String>,
    provider: Option<String>,
    deleted_with: Option<String>,
    dependencies: Vec<String>,
    aliases: Vec<String>,
    rank_ms: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct CallRow {
    provider: String,
    function: String,
    /// Version 1 has none.
    #[serde(default)]
    label: String,
    arguments: Raw,
    result: Raw,
}

pub(crate) fn encode_plan(plan: &Plan) -> Vec<u8> {
    let Contents { stack, command, arguments, basis, seen, selection, promises, report, foresight: _ } = &*plan.0;
    let map = |map| Codec::Plain.encode_map(map);
    let mut resources: Vec<_> =
        promises.resources.iter().map(|(urn, expected)| ExpectedRow::encode(urn, expected)).collect();
    resources.sort_unstable_by(|a, b| a.urn.cmp(&b.urn));
    to_bytes(&PlanFile {
        format: if promises.source == Source::SavedBeforeGroups { 1 } else { Format::Plan.version() },
        stack: stack.clone(),
        command: command.clone(),
        arguments: arguments.clone(),
        lineage: basis.lineage.clone(),
        sequence: basis.sequence,
        runs: basis.runs,
        seen: seen.digests().map(|digests| digests.iter().map(DigestRow::encode).collect()),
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
        forgets: promises.forgets.iter().map(|key| key.0).collect(),
        component_outputs: promises
            .component_outputs
            .iter()
            .map(|(urn, outputs)| (urn.to_string(), map(outputs)))
            .collect(),
        calls: promises
            .calls
            .iter()
            .flat_map(|((provider, function, arguments), results)| {
                results.iter().map(move |(label, result)| CallRow {
                    provider: provider.to_string(),
                    function: function.clone(),
                    label: label.clone(),
                    arguments: map(arguments),
                    result: map(result),
                })
            })
            .collect(),
        call_sources: promises.call_sources.iter().map(|(urn, sources)| (urn.to_string(), texts(sources))).collect(),
        output_sources: promises
            .output_sources
            .iter()
            .map(|(name, sources)| (name.to_string(), texts(sources)))
            .collect(),
        versions: promises.versions.iter().map(|(urn, version)| (urn.to_string(), version.clone())).collect(),
        notes: map(&promises.notes),
        estimate_ms: millis(promises.estimate),
        shown: Shown::encode(report),
    })
}

pub(crate) fn decode_plan(bytes: &[u8]) -> Result<Plan, Error> {
    let file: PlanFile = Format::Plan.read("the plan", bytes)?;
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
            forgets: self.forgets.into_iter().map(Key).collect(),
            source: if self.format == 1 { Source::SavedBeforeGroups } else { Source::Saved },
            notes: reader.map(&self.notes)?,
            estimate: Duration::from_millis(self.estimate_ms),
            ..Promises::default()
        };
        for CallRow { provider, function, label, arguments, result } in self.calls {
            let question = (parse(&provider)?, function, reader.map(&arguments)?);
            promises.calls.entry(question).or_default().insert(label, reader.map(&result)?);
        }
        for (call, sources) in self.call_sources {
            promises.call_sources.insert(parse(&call)?, parse_all(&sources)?.into());
        }
        for (name, sources) in self.output_sources {
            promises.output_sources.insert(name.into(), parse_all(&sources)?.into());
        }
        for (component, outputs) in self.component_outputs {
            promises.component_outputs.insert(parse(&component)?, reader.map(&outputs)?);
        }
        for (provider, version) in self.versions {
            promises.versions.insert(parse(&provider)?, version);
        }
        let report = self.shown.decode(reader)?;
        promises.outputs = report.outputs.clone();
        promises.note_skipped(&report.steps);
        Ok(Contents {
            stack: self.stack,
            command: self.command,
            arguments: self.arguments,
            basis: Basis { lineage: self.lineage, sequence: self.sequence, runs: self.runs },
            seen: match self.seen {
                Some(rows) => Seen::Digests(rows.into_iter().map(DigestRow::decode).collect::<Result<_, _>>()?),
                None => Seen::NotRecorded,
            },
            selection: Selection {
                targets: self.targets,
                dependents: self.target_dependents,
                excludes: self.excludes,
                replaces: self.replaces,
                ..Selection::default()
            },
            promises: Arc::new(promises),
            report,
            foresight: None,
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
            found: Codec::Plain.encode_map(&expected.found),
            old: expected.old.map(|key| key.0),
            inputs: Codec::Plain.encode_map(&expected.inputs),
            state: Codec::Plain.encode_map(&expected.state),
            estimate: Codec::Plain.encode_map(&expected.estimate),
            complete: expected.complete,
            forcing: expected.forcing.as_deref().map(texts),
            delete_first: expected.delete_first,
            options: OptionsRow::encode(&expected.options, Rest::new(), &Codec::Plain),
            parent: text(&links.parent),
            provider: text(&links.provider),
            deleted_with: text(&links.deleted_with),
            dependencies: texts(&links.dependencies),
            aliases: texts(&links.aliases),
            rank_ms: expected.rank,
        }
    }

    fn decode(&self, reader: &mut Reader) -> Result<(Urn, Box<Expected>), String> {
        if let Some(unknown) = self.options.rest.keys().next() {
            return Err(format!("it has the unknown option `{unknown}`"));
        }
        let expected = Expected {
            op: op(&self.op)?,
            import: self.import.as_deref().map(op).transpose()?,
            found: reader.map(&self.found)?,
            old: self.old.map(Key),
            inputs: reader.map(&self.inputs)?,
            state: reader.map(&self.state)?,
            estimate: reader.map(&self.estimate)?,
            complete: self.complete,
            forcing: self.forcing.as_deref().map(parse_all).transpose()?,
            delete_first: self.delete_first,
            certainty: Certainty::default(),
            options: self.options.decode(reader)?,
            links: Links {
                parent: parse_optional(&self.parent)?,
                provider: parse_optional(&self.provider)?,
                deleted_with: parse_optional(&self.deleted_with)?,
                dependencies: parse_all(&self.dependencies)?.into(),
                aliases: parse_all(&self.aliases)?.into(),
            },
            rank: self.rank_ms,
        };
        Ok((parse(&self.urn)?, Box::new(expected)))
    }
}
