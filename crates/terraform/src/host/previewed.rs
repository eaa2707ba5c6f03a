//! What a provider answered in a preview, kept so that the run need not ask again.

use std::collections::HashMap;

use bytes::Bytes;
use parking_lot::Mutex;

/// Bounds the memory of a provider whose previews are never applied.
const MOST_BYTES: usize = 64 << 20;

/// What a table spends on each answer, roughly.
const OVERHEAD_PER_ANSWER: usize = 64;

/// Answers, by a hash of their question. Each is given out once.
#[derive(Default)]
pub(super) struct Previewed(Mutex<Answers>);

#[derive(Default)]
struct Answers {
    by_question: HashMap<u64, Box<[u8]>>,
    bytes: usize,
}

impl Previewed {
    pub(super) fn keep(&self, question: u64, answer: Box<[u8]>) {
        let mut answers = self.0.lock();
        if answers.bytes >= MOST_BYTES {
            // A run asks again for what it does not find.
            *answers = Answers::default();
        }
        answers.bytes += cost(&answer);
        let replaced = answers.by_question.insert(question, answer);
        answers.bytes -= replaced.as_deref().map_or(0, cost);
    }

    pub(super) fn take(&self, question: u64) -> Option<Bytes> {
        let mut answers = self.0.lock();
        let answer = answers.by_question.remove(&question)?;
        answers.bytes -= cost(&answer);
        Some(answer.into())
    }
}

fn cost(answer: &[u8]) -> usize {
    OVERHEAD_PER_ANSWER + answer.len()
}
