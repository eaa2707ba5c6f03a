//! What a value must be kept out of.

use std::ops::{BitOr, BitOrAssign};

/// A set of marks. They pass from a value to whatever is computed from it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marks(u8);

impl Marks {
    /// No mark.
    pub const NONE: Marks = Marks(0);
    /// Not to be shown.
    pub const SENSITIVE: Marks = Marks(1);
    /// Not to be stored.
    pub const EPHEMERAL: Marks = Marks(2);
    /// Not to be shown, though the language does not call it sensitive: a host has found that it repeats a secret.
    /// `issensitive` does not see this mark, and `nonsensitive` takes it off.
    #[doc(hidden)]
    pub const CONCEALED: Marks = Marks(4);

    /// Whether there is no mark.
    pub fn is_empty(self) -> bool {
        self == Marks::NONE
    }

    /// Whether all of `marks` are among these.
    pub fn contains(self, marks: Marks) -> bool {
        self | marks == self
    }

    pub(crate) fn without(self, marks: Marks) -> Marks {
        Marks(self.0 & !marks.0)
    }
}

impl BitOr for Marks {
    type Output = Marks;

    fn bitor(self, other: Marks) -> Marks {
        Marks(self.0 | other.0)
    }
}

impl BitOrAssign for Marks {
    fn bitor_assign(&mut self, other: Marks) {
        *self = *self | other;
    }
}

impl FromIterator<Marks> for Marks {
    fn from_iter<T: IntoIterator<Item = Marks>>(all: T) -> Marks {
        all.into_iter().fold(Marks::NONE, Marks::bitor)
    }
}
