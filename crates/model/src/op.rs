//! The fifteen things that a step can be.

use std::fmt;

/// What a step does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Op {
    /// Leaves a resource as it is.
    Same,
    /// Makes a new resource.
    Create,
    /// Changes a resource in place.
    Update,
    /// Deletes a resource that left the program.
    Delete,
    /// Stands for a whole replacement, and carries its diff.
    Replace,
    /// Makes the new object of a replacement.
    CreateReplacement,
    /// Deletes the old object of a replacement.
    DeleteReplaced,
    /// Reads a resource that the stack does not own.
    Read,
    /// Reads a resource that takes the place of an owned one.
    ReadReplacement,
    /// Brings the state of a resource up to date.
    Refresh,
    /// Forgets a resource that was only read.
    Discard,
    /// Forgets a resource that was only read, and has been replaced.
    DiscardReplaced,
    /// Forgets a resource that was deleted for a replacement which never came.
    RemovePendingReplace,
    /// Takes an existing object into the stack.
    Import,
    /// Imports an object that takes the place of another.
    ImportReplacement,
}

/// The family of colour that an op is shown in. A running step is also bold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the colour of the op of that name")]
#[non_exhaustive]
pub enum Tone {
    Dim,
    Create,
    Update,
    Delete,
    Replace,
    CreateReplacement,
    DeleteReplaced,
    Read,
}

impl Op {
    /// Every op.
    pub const ALL: &[Op] = &[
        Op::Same,
        Op::Create,
        Op::Update,
        Op::Delete,
        Op::Replace,
        Op::CreateReplacement,
        Op::DeleteReplaced,
        Op::Read,
        Op::ReadReplacement,
        Op::Refresh,
        Op::Discard,
        Op::DiscardReplaced,
        Op::RemovePendingReplace,
        Op::Import,
        Op::ImportReplacement,
    ];

    const fn wording(self) -> (&'static str, &'static str, &'static str, Tone) {
        match self {
            Op::Same => ("same", "  ", "unchanged", Tone::Dim),
            Op::Create => ("create", "+ ", "created", Tone::Create),
            Op::Update => ("update", "~ ", "updated", Tone::Update),
            Op::Delete => ("delete", "- ", "deleted", Tone::Delete),
            Op::Replace => ("replace", "+-", "replaced", Tone::Replace),
            Op::CreateReplacement => ("create-replacement", "++", "created replacement", Tone::CreateReplacement),
            Op::DeleteReplaced => ("delete-replaced", "--", "deleted", Tone::DeleteReplaced),
            Op::Read => ("read", "> ", "read", Tone::Read),
            Op::ReadReplacement => ("read-replacement", ">>", "read replacement", Tone::Replace),
            Op::Refresh => ("refresh", "~ ", "refreshed", Tone::Update),
            Op::Discard => ("discard", "< ", "discarded", Tone::Delete),
            Op::DiscardReplaced => ("discard-replaced", "<<", "discarded", Tone::Delete),
            Op::RemovePendingReplace => ("remove-pending-replace", "~ ", "removed", Tone::Dim),
            Op::Import => ("import", "= ", "imported", Tone::Create),
            Op::ImportReplacement => ("import-replacement", "=>", "imported", Tone::Replace),
        }
    }

    /// The name used in JSON, such as `create-replacement`.
    pub const fn name(self) -> &'static str {
        self.wording().0
    }

    /// The op of this [`name`](Op::name).
    pub fn from_name(name: &str) -> Option<Op> {
        Op::ALL.iter().copied().find(|op| op.name() == name)
    }

    /// The two characters that mark the op in a listing.
    pub const fn prefix(self) -> &'static str {
        self.wording().1
    }

    /// What to say once it is done.
    pub const fn past_tense(self) -> &'static str {
        self.wording().2
    }

    /// The colour to show it in.
    pub const fn tone(self) -> Tone {
        self.wording().3
    }

    /// Whether a summary counts it. A replacement counts once, as [`Op::Replace`].
    #[doc(hidden)]
    pub const fn is_logical(self) -> bool {
        matches!(
            self,
            Op::Same | Op::Create | Op::Update | Op::Delete | Op::Replace | Op::Read | Op::Discard | Op::Import
        )
    }

    /// Whether it is part of a replacement.
    pub const fn is_replacement(self) -> bool {
        matches!(
            self,
            Op::Replace
                | Op::CreateReplacement
                | Op::DeleteReplaced
                | Op::ReadReplacement
                | Op::DiscardReplaced
                | Op::RemovePendingReplace
                | Op::ImportReplacement
        )
    }

    /// Whether a plan that expects `planned` admits this op: a step may do less, never more.
    #[doc(hidden)]
    pub fn constrained_to(self, planned: Op) -> bool {
        self == planned
            || match planned {
                Op::Create | Op::Update => self == Op::Same,
                Op::Replace | Op::CreateReplacement | Op::DeleteReplaced => matches!(self, Op::Same | Op::Update),
                _ => false,
            }
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
