//! What a run has to tell the user: in words for people, and as a code and remedies for programs.

use std::fmt;

use stepwright_model::{Path, Urn};

use crate::ErrorKind;

/// Something to tell the user. It holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Diagnostic {
    /// How much it matters.
    pub severity: Severity,
    /// What sort of thing happened. Match on this, and never on the message.
    pub code: Code,
    /// The resource that it concerns. For a function, its name as the type and its label as the name.
    pub urn: Option<Urn>,
    /// The input that it concerns; with no `urn`, the output of the stack.
    pub property: Option<Path>,
    /// What happened.
    pub message: String,
    /// What can be done about it. Each is an alternative to the others.
    pub remedies: Vec<Remedy>,
}

/// How much a [`Diagnostic`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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

/// Declares each code with its name, and the kind of error that a run which fails with it has.
macro_rules! codes {
    ($($(#[$doc:meta])+ $code:ident = $name:literal, $kind:ident;)+) => {
        /// What sort of thing a [`Diagnostic`] or an [`Error`](crate::Error) reports.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Code {
            $($(#[$doc])+ $code,)+
        }

        impl Code {
    /// Whether an error with this code says that the run as a whole is not what its user meant, so that it
    /// deletes nothing, even if it was asked to go on after errors.
    pub(crate) fn forbids_deletes(self) -> bool {
        matches!(self, Code::Protected | Code::CannotDeleteFirst | Code::NotFoundUnderNewSettings)
    }

            /// The name used in JSON, such as `create-cut-off`.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Code::$code => $name,)+
                }
            }

            pub(crate) fn from_name(name: &str) -> Option<Code> {
                match name {
                    $($name => Some(Code::$code),)+
                    _ => None,
                }
            }

            pub(crate) const fn kind(self) -> ErrorKind {
                match self {
                    $(Code::$code => ErrorKind::$kind,)+
                }
            }
        }
    };
}

codes! {
    /// Words of the program, a provider or a hook, or a notice that calls for no action.
    Message = "message", Failed;
    /// The request is wrong, in a way that no other code names.
    InvalidRequest = "invalid-request", Invalid;
    /// The program returned an error, or panicked.
    ProgramFailed = "program-failed", Invalid;
    /// The program declared something that cannot be.
    InvalidDeclaration = "invalid-declaration", Invalid;
    /// An input or an output cannot be worked out, or its provider refuses it.
    InvalidValue = "invalid-value", Invalid;
    /// A transient value would have been stored.
    TransientValue = "transient-value", Invalid;
    /// No provider was found for a package.
    NoProvider = "no-provider", Invalid;
    /// A name in the request matches no resource.
    NoSuchResource = "no-such-resource", Invalid;
    /// There is no object with the id to read or import.
    NoSuchObject = "no-such-object", Invalid;
    /// The object cannot be imported as the program describes it.
    CannotImport = "cannot-import", Invalid;
    /// An object belongs, or may belong, to another resource.
    AlreadyOwned = "already-owned", Invalid;
    /// A protected resource would be deleted, replaced or forgotten.
    Protected = "protected", Invalid;
    /// The change needs, or would break, a resource that is not targeted.
    NotTargeted = "not-targeted", Invalid;
    /// An object cannot be deleted ahead of its replacement, because of something that uses it.
    CannotDeleteFirst = "cannot-delete-first", Invalid;
    /// It is not clear which settings a provider should be called with.
    SettingsUnclear = "settings-unclear", Invalid;
    /// A provider's settings are not known until something else is deployed.
    SettingsUnknown = "settings-unknown", Invalid;
    /// An object is not found under its provider's new settings, and may still exist under the old.
    NotFoundUnderNewSettings = "not-found-under-new-settings", Invalid;
    /// A restore would make the stack forget resources.
    WouldForget = "would-forget", Invalid;
    /// A [policy](crate::Policy) refuses a declaration, the plan or a step.
    PolicyRefused = "policy-refused", Invalid;
    /// The stack cannot be removed, since it has resources.
    NotEmpty = "not-empty", Invalid;
    /// A call to a provider failed.
    ProviderFailed = "provider-failed", Failed;
    /// A [hook](crate::Hook) failed.
    HookFailed = "hook-failed", Failed;
    /// Deleting another object of its type took, or may have taken, this one too.
    Vanished = "vanished", Failed;
    /// A fault in Stepwright itself: a panic, or work that waits for itself.
    Bug = "bug", Failed;
    /// An earlier run's create may or may not have made an object.
    CreateCutOff = "create-cut-off", Unresolved;
    /// An earlier run left a change pending.
    ChangePending = "change-pending", Unresolved;
    /// A step is left for a later run, because of another resource that failed or is pending.
    HeldBack = "held-back", Unresolved;
    /// The plan no longer describes what would happen.
    StalePlan = "stale-plan", StalePlan;
    /// An object that was to be deleted is kept, because something may still use it.
    Kept = "kept", Failed;
    /// A create and a delete look like one resource that was renamed.
    PossibleRename = "possible-rename", Failed;
    /// An object is deleted while something still uses it.
    DeletedWhileUsed = "deleted-while-used", Failed;
    /// An object is deleted with one that it uses, before the program can say whether to keep it.
    DeletedBeforeDeclared = "deleted-before-declared", Failed;
    /// A resource that asks to be created first has to be deleted first.
    CreateFirstNotKept = "create-first-not-kept", Failed;
    /// A preview leaves a read to the run that applies it.
    ReadDeferred = "read-deferred", Failed;
    /// Results went to a recovery file, or came from one.
    Recovery = "recovery", Store;
    /// Someone else holds the stack.
    Locked = "locked", Locked;
    /// The run was cancelled.
    Cancelled = "cancelled", Cancelled;
    /// The run was cancelled, because its [deadline](crate::Operation::deadline) passed.
    DeadlinePassed = "deadline-passed", Cancelled;
    /// Secrets cannot be sealed or opened, or not with the keys that were given.
    Secrets = "secrets", Secrets;
    /// The store, the key service or something that the program needs cannot be reached for now.
    Unavailable = "unavailable", Unavailable;
    /// The store refuses.
    Store = "store", Store;
    /// The state or a file is damaged.
    Corrupt = "corrupt", Corrupt;
    /// The state or a file was written by a newer version.
    TooNew = "too-new", TooNew;
}

/// Something that can be done about a [`Diagnostic`]. A `name` is what to pass to the method: the
/// resource's name, or its URN where several have that name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are described with their variants")]
pub enum Remedy {
    /// The object of the pending change exists: give its id to [`Stack::resolve`](crate::Stack::resolve).
    #[non_exhaustive]
    Resolve { name: String },
    /// The object of the pending change does not exist: [`Stack::resolve_absent`](crate::Stack::resolve_absent).
    #[non_exhaustive]
    ResolveAbsent { name: String },
    /// [`Stack::unprotect`](crate::Stack::unprotect).
    #[non_exhaustive]
    Unprotect { name: String },
    /// [`Stack::forget`](crate::Stack::forget).
    #[non_exhaustive]
    Forget { name: String },
    /// Run again with [`Operation::replace`](crate::Operation::replace).
    #[non_exhaustive]
    Replace { name: String },
    /// Give the resource this [alias](crate::ResourceBuilder::alias).
    #[non_exhaustive]
    Alias { previous: Urn },
    /// Run again with [`Operation::target_dependents`](crate::Operation::target_dependents).
    TargetDependents,
    /// Run again with [`ProviderSettings::Current`](crate::ProviderSettings::Current).
    UseCurrentSettings,
    /// Run again with [`ProviderSettings::Stored`](crate::ProviderSettings::Stored).
    UseStoredSettings,
    /// [`Stack::refresh`](crate::Stack::refresh) with the program and its current settings, which forgets
    /// every object that they do not find.
    RefreshWithCurrentSettings,
    /// Run again with [`Operation::overwrite`](crate::Operation::overwrite).
    Overwrite,
    /// [`Stack::up`](crate::Stack::up) again.
    UpAgain,
    /// [`Stack::repair`](crate::Stack::repair).
    Repair,
    /// [`Stack::rekey`](crate::Stack::rekey).
    Rekey,
    /// Where a program's inputs differ each time it runs, as a timestamp does: run with no [plan](crate::Operation::plan).
    SkipPreview,
}

impl Diagnostic {
    /// A diagnostic with the code [`Code::Message`], which concerns no one property.
    pub fn new(severity: Severity, urn: Option<&Urn>, message: impl fmt::Display) -> Diagnostic {
        let (urn, message) = (urn.cloned(), message.to_string());
        Diagnostic { severity, code: Code::Message, urn, property: None, message, remedies: Vec::new() }
    }

    pub(crate) fn error(code: Code, message: impl fmt::Display) -> Diagnostic {
        Diagnostic { code, ..Diagnostic::new(Severity::Error, None, message) }
    }

    pub(crate) fn warning(code: Code, message: impl fmt::Display) -> Diagnostic {
        Diagnostic { code, ..Diagnostic::new(Severity::Warning, None, message) }
    }

    pub(crate) fn info(code: Code, message: impl fmt::Display) -> Diagnostic {
        Diagnostic { code, ..Diagnostic::new(Severity::Info, None, message) }
    }

    pub(crate) fn about(self, urn: &Urn) -> Diagnostic {
        Diagnostic { urn: Some(urn.clone()), ..self }
    }

    pub(crate) fn at(self, property: Path) -> Diagnostic {
        Diagnostic { property: Some(property), ..self }
    }

    pub(crate) fn with(mut self, remedy: Remedy) -> Diagnostic {
        self.remedies.push(remedy);
        self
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
