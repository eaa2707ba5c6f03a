//! Where a walk over a value is, for error messages. It allocates nothing until a message needs the path.

use stepwright::Path;
use stepwright::model::Segment;

/// A path, as a linked list whose links live in the stack frames of the walk.
#[derive(Clone, Copy)]
pub(crate) struct Location<'a> {
    last: Option<(&'a Location<'a>, Step<'a>)>,
    pub(crate) depth: usize,
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Key(&'a str),
    Index(usize),
    Any,
}

impl<'a> Location<'a> {
    pub(crate) const ROOT: Location<'static> = Location { last: None, depth: 0 };

    pub(crate) fn key(&'a self, name: &'a str) -> Location<'a> {
        self.then(Step::Key(name))
    }

    pub(crate) fn index(&'a self, place: usize) -> Location<'a> {
        self.then(Step::Index(place))
    }

    /// Into a set, whose items have no lasting place.
    pub(crate) fn any(&'a self) -> Location<'a> {
        self.then(Step::Any)
    }

    fn then(&'a self, step: Step<'a>) -> Location<'a> {
        Location { last: Some((self, step)), depth: self.depth + 1 }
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
