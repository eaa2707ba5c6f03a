//! How large an input may be, and how much work it may ask for.

use std::cell::Cell;

use crate::problem::Problem;

/// Bytes in one file or template.
pub(crate) const SOURCE_BYTES: usize = 32 << 20;
/// Levels of blocks, brackets and other expressions within each other.
pub(crate) const SYNTAX_DEPTH: usize = 512;
/// Expressions in one file or template. Each takes far more memory than its text.
pub(crate) const EXPRESSIONS: usize = 2_000_000;
/// Levels of expressions within each other in one evaluation, through all the templates that it renders.
const EVALUATION_DEPTH: usize = 16_384;
/// Errors reported for one file or one evaluation.
pub(crate) const ERRORS: usize = 50;
/// Levels of collections within each other.
pub(crate) const VALUE_DEPTH: u32 = 128;
/// The size of one value: its text, and [`ELEMENT_BYTES`] for each part, counted as often as it occurs.
pub(crate) const VALUE_BYTES: u64 = 256 << 20;
pub(crate) const ELEMENT_BYTES: u64 = 32;
/// Digits before or after the point of a number that is written out.
pub(crate) const NUMBER_DIGITS: i64 = 10_000;
/// Templates that render templates. OpenTofu has the same limit.
pub(crate) const TEMPLATE_DEPTH: usize = 1024;
/// Steps in one evaluation. See [`Budget`].
const STEPS: u64 = 200_000_000;

/// Runs `work` with enough stack for one more level of an expression, whatever the thread was given.
pub(crate) fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(1 << 20, 8 << 20, work)
}

/// Refuses to build a value of this many bytes, if it would be too large.
pub(crate) fn check_size(bytes: u64) -> Result<(), Problem> {
    if bytes > VALUE_BYTES {
        return Err(Problem::refusal(format!(
            "this value would be larger than the limit of {} MiB",
            VALUE_BYTES >> 20
        )));
    }
    Ok(())
}

pub(crate) fn check_depth(depth: u32) -> Result<(), Problem> {
    if depth > VALUE_DEPTH {
        return Err(Problem::refusal(format!("this value is nested deeper than the limit of {VALUE_DEPTH} levels")));
    }
    Ok(())
}

/// The steps that an evaluation has taken. A step is reading one element or building four bytes, so the limit on
/// steps bounds both time and memory.
#[derive(Default)]
pub(crate) struct Budget {
    steps: Cell<u64>,
    depth: Cell<usize>,
}

impl Budget {
    pub(crate) fn spend(&self, steps: u64) -> Result<(), Problem> {
        self.steps.set(self.steps.get().saturating_add(steps));
        if self.steps.get() > STEPS {
            return Err(Problem::refusal(format!("this takes more than the limit of {STEPS} steps to evaluate")));
        }
        Ok(())
    }

    /// Runs `work` one level deeper, with enough stack.
    pub(crate) fn deeper<T>(&self, work: impl FnOnce() -> T) -> Result<T, Problem> {
        let depth = self.depth.get();
        if depth == EVALUATION_DEPTH {
            return Err(Problem::refusal(format!("this is nested deeper than the limit of {EVALUATION_DEPTH} levels")));
        }
        self.depth.set(depth + 1);
        let result = with_stack(work);
        self.depth.set(depth);
        Ok(result)
    }

    pub(crate) fn read(&self, bytes: u64) -> Result<(), Problem> {
        self.spend(bytes / ELEMENT_BYTES)
    }

    pub(crate) fn build(&self, bytes: u64) -> Result<(), Problem> {
        self.spend(bytes / 4)
    }
}
