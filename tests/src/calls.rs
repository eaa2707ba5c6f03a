//! Questions about the fake cloud's log.

use std::collections::HashMap;
use std::hash::Hash;

use stepwright_testkit::cloud::Record;

/// The most calls that were ever under way together.
pub fn most_at_once(log: &[Record]) -> usize {
    let mut moments: Vec<(u64, isize)> = log.iter().flat_map(|call| [(call.began, 1), (call.ended, -1)]).collect();
    moments.sort_unstable();
    let counts = moments.iter().scan(0, |count, (_, change)| {
        *count += change;
        Some(count.unsigned_abs())
    });
    counts.max().unwrap_or(0)
}

/// Two calls with the same subject that were under way together. A call with no subject is left out.
pub fn overlapping<'a, S: Hash + Eq>(
    log: &'a [Record],
    subject: impl Fn(&'a Record) -> Option<S>,
) -> Option<(&'a Record, &'a Record)> {
    let mut latest = HashMap::new();
    log.iter().find_map(|call| {
        let before = latest.insert(subject(call)?, call)?;
        (before.ended > call.began).then_some((before, call))
    })
}
