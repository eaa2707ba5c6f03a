//! What is wrong with a value, before it is known where in a file that value came from.

use std::fmt;
use std::sync::Arc;

pub(crate) type Outcome<T> = Result<T, Problem>;

/// Why a value cannot be converted or computed. It never quotes a sensitive or ephemeral value.
#[derive(Clone)]
pub struct Problem(Box<Details>);

#[derive(Clone)]
struct Details {
    message: Message,
    /// The way into the value, such as `.tags[0]`, innermost step first.
    path: Vec<String>,
    argument: Option<usize>,
    is_refusal: bool,
}

#[derive(Clone)]
enum Message {
    Fixed(&'static str),
    Deferred(Arc<dyn Fn() -> String + Send + Sync>),
}

impl Problem {
    /// A problem whose message is only written if it is shown. Most are caught by `try`, and never are.
    pub(crate) fn deferred(message: impl Fn() -> String + Send + Sync + 'static) -> Problem {
        Problem::new(Message::Deferred(Arc::new(message)))
    }

    /// OpenTofu may have a result here, and we do not. `try` and `can` must not catch this, or they would quietly
    /// give another value than OpenTofu does.
    pub(crate) fn refusal(message: impl Into<Problem>) -> Problem {
        let mut problem = message.into();
        problem.0.is_refusal = true;
        problem
    }

    fn new(message: Message) -> Problem {
        Problem(Box::new(Details { message, path: Vec::new(), argument: None, is_refusal: false }))
    }

    pub(crate) fn is_refusal(&self) -> bool {
        self.0.is_refusal
    }

    /// This problem with some words before it, on what was being done.
    pub(crate) fn explained(self, lead: impl Fn() -> String + Send + Sync + 'static) -> Problem {
        let is_refusal = self.is_refusal();
        let mut explained = Problem::deferred(move || format!("{}: {self}", lead()));
        explained.0.is_refusal = is_refusal;
        explained
    }

    /// Hides a message that was written without knowing that what it quotes is secret.
    pub(crate) fn concealed(mut self) -> Problem {
        self.0.message = Message::Fixed("the cause is hidden, since it may show a sensitive or ephemeral value");
        self.without_path()
    }

    /// This problem, as one of the collection that holds the value at `step`.
    pub(crate) fn within(mut self, step: String) -> Problem {
        self.0.path.push(step);
        self
    }

    /// Drops the way into the value, since the keys of a secret map are secret too.
    pub(crate) fn without_path(mut self) -> Problem {
        self.0.path.clear();
        self
    }

    /// Blames the function's argument at this position.
    pub(crate) fn in_argument(mut self, position: usize) -> Problem {
        self.0.argument = Some(position);
        self
    }

    pub(crate) fn argument(&self) -> Option<usize> {
        self.0.argument
    }
}

impl From<&'static str> for Problem {
    fn from(message: &'static str) -> Problem {
        Problem::new(Message::Fixed(message))
    }
}

impl From<String> for Problem {
    fn from(message: String) -> Problem {
        Problem::deferred(move || message.clone())
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.path.is_empty() {
            write!(f, "at {}: ", self.0.path.iter().rev().map(String::as_str).collect::<String>())?;
        }
        match &self.0.message {
            Message::Fixed(message) => f.write_str(message),
            Message::Deferred(message) => f.write_str(&message()),
        }
    }
}

impl fmt::Debug for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Problem").field(&self.to_string()).finish()
    }
}

impl std::error::Error for Problem {}
