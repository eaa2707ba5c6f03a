//! The way that a walk over a value has come, at no cost until someone asks for it.

use stepwright::Path;
use stepwright::model::Segment;

/// A path as a list on the stack.
#[derive(Clone, Copy)]
pub(crate) struct Trail<'a> {
    last: Option<(&'a Trail<'a>, Step<'a>)>,
    pub(crate) depth: usize,
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Key(&'a str),
    Index(usize),
    Any,
}

impl<'a> Trail<'a> {
    pub(crate) const ROOT: Trail<'static> = Trail { last: None, depth: 0 };

    pub(crate) fn key(&'a self, name: &'a str) -> Trail<'a> {
        self.then(Step::Key(name))
    }

    pub(crate) fn index(&'a self, place: usize) -> Trail<'a> {
        self.then(Step::Index(place))
    }

    /// Into a set, whose items have no lasting place.
    pub(crate) fn any(&'a self) -> Trail<'a> {
        self.then(Step::Any)
    }

    fn then(&'a self, step: Step<'a>) -> Trail<'a> {
        Trail { last: Some((self, step)), depth: self.depth + 1 }
    }

    pub(crate) fn path(&self) -> Path {
        let steps: Vec<_> = std::iter::successors(self.last, |(before, _)| before.last).collect();
        let segments = steps.into_iter().rev().map(|(_, step)| match step {
            Step::Key(name) => Segment::Key(name.into()),
            Step::Index(place) => Segment::Index(place),
            Step::Any => Segment::Any,
        });
        segments.collect()
    }
}
