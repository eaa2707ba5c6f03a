//! What a preview showed, as a saved plan keeps it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::value::Reader;
use super::{Codec, Raw, millis, op, parse, parse_all, parse_optional, text, texts};
use crate::step::Detail;
use crate::{Code, Diagnostic, Drift, Remedy, Report, Severity, Step, StepStatus};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Shown {
    steps: Vec<ShownStep>,
    drift: Vec<ShownDrift>,
    outputs: Raw,
    previous_outputs: Raw,
    diagnostics: Vec<ShownDiagnostic>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    deferred: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ShownStep {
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
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    sets_guard: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    retains: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    owns_nothing: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ShownDrift {
    urn: String,
    op: String,
    previous_urn: Option<String>,
    before: Raw,
    after: Raw,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ShownDiagnostic {
    severity: String,
    urn: Option<String>,
    property: Option<String>,
    message: String,
    /// Version 1 has neither this nor remedies.
    code: Option<String>,
    #[serde(default)]
    remedies: Vec<serde_json::Value>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum ShownRemedy {
    Resolve(String),
    ResolveAbsent(String),
    Unprotect(String),
    Forget(String),
    Replace(String),
    Alias(String),
    TargetDependents,
    UseCurrentSettings,
    UseStoredSettings,
    RefreshWithCurrentSettings,
    Overwrite,
    UpAgain,
    Repair,
    Rekey,
    SkipPreview,
}

impl Shown {
    pub(super) fn encode(report: &Report) -> Shown {
        Shown {
            steps: report.steps.iter().map(ShownStep::encode).collect(),
            drift: report.drift.iter().map(ShownDrift::encode).collect(),
            outputs: Codec::Plain.encode_map(&report.outputs),
            previous_outputs: Codec::Plain.encode_map(&report.previous_outputs),
            diagnostics: report.diagnostics.iter().map(ShownDiagnostic::encode).collect(),
            deferred: report.deferred.clone(),
        }
    }

    pub(super) fn decode(self, reader: &mut Reader) -> Result<Report, String> {
        Ok(Report {
            steps: self.steps.iter().map(|row| row.decode(reader)).collect::<Result<_, _>>()?,
            drift: self.drift.iter().map(|row| row.decode(reader)).collect::<Result<_, _>>()?,
            outputs: reader.map(&self.outputs)?,
            previous_outputs: reader.map(&self.previous_outputs)?,
            diagnostics: self.diagnostics.into_iter().map(ShownDiagnostic::decode).collect::<Result<_, _>>()?,
            deferred: self.deferred,
            ..Report::default()
        })
    }
}

impl ShownStep {
    fn encode(step: &Step) -> ShownStep {
        let detail = step.detail.as_deref().cloned().unwrap_or_default();
        ShownStep {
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
            sets_guard: detail.sets_guard,
            retains: detail.retains,
            owns_nothing: detail.owns_nothing,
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
            previous_urn: parse_optional(&self.previous_urn)?,
            sets_guard: self.sets_guard,
            retains: self.retains,
            owns_nothing: self.owns_nothing,
        }))
    }
}

impl ShownDrift {
    fn encode(drift: &Drift) -> ShownDrift {
        ShownDrift {
            urn: drift.urn.to_string(),
            op: drift.op.name().into(),
            previous_urn: text(&drift.previous_urn),
            before: Codec::Plain.encode_map(&drift.before),
            after: Codec::Plain.encode_map(&drift.after),
        }
    }

    fn decode(&self, reader: &mut Reader) -> Result<Drift, String> {
        Ok(Drift {
            op: op(&self.op)?,
            urn: parse(&self.urn)?,
            previous_urn: parse_optional(&self.previous_urn)?,
            before: reader.map(&self.before)?,
            after: reader.map(&self.after)?,
        })
    }
}

impl ShownDiagnostic {
    fn encode(Diagnostic { severity, code, urn, property, message, remedies }: &Diagnostic) -> ShownDiagnostic {
        ShownDiagnostic {
            severity: severity.name().into(),
            urn: text(urn),
            property: text(property),
            message: message.clone(),
            code: Some(code.name().into()),
            remedies: remedies.iter().cloned().map(ShownRemedy::encode).flat_map(serde_json::to_value).collect(),
        }
    }

    fn decode(self) -> Result<Diagnostic, String> {
        let severity = [Severity::Info, Severity::Warning].into_iter().find(|it| it.name() == self.severity);
        Ok(Diagnostic {
            severity: severity.ok_or("a diagnostic is neither a warning nor information")?,
            // A later release may add codes without raising the version.
            code: self.code.as_deref().and_then(Code::from_name).unwrap_or(Code::Message),
            urn: parse_optional(&self.urn)?,
            property: parse_optional(&self.property)?,
            message: self.message,
            // It may add remedies too. They are only advice, so one that is not known here is left out.
            remedies: (self.remedies.into_iter().flat_map(serde_json::from_value))
                .map(ShownRemedy::decode)
                .collect::<Result<_, _>>()?,
        })
    }
}

impl ShownRemedy {
    fn encode(remedy: Remedy) -> ShownRemedy {
        match remedy {
            Remedy::Resolve { name } => ShownRemedy::Resolve(name),
            Remedy::ResolveAbsent { name } => ShownRemedy::ResolveAbsent(name),
            Remedy::Unprotect { name } => ShownRemedy::Unprotect(name),
            Remedy::Forget { name } => ShownRemedy::Forget(name),
            Remedy::Replace { name } => ShownRemedy::Replace(name),
            Remedy::Alias { previous } => ShownRemedy::Alias(previous.to_string()),
            Remedy::TargetDependents => ShownRemedy::TargetDependents,
            Remedy::UseCurrentSettings => ShownRemedy::UseCurrentSettings,
            Remedy::UseStoredSettings => ShownRemedy::UseStoredSettings,
            Remedy::RefreshWithCurrentSettings => ShownRemedy::RefreshWithCurrentSettings,
            Remedy::Overwrite => ShownRemedy::Overwrite,
            Remedy::UpAgain => ShownRemedy::UpAgain,
            Remedy::Repair => ShownRemedy::Repair,
            Remedy::Rekey => ShownRemedy::Rekey,
            Remedy::SkipPreview => ShownRemedy::SkipPreview,
        }
    }

    fn decode(self) -> Result<Remedy, String> {
        Ok(match self {
            ShownRemedy::Resolve(name) => Remedy::Resolve { name },
            ShownRemedy::ResolveAbsent(name) => Remedy::ResolveAbsent { name },
            ShownRemedy::Unprotect(name) => Remedy::Unprotect { name },
            ShownRemedy::Forget(name) => Remedy::Forget { name },
            ShownRemedy::Replace(name) => Remedy::Replace { name },
            ShownRemedy::Alias(previous) => Remedy::Alias { previous: parse(&previous)? },
            ShownRemedy::TargetDependents => Remedy::TargetDependents,
            ShownRemedy::UseCurrentSettings => Remedy::UseCurrentSettings,
            ShownRemedy::UseStoredSettings => Remedy::UseStoredSettings,
            ShownRemedy::RefreshWithCurrentSettings => Remedy::RefreshWithCurrentSettings,
            ShownRemedy::Overwrite => Remedy::Overwrite,
            ShownRemedy::UpAgain => Remedy::UpAgain,
            ShownRemedy::Repair => Remedy::Repair,
            ShownRemedy::Rekey => Remedy::Rekey,
            ShownRemedy::SkipPreview => Remedy::SkipPreview,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_code_or_a_remedy_of_a_later_release_does_not_keep_a_plan_from_opening() {
        let remedies = json!(["newAdvice", {"newAdviceFor": "a"}, {"forget": "a"}]);
        let stored = json!({"severity": "warning", "code": "new-code", "message": "m", "remedies": remedies});
        let diagnostic = serde_json::from_value::<ShownDiagnostic>(stored).unwrap().decode().unwrap();
        assert_eq!((diagnostic.code, diagnostic.remedies), (Code::Message, vec![Remedy::Forget { name: "a".into() }]));
    }
}
