//! What a run says as it goes.

use std::fmt;

use stepwright_model::{Op, Path, Urn};

use crate::Step;

/// Something that has just happened in a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// A provider is about to be asked for a change or a read. If it asks for a retry, this comes
    /// again; a [`StepFinished`](Event::StepFinished) with the same URN follows in the end.
    #[non_exhaustive]
    StepStarted {
        /// What is being done.
        op: Op,
        /// To which resource.
        urn: Urn,
    },
    /// A step has ended. If it succeeded, its result is durable.
    StepFinished(Step),
    /// Something to tell the user.
    Diagnostic(Diagnostic),
}

/// Something to tell the user. It holds no secret.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// How much it matters.
    pub severity: Severity,
    /// The resource that it concerns. For a function, its name as the type and its label as the name.
    pub urn: Option<Urn>,
    /// The input that it concerns; with no `urn`, the output of the stack.
    pub property: Option<Path>,
    /// What happened.
    pub message: String,
}

/// How much a [`Diagnostic`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Severity {
    /// Worth knowing.
    Info,
    /// Worth acting on.
    Warning,
    /// The run fails.
    Error,
}

impl Severity {
    /// `info`, `warning` or `error`.
    pub const fn name(self) -> &'static str {
        match self {
            Severity::Info => "info",
            Severity::Warning => "warning",
            Severity::Error => "error",
        }
    }
}

impl Diagnostic {
    /// A diagnostic that concerns no one property.
    pub fn new(severity: Severity, urn: Option<&Urn>, message: impl fmt::Display) -> Diagnostic {
        Diagnostic { severity, urn: urn.cloned(), property: None, message: message.to_string() }
    }

    pub(crate) fn error(urn: Option<&Urn>, message: impl fmt::Display) -> Diagnostic {
        Diagnostic::new(Severity::Error, urn, message)
    }

    /// The message, after the name and the property that it concerns.
    pub(crate) fn sentence(&self) -> String {
        let place = self.urn.iter().map(|urn| urn.name().to_owned()).chain(self.property.iter().map(Path::to_string));
        place.chain([self.message.clone()]).collect::<Vec<_>>().join(": ")
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.severity.name(), self.sentence())
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Event::StepStarted { op, urn } => {
                write!(f, "{} {} ({}): {op} started", op.prefix(), urn.name(), urn.type_name())
            }
            Event::StepFinished(step) => step.fmt(f),
            Event::Diagnostic(diagnostic) => diagnostic.fmt(f),
        }
    }
}
